"""Buffers, and the strided views through which steps read and write them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import prod
from operator import mul
from typing import NamedTuple

import numpy as np

from hlite.ir import DType, Op, ops
from hlite.support.compiler import dense_strides as dense_strides
from hlite.support.compiler import home_of, is_contiguous, is_whole
from hlite.support.compiler import new_view as new_view
from hlite.support.compiler import whole_view as whole_view

_Numbers = tuple[int, ...]
_MOST_REMEMBERED = 1024  # A program has few different shapes, and meets each many times.
_new_tuple = tuple.__new__  # Three times as fast as a named tuple's own constructor.


class Buffer:
    """A block of bytes: an argument, a constant, or else memory that a run provides.

    `home` is the buffer whose memory this one shares, possibly itself. In a finished schedule a
    home is an argument, a constant, a result, or lies at `arena_offset`.
    """

    __slots__ = ("_shared", "arena_offset", "argument", "constant", "result", "size")

    def __init__(
        self,
        size: int,
        argument: int | None = None,
        constant: np.ndarray | None = None,
    ) -> None:
        self.size = size
        self.argument = argument
        self.constant = constant
        self.result: int | None = None
        self.arena_offset = 0
        self._shared: Buffer | None = None

    home: "Buffer" = property(home_of)  # type: ignore[assignment]

    def move_into(self, other: "Buffer") -> None:
        """From now on this buffer, and any that shares it, is `other`'s memory."""
        self.home._shared = other.home


class Shift(NamedTuple):
    """A byte offset in [lowest, highest] that a `Locate` step leaves in `buffer` as an s64."""

    buffer: Buffer
    lowest: int
    highest: int


class View(NamedTuple):
    """Element i lies `offset + shift + itemsize * sum(i[d] * strides[d])` bytes into `buffer`."""

    buffer: Buffer
    dtype: DType
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    shift: Shift | None = None

    @property
    def size(self) -> int:
        return prod(self.dims)

    @property
    def is_contiguous(self) -> bool:
        return is_contiguous(self.dims, self.strides)

    @property
    def is_whole(self) -> bool:
        """Whether this is all of the buffer, in order."""
        return is_whole(self)

    def with_axes(self, dims: Iterable[int], strides: Iterable[int], skip: int = 0) -> "View":
        """Another view of the same buffer, which starts `skip` elements further on."""
        buffer, dtype, _, _, offset, shift = self
        if skip:
            offset += skip * dtype.itemsize
        return _new_tuple(View, (buffer, dtype, tuple(dims), tuple(strides), offset, shift))

    def in_buffer(self, buffer: Buffer) -> "View":
        return _new_tuple(View, (buffer, *self[1:]))

    def transposed(self, permutation: Sequence[int]) -> "View":
        dims, strides = self.dims.__getitem__, self.strides.__getitem__
        return self.with_axes(map(dims, permutation), map(strides, permutation))

    def broadcast(self, dims: tuple[int, ...], axes: Sequence[int]) -> "View":
        strides = [0] * len(dims)
        for axis, dim, stride in zip(axes, self.dims, self.strides):
            strides[axis] = stride if dim != 1 else 0
        return self.with_axes(dims, strides)

    def sliced(
        self, starts: Sequence[int], dims: Sequence[int], steps: Sequence[int] | None = None
    ) -> "View":
        strides = self.strides
        skip = sum(map(mul, starts, strides))
        if steps is not None:
            strides = tuple([s * by if n > 1 else 0 for s, by, n in zip(strides, steps, dims)])
        return self.with_axes(dims, strides, skip)

    def narrowed(self, axis: int, start: int, length: int) -> "View":
        dims = (*self.dims[:axis], length, *self.dims[axis + 1 :])
        return self.with_axes(dims, self.strides, start * self.strides[axis])

    def reversed(self, axes: Iterable[int]) -> "View":
        strides, skip = list(self.strides), 0
        for axis in axes:
            skip += (self.dims[axis] - 1) * strides[axis]
            strides[axis] = -strides[axis]
        return self.with_axes(self.dims, strides, skip)

    def collapsed(self) -> "View":
        """The same elements in the same order, on as few axes as possible."""
        if len(self.dims) < 2 and self.dims != (1,):
            return self
        dims, strides = _collapsed(self.dims, self.strides)
        return self.with_axes(dims, strides)

    def reshaped(self, dims: tuple[int, ...]) -> "View | None":
        """The same elements in the same order on new axes, if strides can say that."""
        strides = _reshaped(self.dims, self.strides, dims)
        return None if strides is None else self.with_axes(dims, strides)


@lru_cache(_MOST_REMEMBERED)
def _collapsed(old_dims: _Numbers, old_strides: _Numbers) -> tuple[_Numbers, _Numbers]:
    dims: list[int] = []
    strides: list[int] = []
    for dim, stride in zip(old_dims, old_strides):
        if dim == 1:
            continue
        if dims and strides[-1] == dim * stride:
            dims[-1] *= dim
            strides[-1] = stride
        else:
            dims.append(dim)
            strides.append(stride)
    return tuple(dims), tuple(strides)


@lru_cache(_MOST_REMEMBERED)
def _reshaped(old_dims: _Numbers, old_strides: _Numbers, dims: _Numbers) -> _Numbers | None:
    if is_contiguous(old_dims, old_strides):
        return dense_strides(dims)
    remaining = list(zip(*_collapsed(old_dims, old_strides)))
    strides = []
    length = stride = 1
    for dim in reversed(dims):
        if length == 1 and dim != 1:
            length, stride = remaining.pop()
        if length % dim:
            return None
        strides.append(stride)
        length, stride = length // dim, stride * dim
    return tuple(reversed(strides))


def rearranged(op: Op, view: View, dims: tuple[int, ...]) -> View | None:
    """What an op that `is_view`, with a result of `dims`, makes of a view. A reshape may fail."""
    if isinstance(op, ops.Slice):
        return view.sliced(op.starts, dims, op.strides)
    if isinstance(op, ops.Broadcast):
        return view.broadcast(dims, op.axes)
    if isinstance(op, ops.Transpose):
        return view.transposed(op.permutation)
    return view.reversed(op.axes) if isinstance(op, ops.Reverse) else view.reshaped(dims)
