"""MLIR attributes as Python values, and checked access to those of an op."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from hlite.ir import PRED
from hlite.ir.ops import ConvolutionAxes
from hlite.support import limits
from hlite.support.errors import ParseError
from hlite.text.stablehlo.dense import Dense
from hlite.text.stablehlo.types import element_type

_Value = TypeVar("_Value")

_are_integers = frozenset([int]).issuperset


class Mesh(NamedTuple):
    """The size of each named axis. `device_ids` is a list or a `Dense`, if it is given."""

    sizes: dict[str, int]
    device_ids: Any = None


class Attributes(dict[str, Any]):
    """Named attributes. Each getter checks the kind of value, and needs one if given no default."""

    __slots__ = ()

    def typed(self, name: str, kind: type[_Value], default: _Value | None = None) -> _Value:
        value = self.get(name, default)
        if value is None:
            raise ParseError(f"the attribute {name} is missing")
        if type(value) is not kind:
            raise ParseError(f"the attribute {name} must be of kind {kind.__name__}")
        return value

    def integer(self, name: str, default: int | None = None) -> int:
        return self.typed(name, int, default)

    def flag(self, name: str) -> bool:
        return self.typed(name, bool, False)

    def text(self, name: str, default: str | None = None) -> str:
        """A string, a symbol's name or an enumerator."""
        return self.typed(name, str, default)

    def nested(self, name: str) -> "Attributes":
        return self.typed(name, Attributes)

    def integers(self, name: str, default: tuple[int, ...] | None = None) -> tuple[int, ...]:
        """A list of integers or booleans, or a matrix of them row by row."""
        value = self.get(name, default)
        if type(value) is tuple and _are_integers(map(type, value)):
            return value
        if isinstance(value, Dense) and value.shape.size <= 2 * limits.MAX_RANK:
            items = np.broadcast_to(value.elements, value.shape.dims).ravel().tolist()
        else:
            rows = self.typed(name, tuple, default)
            items = [item for row in rows for item in (row if type(row) is tuple else (row,))]
        if not all(isinstance(item, int) for item in items):
            raise ParseError(f"the attribute {name} must be a list of integers")
        return tuple(items)


def number(sign: str, whole: str, fraction: str, type_name: str) -> int | float:
    """A hexadecimal float is its bits, and a signless integer may be written as unsigned."""
    if fraction and "x" in whole:
        raise ParseError(f"{whole}{fraction[:20]} is not a number")
    if fraction:
        return float(sign + whole + fraction)
    value = int(sign + whole, 16 if "x" in whole else 10)
    dtype = element_type(type_name) if type_name and type_name != "i64" else None
    if dtype is PRED:
        return bool(value)
    if dtype and dtype.is_float and "x" in whole:
        if not 0 <= value < 1 << dtype.bits:
            raise ParseError(f"{sign}{whole} is not the bits of a value of type {dtype}")
        with np.errstate(invalid="ignore"):  # A signalling NaN.
            return float(np.array(value, f"u{dtype.itemsize}").view(dtype.numpy))
    width = dtype.bits if dtype else 64
    is_signless = type_name.startswith("i")
    return value - (1 << width) if is_signless and value >> (width - 1) == 1 else value


def convolution_axes(given: Attributes) -> ConvolutionAxes:
    fields: list[Any] = [
        given.integers(f"{name}_dimensions", ())
        if name.endswith("spatial")
        else given.integer(f"{name}_dimension", 0)
        for name in ConvolutionAxes._fields
    ]
    return ConvolutionAxes(*fields)
