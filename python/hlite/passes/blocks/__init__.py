"""Runs a wide product, and the ops that narrow it again, a block of whole rows at a time.

Attention is the chief case: its scores are then never stored whole. Each op stays as it is written,
so masks, biases, grouped heads and caches need no pattern of their own.
"""

from hlite.ir import Instruction
from hlite.ir.flat import Region, nested_regions
from hlite.ir.ops import Dot
from hlite.passes.prune import prune

LEAST_ELEMENTS = 1 << 17
_LEAST_GROWTH = 4


def cut_into_blocks(top: Region) -> None:
    """Changes the pruned `top`, and the regions inside it, in place."""
    if _cut_region(top):
        prune(top)


def _cut_region(region: Region) -> bool:
    """Outer regions come first, since a block may take in ops from around its region."""
    dots = [each for each in region.instructions if type(each.op) is Dot and _may_start_chain(each)]
    has_changed = False
    if dots:
        from hlite.passes.blocks.rewrite import replace_chains

        has_changed = replace_chains(region, dots)
    for each in region.instructions:
        for nested in nested_regions(each.op):
            has_changed |= _cut_region(nested)
    return has_changed


def _may_start_chain(dot: Instruction) -> bool:
    op, size = dot.op, dot.shape.size
    assert isinstance(op, Dot)
    return size >= LEAST_ELEMENTS and (
        bool(op.lhs_batch_dims) or size >= _LEAST_GROWTH * sum([x.shape.size for x in dot.operands])
    )
