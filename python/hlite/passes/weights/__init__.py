"""Lets products read constant and narrow weights as they are stored. It is for the CPU alone."""

from hlite.ir import F32, S32, S64, Instruction
from hlite.ir.flat import Region, nested_regions
from hlite.ir.ops import Convolution, Dot, RaggedDot
from hlite.passes.prune import prune

PANEL_COLUMNS = 16
"""`kPanelColumns` in cpp/kernels/weights/panels.h."""

LEAST_WEIGHTS = 4097
"""Fewer stay in the cache however they are stored, and may become scalar code."""

_LEAST_CONVOLUTION_WEIGHTS = 16385  # Fewer cost little to widen, and may then join a chain.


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
    changed = False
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
        elif op.dtype in (F32, S32) and max([x.shape.size for x in each.operands]) >= LEAST_WEIGHTS:
            from hlite.passes.weights.dots import weighted_form

            if (added := weighted_form(each, op)) is not None:
                instructions += added
                changed = True
        instructions.append(each)
    region.instructions = instructions
    return changed


def _may_be_narrow(kernel: Instruction) -> bool:
    return kernel.shape.size >= _LEAST_CONVOLUTION_WEIGHTS and bool(kernel.operands)
