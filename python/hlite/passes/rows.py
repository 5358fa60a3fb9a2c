"""Takes rows from encoded weights before they are decoded, and not after.

A table of embeddings gives a few rows to a call, and a stack of layers one to each trip of a loop.
"""

from dataclasses import replace
from math import prod

from hlite.ir import Instruction, Op, Shape
from hlite.ir.ops import Broadcast, Constant, DynamicSlice, Gather, Reshape, Slice, Transpose
from hlite.passes.constants import LARGEST_PRECOMPUTED
from hlite.passes.emitter import Emitter

_MOST_INSTRUCTIONS = 24


def selects_rows(op: Op, operand: Shape) -> bool:
    """Whether `op` takes whole elements of the first axis, and leaves the other axes last."""
    rest = operand.dims[1:]
    if type(op) is Gather:
        return (
            op.start_index_map == op.collapsed_slice_dims == (0,)
            and op.slice_sizes[1:] == rest
            and not op.operand_batching_dims
            and op.offset_dims == tuple(range(op.index_vector_dim, op.index_vector_dim + len(rest)))
        )
    if type(op) is Slice:
        return not any(op.starts[1:]) and op.limits[1:] == rest and set(op.strides[1:]) <= {1}
    return type(op) is DynamicSlice and op.sizes[1:] == rest


def select_before_decoding(
    e: Emitter, op: Op, shape: Shape, operands: tuple[Instruction, ...]
) -> Instruction | None:
    """rows(f(constants)) -> f(rows(constants)). Exact: `f` works on each row by itself."""
    table = operands[0]
    if table.shape.size <= LARGEST_PRECOMPUTED or type(table.op) in (Constant, Broadcast):
        return None
    if shape.size >= table.shape.size or not selects_rows(op, table.shape):
        return None
    if type(op) is Gather and op.index_vector_dim < operands[1].shape.rank - 1:
        return None
    if not _is_made_by_rows(table, [_MOST_INSTRUCTIONS]):
        return None
    count = shape.size // prod(table.shape.dims[1:])
    return e.reshape(_Selection(e, op, operands[1:], count).rows_of(table), shape.dims)


def _is_made_by_rows(value: Instruction, budget: list[int]) -> bool:
    op, dims = value.op, value.shape.dims
    budget[0] -= 1
    if type(op) is Constant or (type(op) is Broadcast and 0 not in op.axes):
        return True
    keeps_rows = (
        (op.is_elementwise and (op.is_cheap or op.opcode.startswith("shift")))
        or (type(op) is Transpose and op.permutation[0] == 0)
        or (type(op) is Broadcast and op.axes[0] == 0)
        or type(op) is Reshape
    )
    return (
        keeps_rows
        and budget[0] > 0
        and all(
            x.shape.dims[:1] == dims[:1] and _is_made_by_rows(x, budget) for x in value.operands
        )
    )


class _Selection:
    def __init__(self, e: Emitter, op: Op, indices: tuple[Instruction, ...], count: int) -> None:
        self._e, self._op, self._indices, self._count = e, op, indices, count

    def rows_of(self, value: Instruction) -> Instruction:
        e, op, dims = self._e, value.op, (self._count, *value.shape.dims[1:])
        if type(op) is Constant:
            return e.reshape(self._select(value), dims)
        is_repeated = type(op) is Broadcast and 0 not in op.axes
        operands = value.operands if is_repeated else map(self.rows_of, value.operands)
        if type(op) is Broadcast or type(op) is Reshape:
            op = replace(op, dims=dims)
        return e.emit(op, *operands)

    def _select(self, table: Instruction) -> Instruction:
        e, op, rest = self._e, self._op, table.shape.dims[1:]
        if type(op) is Gather:
            offsets = tuple(range(op.index_vector_dim, op.index_vector_dim + len(rest)))
            return e.emit(
                replace(op, offset_dims=offsets, slice_sizes=(1, *rest)), table, *self._indices
            )
        if type(op) is Slice:
            zeros, ones = (0,) * len(rest), (1,) * len(rest)
            bounds = (op.starts[0], *zeros), (op.limits[0], *rest), (op.strides[0], *ones)
            return e.emit(Slice(*bounds), table)
        start = self._indices[0]
        others = [e.scalar(0, start.shape.dtype)] * len(rest)
        return e.emit(DynamicSlice((self._count, *rest)), table, start, *others)
