"""Readies a vast array that broadcasts make, such as all pairs' distances, to be cut into blocks.

Its reductions may leave no axis to cut: one sums rows and another columns, or one sums everything.
So each gets a copy of the ops before it, and one that leaves no axis is done in two stages.
"""

from hlite.ir import Instruction, ops, post_order
from hlite.ir.copying import copy_graph, copy_of
from hlite.ir.flat import Region
from hlite.ir.ops.internal import Fold, total_dtype
from hlite.passes.blocks.axes import NARROWING, axis_links

_LEAST_WIDE = 1 << 20
_MOST_COPIES = 4


def separate_reductions(region: Region, seeds: list[Instruction]) -> list[Instruction]:
    """Gives what now stands for the seeds, or nothing if it has left the region as it was."""
    wide, ends = set(seeds), []
    for each in region.instructions:
        if wide.isdisjoint(each.operands):
            continue
        is_narrow = each.shape.size < _LEAST_WIDE
        if is_narrow and isinstance(each.op, NARROWING):
            ends.append(each)
        elif is_narrow or axis_links(each) is None or type(each.op) is ops.Dot:
            return []
        else:
            wide.add(each)
    if not wide.isdisjoint(region.results):
        return []
    behind, room = {}, _MOST_COPIES * len(wide)
    for end in ends:
        behind[end] = post_order([end], lambda each: [x for x in each.operands if x in wide])[:-1]
        if (room := room - len(behind[end])) < 0:
            return []

    instructions: list[Instruction] = []
    new_seeds = []
    for each in region.instructions:
        if each in behind:
            copies = copy_graph(behind[each], (), copy_of)
            each.operands = tuple([copies.get(x, x) for x in each.operands])
            instructions += copies.values()
            new_seeds += [copies[seed] for seed in seeds if seed in copies]
            if any(type(x.op) is Fold for x in copies):
                instructions += _first_stage(each)
        if each not in wide:
            instructions.append(each)
    region.instructions = instructions
    return new_seeds


def _first_stage(fold: Instruction) -> list[Instruction]:
    """If a fold leaves one element, this leaves its first axis, and it is made to finish that."""
    op, array = fold.op, fold.operands[0]
    long_axes = [axis for axis, size in enumerate(array.shape.dims) if size > 1]
    if type(op) is not Fold or fold.shape.size > 1 or len(long_axes) < 2 or op.is_ordered:
        return []
    later = tuple(range(long_axes[0] + 1, array.shape.rank))
    first = Fold(op.combiner, later, op.start, total_dtype(op.combiner, array.shape.dtype))
    rows = Instruction(first, (array,), first.infer(array.shape), origin=fold.origin)
    last = Fold(op.combiner, tuple(range(rows.shape.rank)), op.start, op.dtype)
    total = Instruction(last, (rows,), last.infer(rows.shape), origin=fold.origin)
    fold.op, fold.operands = ops.Reshape(fold.shape.dims), (total,)
    return [rows, total]
