"""Reads a file's operations, and gives its numbered values the names that text would."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from hlite.support.errors import UnsupportedError
from hlite.text.bytecode import vhlo
from hlite.text.bytecode.container import Container, Feature
from hlite.text.bytecode.entries import Entries
from hlite.text.bytecode.stream import Stream, damaged
from hlite.text.stablehlo.attributes import Attributes
from hlite.text.stablehlo.names import full_name
from hlite.text.stablehlo.syntax import Argument, Form, Operation, Region
from hlite.text.stablehlo.types import Type

_ATTRIBUTES, _RESULTS, _OPERANDS, _SUCCESSORS, _REGIONS, _USE_ORDERS, _PROPERTIES = (
    1 << bit for bit in range(7)
)

# The last properties of ops outside VHLO, with "?" after those that may be absent. Of Shardy's
# other ops none is needed.
_OTHER_PROPERTIES = {
    "builtin.module": ["sym_name?", "sym_visibility?"],
    "chlo.ragged_dot": ["ragged_dot_dimension_numbers"],
    "chlo.top_k": ["k"],
    "sdy.constant": ["value"],
    "sdy.manual_computation": ["in_shardings", "manual_axes", "out_shardings"],
    "sdy.mesh": ["mesh", "sym_name"],
}
_CAST = "builtin.unrealized_conversion_cast"  # Between a VHLO type and the same type in MLIR.


class _Values:
    """The name and type of each value in sight. A region's numbers follow all of its parent's."""

    def __init__(self) -> None:
        self.defined: dict[int, tuple[str, Type]] = {}
        self.next = self.end = 0

    def define(self, name: str, declared: Type) -> None:
        self.defined[self.next] = name, declared
        self.next += 1


class OperationReader:
    def __init__(self, file: Container) -> None:
        self.entries = Entries(file)
        self._file = file
        self._forms: dict[tuple, Form] = {}
        self._results, self._arguments = count(), count()

    def top_level(self) -> list[Operation]:
        return list(self._block(self._file.operations, _Values()).operations)

    def _region(self, stream: Stream, values: _Values) -> Region:
        if (blocks := stream.number()) > 1:
            raise damaged("a region has several blocks")
        if not blocks:
            return Region([], [])
        outer = values.next, values.end
        values.next, values.end = values.end, values.end + stream.number()
        region = self._block(stream, values)
        if values.next != values.end:
            raise damaged("a region has the wrong number of values")
        for number in range(outer[1], values.end):
            del values.defined[number]
        values.next, values.end = outer
        return region

    def _block(self, stream: Stream, values: _Values) -> Region:
        length, has_arguments = stream.flagged()
        arguments = stream.list(lambda: self._argument(stream, values)) if has_arguments else []
        if has_arguments and self._file.version >= Feature.USE_ORDERS and stream.byte():
            _skip_use_orders(stream, len(arguments))
        operations = [self._operation(stream, values) for _ in range(length)]
        return Region(arguments, [each for each in operations if each])

    def _argument(self, stream: Stream, values: _Values) -> Argument:
        has_flag = self._file.version >= Feature.OPTIONAL_ARGUMENT_LOCATIONS
        index, has_location = stream.flagged() if has_flag else (stream.number(), 1)
        name, declared = f"arg{next(self._arguments)}", self.entries.value_type(index)
        values.define(name, declared)
        return Argument(name, declared, f"#{stream.number()}" if has_location else "")

    def _operation(self, stream: Stream, values: _Values) -> Operation | None:
        position, number = stream.start + stream.position, stream.number
        name, parts, location = number(), stream.byte(), number()
        key: tuple = (
            name,
            number() if parts & _ATTRIBUTES else None,
            number() if parts & _PROPERTIES else None,
            *(stream.list(number) if parts & _RESULTS else ()),
        )
        form = self._forms.get(key) or self._forms.setdefault(key, self._form(*key))
        operands = list(map(values.defined.get, stream.list(number))) if parts & _OPERANDS else []
        known = [each for each in operands if each]
        if len(known) != len(operands) or parts & _SUCCESSORS:
            raise damaged(f"the operation at byte {position} uses a value that is not defined")
        if parts & _USE_ORDERS:
            _skip_use_orders(stream, len(form.groups))
        if form.name == _CAST and len(known) == len(form.groups) == 1:
            values.define(*known[0])
            return None
        if form.name.endswith(".return"):
            form = Form(form.name, ())
            form.operand_types = [declared for _, declared in known]
        results = [str(next(self._results)) for _ in form.groups]
        operation = Operation(form, results, [name for name, _ in known], position, f"#{location}")
        if parts & _REGIONS:
            if form.name == "func.func":
                self._results, self._arguments = count(), count()
            operation.regions = self._regions(stream, values)
        for each in zip(results, form.result_types):
            values.define(*each)
        return operation

    def _regions(self, stream: Stream, values: _Values) -> list[Region]:
        length, is_isolated = stream.flagged()
        if is_isolated:
            values = _Values()
            if self._file.version >= Feature.REGION_SECTIONS:
                _, stream = stream.section()
        return [self._region(stream, values) for _ in range(length)]

    def _form(self, name: int, others: int | None, properties: int | None, *results: int) -> Form:
        dialect, own_name, is_known = self._file.op_names[name]
        full = f"{dialect}.{own_name}"
        attributes = Attributes() if others is None else self._dictionary(others)
        stored = vhlo.property_names(own_name) if dialect == "vhlo" else _OTHER_PROPERTIES.get(full)
        if stored is None and dialect == "vhlo":
            raise self._file.too_new(f"the op {full[:80]}")
        if stored is None and dialect != "sdy" and properties is not None:
            raise UnsupportedError(
                f"the attributes of {full[:80]} are stored in a form that is not portable",
                fix="lower the module to StableHLO before you serialize it, as jax.export does",
            )
        if properties is not None:
            numbers = Stream(self._file.properties[properties]).remaining_numbers()
            if not is_known:
                attributes.update(self._dictionary(numbers[0]))
            elif dialect == "vhlo" and len(numbers) != len(stored or ()):
                raise damaged(f"{full[:80]} has the wrong number of attributes")
            else:
                attributes.update(self._properties(stored or [], numbers))
        full = vhlo.as_stablehlo(own_name, attributes) if dialect == "vhlo" else full_name(full)
        form = Form(full, [1] * len(results))
        form.attributes, form.result_types = attributes, list(map(self.entries.value_type, results))
        return form

    def _properties(self, names: list[str], numbers: list[int]) -> Iterator[tuple[str, Any]]:
        for name, number in zip(reversed(names), reversed(numbers)):
            index, is_given = divmod(number, 2) if name[-1] == "?" else (number, 1)
            if is_given:
                yield self.entries.named(name.rstrip("?"), index)

    def _dictionary(self, index: int) -> Attributes:
        if type(found := self.entries.attribute(index)) is not Attributes:
            raise damaged("an operation's attributes are no dictionary")
        return Attributes(found)


def _skip_use_orders(stream: Stream, value_count: int) -> None:
    for _ in range(stream.number() if value_count > 1 else 1):
        if value_count > 1:
            stream.number()
        for _ in range(stream.flagged()[0]):
            stream.number()
