"""The elements that an update writes, as a place that other arrays can be read and written at."""

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import NamedTuple

from hlite.ir import S64, Computation, DType, Instruction, Shape, ops
from hlite.passes.combiners import simple_combiner
from hlite.passes.graphs import applied
from hlite.passes.revisions.drafts import computed, filled


class Block(NamedTuple):
    """That of a dynamic-update-slice."""

    dims: tuple[int, ...]
    starts: Sequence[Instruction]

    @property
    def may_repeat(self) -> bool:
        return False

    @property
    def places(self) -> Sequence[Instruction]:
        """The values that say where a window is."""
        return self.starts

    def at(self, places: Sequence[Instruction]) -> "Block":
        return Block(self.dims, places)

    def read(self, array: Instruction) -> Instruction:
        return applied(ops.DynamicSlice(self.dims), array, *self.starts)

    def write(self, array: Instruction, values: Instruction) -> Instruction:
        return applied(ops.DynamicUpdateSlice(), array, values, *self.starts)


class Scattered(NamedTuple):
    """Those of a scatter. What is read for a window outside the array is never written back."""

    dims: tuple[int, ...]
    op: ops.Scatter
    indices: Instruction
    may_repeat: bool  # Whether two of its elements may be the same one of the array.

    @property
    def places(self) -> Sequence[Instruction]:
        return [self.indices]

    def at(self, places: Sequence[Instruction]) -> "Scattered":
        return self._replace(indices=places[0])

    def read(self, array: Instruction) -> Instruction:
        op = self.op
        dropped = op.inserted_window_dims + op.input_batching_dims
        window = iter([self.dims[axis] for axis in op.update_window_dims])
        sizes = tuple([1 if axis in dropped else next(window) for axis in range(array.shape.rank)])
        gather = ops.Gather(
            op.update_window_dims,
            op.inserted_window_dims,
            op.scatter_dims_to_operand_dims,
            op.index_vector_dim,
            sizes,
            op.input_batching_dims,
            op.scatter_indices_batching_dims,
        )
        return applied(gather, array, self.indices)

    def write(self, array: Instruction, values: Instruction) -> Instruction:
        op = self.op
        if simple_combiner(op.computation) != "second":
            op = op.map_computations(lambda _: _second(array.shape.dtype))
        return applied(op, array, self.indices, values)


@cache
def _second(dtype: DType) -> Computation:
    scalars = [applied(ops.Parameter(index, Shape(dtype))) for index in range(2)]
    return Computation.from_root("second", scalars, scalars[1])


Window = Block | Scattered


class Update(NamedTuple):
    """`array`, with `values` combined into `window`. The `combiner` is "" unless it is simple."""

    array: Instruction
    window: Window
    values: Instruction
    combiner: str = "second"

    def applied_to(self, array: Instruction) -> Instruction:
        if self.combiner == "second" or isinstance(self.window, Block):
            return self.window.write(array, self.values)
        return applied(self.window.op, array, self.window.indices, self.values)


def as_update(value: Instruction) -> Update | None:
    op = value.op
    if type(op) is ops.DynamicUpdateSlice:
        array, values, *starts = value.operands
        return Update(array, Block(values.shape.dims, starts), values)
    if type(op) is ops.Scatter and len(value.operands) == 3:
        array, indices, values = value.operands
        alone = (op.index_vector_dim, *op.scatter_indices_batching_dims)
        count = prod([n for axis, n in enumerate(indices.shape.dims) if axis not in alone])
        if values.shape.size:
            window = Scattered(values.shape.dims, op, indices, may_repeat=count > 1)
            return Update(array, window, values, simple_combiner(op.computation) or "")
    if type(op) is ops.Pad and min(op.low + op.high) >= 0:
        values, filler = value.operands
        if values.shape.size:
            array = applied(ops.Broadcast(value.shape.dims, ()), filler)
            return Update(array, _inside_of(op, values.shape), values)
    return None


def _inside_of(pad: ops.Pad, shape: Shape) -> Window:
    dims, axes = shape.dims, tuple(range(shape.rank))
    spaced = tuple([axis for axis in axes if pad.interior[axis] and dims[axis] > 1])
    if not spaced:
        return Block(dims, [filled(low, S64) for low in pad.low])
    grid, entries = Shape(S64, [*[dims[axis] for axis in spaced], 1]), []
    for axis, low in zip(axes, pad.low):
        entry = filled(low, S64, grid.dims)
        if axis in spaced:
            counter = applied(ops.Iota(grid, spaced.index(axis)))
            entry = computed("add", entry, computed("multiply", counter, pad.interior[axis] + 1))
        entries.append(entry)
    dense = tuple([axis for axis in axes if axis not in spaced])
    op = ops.Scatter(dense, spaced, axes, len(spaced), _second(shape.dtype))
    return Scattered(dims, op, applied(ops.Concatenate(len(spaced)), *entries), may_repeat=False)


def lie_apart(a: Window, b: Window, lengths: tuple[int, ...]) -> bool:
    """Whether constant starts show that two windows of an array have no element in common."""
    if not isinstance(a, Block) or not isinstance(b, Block):
        return False
    for length, m, n, x, y in zip(lengths, a.dims, b.dims, a.starts, b.starts):
        if type(x.op) is ops.Constant and type(y.op) is ops.Constant:
            first = min(max(int(x.op.value), 0), length - m)
            second = min(max(int(y.op.value), 0), length - n)
            if first + m <= second or second + n <= first:
                return True
    return False
