"""The elements that an update writes, as a place that other arrays can be read and written at."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from hlite.ir import S64, Computation, Instruction, Shape, ops
from hlite.passes.combiners import simple_combiner
from hlite.passes.graphs import applied
from hlite.passes.revisions.drafts import filled


class Block(NamedTuple):
    """That of a dynamic-update-slice."""

    dims: tuple[int, ...]
    starts: Sequence[Instruction]

    @property
    def may_repeat(self) -> bool:
        return False

    def read(self, array: Instruction) -> Instruction:
        return applied(ops.DynamicSlice(self.dims), array, *self.starts)

    def write(self, array: Instruction, values: Instruction) -> Instruction:
        return applied(ops.DynamicUpdateSlice(), array, values, *self.starts)


class Scattered(NamedTuple):
    """Those of a scatter. What is read for a window outside the array is never written back."""

    dims: tuple[int, ...]
    op: ops.Scatter
    indices: Instruction

    @property
    def may_repeat(self) -> bool:
        """Whether two of its elements may be the same one of the array."""
        alone = (self.op.index_vector_dim, *self.op.scatter_indices_batching_dims)
        return prod([n for axis, n in enumerate(self.indices.shape.dims) if axis not in alone]) > 1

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
        scalars = [applied(ops.Parameter(index, Shape(array.shape.dtype))) for index in range(2)]
        second = Computation.from_root("second", scalars, scalars[1])
        return applied(self.op.map_computations(lambda _: second), array, self.indices, values)


Window = Block | Scattered


class Update(NamedTuple):
    """`array`, with `values` combined into `window`. The `combiner` is a simple one."""

    array: Instruction
    window: Window
    values: Instruction
    combiner: str = "second"

    def applied_to(self, array: Instruction) -> Instruction:
        if isinstance(self.window, Block):
            return self.window.write(array, self.values)
        return applied(self.window.op, array, self.window.indices, self.values)


def as_update(value: Instruction) -> Update | None:
    op = value.op
    if type(op) is ops.DynamicUpdateSlice:
        array, values, *starts = value.operands
        return Update(array, Block(values.shape.dims, starts), values)
    if type(op) is ops.Scatter and len(value.operands) == 3:
        array, indices, values = value.operands
        combiner = simple_combiner(op.computation)
        if combiner is not None and values.shape.size:
            return Update(array, Scattered(values.shape.dims, op, indices), values, combiner)
    if type(op) is ops.Pad and not any(op.interior) and min(op.low + op.high) >= 0:
        values, filler = value.operands
        if values.shape.size:
            block = Block(values.shape.dims, [filled(low, S64) for low in op.low])
            return Update(applied(ops.Broadcast(value.shape.dims, ()), filler), block, values)
    return None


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
