"""Lets dots read constant and narrow weights as they are stored. It is for the CPU alone."""

from hlite.ir import F32
from hlite.ir.flat import Region, nested_regions
from hlite.ir.ops import Dot
from hlite.passes.prune import prune

LEAST_WEIGHTS = 4097
"""Fewer stay in the cache however they are stored, and may become scalar code."""


def read_weights_as_stored(top: Region) -> None:
    """Changes `top` in place."""
    if _rewrite(top):
        prune(top)


def _rewrite(region: Region) -> bool:
    changed = False
    instructions = []
    for each in region.instructions:
        op = each.op
        if type(op) is not Dot:
            for nested in nested_regions(op):
                changed |= _rewrite(nested)
        elif op.dtype is F32 and max([x.shape.size for x in each.operands]) >= LEAST_WEIGHTS:
            from hlite.passes.weights.dots import weighted_form

            if (added := weighted_form(each, op)) is not None:
                instructions += added
                changed = True
        instructions.append(each)
    region.instructions = instructions
    return changed
