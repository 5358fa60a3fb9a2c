"""Builder methods for ops that make, move and index elements."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hlite.builder.core import Body, BuilderCore, Ints, Operand, as_shape, integer, ints
from hlite.builder.value import Value
from hlite.ir import S32, Layout, Shape, ops


class MovementMethods(BuilderCore):
    def iota(self, shape: Shape | str, axis: int = 0) -> Value:
        """An array in which each element is its own index along `axis`."""
        return self.emit(ops.Iota(as_shape(shape)[0], integer(axis)))

    def full(self, dims: Ints, fill: Any, dtype: Any = None) -> Value:
        """An array of one repeated number: a constant and its broadcast."""
        scalar, dims = self.constant(fill, dtype), ints(dims)
        return self.broadcast(scalar, dims) if dims else scalar

    def blank(self, shape: Shape | str) -> Value:
        """An array whose bits are all zero, even in a type that has no 0."""
        shape = as_shape(shape)[0]
        return self.full(shape.dims, np.zeros((), shape.dtype.numpy))

    def broadcast(self, x: Operand, dims: Ints, axes: Ints | None = None) -> Value:
        """Repeats `x` to fill `dims`. Its own axes become `axes`, by default the last ones."""
        x, dims = self.value(x), ints(dims)
        axes = range(len(dims) - x.rank, len(dims)) if axes is None else axes
        return self.emit(ops.Broadcast(dims, ints(axes)), x)

    def reshape(self, x: Operand, dims: Ints) -> Value:
        """The same elements in C order, with new sizes. One size may be -1."""
        x, dims = self.value(x), ints(dims)
        if dims.count(-1) != 1 or (known := -math.prod(dims)) <= 0:
            return self.emit(ops.Reshape(dims), x)
        filled = tuple(x.shape.size // known if size == -1 else size for size in dims)
        result = self.emit(ops.Reshape(filled), x)
        if self.may_be_bounded(x):  # The open size is the one that varies.
            result.instruction.shape = Shape(x.dtype, filled, (dims.index(-1),))
        return result

    def bitcast(self, x: Operand, shape: Shape | str) -> Value:
        """The bytes of `x`, in its layout, read as another shape and layout."""
        x, (shape, layout) = self.value(x), as_shape(shape)
        return self.emit(ops.Bitcast(shape, x.instruction.layout, layout), x, layout=layout)

    def copy(self, x: Operand, layout: Layout = None) -> Value:
        """The same value in another layout, given as axes from minor to major."""
        return self.emit(ops.Copy(), x, layout=layout)

    def transpose(self, x: Operand, permutation: Ints) -> Value:
        """Reorders axes: result axis `d` is axis `permutation[d]` of `x`."""
        return self.emit(ops.Transpose(ints(permutation)), x)

    def reverse(self, x: Operand, axes: Ints) -> Value:
        """Reverses the order of elements along `axes`."""
        return self.emit(ops.Reverse(ints(axes)), x)

    def shuffle(self, x: Operand, axes: Ints, shifts: Ints) -> Value:
        """Rotates each of `axes`, so that the element at its shift comes first."""
        return self.emit(ops.Shuffle(ints(axes), ints(shifts)), x)

    def slice(self, x: Operand, starts: Ints, limits: Ints, strides: Ints | None = None) -> Value:
        """Keeps `start:limit:stride` of each axis."""
        starts = ints(starts)
        strides = (1,) * len(starts) if strides is None else ints(strides)
        return self.emit(ops.Slice(starts, ints(limits), strides), x)

    def dynamic_slice(self, x: Operand, starts: Sequence[Operand], sizes: Ints) -> Value:
        """A block of `sizes` at one computed start an axis, clamped to lie inside."""
        return self.emit(ops.DynamicSlice(ints(sizes)), x, *self._typed_alike(list(starts)))

    def dynamic_update_slice(self, x: Operand, update: Operand, starts: Sequence[Operand]) -> Value:
        """`x`, with `update` written at one computed start an axis, clamped to lie inside."""
        arrays, indices = self._typed_alike([x, update]), self._typed_alike(list(starts))
        return self.emit(ops.DynamicUpdateSlice(), *arrays, *indices)

    def concatenate(self, operands: Iterable[Operand], axis: int = 0) -> Value:
        """Joins arrays along `axis`."""
        return self.emit(ops.Concatenate(integer(axis)), *self._typed_alike(list(operands)))

    def pad(
        self, x: Operand, value: Operand, low: Ints, high: Ints, interior: Ints | None = None
    ) -> Value:
        """Puts a scalar before, after and between the elements. Negative edges cut."""
        low = ints(low)
        interior = (0,) * len(low) if interior is None else ints(interior)
        x = self.value(x)
        return self.emit(ops.Pad(low, ints(high), interior), x, self.value(value, x.dtype))

    def gather(
        self,
        x: Operand,
        indices: Operand,
        *,
        offset_dims: Ints,
        collapsed_slice_dims: Ints,
        start_index_map: Ints,
        index_vector_dim: int,
        slice_sizes: Ints,
        operand_batching_dims: Ints = (),
        start_indices_batching_dims: Ints = (),
        indices_are_sorted: bool = False,
    ) -> Value:
        """Collects a slice of `x` at each index vector. Starts are clamped to lie inside."""
        op = ops.Gather(
            ints(offset_dims),
            ints(collapsed_slice_dims),
            ints(start_index_map),
            integer(index_vector_dim),
            ints(slice_sizes),
            ints(operand_batching_dims),
            ints(start_indices_batching_dims),
            indices_are_sorted,
        )
        return self.emit(op, x, indices)

    def scatter(
        self,
        inputs: Operand,
        indices: Operand,
        updates: Operand,
        combine: Body,
        *,
        update_window_dims: Ints,
        inserted_window_dims: Ints,
        scatter_dims_to_operand_dims: Ints,
        index_vector_dim: int,
        input_batching_dims: Ints = (),
        scatter_indices_batching_dims: Ints = (),
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
    ) -> Value:
        """Sets elements to `combine(old, update)`, in a window at each index vector.

        `inputs` and `updates` are one array each, or lists of them.
        """
        arrays = self._values(inputs)
        op = ops.Scatter(
            ints(update_window_dims),
            ints(inserted_window_dims),
            ints(scatter_dims_to_operand_dims),
            integer(index_vector_dim),
            self.computation(combine, *[Shape(array.dtype) for array in arrays] * 2),
            ints(input_batching_dims),
            ints(scatter_indices_batching_dims),
            indices_are_sorted,
            unique_indices,
        )
        return self.emit(op, *arrays, indices, *self._values(updates))

    def get_dimension_size(self, x: Operand, axis: int) -> Value:
        """The run-time size of an axis, as s32."""
        return self.emit(ops.GetDimensionSize(integer(axis)), x)

    def set_dimension_size(self, x: Operand, size: Operand, axis: int) -> Value:
        """`x`, of which only the first `size` elements along `axis` count."""
        return self.emit(ops.SetDimensionSize(integer(axis)), x, self.value(size, S32))

    def dynamic_reshape(self, x: Operand, sizes: Sequence[Operand], shape: Shape | str) -> Value:
        """Reshapes to one computed size an axis, within bounds such as `f32[<=4,2]`."""
        return self.emit(ops.DynamicReshape(as_shape(shape)[0]), x, *sizes)
