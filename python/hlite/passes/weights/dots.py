"""Decides which operand of a dot is its weights, and whether to read them as they are stored."""

from dataclasses import replace

from hlite.ir import BF16, F32, S4, S8, S32, U4, U8, Instruction
from hlite.ir.ops import Convert, Dot, DynamicSlice, Transpose
from hlite.passes.weights import FEW_ROWS_FOR_SINGLES, LEAST_WEIGHTS, PANEL_COLUMNS
from hlite.passes.weights.formulas import Formula, constant_behind
from hlite.passes.weights.products import Product, pitch_of, side_of

_FEW_ROWS = 32  # `kMostThinRows` in cpp/kernels/weights/thin_product.h.
_LEAST_STREAMED, _LEAST_STREAMED_IN_BATCHES = 1 << 17, 1 << 15
_LEAST_COLUMNS = _LEAST_DEPTH_OF_ROWS = 8
_LEAST_MATRIX = 1024


def weighted_form(dot: Instruction, op: Dot) -> list[Instruction] | None:
    """Changes `dot` if that pays. Returns the new instructions that must come before it."""
    lhs = side_of(dot.operands[0], op.lhs_batch_dims, op.lhs_contracting_dims)
    rhs = side_of(dot.operands[1], op.rhs_batch_dims, op.rhs_contracting_dims)
    rows, columns = lhs.count(lhs.free), rhs.count(rhs.free)
    prefers_lhs = rows > columns and constant_behind(rhs.value) is None
    for weights in (lhs, rhs) if prefers_lhs else (rhs, lhs):
        width = weights.count(weights.free)
        depth = weights.count(weights.depth)
        if width < _LEAST_COLUMNS or width * depth < _LEAST_MATRIX:
            continue
        if weights is lhs and depth < _LEAST_DEPTH_OF_ROWS:  # Pixels or points, and not weights.
            continue
        activations = rhs if weights is lhs else lhs
        if op.dtype is S32:
            activations = activations._replace(value=_before_widening(activations.value))
        product = Product(activations, weights)
        formula = product.find_formula()
        pays = _pays if op.dtype is F32 else _pays_in_integers
        if formula is None or not pays(product, formula, weights is lhs):
            continue
        if found := product.instruction(formula):
            break
    else:
        return None
    weighted, operands = found
    if weights is rhs or min(rows, columns) == 1:
        dot.op, dot.operands = replace(weighted, dims=dot.shape.dims), operands
        return []
    swapped = Instruction(weighted, operands, weighted.infer(), origin=dot.origin)
    batch_end, rhs_end = len(lhs.batch), len(rhs.batch) + len(rhs.free)
    order = (*range(batch_end), *range(rhs_end, dot.shape.rank), *range(batch_end, rhs_end))
    dot.op, dot.operands = Transpose(order), (swapped,)
    return [swapped]


def _pays(product: Product, formula: Formula, is_swapped: bool) -> bool:
    codes, activations = formula.codes.value, product.activations
    rows = activations.count(activations.free)
    if codes.shape.size * (codes.shape.dtype.bits // 4 if formula.nibbles else 1) < LEAST_WEIGHTS:
        return False
    is_constant = constant_behind(codes) is not None
    if not formula.is_narrow:
        if is_constant:
            return _is_worth_packing(product, codes, rows, is_swapped)
        if not formula.adjustments:
            return rows <= FEW_ROWS_FOR_SINGLES and _has_lines(product, formula)
        return not formula.has_factors and rows <= _FEW_ROWS
    if rows <= _FEW_ROWS:
        return True
    if is_swapped:  # Then the result has to be transposed.
        return is_constant or codes.shape.dtype.bits <= 8
    # Some processors multiply two bf16 operands without widening them.
    other = activations.value
    is_other_bf16 = type(other.op) is Convert and other.operands[0].shape.dtype is BF16
    return is_constant or not (is_other_bf16 and formula.exact_in is BF16 is codes.shape.dtype)


def _before_widening(value: Instruction) -> Instruction:
    return value.operands[0] if type(value.op) is Convert else value


def _pays_in_integers(product: Product, formula: Formula, is_swapped: bool) -> bool:
    activations = product.activations
    if activations.value.shape.dtype not in (S8, U8) or formula.adjustments:
        return False
    if not formula.nibbles and formula.codes.value.shape.dtype not in (S8, U8, S4, U4):
        return False
    return not is_swapped or activations.count(activations.free) <= _FEW_ROWS


def _is_worth_packing(product: Product, singles: Instruction, rows: int, is_swapped: bool) -> bool:
    weights = product.weights
    if type(singles.op) is DynamicSlice and not pitch_of(singles):
        return False
    if singles.shape.size < weights.value.shape.size:
        return False
    columns = weights.count(weights.free)
    has_full_panels = columns % PANEL_COLUMNS == 0 or columns > 3 * PANEL_COLUMNS
    return rows <= _FEW_ROWS or (has_full_panels and not is_swapped)


def _has_lines(product: Product, formula: Formula) -> bool:
    """Whether a large array most likely has whole lines of columns side by side in memory."""
    codes, last = formula.codes, product.last_column
    least = _LEAST_STREAMED_IN_BATCHES if product.weights.batch else _LEAST_STREAMED
    is_large = codes.value.shape.size >= least
    return is_large and codes.loops[-1] is last and last.length % PANEL_COLUMNS == 0
