"""The arrays of a scalar program: as values, one an element, or in memory, or both."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hlite.ir import S32, S64, U64, DType, Op, Shape
from hlite.ir.ops import ELEMENTWISE, Convert, Reshape, Slice
from hlite.kernel.body import Block, Body, Read, Statement, Window, Write
from hlite.lower.views import Buffer, View, new_view, rearranged

Elements = list[int]


class NotScalar(Exception):
    """The work cannot be a scalar program; the message says what stands in the way."""


class Array:
    """`elements` are values in C order."""

    __slots__ = ("elements", "place", "shape")

    def __init__(self, shape: Shape, elements: Elements | None, place: View | None = None) -> None:
        self.shape = shape
        self.elements = elements
        self.place = place


class Index(NamedTuple):
    """A start that is not known until the program runs."""

    value: int
    dtype: DType


Starts = Sequence[Index | int]


def positions(view: View) -> list[int]:
    """Where each element of a view lies in its buffer, counted in elements."""
    found = [view.offset // view.dtype.itemsize]
    for dim, stride in zip(view.dims, view.strides):
        if dim == 1:
            continue
        if len(found) == 1 and stride:
            found = list(range(found[0], found[0] + dim * stride, stride))
        else:
            steps = [index * stride for index in range(dim)]
            found = [first + step for first in found for step in steps]
    return found


@lru_cache(maxsize=1024)
def moved_positions(op: Op, source: tuple[int, ...], dims: tuple[int, ...]) -> list[int]:
    """For each element of a view op's result, which of its operand's it is."""
    view = rearranged(op, new_view(S32, source), dims)
    assert view is not None
    return positions(view)


def grid(elements: Elements, dims: Sequence[int]) -> np.ndarray:
    return np.array(elements, np.int64).reshape(dims)


class Memory:
    """Moves elements between arrays and values. It copies no more than `most_elements`."""

    def __init__(self, body: Body, most_elements: int) -> None:
        self._body = body
        self.most_elements = most_elements
        self._writable: set[Buffer] = set()

    def add_input(self, shape: Shape) -> Array:
        self._body.inputs.append(new_view(shape.dtype, shape.dims))
        return Array(shape, None, self._body.inputs[-1])

    def add_constant(self, shape: Shape, value: np.ndarray) -> Array:
        array = self.add_input(shape)
        self._body.inputs[-1].buffer.constant = value
        return array

    def add_output(self, shape: Shape) -> Array:
        return self._add_writable(self._body.outputs, shape)

    def add_local(self, shape: Shape) -> Array:
        return self._add_writable(self._body.locals, shape)

    def _add_writable(self, arrays: list[View], shape: Shape) -> Array:
        arrays.append(new_view(shape.dtype, shape.dims))
        self._writable.add(arrays[-1].buffer)
        return Array(shape, None, arrays[-1])

    def is_writable(self, array: Array) -> bool:
        place = array.place
        return place is not None and place.buffer in self._writable and place.is_whole

    def elements(self, array: Array) -> Elements:
        if array.elements is None:
            self.check_size(array.shape)
            return self.all_elements(array)
        return array.elements

    def all_elements(self, array: Array) -> Elements:
        """However many they are. An input is read once, and outside any loop."""
        place, body = array.place, self._body
        if array.elements is not None or place is None or not array.shape.size:
            return array.elements or []
        if place.buffer in self._writable:
            return self.read_at(array, positions(place))
        elements = array.elements = body.new_values(place.dtype, array.shape.size)
        read = Read(place.buffer, place.dtype, positions(place), (), False)
        self.before_loops([Statement(read, elements, ())])
        return elements

    def is_input(self, array: Array) -> bool:
        return array.place is not None and array.place.buffer not in self._writable

    def before_loops(self, block: Block) -> None:
        """Adds statements that need only inputs. The last may be the loop that is being filled."""
        self._body.statements[-1:-1] = block

    def view(self, op: Op, array: Array, shape: Shape) -> Array:
        kind, is_large = type(op), shape.size > self.most_elements
        if array.elements is None and not is_large:
            is_large = array.shape.size > self.most_elements or kind is Slice or kind is Reshape
        if is_large and self._can_rearrange(op, array, shape):
            place = self.in_memory(array).place
            assert place is not None
            viewed = Array(shape, None, rearranged(op, place, shape.dims))
            if place.buffer in self._writable and shape.size <= self.most_elements:
                # Read it now, so that the array may be updated before this part of it is used.
                return Array(shape, self.elements(viewed))
            return viewed
        elements = self.elements(array)
        if len(elements) == 1:
            elements = elements * shape.size
        elif kind is not Reshape:
            elements = [elements[at] for at in moved_positions(op, array.shape.dims, shape.dims)]
        return Array(shape, elements)

    def _can_rearrange(self, op: Op, array: Array, shape: Shape) -> bool:
        """An input's real strides are not known yet, so its axes cannot be joined."""
        if type(op) is not Reshape or self.is_writable(array):
            return True
        return [n for n in array.shape.dims if n != 1] == [n for n in shape.dims if n != 1]

    def check_size(self, shape: Shape) -> None:
        if shape.size > self.most_elements:
            raise NotScalar(f"{shape} has more than {self.most_elements} elements")

    def in_memory(self, array: Array) -> Array:
        """The array itself if it has a place, and otherwise the same with one."""
        if array.place is not None:
            return array
        return Array(array.shape, array.elements, self.copied(array).place)

    def copied(self, array: Array) -> Array:
        local = self.add_local(array.shape)
        self.write(local, self.elements(array), array.shape.dims, ())
        return local

    def read(self, array: Array, dims: tuple[int, ...], starts: Starts) -> Elements:
        """The block of `dims` at `starts`, which are clamped."""
        window, indices = self._window(Read, array, dims, starts)
        elements = self._body.new_values(window.dtype, len(window.positions))
        self._body.add(window, elements, indices)
        return elements

    def write(self, array: Array, values: Elements, dims: tuple[int, ...], starts: Starts) -> None:
        """With no `starts`, the block is at the origin."""
        if values:
            window, indices = self._window(Write, array, dims, starts)
            self._body.add(window, (), indices + values)

    def read_at(self, array: Array, places: list[int]) -> Elements:
        """The elements at these positions of the array's buffer."""
        assert array.place is not None
        elements = self._body.new_values(array.shape.dtype, len(places))
        self._body.add(Read(array.place.buffer, array.shape.dtype, places, (), False), elements, ())
        return elements

    def write_at(self, array: Array, places: list[int], values: Elements) -> None:
        assert array.place is not None
        self._body.add(Write(array.place.buffer, array.shape.dtype, places, (), False), (), values)

    def _window(
        self, kind: type[Window], array: Array, dims: tuple[int, ...], starts: Starts
    ) -> tuple[Window, Elements]:
        place = array.place
        assert place is not None
        fixed, moving, indices = [0] * len(dims), [], []
        for axis, start in enumerate(starts):
            limit = place.dims[axis] - dims[axis]
            if isinstance(start, int):
                fixed[axis] = min(max(start, 0), limit)
            elif limit:
                moving.append((limit, place.strides[axis]))
                indices.append(start)
        is_wide = any(dtype.integer_range[1] >= 1 << 31 for _, dtype in indices)
        converted = [self._as_index(*each, S64 if is_wide else S32) for each in indices]
        block = positions(place.sliced(fixed, dims) if starts else place)
        return kind(place.buffer, place.dtype, block, moving, is_wide), converted

    def _as_index(self, index: int, dtype: DType, target: DType) -> int:
        if dtype is U64:
            largest = self._body.integer(S64.integer_range[1], U64)
            return self._body.apply(ELEMENTWISE["minimum"], U64, index, largest)
        return index if dtype is target else self._body.apply(Convert(target), dtype, index)
