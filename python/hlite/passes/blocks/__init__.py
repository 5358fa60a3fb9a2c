"""Runs a wide product, and the ops that narrow it again, a block of whole rows at a time.

Attention is the chief case: its scores are then never stored whole. Each op stays as it is written,
so masks, biases, grouped heads and caches need no pattern of their own. An array that broadcasts
make, such as the distances between all pairs of points, is cut in the same way as a product.
"""

from itertools import islice

from hlite.ir import Instruction
from hlite.ir.flat import Region, nested_regions
from hlite.ir.ops import Broadcast, Dot, Reshape
from hlite.ir.ops.internal import FindExtreme
from hlite.passes.prune import prune

LEAST_ELEMENTS, LEAST_EXPANSION, LEAST_VAST = 1 << 17, 1 << 19, 1 << 22
_LEAST_GROWTH = 4
_MOST_OPS_BEHIND_A_SEARCH = 20


def cut_into_blocks(top: Region) -> None:
    """Changes the pruned `top`, and the regions inside it, in place."""
    if _cut_region(top):
        prune(top)


def _cut_region(region: Region) -> bool:
    """Outer regions come first, since a block may take in ops from around its region."""
    large = [each for each in region.instructions if each.shape.size >= LEAST_ELEMENTS]
    has_changed = bool(large) and _cut_large(region, large)
    for each in region.instructions:
        if each.shape.is_tuple:
            for nested in nested_regions(each.op):
                has_changed |= _cut_region(nested)
    return has_changed


def _cut_large(region: Region, large: list[Instruction]) -> bool:
    has_changed = False
    if dots := [each for each in large if type(each.op) is Dot and _may_start_chain(each)]:
        has_changed = bool(_replace_chains(region, dots))
    expansions = [each for each in large if _is_expansion(each)]
    searched = [x.operands[0] for x in region.instructions if type(x.op) is FindExtreme]
    expansions += filter(None, map(_cheap_and_vast, searched))
    if expansions:
        has_changed |= _cut_expansions(region, expansions)
    return has_changed


def _replace_chains(region: Region, seeds: list[Instruction]) -> set[Instruction]:
    from hlite.passes.blocks.rewrite import replace_chains

    return replace_chains(region, seeds)


def _cut_expansions(region: Region, seeds: list[Instruction]) -> bool:
    used = {x for each in region.instructions for x in each.operands}.intersection(seeds)
    taken = _replace_chains(region, [x for x in region.instructions if x in used])
    vast = [x for x in seeds if x in used and x not in taken and x.shape.size >= LEAST_VAST]
    if vast:
        from hlite.passes.blocks.expansions import separate_reductions

        if copies := separate_reductions(region, vast):
            _replace_chains(region, copies)
            return True
    return bool(taken)


def _is_expansion(value: Instruction) -> bool:
    """An elementwise op on broadcasts, with which an array of all pairs begins."""
    size, operands = value.shape.size, value.operands
    if size < LEAST_EXPANSION or any(type(x.op) is not Broadcast for x in operands):
        return False
    sources = sum([x.operands[0].shape.size for x in operands])
    return value.op.is_elementwise and size >= _LEAST_GROWTH * sources


def _cheap_and_vast(searched: Instruction) -> Instruction | None:
    """What an argmax searches, if a few ops make it from arrays that are stored anyway."""
    value = searched.operands[0] if type(searched.op) is Reshape else searched
    if value.shape.size < LEAST_VAST or not value.op.is_elementwise:
        return None
    behind = [value]
    for each in islice(behind, _MOST_OPS_BEHIND_A_SEARCH):
        behind += [x for x in each.operands if x.op.is_elementwise and x not in behind]
    return value if len(behind) <= _MOST_OPS_BEHIND_A_SEARCH else None


def _may_start_chain(dot: Instruction) -> bool:
    op, size = dot.op, dot.shape.size
    assert isinstance(op, Dot)
    sources = sum([x.shape.size for x in dot.operands])
    return bool(op.lhs_batch_dims) or size >= _LEAST_GROWTH * sources
