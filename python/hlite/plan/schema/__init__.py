"""The records of a plan. The writer follows them, and so do the headers in cpp/plan/.

After any change here, run scripts/plan_headers.py. A plan is a list of 64-bit words: `VERSION`,
the table of names, a `Signature` and a `Block`. A record is its fields in order, and each field's
annotation says how it is written:

    int, bool, an IntEnum    one word
    str                      its position in the table of names
    DType                    its position in `TYPES`
    View                     see `view` in cpp/compiler/plan_writer.cpp
    Sequence[X]              the length, then each X
    X | None                 0, or else 1 and the X
    A | B                    which of those records it is, then that record
    Annotated[X, "method"]   by that method of `PlanReader`
"""

from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    Self,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
)

from hlite.ir import DType
from hlite.ir.types import DTYPES
from hlite.lower.views import View

VERSION = 1
"""A loader takes plans of its own version only. Raise it when a released record changes."""

# Kernels tell these apart by their order. They only move the others, which all take one byte.
_NATIVE_NAMES = "pred s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128"
NATIVE_TYPES = tuple(DTYPES[name] for name in _NATIVE_NAMES.split())
TYPES = (*NATIVE_TYPES, *(x for x in DTYPES.values() if x.bits and x not in NATIVE_TYPES))
TYPE_CODES = {dtype: code for code, dtype in enumerate(TYPES)}


class NamedFunction(NamedTuple):
    """A plan holds only the name. Whoever runs the plan provides the function."""

    name: str
    function: Callable[..., None]


Count = Annotated[int, "natural"]
"""Not negative."""
Output = Annotated[View, "output"]
"""Neither a constant, nor an argument that is not donated."""
Separate = Annotated[View, "separate"]
"""An output that overlaps no other view of its step."""
HostInput = Annotated[View, "host_input"]
"""On a GPU, this and `HostOutput` are contiguous and have no shift."""
HostOutput = Annotated[View, "host_output"]
Import = Annotated[NamedFunction, "imported"]
Block = Annotated[list[Any], "block"]
"""Steps in order: each is its name, and then its record."""
Blocks = Sequence[Block]
Unwritten = Annotated[Any, "unwritten"]
"""What only Python needs to know."""

_METHODS = {int: "integer", bool: "flag", str: "name", DType: "type", View: "view"}


def classify(annotation: Any) -> tuple[str, Any]:
    """A field's form, with the method, the parts or the class that it has."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return "method", parts[1]
    if origin is Sequence:
        return "list", parts[0]
    if origin in (Union, UnionType):
        return ("optional", parts[0]) if parts[1:] == (NoneType,) else ("variant", parts)
    if annotation in _METHODS:
        return "method", _METHODS[annotation]
    return "record" if issubclass(annotation, Record) else "enum", annotation


@dataclass_transform()
class Record:
    """Takes its fields by position. A dataclass would cost every import of hlite milliseconds."""

    __slots__ = ("fields",)

    layout: ClassVar[dict[str, Any]]
    fields: tuple[Any, ...]

    def __init__(self, *fields: Any) -> None:
        self.fields = fields

    def __init_subclass__(cls) -> None:
        cls.layout = cls.__annotations__
        cls.__match_args__ = tuple(cls.layout)  # type: ignore[attr-defined, misc]
        for position, name in enumerate(cls.layout):
            setattr(cls, name, _field(position))

    def replace(self, **changes: Any) -> Self:
        return type(self)(*map(changes.get, self.layout, self.fields))


class Step(Record):
    """A record that a block can hold. C++ finds what runs it by the name of its class."""

    @property
    def blocks(self) -> list[list[Any]]:
        found: list[list[Any]] = []
        for kind, value in zip(self.layout.values(), self.fields):
            found += [value] if kind is Block else value if kind is Blocks else ()
        return found

    def with_blocks(self, change: Callable[[list[Any]], list[Any]]) -> Self:
        """This step, with `change` applied to each of its blocks in turn."""
        fields = [
            change(value) if kind is Block else [*map(change, value)] if kind is Blocks else value
            for kind, value in zip(self.layout.values(), self.fields)
        ]
        return type(self)(*fields)


def _field(position: int) -> property:
    return property(lambda record: record.fields[position])
