"""For each op, a part of its result from parts of its operands.

A rule gets each with `take(operand, part)`, and gives None if it has no way.
Only a dot's sums may come in another order.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from math import prod
from typing import Any

from hlite.ir import Instruction, Op, ops
from hlite.ir.ops.internal import Accumulate, FindExtreme, Fold
from hlite.passes.graphs import applied, converted
from hlite.passes.revisions.drafts import computed, repeated, reshaped
from hlite.passes.revisions.parts import Part, Span, counted, part_taken_by

Take = Callable[[Instruction, Part], Instruction]
PartRule = Callable[[Any, Instruction, Part, Take], Instruction | None]

_COST_OF_SINGLE_INDICES = 16
_LONGEST_UNBLOCKED_SUM = 32 << 10  # `kLeastBlockElements` in cpp/kernels/fusion/steps.cpp.


def rule_for(op: Op) -> PartRule | None:
    return _RULES.get(type(op), _elementwise if op.is_elementwise else None)


def _behind_batch(part: Part, axes: Iterable[int]) -> tuple[int, ...]:
    return tuple([axis + len(part.batch) for axis in axes])


def _with_batch(part: Part, axes: Iterable[int]) -> tuple[int, ...]:
    return (*range(len(part.batch)), *_behind_batch(part, axes))


def _elementwise(op: Op, value: Instruction, part: Part, take: Take) -> Instruction:
    return applied(op, *[take(x, part) for x in value.operands])


def _bitcast(op: Op, value: Instruction, part: Part, take: Take) -> Instruction | None:
    """A change of width adds or drops a last axis, which is taken whole."""
    (x,), spans = value.operands, part.spans
    if value.shape.rank > x.shape.rank and spans[-1] != Span(value.shape.dims[-1]):
        return None
    spans = (*spans, *map(Span, x.shape.dims[-1:]))[: x.shape.rank]
    return applied(op, take(x, part.with_spans(spans)))


def _iota(op: ops.Iota, value: Instruction, part: Part, take: Take) -> Instruction | None:
    return converted(counted(part), value.shape.dtype) if value.shape.rank == 1 else None


def _broadcast(op: ops.Broadcast, value: Instruction, part: Part, take: Take) -> Instruction:
    source = take(value.operands[0], part.with_spans([part.spans[axis] for axis in op.axes]))
    return applied(ops.Broadcast(part.dims, _with_batch(part, op.axes)), source)


def _transpose(op: ops.Transpose, value: Instruction, part: Part, take: Take) -> Instruction:
    spans = [span for _, span in sorted(zip(op.permutation, part.spans))]
    return applied(
        ops.Transpose(_with_batch(part, op.permutation)),
        take(value.operands[0], part.with_spans(spans)),
    )


def _reverse(op: ops.Reverse, value: Instruction, part: Part, take: Take) -> Instruction:
    spans = list(part.spans)
    for axis in op.axes:
        size, start, step, shift = spans[axis]
        last = start + step * (size - 1)
        shift = shift and computed("negate", shift)
        spans[axis] = Span(size, value.shape.dims[axis] - 1 - last, step, shift)
    return applied(
        ops.Reverse(_behind_batch(part, op.axes)), take(value.operands[0], part.with_spans(spans))
    )


def _slice(op: ops.Slice, value: Instruction, part: Part, take: Take) -> Instruction | None:
    spans = []
    for span, first, stride, length in zip(part.spans, op.starts, op.strides, value.shape.dims):
        size, start, step, shift = span
        if length == 1:
            stride = 1  # It may be vast.
        if shift is not None and stride > 1:
            if size > 1:
                return None
            shift = computed("multiply", shift, stride)
        spans.append(Span(size, first + start * stride, step * stride if size > 1 else 1, shift))
    return take(value.operands[0], part.with_spans(spans))


def _dynamic_slice(op: Op, value: Instruction, part: Part, take: Take) -> Instruction | None:
    spans = []
    for span, block in zip(part.spans, part_taken_by(value).spans):
        shift = span.shift
        if block.shift is not None:
            if span.step > 1:
                return None
            moved = repeated(block.shift, part.batch)
            shift = moved if shift is None else computed("add", shift, moved)
        spans.append(Span(span.size, span.start + block.start, span.step, shift))
    for index in value.operands[1:]:
        take(index, Part(()))  # So that it is known to be needed.
    return take(value.operands[0], part.with_spans(spans))


def _gather(op: ops.Gather, value: Instruction, part: Part, take: Take) -> Instruction | None:
    """Fewer of the indices, and less of each block along the axes that they do not move."""
    (table, indices), dropped = value.operands, op.collapsed_slice_dims + op.operand_batching_dims
    if part.batch or 0 in op.slice_sizes:
        return None
    counting = iter([span for axis, span in enumerate(part.spans) if axis not in op.offset_dims])
    index_spans = [
        Span(size) if axis == op.index_vector_dim else next(counting)
        for axis, size in enumerate(indices.shape.dims)
    ]
    spans, sizes = list(map(Span, table.shape.dims)), list(op.slice_sizes)
    for axis, own in zip(op.operand_batching_dims, op.start_indices_batching_dims):
        spans[axis] = index_spans[own]
    for axis, own in zip([a for a in range(len(spans)) if a not in dropped], op.offset_dims):
        if axis not in op.start_index_map:
            spans[axis], sizes[axis] = part.spans[own], part.spans[own].size
        elif part.spans[own] != Span(sizes[axis]):
            return None
    gather = dataclasses.replace(op, slice_sizes=tuple(sizes))
    return applied(gather, take(table, Part(tuple(spans))), take(indices, Part(tuple(index_spans))))


def _reshape(op: ops.Reshape, value: Instruction, part: Part, take: Take) -> Instruction | None:
    (x,) = value.operands
    spans = [Span(1)] * x.shape.rank
    for old_axes, new_axes in _same_sized_runs(x.shape.dims, op.dims):
        old, new = [x.shape.dims[a] for a in old_axes], [op.dims[a] for a in new_axes]
        regrouped = _regrouped(part, [part.spans[axis] for axis in new_axes], new, old)
        if regrouped is None:
            longest = max(new_axes, key=lambda axis: part.spans[axis].size)
            return _by_single_indices(_reshape, longest, value, part, take)
        for axis, span in zip(old_axes, regrouped):
            spans[axis] = span
    return reshaped(take(x, part.with_spans(spans)), part.dims)


def _same_sized_runs(*sides: tuple[int, ...]) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes on the two sides of a reshape that hold the same elements."""
    axes = [[axis for axis, size in enumerate(dims) if size != 1][::-1] for dims in sides]
    while axes[0]:
        runs: tuple[list[int], list[int]] = [], []
        sizes = [1, 1]
        while sizes[0] == 1 or sizes[0] != sizes[1]:
            side = sizes[1] < sizes[0]
            runs[side].append(axes[side].pop())
            sizes[side] *= sides[side][runs[side][-1]]
        yield runs


def _regrouped(part: Part, spans: list[Span], new: list[int], old: list[int]) -> list[Span] | None:
    """The spans on axes of lengths `old` that hold what `spans` do on the axes `new`."""
    if len(new) == len(old) == 1:
        return spans
    if all(span.size == 1 for span in spans):
        return _regrouped_element(part, spans, new, old)
    size, start, step, shift = spans[0]
    if step != 1 or spans[1:] != list(map(Span, new[1:])):
        return None
    row, old_row = prod(new[1:]), prod(old[1:])
    if size * row % old_row or start * row % old_row or (shift is not None and row % old_row):
        return None
    shift = shift and computed("multiply", shift, row // old_row)
    return [Span(size * row // old_row, start * row // old_row, 1, shift), *map(Span, old[1:])]


def _regrouped_element(part: Part, spans: list[Span], new: list[int], old: list[int]) -> list[Span]:
    rows = [prod(old[axis + 1 :]) for axis in range(len(old))]
    if all(span.shift is None for span in spans):
        number = sum(span.start * prod(new[axis + 1 :]) for axis, span in enumerate(spans))
        return [Span(1, number // row % length) for row, length in zip(rows, old)]
    flat = part.position(spans[0])
    for span, length in zip(spans[1:], new[1:]):
        flat = computed("add", computed("multiply", flat, length), part.position(span))
    return [
        Span(1, shift=computed("remainder", computed("divide", flat, row), length))
        for row, length in zip(rows, old)
    ]


def _within(span: Span, start: int, length: int) -> tuple[int, Span]:
    """How many of a span's positions lie before a range, and those inside it, from its start."""
    before, until = (
        min(max(-((span.start - edge) // span.step), 0), span.size)
        for edge in (start, start + length)
    )
    step = span.step if until - before > 1 else 1
    return before, Span(until - before, span.start + before * span.step - start, step)


def _concatenate(
    op: ops.Concatenate, value: Instruction, part: Part, take: Take
) -> Instruction | None:
    spans, start, pieces = list(part.spans), 0, []
    if spans[op.axis].shift is not None:
        return _from_any_piece(op, value, part, take)
    for piece in value.operands:
        length = piece.shape.dims[op.axis]
        _, spans[op.axis] = _within(part.spans[op.axis], start, length)
        if spans[op.axis].size:
            pieces.append(take(piece, part.with_spans(spans)))
        start += length
    return applied(ops.Concatenate(op.axis + len(part.batch)), *pieces)


def _from_any_piece(
    op: ops.Concatenate, value: Instruction, part: Part, take: Take
) -> Instruction | None:
    """Each piece gives the nearest block that it has, and the position picks among them."""
    if part.spans[op.axis].size > 1:
        return _by_single_indices(_from_any_piece, op.axis, value, part, take)
    if 2 * len(value.operands) * prod(part.dims) > value.shape.size:
        return None
    spans, start, result = list(part.spans), 0, None
    for piece in value.operands:
        length = piece.shape.dims[op.axis]
        if length:
            spans[op.axis], is_inside = _nearest(part, op.axis, start, length)
            block = take(piece, part.with_spans(spans))
            result = block if result is None else computed("select", is_inside, block, result)
        start += length
    return result


def _nearest(part: Part, axis: int, start: int, length: int) -> tuple[Span, Instruction]:
    """The index of a range that is nearest to the part's, and where the two are the same."""
    wanted = computed("subtract", part.position(part.spans[axis]), start)
    nearest = computed("clamp", 0, wanted, length - 1)
    is_inside = applied(ops.Compare("EQ"), wanted, nearest)
    return Span(1, shift=nearest), applied(
        ops.Broadcast(part.dims, _with_batch(part, ())), is_inside
    )


def _by_single_indices(
    rule: PartRule, axis: int, value: Instruction, part: Part, take: Take
) -> Instruction | None:
    if prod(part.dims) * _COST_OF_SINGLE_INDICES > value.shape.size:
        return None
    blocks = rule(value.op, value, part.in_single_indices(axis), take)
    return blocks and part.from_single_indices(axis, blocks)


def _pad(op: ops.Pad, value: Instruction, part: Part, take: Take) -> Instruction | None:
    (x, filler), spans = value.operands, list(part.spans)
    lows, highs = [0] * len(part.dims), [0] * len(part.dims)
    if any(op.interior) or not x.shape.size:
        return None
    tests = []
    for axis, span in enumerate(part.spans):
        if span.shift is not None and (op.low[axis] or op.high[axis]):
            if span.size > 1:
                return _by_single_indices(_pad, axis, value, part, take)
            spans[axis], is_inside = _nearest(part, axis, op.low[axis], x.shape.dims[axis])
            tests.append(is_inside)
        elif span.shift is None:
            at = axis + len(part.batch)
            lows[at], spans[axis] = _within(span, op.low[axis], x.shape.dims[axis])
            highs[at] = span.size - lows[at] - spans[axis].size
    filler = take(filler, Part(()))
    if not all(span.size for span in spans):
        return repeated(filler, part.dims)
    pad = ops.Pad(tuple(lows), tuple(highs), (0,) * len(lows))
    result = applied(pad, take(x, part.with_spans(spans)), filler)
    for is_inside in tests:
        result = computed("select", is_inside, result, repeated(filler, part.dims))
    return result


def _fold(op: Fold, value: Instruction, part: Part, take: Take) -> Instruction | None:
    (x,), kept = value.operands, iter(part.spans)
    spans = [Span(n) if axis in op.axes else next(kept) for axis, n in enumerate(x.shape.dims)]
    if op.combiner == "add" and x.shape.dtype.is_float:  # Its order must stay as it is.
        first = min([axis for axis in op.axes if x.shape.dims[axis] > 1], default=0)
        slab = x.shape.dims[first:]
        if spans[first:] != list(map(Span, slab)) or prod(slab) > _LONGEST_UNBLOCKED_SUM:
            return None
    return applied(
        Fold(op.combiner, _behind_batch(part, op.axes), op.start, op.dtype),
        take(x, part.with_spans(spans)),
    )


def _find_extreme(
    op: ops.GetTupleElement, value: Instruction, part: Part, take: Take
) -> Instruction | None:
    search = value.operands[0].op
    if type(search) is not FindExtreme:
        return None
    (x,), axis = value.operands[0].operands, search.axis
    spans = (*part.spans[:axis], Span(x.shape.dims[axis]), *part.spans[axis:])
    search = FindExtreme(axis + len(part.batch), search.largest)
    return applied(op, applied(search, take(x, part.with_spans(spans))))


def _accumulate(op: Accumulate, value: Instruction, part: Part, take: Take) -> Instruction | None:
    x, initial = value.operands
    if part.spans[op.axis] != Span(x.shape.dims[op.axis]):
        return None
    totals = Accumulate(op.axis + len(part.batch), op.is_reverse, op.computation)
    return applied(totals, take(x, part), take(initial, Part(())))


def _dot(op: ops.Dot, value: Instruction, part: Part, take: Take) -> Instruction | None:
    """The part's batch becomes a batch of the dot or, if it moves only one side, a free axis."""
    paired, free = len(op.lhs_batch_dims), iter(part.spans[len(op.lhs_batch_dims) :])
    batch_axes = op.lhs_batch_dims, op.rhs_batch_dims
    summed_axes = op.lhs_contracting_dims, op.rhs_contracting_dims
    sides = []
    for x, batched, summed in zip(value.operands, batch_axes, summed_axes):
        given = dict(zip(batched, part.spans)) | {axis: Span(x.shape.dims[axis]) for axis in summed}
        side = Part(tuple([given.get(a) or next(free) for a in range(x.shape.rank)]), part.batch)
        sides.append(side if side.is_indexed else Part(side.spans))
        if not 0 < prod(sides[-1].dims) <= x.shape.size:
            return None
    left, right = sides
    is_paired = bool(left.batch and right.batch)
    operands = list(map(take, value.operands, sides))
    shift = _with_batch if is_paired else _behind_batch
    product = dataclasses.replace(
        op,
        lhs_contracting_dims=_behind_batch(left, summed_axes[0]),
        rhs_contracting_dims=_behind_batch(right, summed_axes[1]),
        lhs_batch_dims=shift(left, batch_axes[0]),
        rhs_batch_dims=shift(right, batch_axes[1]),
    )
    result = applied(product, *operands)
    if is_paired or not part.batch:
        return result
    at = paired if left.batch else len(left.spans) - len(summed_axes[0])
    return applied(ops.Transpose((at, *range(at), *range(at + 1, len(part.dims)))), result)


_RULES: dict[type[Op], PartRule] = {
    ops.BitcastConvert: _bitcast,
    ops.Broadcast: _broadcast,
    ops.Concatenate: _concatenate,
    ops.Dot: _dot,
    ops.DynamicSlice: _dynamic_slice,
    ops.Gather: _gather,
    ops.GetTupleElement: _find_extreme,
    ops.Iota: _iota,
    ops.Pad: _pad,
    ops.Reshape: _reshape,
    ops.Reverse: _reverse,
    ops.Slice: _slice,
    ops.Transpose: _transpose,
    Accumulate: _accumulate,
    Fold: _fold,
}
