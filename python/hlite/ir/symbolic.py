"""Shapes whose sizes are left open until a call."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hlite.ir.shape import Shape
from hlite.ir.types import DType
from hlite.support import limits
from hlite.support.errors import ShapeError

UNNAMED = "?"

_VARIABLE = re.compile(r"\b[^\W\d]\w*+(?!\()")
_OPERATIONS: dict[Any, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Pow: lambda base, exponent: base ** min(max(exponent, 0), 64),
    ast.USub: operator.neg,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "max": max,
    "min": min,
}


class SymbolicShape(NamedTuple):
    """A size is a number, an expression such as "2*n + 1", or `UNNAMED`. `dims` is None for any."""

    dtype: DType
    dims: tuple[int | str, ...] | None

    def __repr__(self) -> str:
        return f"{self.dtype}[{'*' if self.dims is None else ','.join(map(str, self.dims))}]"

    @property
    def variables(self) -> list[str]:
        sizes = [size for size in self.dims or () if isinstance(size, str)]
        return [name for size in sizes for name in _VARIABLE.findall(size)]

    def admits(self, dims: tuple[int, ...]) -> bool:
        """Whether the rank and the fixed sizes are right. The module itself checks the others."""
        return self.dims is None or (
            len(dims) == len(self.dims)
            and all(type(own) is str or own == size for own, size in zip(self.dims, dims))
        )

    def with_sizes(self, values: Mapping[str, int]) -> "Shape | SymbolicShape":
        """`values` settles variables by name, and all unnamed sizes if it has `UNNAMED`."""
        if self.dims is None:
            return self
        dims = [size if isinstance(size, int) else _settled(size, values) for size in self.dims]
        known = [size for size in dims if isinstance(size, int)]
        if len(known) == len(dims):
            return Shape(self.dtype, known)
        return SymbolicShape(self.dtype, tuple(dims))


def _settled(size: str, values: Mapping[str, int]) -> int | str:
    if size in values:
        return values[size]
    size = _VARIABLE.sub(lambda name: str(values.get(name[0], name[0])), size)
    if size == UNNAMED or _VARIABLE.search(size):
        return size
    try:
        return _value_of(ast.parse(size.replace("^", "**"), mode="eval").body)
    except (SyntaxError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError):
        raise ShapeError(f"cannot work out the size {size!r:.80}") from None


def _value_of(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(value)):
            pass
        case ast.BinOp():
            value = _OPERATIONS[type(node.op)](_value_of(node.left), _value_of(node.right))
        case ast.UnaryOp():
            value = _OPERATIONS[type(node.op)](_value_of(node.operand))
        case ast.Call(func=ast.Name(id=name)):
            value = _OPERATIONS[name](*map(_value_of, node.args))
        case _:
            raise ValueError
    if abs(value) > limits.MAX_ELEMENTS:
        raise OverflowError
    return value
