"""Readies a vast array that broadcasts make, such as all pairs' distances, to be cut into blocks.

Its reductions may leave no axis to cut: one sums rows and another columns, or one sums everything.
So each gets a copy of the ops before it, and one that leaves no axis is done in two stages.
"""

from hlite.ir import S32, Instruction, ops, post_order
from hlite.ir.copying import copy_graph, copy_of
from hlite.ir.flat import Region
from hlite.ir.ops.internal import FindExtreme, Fold, total_dtype
from hlite.passes.blocks.axes import NARROWING, axis_links
from hlite.passes.graphs import applied
from hlite.passes.revisions.drafts import computed, element, filled, replace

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
    row_searches: dict[Instruction, Instruction] = {}  # The winning column of each row.
    for each in region.instructions:
        if each in behind:
            copies = copy_graph(behind[each], (), copy_of)
            each.operands = tuple([copies.get(x, x) for x in each.operands])
            new_seeds += [copies[seed] for seed in seeds if seed in copies]
            stage = []
            if type(each.op) is FindExtreme:
                if stage := _search_rows_first(each, row_searches):
                    copies.popitem()  # The flattened array.
            elif any(type(x.op) is Fold for x in copies):
                stage = _first_stage(each)
            instructions += [*copies.values(), *stage]
        elif each.op == ops.GetTupleElement(1) and each.operands[0] in row_searches:
            instructions += _count_rows_before(each, row_searches[each.operands[0]])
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
    replace(fold, total)
    return [rows, total]


def _search_rows_first(
    search: Instruction, row_searches: dict[Instruction, Instruction]
) -> list[Instruction]:
    """A search of a flattened array is made to search the winners of its rows."""
    op, (flat,) = search.op, search.operands
    assert isinstance(op, FindExtreme)
    if type(flat.op) is not ops.Reshape or flat.shape.rank > 1:
        return []
    (array,) = flat.operands
    count = next(size for size in array.shape.dims if size > 1)
    rows = applied(ops.Reshape((count, array.shape.size // count)), array)
    found = applied(FindExtreme(1, op.largest), rows)
    search.operands, row_searches[search] = (element(found, 0),), element(found, 1)
    return _from(search, [rows, found, *search.operands, row_searches[search]])


def _count_rows_before(index: Instruction, columns: Instruction) -> list[Instruction]:
    """`index` is now that of the winning row. It is made that of the winner, as it was."""
    row, (found,) = copy_of(index, index.operands), columns.operands
    length = filled(found.operands[0].shape.dims[1], S32)
    picked = applied(ops.DynamicSlice((1,)), columns, row)
    column, first = applied(ops.Reshape(()), picked), computed("multiply", row, length)
    replace(index, computed("add", first, column))
    return _from(index, [row, length, picked, column, first, *index.operands])


def _from(old: Instruction, new: list[Instruction]) -> list[Instruction]:
    for each in new:
        each.origin = old.origin
    return new
