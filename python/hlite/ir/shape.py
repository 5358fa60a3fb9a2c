"""The type of a value: an array's element type and sizes, or a tuple of shapes."""

from __future__ import annotations

import weakref
from collections.abc import Iterable

from hlite.ir.types import TUPLE, DType
from hlite.support import limits
from hlite.support.compiler import intern_shape
from hlite.support.errors import LimitError


class Shape:
    """An interned shape, so compare with `is`. Layouts belong to instructions, not to shapes.

    `dynamic` lists the axes whose size is only an upper bound, and `static` is the same shape
    without them. Tokens and opaque values have rank 0, and are neither arrays nor tuples.
    """

    __slots__ = (
        "__weakref__",
        "_parts",
        "_static",
        "depth",
        "dims",
        "dtype",
        "dynamic",
        "elements",
        "is_array",
        "is_dynamic",
        "is_tuple",
        "leaf_count",
        "nbytes",
        "rank",
        "size",
    )
    dtype: DType
    dims: tuple[int, ...]
    dynamic: tuple[int, ...]
    elements: tuple[Shape, ...]
    rank: int
    size: int
    nbytes: int  # That an array takes in memory.
    is_array: bool
    is_dynamic: bool
    is_tuple: bool
    depth: int
    leaf_count: int
    _parts: int
    _static: Shape | None

    def __new__(
        cls,
        dtype: DType,
        dims: Iterable[int] = (),
        dynamic: tuple[int, ...] = (),
        elements: tuple[Shape, ...] = (),
    ) -> Shape:
        return intern_shape(dtype, dims, dynamic, elements)

    @staticmethod
    def tuple_of(elements: Iterable[Shape]) -> Shape:
        return intern_shape(TUPLE, (), (), tuple(elements))

    @property
    def static(self) -> Shape:
        return self._static or self

    def with_dims(self, dims: Iterable[int]) -> Shape:
        return intern_shape(self.dtype, dims, (), ())

    def with_dtype(self, dtype: DType) -> Shape:
        return intern_shape(dtype, self.dims, self.dynamic, ())

    def leaves(self) -> list[Shape]:
        """Everything in this shape that is not a tuple, depth first."""
        if not self.is_tuple:
            return [self]
        if self.depth == 1:
            return list(self.elements)
        return [leaf for element in self.elements for leaf in element.leaves()]

    def __repr__(self) -> str:
        if self.is_tuple:
            return f"({', '.join(map(repr, self.elements))})"
        sizes = (f"<={n}" if axis in self.dynamic else str(n) for axis, n in enumerate(self.dims))
        return f"{self.dtype.name}[{','.join(sizes)}]"

    def __reduce__(self) -> tuple:
        return Shape, (self.dtype, self.dims, self.dynamic, self.elements)


class InternedEntry(weakref.ref[Shape]):
    """What the table in cpp/compiler/shapes.cpp holds."""

    __slots__ = ("key",)


def describe_parts(shape: Shape) -> None:
    """Completes a new tuple or dynamic shape, which starts with the facts of a static array."""
    dims, elements = shape.dims, shape.elements
    if any(dims[axis] > limits.MAX_DYNAMIC_SIZE for axis in shape.dynamic):
        raise LimitError(f"a dynamic axis has a bound past the limit of {limits.MAX_DYNAMIC_SIZE}")
    if not shape.is_tuple:
        shape.is_dynamic, shape._static = True, Shape(shape.dtype, dims)
        return
    depth = leaf_count = parts = 0
    for element in elements:
        depth = max(depth, element.depth)
        leaf_count += element.leaf_count
        parts += element._parts
        shape.is_dynamic |= element.is_dynamic
    shape.depth, shape.leaf_count, shape._parts = 1 + depth, leaf_count, parts or 1
    _check_tuple(shape)
    if shape.is_dynamic:
        shape._static = Shape.tuple_of([element.static for element in elements])


def _check_tuple(shape: Shape) -> None:
    if shape.depth > limits.MAX_TUPLE_DEPTH:
        raise LimitError(f"tuples nest deeper than the limit of {limits.MAX_TUPLE_DEPTH}")
    if shape._parts > limits.MAX_TUPLE_LEAVES:  # An empty tuple counts as a leaf here.
        raise LimitError(f"a tuple holds more than the limit of {limits.MAX_TUPLE_LEAVES} arrays")
