"""The type of a value: an array's element type and sizes, or a tuple of shapes."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Iterable

from hlite.ir.types import TUPLE, DType
from hlite.support import limits
from hlite.support.errors import LimitError, ShapeError

_interned: dict[tuple, weakref.ref[Shape]] = {}
_interning = threading.RLock()  # Reentrant: a collection may call `_forget` at any point.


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
        key = (dtype, tuple(dims), dynamic, elements)
        reference = _interned.get(key)
        return (reference and reference()) or _intern(key)

    @staticmethod
    def tuple_of(elements: Iterable[Shape]) -> Shape:
        return Shape(TUPLE, (), (), tuple(elements))

    @property
    def static(self) -> Shape:
        return self._static or self

    def with_dims(self, dims: Iterable[int]) -> Shape:
        return Shape(self.dtype, dims)

    def with_dtype(self, dtype: DType) -> Shape:
        return Shape(dtype, self.dims, self.dynamic)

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


class _Entry(weakref.ref[Shape]):
    __slots__ = ("key",)
    key: tuple


def _intern(key: tuple) -> Shape:
    shape = _create(*key)
    entry = _Entry(shape, _forget)
    entry.key = key
    with _interning:
        if (earlier := _interned.setdefault(key, entry)) is not entry:
            if winner := earlier():
                return winner
            _interned[key] = entry
    return shape


def _forget(entry: _Entry) -> None:
    with _interning:
        if _interned.get(entry.key) is entry:
            del _interned[entry.key]


def _create(
    dtype: DType, dims: tuple[int, ...], dynamic: tuple[int, ...], elements: tuple[Shape, ...]
) -> Shape:
    shape = object.__new__(Shape)
    shape.dtype, shape.dynamic, shape.elements = dtype, dynamic, elements
    shape.dims = dims = tuple(map(int, dims))
    shape.rank = len(dims)
    shape.is_array, shape.is_tuple = dtype.bits > 0, dtype is TUPLE
    shape.size = size = math.prod(dims)
    shape.nbytes = size * dtype.itemsize
    if dims:
        _check_dims(dtype, dims, size)
    if dynamic and any(dims[axis] > limits.MAX_DYNAMIC_SIZE for axis in dynamic):
        raise LimitError(f"a dynamic axis has a bound past the limit of {limits.MAX_DYNAMIC_SIZE}")
    if shape.is_tuple:
        depth = leaf_count = parts = 0
        shape.is_dynamic, shape._static = False, None
        for element in elements:
            depth = max(depth, element.depth)
            leaf_count += element.leaf_count
            parts += element._parts
            shape.is_dynamic |= element.is_dynamic
        shape.depth, shape.leaf_count, shape._parts = 1 + depth, leaf_count, parts or 1
        _check_tuple(shape)
        if shape.is_dynamic:
            shape._static = Shape.tuple_of([element.static for element in elements])
    else:
        shape.depth, shape.leaf_count, shape.is_dynamic = 0, 1, bool(dynamic)
        shape._parts = 1
        shape._static = Shape(dtype, dims) if dynamic else None
    return shape


def _check_dims(dtype: DType, dims: tuple[int, ...], size: int) -> None:
    if not dtype.bits:
        raise ShapeError(f"a value of type {dtype} has no axes")
    if len(dims) > limits.MAX_RANK:
        raise LimitError(f"an array has {len(dims)} axes; the limit is {limits.MAX_RANK}")
    if min(dims) < 0:
        raise ShapeError(f"{dtype}{list(dims)} has an axis of negative size")
    # The strides of an empty array must not overflow either.
    if (size or math.prod(filter(None, dims))) > limits.MAX_ELEMENTS:
        raise LimitError(f"{dtype}{list(dims)} is past the limit of {limits.MAX_ELEMENTS} elements")


def _check_tuple(shape: Shape) -> None:
    if shape.depth > limits.MAX_TUPLE_DEPTH:
        raise LimitError(f"tuples nest deeper than the limit of {limits.MAX_TUPLE_DEPTH}")
    if shape._parts > limits.MAX_TUPLE_LEAVES:  # An empty tuple counts as a leaf here.
        raise LimitError(f"a tuple holds more than the limit of {limits.MAX_TUPLE_LEAVES} arrays")
