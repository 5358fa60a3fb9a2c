"""A gather of single elements becomes a `LookUp`, which fuses with the ops on both its sides."""

from hlite.ir import S32, Instruction, Shape, ops
from hlite.ir.flat import Region, every_region
from hlite.ir.ops.internal import LookUp
from hlite.passes.graphs import applied, converted
from hlite.passes.revisions import gathers_many_elements
from hlite.passes.revisions.drafts import computed, replace, reshaped
from hlite.passes.revisions.parts import index_entry


def look_up_elements(top: Region) -> bool:
    gathers = [
        x for each in every_region(top) for x in each.instructions if gathers_many_elements(x)
    ]
    for gather in gathers:
        table = gather.operands[0]
        replace(gather, applied(LookUp(), reshaped(table, (table.shape.size,)), _places(gather)))
    return bool(gathers)


def _places(gather: Instruction) -> Instruction:
    op, (table, indices), dims = gather.op, gather.operands, gather.shape.dims
    assert isinstance(op, ops.Gather)
    lengths, along = table.shape.dims, {}
    for entry, axis in enumerate(op.start_index_map):
        index = reshaped(index_entry(indices, op.index_vector_dim, entry), dims)
        if index.shape.dtype is not S32 or lengths[axis] < table.shape.size:
            highest = min(lengths[axis] - 1, index.shape.dtype.integer_range[1])
            index = converted(computed("clamp", 0, index, highest), S32)
        along[axis] = index
    batch_axes = [axis for axis in range(len(dims)) if axis not in op.offset_dims]
    for axis, own in zip(op.operand_batching_dims, op.start_indices_batching_dims):
        counted = batch_axes[own - (own > op.index_vector_dim)]
        along[axis] = applied(ops.Iota(Shape(S32, dims), counted))
    place, stride = None, 1
    for axis in reversed(range(len(lengths))):
        if axis in along:
            term = computed("multiply", along[axis], stride)
            place = term if place is None else computed("add", place, term)
        stride *= lengths[axis]
    assert place is not None
    return place
