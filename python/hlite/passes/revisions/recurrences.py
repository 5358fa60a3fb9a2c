"""A reduction or running total with a combiner of its own becomes a loop of elementwise ops.

Each trip combines one more element into every result at once. So the combiner runs on vectors, and
each result still meets its elements one by one, in their order.
"""

from math import prod

from hlite.ir import S64, Instruction, ops
from hlite.ir.copying import copy_graph
from hlite.ir.flat import Region, every_region
from hlite.ir.ops.internal import Accumulate
from hlite.passes.flatten import flatten
from hlite.passes.graphs import applied
from hlite.passes.revisions import combines_many_lines
from hlite.passes.revisions.drafts import (
    counted_loop,
    filled,
    repeated,
    replace,
    reshaped,
)


def vectorise_combiners(top: Region) -> bool:
    results: dict[Instruction, list[Instruction]] = {}
    for region in every_region(top):
        for each in region.instructions:
            if type(each.op) is ops.GetTupleElement and each.operands[0] in results:
                replace(each, results[each.operands[0]][each.op.index])
            elif combines_many_lines(each) and (arrays := _as_loop(each)):
                results[each] = arrays
                if not each.shape.is_tuple:
                    replace(each, arrays[0])
    return bool(results)


def _as_loop(value: Instruction) -> list[Instruction] | None:
    op, count = value.op, len(value.operands) // 2
    assert isinstance(op, ops.Reduce | Accumulate)
    combiner = flatten(op.computation)
    if not all(map(_works_on_vectors, combiner.instructions)):
        return None
    arrays, initials = value.operands[:count], value.operands[count:]
    dims = arrays[0].shape.dims
    axes = sorted(op.axes) if isinstance(op, ops.Reduce) else [op.axis]
    order = (*axes, *[axis for axis in range(len(dims)) if axis not in axes])
    length = prod([dims[axis] for axis in axes])
    lines = prod(dims) // length
    tables = [reshaped(applied(ops.Transpose(order), x), (length, lines)) for x in arrays]
    firsts = [repeated(x, (1, lines)) for x in initials]
    if isinstance(op, Accumulate):
        firsts += [repeated(x, (length, lines)) for x in initials]

    def step(counter: Instruction, state: list[Instruction]) -> list[Instruction]:
        starts = counter, filled(0, S64)
        rows = [applied(ops.DynamicSlice((1, lines)), table, *starts) for table in tables]
        totals = _on_vectors(combiner, [*state[:count], *rows])
        update = ops.DynamicUpdateSlice()
        return [*totals, *[applied(update, *x, *starts) for x in zip(state[count:], totals)]]

    results = counted_loop(length, firsts, step)[-count:]
    if isinstance(op, ops.Reduce):
        return [reshaped(x, leaf.dims) for x, leaf in zip(results, value.shape.leaves())]
    back = ops.Transpose(tuple(map(order.index, range(len(dims)))))
    return [applied(back, reshaped(x, tuple([dims[axis] for axis in order]))) for x in results]


def _works_on_vectors(value: Instruction) -> bool:
    return (
        value.shape.is_array
        and not value.shape.rank
        and (value.op.is_elementwise or type(value.op) is ops.Constant)
    )


def _on_vectors(combiner: Region, arguments: list[Instruction]) -> list[Instruction]:
    def copy(each: Instruction, operands: list[Instruction]) -> Instruction:
        if type(each.op) is ops.Constant:
            return repeated(applied(each.op), arguments[0].shape.dims)
        return applied(each.op, *operands)

    copies = copy_graph(combiner.instructions, zip(combiner.parameters, arguments), copy)
    return [copies[each] for each in combiner.results]
