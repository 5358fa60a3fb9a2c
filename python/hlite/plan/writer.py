"""Writes the records of `schema` as the words that cpp/runtime/plan_reader.h reads."""

from array import array
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from hlite.ir import DType
from hlite.lower.steps import Schedule
from hlite.lower.views import Buffer, View
from hlite.plan.schema import TYPES, VERSION, NamedFunction, Record, Step, classify
from hlite.plan.schema.signature import Array, Parameter, Result, Signature

_TYPE_CODES = {dtype: code for code, dtype in enumerate(TYPES)}
_WORD = np.dtype(np.int64)

_Imports = list[Callable[..., None]]
_Substitutes = Mapping[Buffer, Buffer] | None


class Plan(NamedTuple):
    """The words and the constants are all of a plan. Python runs it with the other two.

    `imports` has a function for each host step, and `dtypes` the NumPy dtype of each type code that
    an argument, a result or a host step has.
    """

    words: np.ndarray
    constants: list[np.ndarray]
    imports: _Imports
    dtypes: dict[int, np.dtype]


class Again(Step):
    """Stands for `step` with other buffers. It is written in full, so no plan knows of it."""

    step: Step
    buffers: Mapping[Buffer, Buffer]


class Inlined(Step):
    """Stands for the `steps` of another schedule, whose arena is `room`. No plan knows of it."""

    steps: Sequence[Step]
    arguments: Sequence[Buffer]
    results: Sequence[Buffer]
    room: Buffer


def write_plan(schedule: Schedule, steps: Sequence[Step], donated: Container[int]) -> Plan:
    """`steps` are a device's form of the schedule's own."""
    writer = PlanWriter(len(schedule.arguments))
    writer.record(signature_of(schedule, donated))
    writer.block(steps)
    shared = writer.host_types.union([x.dtype for x in (*schedule.arguments, *schedule.results)])
    return Plan(_all_words(writer), writer.constants, writer.imports, dtype_table(shared))


def signature_of(schedule: Schedule, donated: Container[int]) -> Signature:
    parameters = [
        Parameter(Array(view.dtype, view.dims), position in donated)
        for position, view in enumerate(schedule.arguments)
    ]
    results = [Result(Array(x.dtype, x.dims), x.buffer.home.argument) for x in schedule.results]
    return Signature(schedule.arena_bytes, parameters, results)


def write_record(record: Record) -> np.ndarray:
    """A record that has no views, in place of a plan's signature and steps."""
    writer = PlanWriter(0)
    writer.record(record)
    return _all_words(writer)


def dtype_table(dtypes: Iterable[DType]) -> dict[int, np.dtype]:
    return {_TYPE_CODES[dtype]: dtype.numpy for dtype in dtypes}


def _all_words(writer: "PlanWriter") -> np.ndarray:
    words = [VERSION, *_name_table(tuple(writer.names)), *writer.words]
    return np.frombuffer(array("q", words), _WORD)


@lru_cache(maxsize=256)
def _name_table(names: tuple[str, ...]) -> Sequence[int]:
    """The length of each name in bytes, and then all their bytes, filled up to a whole word."""
    encoded = [name.encode(errors="backslashreplace") for name in names]
    text = b"".join(encoded)
    return [len(names), *map(len, encoded), *memoryview(text + bytes(-len(text) % 8)).cast("q")]


class PlanWriter:
    """Each method writes one kind of field, which the `PlanReader` method of its name reads."""

    def __init__(self, argument_count: int) -> None:
        self.words: list[int] = []
        self.names: dict[str, int] = {}
        self.constants: list[np.ndarray] = []
        self.imports: _Imports = []
        self.host_types: set[DType] = set()
        self._first_result_slot = 1 + argument_count
        self._constant_slots: dict[Buffer, int] = {}
        self._substitutes: _Substitutes = None
        self._inlined: Inlined | None = None

    def record(self, record: Record) -> None:
        _record_writer(type(record))(self, record)  # type: ignore[arg-type]

    def block(self, steps: Sequence[Step]) -> None:
        self.words.append(sum([len(x.steps) if type(x) is Inlined else 1 for x in steps]))
        self._steps(steps)

    def _steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if type(step) is Inlined:
                self._inlined = step
                self._steps(step.steps)
                self._inlined = None
                continue
            if type(step) is Again:
                step, self._substitutes = step.fields
            self.name(type(step).__name__)
            self.record(step)
            self._substitutes = None

    def unwritten(self, value: object) -> None:
        pass

    def integer(self, value: int) -> None:
        self.words.append(value)

    natural = flag = integer

    def integers(self, values: Sequence[int]) -> None:
        self.words.append(len(values))
        self.words += values

    def name(self, name: str) -> None:
        self.words.append(self.names.setdefault(name, len(self.names)))

    def imported(self, function: NamedFunction) -> None:
        self.name(function.name)
        self.imports.append(function.function)

    def type(self, dtype: DType) -> None:
        self.words.append(_TYPE_CODES[dtype])

    def view(self, view: View) -> None:
        """Type, slot, offset, shift, rank, dimensions and strides. Constant c is slot -1 - c.

        A shift is -1, or else its offset in the arena, its lowest value and its highest.
        """
        buffer, dtype, dims, strides, offset, shift = view
        home = (self._substitutes.get(buffer, buffer) if self._substitutes else buffer).home
        arena = 0
        if self._inlined is not None:
            _, arguments, results, room = self._inlined.fields
            arena = room.home.arena_offset
            if home.argument is not None:
                home = arguments[home.argument].home
            elif home.result is not None:
                home = results[home.result].home
            elif home.constant is None:
                home, offset = room.home, offset + home.arena_offset
        if home.constant is not None:
            slot = self._constant_slots.setdefault(home, -1 - len(self.constants))
            if slot < -len(self.constants):
                self.constants.append(home.constant)
        elif home.argument is not None:
            slot = 1 + home.argument
        elif home.result is not None:
            slot = self._first_result_slot + home.result
        else:
            slot, offset = 0, offset + home.arena_offset
        place = (-1,) if shift is None else (arena + shift.buffer.home.arena_offset, *shift[1:])
        self.words += (_TYPE_CODES[dtype], slot, offset, *place, len(dims), *dims, *strides)

    output = separate = view

    def host_input(self, view: View) -> None:
        self.host_types.add(view.dtype)
        self.view(view)

    host_output = host_input


_Write = Callable[[PlanWriter, Any], None]


@cache
def _record_writer(kind: type[Record]) -> _Write:
    writers, integer = list(map(_field_writer, kind.layout.values())), PlanWriter.integer

    def write_fields(writer: PlanWriter, record: Record) -> None:
        for write, value in zip(writers, record.fields):
            if write is integer:
                writer.words.append(value)
            else:
                write(writer, value)

    return _write_words if set(writers) == {integer} else write_fields


def _write_words(writer: PlanWriter, record: Record) -> None:
    writer.words += record.fields


def _field_writer(annotation: Any) -> _Write:
    form, detail = classify(annotation)
    if form == "method":
        return getattr(PlanWriter, detail)
    if form == "enum":
        return PlanWriter.integer
    if form == "record":
        return _record_writer(detail)
    if form == "variant":
        return _variant_writer(detail)
    return (_list_writer if form == "list" else _optional_writer)(_field_writer(detail))


def _list_writer(write: _Write) -> _Write:
    def write_list(writer: PlanWriter, values: Sequence[Any]) -> None:
        writer.words.append(len(values))
        for value in values:
            write(writer, value)

    def write_rows(writer: PlanWriter, records: Sequence[Record]) -> None:
        words = writer.words
        words.append(len(records))
        for record in records:
            words += record.fields

    if write is _write_words:
        return write_rows
    return PlanWriter.integers if write is PlanWriter.integer else write_list


def _optional_writer(write: _Write) -> _Write:
    def write_optional(writer: PlanWriter, value: Any) -> None:
        writer.words.append(value is not None)
        if value is not None:
            write(writer, value)

    return write_optional


def _variant_writer(kinds: Sequence[Any]) -> _Write:
    choices = {kind: (position, _record_writer(kind)) for position, kind in enumerate(kinds)}

    def write_variant(writer: PlanWriter, record: Record) -> None:
        position, write = choices[type(record)]
        writer.words.append(position)
        write(writer, record)

    return write_variant
