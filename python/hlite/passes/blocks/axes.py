"""Along which axes an op can be cut, so that each piece of its result needs one of each operand."""

from collections.abc import Sequence

from hlite.ir import Instruction, Op, ops
from hlite.ir.ops.internal import FindExtreme, Fold, KeyedSort

Links = dict[int, int]
"""From an operand's axes to the result's. An axis that is summed or reshaped has no link."""

NARROWING = (Fold, FindExtreme, ops.Dot, ops.TopK)


def dims_of(value: Instruction) -> tuple[int, ...]:
    """The arrays of each tuple here have equal sizes."""
    shape = value.shape
    return (shape.elements[0] if shape.is_tuple else shape).dims


def axis_links(value: Instruction) -> list[Links] | None:
    """Those of each operand, or None if the op cannot be cut."""
    op, operands = value.op, value.operands
    if op.is_elementwise or type(op) is ops.GetTupleElement:
        return [_in_order(range(len(dims_of(x)))) for x in operands]
    if type(op) is ops.Dot:
        return _dot_links(op, *[x.shape.rank for x in operands])
    if type(op) is ops.Concatenate:
        return [{a: a for a in range(value.shape.rank) if a != op.axis}] * len(operands)
    if type(op) is KeyedSort:
        return [_in_order(range(operands[0].shape.rank - 1))] * len(operands)
    if len(operands) != 1:
        return None
    dims = operands[0].shape.dims
    match op:
        case ops.Broadcast():
            return [{own: axis for own, axis in enumerate(op.axes) if dims[own] == op.dims[axis]}]
        case ops.Transpose():
            return [_in_order(op.permutation)]
        case ops.Reshape():
            result_axes = _extents(op.dims)
            return [
                {a: result_axes[key] for key, a in _extents(dims).items() if key in result_axes}
            ]
        case ops.Slice():
            return [{a: a for a, size in enumerate(dims) if size == value.shape.dims[a]}]
        case Fold():
            return [_in_order([axis for axis in range(len(dims)) if axis not in op.axes])]
        case FindExtreme():
            return [_in_order([axis for axis in range(len(dims)) if axis != op.axis])]
        case ops.TopK():
            return [_in_order(range(len(dims) - 1))]
    return None


def with_result_dims(op: Op, dims: tuple[int, ...]) -> Op:
    if type(op) is ops.Broadcast:
        return ops.Broadcast(dims, op.axes)
    if type(op) is ops.Slice:
        limits = [x + (n - 1) * step + 1 for x, n, step in zip(op.starts, dims, op.strides)]
        return ops.Slice(op.starts, tuple(limits), op.strides)
    return ops.Reshape(dims) if type(op) is ops.Reshape else op


def _in_order(axes: Sequence[int]) -> Links:
    return {axis: position for position, axis in enumerate(axes)}


def _extents(dims: tuple[int, ...]) -> dict[tuple[int, int], int]:
    """Each long axis by its size and that of all before it. A reshape keeps those that agree."""
    found, before = {}, 1
    for axis, size in enumerate(dims):
        if size != 1:
            found[before, size] = axis
        before *= size
    return found


def _dot_links(op: ops.Dot, lhs_rank: int, rhs_rank: int) -> list[Links]:
    links, next_free = [], len(op.lhs_batch_dims)
    for rank, batch, contracted in (
        (lhs_rank, op.lhs_batch_dims, op.lhs_contracting_dims),
        (rhs_rank, op.rhs_batch_dims, op.rhs_contracting_dims),
    ):
        free = [axis for axis in range(rank) if axis not in batch + contracted]
        links.append(_in_order(batch) | {axis: at for at, axis in enumerate(free, next_free)})
        next_free += len(free)
    return links
