"""Which ops are better as part of a scalar program than as steps, counting the time to compile."""

from collections.abc import Callable, Container
from functools import cached_property
from math import prod
from typing import Any

from hlite.ir import Computation, Instruction, Op, ops
from hlite.ir.flat import Loop, Switch, every_region, nested_regions
from hlite.ir.ops.internal import FindExtreme, Fold
from hlite.ir.ops.routines import MatrixRoutine
from hlite.lower.runs import handed_over, repeats_inside, weights_side
from hlite.lower.updates import Updates, is_constant

_LEAST_REPEATS_OF_HOT = 8
_FEWEST_COLD_OPS, _FEWEST_HOT_OPS = 12, 2

# The most work that an op may be. More takes longer to compile, so it must run more often.
_MOST_IF_SELDOM, _LEAST_REPEATS_OF_WIDE = 64, 32
_MOST_IF_OFTEN, _LEAST_REPEATS_OF_WIDEST = 256, 256
_MOST_IN_WHOLE_LOOPS, _MOST_WORK_OF_WIDEST = 1024, 1 << 14  # More code outgrows the caches.

_STATEMENT = 4  # Work is counted in elements, and each statement is as much as so many.
_PRODUCTS_AN_ELEMENT = 8
_MOST_PRODUCTS = 50_000
_MOST_FACTORS_IN_ORDER = 64  # A fold regroups more.
_TOO_MUCH = 1 << 62

_KERNELS = frozenset(
    "accumulate cholesky convolution fft hlite.multinomial keyed-sort reduce reduce-window "
    "select-and-scatter sort topk triangular-solve".split()
)


class ScalarCosts:
    """See `lower.gathering.Costs`."""

    def __init__(self, most_elements: int = _MOST_IF_OFTEN, most_work: int = 1 << 16) -> None:
        self.updates = Updates(most_elements)
        self.most_work = most_work
        self.called: set[Instruction] = set()
        self._of_control: dict[Instruction, int | None] = {}

    @cached_property
    def _widest(self) -> "ScalarCosts":
        return ScalarCosts(_MOST_IN_WHOLE_LOOPS, _MOST_WORK_OF_WIDEST)

    def by_itself(self, loop: Instruction, repeats: int) -> "ScalarCosts | None":
        """Steps are slow on short rows and on indices. On plain long arrays they are as fast."""
        if self._widest.work(loop, repeats) is None:
            return None
        regions = [inner for region in nested_regions(loop.op) for inner in every_region(region)]
        is_worth_it = any(_is_awkward(each) for x in regions for each in x.instructions)
        return self._widest if is_worth_it else None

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
        if work <= _MOST_IF_SELDOM:
            return work
        least = _LEAST_REPEATS_OF_WIDE if work <= _MOST_IF_OFTEN else _LEAST_REPEATS_OF_WIDEST
        return work if repeats >= least and work <= self.updates.most_elements else None

    def _work_inside(self, owner: Instruction, repeats: int) -> int | None:
        most, repeats = self.updates.most_elements, repeats_inside(owner, repeats)
        is_long, captured = repeats_inside(owner, 1) >= _LEAST_REPEATS_OF_WIDE, set(owner.operands)
        total = sum([shape.size for shape in owner.shape.elements if shape.size <= most])
        for region in nested_regions(owner.op):
            for each in region.instructions:
                if is_long and self._has_fixed_weights(each, captured):
                    total += each.shape.size * _STATEMENT
                    continue
                work = self.work(each, repeats)
                if work is None and repeats >= _LEAST_REPEATS_OF_HOT and _can_be_called(each):
                    self.called.add(each)
                    work = sum([shape.size for shape in handed_over(each)])
                if work is None and not _is_cheap_view(each, most):
                    return None
                total += work or 0
        fits = total <= self.most_work and self.updates.copies_nothing_large(owner)
        return total if fits else None

    def _has_fixed_weights(self, each: Instruction, captured: Container[Instruction]) -> bool:
        """Whether it is a dot with a matrix from outside the loop, and too little for threads."""
        if type(each.op) is not ops.Dot or (side := weights_side(each.op, each)) is None:
            return False
        matrix, other = each.operands[side], each.operands[1 - side]
        return (
            matrix in captured
            and max(each.shape.size, other.shape.size) <= self.updates.most_elements
            and _dot(each.op, each) <= _MOST_PRODUCTS // _PRODUCTS_AN_ELEMENT
        )


def _can_be_called(each: Instruction) -> bool:
    """Whether it has a kernel that updates nothing, and arrays that are quick to hand over."""
    has_kernel = each.opcode in _KERNELS or type(each.op) is MatrixRoutine
    return has_kernel and all(shape.size <= _MOST_IF_OFTEN for shape in handed_over(each))


def _is_awkward(each: Instruction) -> bool:
    """Whether it is too large for other runs, and has rows or indices."""
    measure = _MEASURES.get(type(each.op))
    if (measure(each.op, each) if measure else each.shape.size) <= _MOST_IF_OFTEN:
        return False
    shapes = [x.shape for x in (each, *each.operands)]
    return type(each.op) in (ops.Gather, ops.Scatter) or any(
        x.size > max(x.dims, default=1) for x in shapes
    )


def _is_cheap_view(each: Instruction, most_elements: int) -> bool:
    """Whether it is a small view, or a large one that any strides of its operand can say."""
    if not each.op.is_view or each.shape.size <= most_elements:
        return each.op.is_view and each.shape.size <= _MOST_IF_OFTEN
    if type(each.op) is not ops.Reshape:
        return True
    before, after = each.operands[0].shape.dims, each.shape.dims
    return [n for n in before if n != 1] == [n for n in after if n != 1]


def _largest(op: Op, each: Instruction) -> int:
    return max([x.shape.size for x in (each, *each.operands)])


def _windows(indices: Instruction, elements: int) -> int:
    """Many windows at run-time indices are a loop, for which indices and elements go to memory."""
    if indices.shape.size == 0 or elements == 0:
        return _TOO_MUCH
    return max(elements, indices.shape.size // (_STATEMENT if is_constant(indices) else 1))


def _gather(op: ops.Gather, each: Instruction) -> int:
    return _TOO_MUCH if 0 in op.slice_sizes else _windows(each.operands[1], each.shape.size)


def _scatter(op: ops.Scatter, each: Instruction) -> int:
    if each.shape.is_tuple or not _is_plain(op.computation):
        return _TOO_MUCH
    _, indices, updates = each.operands
    return _windows(indices, updates.shape.size)


def _fold(op: Fold, each: Instruction) -> int:
    size = each.operands[0].shape.size
    terms = size // each.shape.size
    if op.is_ordered:
        return _TOO_MUCH if terms > _MOST_FACTORS_IN_ORDER else max(size, terms * _STATEMENT)
    return size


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
