"""Which ops are better as part of a scalar program than as steps, counting the time to compile."""

from collections.abc import Callable
from math import prod
from typing import Any

from hlite.ir import Computation, Instruction, Op, ops
from hlite.ir.flat import Loop, Switch, nested_regions
from hlite.ir.ops.internal import FindExtreme, Fold
from hlite.lower.runs import repeats_inside
from hlite.lower.updates import Updates, is_constant

MOST_ELEMENTS = 256
"""Of an array that a run holds as values, and not in memory."""

_LEAST_REPEATS_OF_HOT = 8
_LEAST_REPEATS_OF_WIDE = 32  # Below this, the widest ops take longer to compile than they save.
_MOST_COLD_ELEMENTS = 64
_FEWEST_COLD_OPS, _FEWEST_HOT_OPS = 12, 2

# Work is counted in elements. These take as long as so many, to compile or to run.
_WINDOW = 16  # A read or a write at an index that is not a constant.
_STATEMENT = 4
_PRODUCTS_AN_ELEMENT = 8
_TOO_MUCH = 1 << 62


class ScalarCosts:
    """See `lower.runs.Costs`."""

    most_work = 1 << 16

    def __init__(self) -> None:
        self.updates = Updates(MOST_ELEMENTS)
        self._of_control: dict[Instruction, int | None] = {}

    def is_worth_a_run(self, op_count: int, repeats: int) -> bool:
        is_hot = repeats >= _LEAST_REPEATS_OF_HOT
        return op_count >= (_FEWEST_HOT_OPS if is_hot else _FEWEST_COLD_OPS)

    def work(self, instruction: Instruction, repeats: int) -> int | None:
        op = instruction.op
        if op.is_elementwise:
            work = instruction.shape.size
            if type(op) is ops.BitcastConvert and work != instruction.operands[0].shape.size:
                return None
        elif op.is_view:
            work = instruction.shape.size
        elif measure := _MEASURES.get(type(op)):
            work = measure(op, instruction)
        elif type(op) is Loop or type(op) is Switch:
            if instruction not in self._of_control:
                self._of_control[instruction] = self._work_inside(instruction, repeats)
            return self._of_control[instruction]
        else:
            return None
        most = MOST_ELEMENTS if repeats >= _LEAST_REPEATS_OF_WIDE else _MOST_COLD_ELEMENTS
        return work if work <= most else None

    def _work_inside(self, owner: Instruction, repeats: int) -> int | None:
        total, repeats = 0, repeats_inside(owner, repeats)
        for region in nested_regions(owner.op):
            for each in region.instructions:
                work = self.work(each, repeats)
                if work is None and not _stays_in_place(each):
                    return None
                total += work or 0
        fits = total <= self.most_work and self.updates.copies_nothing_large(owner)
        return total if fits else None


def _stays_in_place(each: Instruction) -> bool:
    """Whether it is a view that any strides of its operand can say."""
    if type(each.op) is not ops.Reshape:
        return each.op.is_view
    before, after = each.operands[0].shape.dims, each.shape.dims
    return [n for n in before if n != 1] == [n for n in after if n != 1]


def _largest(op: Op, each: Instruction) -> int:
    return max([x.shape.size for x in (each, *each.operands)])


def _windows(indices: Instruction, vector_axis: int, elements: int, each_costs: int) -> int:
    if indices.shape.size == 0 or elements == 0:
        return _TOO_MUCH
    if is_constant(indices):
        return max(elements, indices.shape.size // _STATEMENT)
    count = indices.shape.size // prod(indices.shape.dims[vector_axis : vector_axis + 1])
    return max(elements, count * each_costs, indices.shape.size)


def _gather(op: ops.Gather, each: Instruction) -> int:
    if 0 in op.slice_sizes:
        return _TOO_MUCH
    return _windows(each.operands[1], op.index_vector_dim, each.shape.size, _WINDOW)


def _scatter(op: ops.Scatter, each: Instruction) -> int:
    if each.shape.is_tuple or not _is_plain(op.computation):
        return _TOO_MUCH
    _, indices, updates = each.operands
    return _windows(indices, op.index_vector_dim, updates.shape.size, 2 * _WINDOW)


def _fold(op: Fold, each: Instruction) -> int:
    size = each.operands[0].shape.size
    return max(size, size // each.shape.size * _STATEMENT) if op.is_ordered else size


def _reduce(op: ops.Reduce, each: Instruction) -> int:
    array = each.operands[0].shape
    if not _is_plain(op.computation) or array.size == 0:
        return _TOO_MUCH
    terms = prod([array.dims[axis] for axis in op.axes])
    return max(array.size, terms * len(op.computation.instructions))


def _is_plain(combiner: Computation) -> bool:
    return all(
        each.shape.size == 1
        and (each.op.is_elementwise or type(each.op) in (ops.Parameter, ops.Constant, ops.Tuple))
        for each in combiner.instructions
    )


def _dot(op: ops.Dot, each: Instruction) -> int:
    left, right = (operand.shape for operand in each.operands)
    dtype = op.dtype
    if not left.dtype is right.dtype is dtype or dtype.bits < 32 or left.size == 0:
        return _TOO_MUCH
    products = each.shape.size * prod([left.dims[axis] for axis in op.lhs_contracting_dims])
    return max(each.shape.size, products // _PRODUCTS_AN_ELEMENT)


def _solve(op: ops.TriangularSolve, each: Instruction) -> int:
    triangles = each.operands[0].shape
    if triangles.dtype.is_complex:
        return _TOO_MUCH
    size = triangles.dims[-1]
    return max(_largest(op, each), size * size * _STATEMENT)


_MEASURES: dict[type[Op], Callable[[Any, Instruction], int]] = {
    ops.Concatenate: _largest,
    ops.Constant: lambda op, each: 0,
    ops.Dot: _dot,
    ops.DynamicSlice: lambda op, each: each.shape.size,
    ops.DynamicUpdateSlice: lambda op, each: each.operands[1].shape.size,
    ops.Gather: _gather,
    ops.GetTupleElement: lambda op, each: 0,
    ops.Iota: _largest,
    ops.Pad: _largest,
    ops.Reduce: _reduce,
    ops.Scatter: _scatter,
    ops.TriangularSolve: _solve,
    FindExtreme: _largest,
    Fold: _fold,
}
