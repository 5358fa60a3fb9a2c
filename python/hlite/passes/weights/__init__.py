"""Lets products read constant and narrow weights as they are stored. It is for the CPU alone."""

from math import prod

from hlite.ir import F32, S32, S64, Instruction
from hlite.ir.flat import CONSTANT_OPS, Region, nested_regions
from hlite.ir.ops import Convolution, Dot, DynamicSlice, RaggedDot
from hlite.passes.prune import prune

PANEL_COLUMNS = 16
"""`kPanelColumns` in cpp/kernels/weights/panels.h."""

LEAST_WEIGHTS = 4097
"""Fewer stay in the cache however they are stored, and may become scalar code."""

_LEAST_CONVOLUTION_WEIGHTS = 16385  # Fewer cost little to widen, and may then join a chain.

FEW_ROWS_FOR_SINGLES = 12
"""With more, f32 weights that are not constant are better packed."""


def needs_no_decomposing(instruction: Instruction) -> bool:
    """Whether it is a ragged dot that `read_weights_as_stored` takes."""
    op = instruction.op
    if type(op) is not RaggedDot or op.lhs_batch_dims:
        return False
    lhs, rhs, sizes = [each.shape for each in instruction.operands]
    if not (op.dtype is lhs.dtype is rhs.dtype is F32 and sizes.dtype is S64 and sizes.rank == 1):
        return False
    summed = op.lhs_contracting_dims
    is_alone = summed == op.lhs_ragged_dims or (op.rhs_group_dims and lhs.rank == len(summed) + 1)
    return bool(is_alone) and 0 not in (lhs.size, rhs.size, sizes.size)


def read_weights_as_stored(top: Region) -> None:
    """Changes `top` in place."""
    if _rewrite(top):
        prune(top)


def _rewrite(region: Region) -> bool:
    changed, forms = False, None
    instructions = []
    for each in region.instructions:
        op = each.op
        if type(op) is RaggedDot:
            from hlite.passes.weights.ragged import rewrite_ragged_dot

            rewrite_ragged_dot(each, op)
            changed = True
        elif type(op) is Convolution:
            if op.dtype is F32 and _may_be_narrow(each.operands[1]):
                from hlite.passes.weights.convolutions import rewrite_convolution

                changed |= rewrite_convolution(each, op)
        elif type(op) is not Dot:
            for nested in nested_regions(op) if each.shape.is_tuple else ():
                changed |= _rewrite(nested)
        elif op.dtype in (F32, S32) and _may_have_weights(each, op):
            if forms is None:
                from hlite.passes.weights.repeats import WeightedForms

                forms = WeightedForms()
            if (added := forms.rewrite(each, op)) is not None:
                instructions += added
                changed = True
        instructions.append(each)
    region.instructions = instructions
    return changed


def _may_have_weights(dot: Instruction, op: Dot) -> bool:
    lhs, rhs = dot.operands
    if max(lhs.shape.size, rhs.shape.size) < LEAST_WEIGHTS:
        return False
    summed = prod([lhs.shape.dims[axis] for axis in op.lhs_batch_dims + op.lhs_contracting_dims])
    is_thin = min(lhs.shape.size, rhs.shape.size) <= FEW_ROWS_FOR_SINGLES * summed
    return is_thin or not (_is_plain(lhs) and _is_plain(rhs))


def _is_plain(value: Instruction) -> bool:
    """Whether it is f32 as it lies, and neither constant nor made from anything narrower."""
    while value.op.is_view or type(value.op) is DynamicSlice:
        value = value.operands[0]
    op = value.op
    return value.shape.dtype is F32 and not op.is_elementwise and type(op) not in CONSTANT_OPS


def _may_be_narrow(kernel: Instruction) -> bool:
    return kernel.shape.size >= _LEAST_CONVOLUTION_WEIGHTS and bool(kernel.operands)
