"""Decides which operand of a dot is its weights, and whether to read them as they are stored."""

from dataclasses import replace
from math import gcd, prod
from typing import NamedTuple

from hlite.ir import BF16, F32, Instruction, Shape
from hlite.ir.ops import Constant, Convert, Dot, DynamicSlice, Transpose
from hlite.ir.ops.weighted_dot import Placement, WeightedDot
from hlite.passes.weights import LEAST_WEIGHTS
from hlite.passes.weights.axes import Axis, Placed, uncut
from hlite.passes.weights.formulas import Formula, constant_behind, find_formula

_FEW_ROWS = 32
_FEW_ROWS_FOR_SINGLES = 12
_LEAST_STREAMED = 1 << 15
_LEAST_COLUMNS = 8
_LEAST_MATRIX = 1024
_PANEL_COLUMNS = 16


class _Side(NamedTuple):
    """One operand, with the positions of its axes of each kind."""

    value: Instruction
    batch: tuple[int, ...]
    depth: tuple[int, ...]
    free: tuple[int, ...]

    def count(self, axes: tuple[int, ...]) -> int:
        return prod([self.value.shape.dims[axis] for axis in axes])


def _side(value: Instruction, batch: tuple[int, ...], depth: tuple[int, ...]) -> _Side:
    free = [axis for axis in range(value.shape.rank) if axis not in batch + depth]
    return _Side(value, batch, depth, tuple(free))


def weighted_form(dot: Instruction, op: Dot) -> list[Instruction] | None:
    """Changes `dot` if that pays. Returns the new instructions that must come before it."""
    lhs = _side(dot.operands[0], op.lhs_batch_dims, op.lhs_contracting_dims)
    rhs = _side(dot.operands[1], op.rhs_batch_dims, op.rhs_contracting_dims)
    rows, columns = lhs.count(lhs.free), rhs.count(rhs.free)
    prefers_lhs = rows > columns and constant_behind(rhs.value) is None
    for activations, weights in (
        ((rhs, lhs), (lhs, rhs)) if prefers_lhs else ((lhs, rhs), (rhs, lhs))
    ):
        if product := _product(activations, weights, is_swapped=weights is lhs):
            break
    else:
        return None
    product.origin = dot.origin
    if weights is rhs or min(rows, columns) == 1:
        assert isinstance(product.op, WeightedDot)
        dot.op, dot.operands = replace(product.op, dims=dot.shape.dims), product.operands
        return []
    batch_end, rhs_end = len(lhs.batch), len(rhs.batch) + len(rhs.free)
    order = (*range(batch_end), *range(rhs_end, dot.shape.rank), *range(batch_end, rhs_end))
    dot.op, dot.operands = Transpose(order), (product,)
    return [product]


def _product(activations: _Side, weights: _Side, is_swapped: bool) -> Instruction | None:
    columns = weights.count(weights.free)
    if columns < _LEAST_COLUMNS or columns * weights.count(weights.depth) < _LEAST_MATRIX:
        return None
    axes = [Axis(length) for length in weights.value.shape.dims]
    column_axes = [axes[axis] for axis in weights.free]
    last_column = uncut(column_axes)[-1]
    formula = find_formula(Placed(weights.value, [[x] for x in axes]), last_column)
    if formula is None or not _pays(formula, activations, weights, last_column, is_swapped):
        return None

    # Factors change least often if their axes are outermost. Otherwise the activations decide.
    pairs = sorted(zip(activations.depth, weights.depth))
    given_depth = uncut([axes[axis] for _, axis in pairs])
    factors = [each for _, each in formula.adjustments if each is not None]
    changing = {axis for each in factors for axis in each.loops}
    depth = sorted(given_depth, key=lambda axis: axis not in changing)
    batch = uncut([axes[axis] for axis in weights.batch])
    loops = [*batch, *depth, *uncut(column_axes)]
    nibbles = formula.nibbles
    if nibbles is not None and (nibbles.axis.parts or nibbles.axis in batch):
        return None

    arrays = [formula.codes, *factors]
    dims = [activations.value.shape.dims[axis] for axis in activations.batch + activations.free]
    op = WeightedDot(
        (*dims, *[axis.length for axis in column_axes]),
        tuple([axis.length for axis in loops]),
        len(batch),
        len(depth),
        (*activations.batch, *activations.free, *[axis for axis, _ in pairs]),
        tuple(map(loops.index, given_depth)),
        tuple([Placement(tuple(map(loops.index, x.loops)), _pitch(x.value)) for x in arrays]),
        tuple([name for name, _ in formula.adjustments]),
        nibbles and loops.index(nibbles.axis),
        nibbles is not None and nibbles.is_signed,
    )
    operands = (activations.value, *[each.value for each in arrays])
    return Instruction(op, operands, Shape(F32, op.dims))


def _is_row_major(codes: Placed, last_column: Axis) -> bool:
    """Whether a large array most likely has whole lines of columns side by side in memory."""
    is_large = codes.value.shape.size >= _LEAST_STREAMED
    return is_large and codes.loops[-1] is last_column and last_column.length % _PANEL_COLUMNS == 0


def _pays(
    formula: Formula, activations: _Side, weights: _Side, last_column: Axis, is_swapped: bool
) -> bool:
    codes = formula.codes.value
    rows, columns = activations.count(activations.free), weights.count(weights.free)
    if codes.shape.size * (codes.shape.dtype.bits // 4 if formula.nibbles else 1) < LEAST_WEIGHTS:
        return False
    is_constant = constant_behind(codes) is not None
    if not formula.is_narrow:
        if not is_constant:
            if not formula.adjustments:
                return rows <= _FEW_ROWS_FOR_SINGLES and _is_row_major(formula.codes, last_column)
            is_cast = [name[:5] for name, _ in formula.adjustments] == ["round"]
            return is_cast and rows <= _FEW_ROWS
        if type(codes.op) is DynamicSlice and not _pitch(codes):
            return False
        has_full_panels = columns % _PANEL_COLUMNS == 0 or columns > 3 * _PANEL_COLUMNS
        is_repeated = codes.shape.size < weights.value.shape.size
        return not is_repeated and (rows <= _FEW_ROWS or (has_full_panels and not is_swapped))
    if rows <= _FEW_ROWS:
        return True
    if is_swapped:  # Then the result has to be transposed.
        return is_constant or codes.shape.dtype.bits <= 8
    # Some processors multiply two bf16 operands without widening them.
    other = activations.value
    is_other_bf16 = type(other.op) is Convert and other.operands[0].shape.dtype is BF16
    return is_constant or not (is_other_bf16 and formula.exact_in is BF16 is codes.shape.dtype)


def _pitch(value: Instruction) -> int:
    """The bytes between the places of a dynamic slice of a constant, if they do not overlap."""
    if type(value.op) is not DynamicSlice or type(value.operands[0].op) is not Constant:
        return 0
    whole, dims = value.operands[0].shape, value.shape.dims
    pitch = reach = 0
    for axis, (length, taken) in enumerate(zip(whole.dims, dims)):
        if taken < length:
            stride = prod(whole.dims[axis + 1 :]) * whole.dtype.itemsize
            pitch, reach = gcd(pitch, stride), reach + (length - taken) * stride
    return pitch if pitch and (reach // pitch + 1) * value.shape.size <= whole.size else 0
