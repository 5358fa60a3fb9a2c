"""Ragged and scaled dots, as plain ones."""

from dataclasses import replace

from hlite.builder import Builder, Value
from hlite.ir import F32, S64, Computation, Instruction, Shape, ops
from hlite.passes.decompose.contraction import accumulator_type
from hlite.passes.decompose.registry import decomposition
from hlite.passes.graphs import builder_like


@decomposition(ops.RaggedDot)
def widen_operands(instruction: Instruction) -> Computation | None:
    """Floats that are summed in f32 become f32, and the sizes s64."""
    op = instruction.op
    assert isinstance(op, ops.RaggedDot)
    lhs_type, rhs_type, size_type = (each.shape.dtype for each in instruction.operands)
    types = {op.dtype, lhs_type, rhs_type}
    if (
        any(each.is_complex for each in types)
        or accumulator_type(op.dtype, lhs_type, rhs_type) is not F32
    ):
        return None
    if types == {F32} and size_type is S64:
        return None
    b, (lhs, rhs, sizes) = builder_like(instruction)
    total = b.emit(replace(op, dtype=F32), lhs.astype(F32), rhs.astype(F32), sizes.astype(S64))
    return b.finish(total.astype(op.dtype))


@decomposition(ops.RaggedDot)
def mask_each_group(instruction: Instruction) -> Computation:
    """Gives lhs a first axis of groups, each zero outside its own part of the ragged axis.

    So it multiplies once for every group. The CPU has a kernel for the usual kinds.
    """
    op = instruction.op
    assert isinstance(op, ops.RaggedDot)
    b, (lhs, rhs, sizes) = builder_like(instruction)
    (ragged,) = op.lhs_ragged_dims
    if ragged in op.lhs_batch_dims:
        contracting = op.lhs_contracting_dims, op.rhs_contracting_dims
        batch = op.lhs_batch_dims, op.rhs_batch_dims
        return b.finish(b.emit(ops.Dot(op.dtype, *contracting, *batch), lhs, rhs))

    dims = (sizes.dims[-1], *lhs.dims)
    outer = [axis + 1 for axis in op.outer_axes(lhs.rank)] if sizes.rank > 1 else []
    sizes = b.minimum(b.maximum(sizes.astype(S64), 0), lhs.dims[ragged])
    ends = _running_total(b, sizes)
    place = b.iota(Shape(S64, dims), ragged + 1)
    inside = (b.broadcast(ends - sizes, dims, [*outer, 0]) <= place) & (
        place < b.broadcast(ends, dims, [*outer, 0])
    )
    masked = b.select(inside, b.broadcast(lhs, dims), b.full(dims, 0, lhs.dtype))

    lhs_contracting = tuple(axis + 1 for axis in op.lhs_contracting_dims)
    lhs_batch = tuple(axis + 1 for axis in op.lhs_batch_dims)
    if op.rhs_group_dims:
        lhs_contracting = (0, *lhs_contracting)
    rhs_contracting = op.rhs_group_dims + op.rhs_contracting_dims
    dot = ops.Dot(op.dtype, lhs_contracting, rhs_contracting, lhs_batch, op.rhs_batch_dims)
    total = b.emit(dot, masked, rhs)
    if not op.rhs_group_dims:  # The groups follow the batch axes, but belong in front.
        groups = len(lhs_batch)
        total = b.transpose(total, [groups, *range(groups), *range(groups + 1, total.rank)])
    return b.finish(total)


def _running_total(b: Builder, x: Value) -> Value:
    """The cumulative sum along the last axis."""
    count = x.dims[-1]
    if count == 0:
        return x
    padding = [(0, 0)] * (x.rank - 1) + [(count - 1, 0)]
    return b.reduce_window(x, 0, b.add, [1] * (x.rank - 1) + [count], padding=padding)


@decomposition(ops.ScaledDot)
def scale_then_multiply(instruction: Instruction) -> Computation:
    op = instruction.op
    assert isinstance(op, ops.ScaledDot)
    b, (lhs, rhs, lhs_scale, rhs_scale) = builder_like(instruction)
    wide = accumulator_type(op.dtype, lhs.dtype, rhs.dtype)

    def scaled(x: Value, scale: Value) -> Value:
        blocks = [
            length
            for size, count in zip(x.dims, scale.dims or (1,) * x.rank)
            for length in (count, size // count)
        ]
        spread = b.broadcast(scale.astype(wide), blocks, range(0, 2 * scale.rank, 2))
        return x.astype(wide) * b.reshape(spread, x.dims)

    contracting = op.lhs_contracting_dims, op.rhs_contracting_dims
    dot = ops.Dot(op.dtype, *contracting, op.lhs_batch_dims, op.rhs_batch_dims)
    return b.finish(b.emit(dot, scaled(lhs, lhs_scale), scaled(rhs, rhs_scale)))
