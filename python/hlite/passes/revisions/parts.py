"""The elements that a slice, a dynamic slice or a gather takes, in one form for all three."""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from hlite.ir import S64, Instruction, Shape, ops
from hlite.passes.graphs import applied, converted
from hlite.passes.revisions.drafts import computed, filled, repeated, reshaped


class Span(NamedTuple):
    """Positions `shift + start + step * k` of an axis, for k < `size`. All lie inside it.

    The s64 `shift` has the part's `batch` as its shape. A span that has one has a step of 1.
    """

    size: int
    start: int = 0
    step: int = 1
    shift: Instruction | None = None


class Part(NamedTuple):
    """One block of an array or, if `batch` has a size, that many."""

    spans: tuple[Span, ...]
    batch: tuple[int, ...] = ()

    @property
    def dims(self) -> tuple[int, ...]:
        return (*self.batch, *[span.size for span in self.spans])

    @property
    def is_indexed(self) -> bool:
        return any(span.shift is not None for span in self.spans)

    def with_spans(self, spans: Iterable[Span]) -> "Part":
        return Part(tuple(spans), self.batch)

    def position(self, span: Span) -> Instruction:
        """Where the span starts in each block."""
        if span.shift is None:
            return filled(span.start, S64, self.batch)
        return computed("add", span.shift, span.start)

    def in_single_indices(self, axis: int) -> "Part":
        """The same elements, with a block for each position along `axis`."""
        span, blocks = self.spans[axis], prod(self.batch)
        batch = (blocks * span.size,)

        def spread(shift: Instruction) -> Instruction:
            grid = ops.Broadcast((*self.batch, span.size), tuple(range(len(self.batch))))
            return reshaped(applied(grid, shift), batch)

        spans = [x._replace(shift=x.shift and spread(x.shift)) for x in self.spans]
        spans[axis] = Span(1, shift=reshaped(counted(Part((span,), self.batch)), batch))
        return Part(tuple(spans), batch)

    def from_single_indices(self, axis: int, blocks: Instruction) -> Instruction:
        """Puts the elements of `in_single_indices` back in this part's order."""
        dims, first = self.dims, len(self.batch)
        at = first + axis
        moved = reshaped(blocks, (*dims[:first], dims[at], *dims[first:at], *dims[at + 1 :]))
        order = (*range(first), *range(first + 1, at + 1), first, *range(at + 1, len(dims)))
        return applied(ops.Transpose(order), moved)

    def taken_from(self, array: Instruction) -> Instruction:
        starts, limits, steps = [], [], []
        for span, length in zip(self.spans, array.shape.dims):
            size, start, step, _ = span if span.shift is None else Span(length)
            starts.append(start)
            limits.append(start + (size - 1) * step + 1)
            steps.append(step)
        array = applied(ops.Slice(tuple(starts), tuple(limits), tuple(steps)), array)
        found = {a: self.position(s) for a, s in enumerate(self.spans) if s.shift is not None}
        if not found:
            return array
        sizes, axes = self.dims[len(self.batch) :], range(len(self.spans))
        if not self.batch:
            indices = [found.get(axis) or filled(0, S64) for axis in axes]
            return applied(ops.DynamicSlice(sizes), array, *indices)
        columns = [reshaped(each, (*self.batch, 1)) for each in found.values()]
        gather = ops.Gather(tuple([axis + 1 for axis in axes]), (), tuple(found), 1, sizes)
        return applied(gather, array, applied(ops.Concatenate(1), *columns))


def part_taken_by(taker: Instruction) -> Part:
    op, (array, *indices) = taker.op, taker.operands
    if isinstance(op, ops.Slice):
        return Part(tuple(map(_static_span, taker.shape.dims, op.starts, op.strides)))
    if isinstance(op, ops.DynamicSlice):
        return Part(tuple(map(_clamped_span, op.sizes, array.shape.dims, indices)))
    assert isinstance(op, ops.Gather)
    return _gathered_part(op, array.shape.dims, indices[0])


def as_result_of(taker: Instruction, part: Instruction) -> Instruction:
    """From the `dims` of the taker's part to its own."""
    op, dims = taker.op, taker.shape.dims
    if not isinstance(op, ops.Gather):
        return part
    order = [axis for axis in range(len(dims)) if axis not in op.offset_dims] + [*op.offset_dims]
    grid = reshaped(part, tuple([dims[axis] for axis in order]))
    return applied(ops.Transpose(tuple(map(order.index, range(len(dims))))), grid)


def _static_span(size: int, start: int, step: int) -> Span:
    return Span(size, start, step if size > 1 else 1)


def _clamped_span(size: int, length: int, index: Instruction) -> Span:
    highest = min(length - size, index.shape.dtype.integer_range[1])
    if type(index.op) is ops.Constant and index.shape.size == 1:
        return Span(size, min(max(int(index.op.value.item()), 0), highest))
    if highest == 0:
        return Span(size)
    return Span(size, shift=converted(computed("clamp", 0, index, highest), S64))


def index_entry(indices: Instruction, vector_axis: int, entry: int) -> Instruction:
    """One entry of each of a gather's index vectors."""
    dims = indices.shape.dims
    if vector_axis == len(dims):
        return indices
    starts = [entry if axis == vector_axis else 0 for axis in range(len(dims))]
    limits = [entry + 1 if axis == vector_axis else size for axis, size in enumerate(dims)]
    return applied(ops.Slice(tuple(starts), tuple(limits), (1,) * len(dims)), indices)


def _gathered_part(op: ops.Gather, lengths: tuple[int, ...], indices: Instruction) -> Part:
    vector_axis = op.index_vector_dim
    grid = [1 if axis == vector_axis else size for axis, size in enumerate(indices.shape.dims)]
    batch = (prod(grid),) if prod(grid) > 1 else ()
    spans = list(map(Span, op.slice_sizes))
    for entry, axis in enumerate(op.start_index_map):
        index = reshaped(index_entry(indices, vector_axis, entry), batch)
        spans[axis] = _clamped_span(op.slice_sizes[axis], lengths[axis], index)
    for axis, along in zip(op.operand_batching_dims, op.start_indices_batching_dims):
        counter = applied(ops.Iota(Shape(S64, grid), along))
        spans[axis] = Span(1, shift=reshaped(counter, batch))
    return Part(tuple(spans), batch)


def counted(part: Part) -> Instruction:
    """The positions of a part of an array of rank 1."""
    ((size, _, step, _),), dims = part.spans, part.dims
    offsets = computed("multiply", applied(ops.Iota(Shape(S64, (size,)), 0)), step)
    first = part.position(part.spans[0])
    if not part.batch:
        return computed("add", repeated(first, dims), offsets)
    firsts = applied(ops.Broadcast(dims, (0,)), first)
    return computed("add", firsts, applied(ops.Broadcast(dims, (1,)), offsets))
