"""Kernels for gather and scatter."""

from collections.abc import Sequence
from math import gcd, prod

from hlite.cuda.batches import batch_length, has_packs
from hlite.cuda.commands import Grid
from hlite.cuda.emitter import Emitter
from hlite.cuda.scalars import call
from hlite.cuda.sorting import sort_by_keys
from hlite.cuda.source import Source, Value, coordinates, offset, weighted_sum
from hlite.ir import ops
from hlite.lower.operands import IndexMap, gather_map, scatter_map
from hlite.lower.steps import Kernel
from hlite.lower.views import View
from hlite.passes.combiners import simple_combiner


def _moved(view: View, dims: Sequence[int], axes: Sequence[int]) -> View:
    """`view` on `dims`, where axis d moves along `axes[d]`, or along nothing if that is -1."""
    return view.with_axes(dims, [0 if axis < 0 else view.strides[axis] for axis in axes])


def _load_starts(src: Source, indices: View, vector: str) -> list[str]:
    """The index vector that begins at the offset `vector`."""
    first, length, stride = src.index(vector), indices.dims[-1], indices.strides[-1]
    loaded = [src.load(indices, f"{first} + {at * stride}") for at in range(length)]
    return [src.index(f"as_index({index})") for index in loaded]


def write_gather(e: Emitter, op: ops.Gather, step: Kernel) -> None:
    (operand, indices), (result,) = step.inputs, step.outputs
    indices, (index_axes, operand_axes, start_axes) = gather_map(op, indices)
    window, length = _moved(operand, result.dims, operand_axes), batch_length([result])
    is_packed = (
        has_packs(window, length)
        and index_axes[-1] < 0
        and result.dims[-1] % length == 0
        and not any(operand.strides[axis] % length for axis in start_axes)
    )
    src, length = Source("gather"), length if is_packed else 1
    with src.for_each(result.size // length):
        first = src.index(f"i * {length}")
        starts = _load_starts(src, indices, offset(_moved(indices, result.dims, index_axes), first))
        clamped = [
            f"clamped({start}, 0, {operand.dims[axis] - max(op.slice_sizes[axis], 1)})"
            for start, axis in zip(starts, start_axes)
        ]
        corner = weighted_sum(clamped, [operand.strides[axis] for axis in start_axes])
        place = f"{src.pointer(operand)} + {corner} + {offset(window, first)}"
        src.line(f"store_pack({src.pointer(result)} + {first}, load_pack<{length}>({place}));")
    e.launch(src, Grid.of_threads(result.size // length))


class _Pieces:
    """A scatter's updates as [piece, element], such that two pieces coincide or do not touch.

    A piece is a window, cut along each axis on which windows can overlap in part. Its target is
    the offset of its first element in the outputs, or their size if its window is dropped.
    """

    def __init__(
        self, indices: View, index_map: IndexMap, output: View, dims: Sequence[int]
    ) -> None:
        index_axes, operand_axes, self._start_axes = index_map
        axes = range(len(dims))
        windows = {operand_axes[axis]: axis for axis in axes if index_axes[axis] < 0}
        self._sizes = {along: dims[axis] for along, axis in windows.items()}
        cut = [
            axis
            for along, axis in windows.items()
            if along in self._start_axes and dims[axis] < output.dims[along]
        ]
        self._piece_axes = [axis for axis in axes if index_axes[axis] >= 0] + cut
        self._element_axes = [axis for axis in windows.values() if axis not in cut]
        self.count = prod(dims[axis] for axis in self._piece_axes)
        self.length = prod(dims[axis] for axis in self._element_axes)
        self.may_collide = any(operand_axes[axis] < 0 and dims[axis] > 1 for axis in axes)
        self._in_output = _moved(output, dims, operand_axes)
        moves = [self._in_output.strides[axis] for axis in self._piece_axes]
        self.unit = gcd(output.size, *moves, *(output.strides[x] for x in self._start_axes))
        """Every target is a multiple of it."""
        self._indices, self._output = indices, output
        self._in_indices = _moved(indices, dims, index_axes)

    def target(self, src: Source, piece: str) -> str:
        output, start_axes = self._output, self._start_axes
        starts = _load_starts(src, self._indices, offset(self._in_indices, piece, self._piece_axes))
        fits = [
            f"{start} >= 0 && {start} <= {output.dims[axis] - self._sizes.get(axis, 1)}"
            for start, axis in zip(starts, start_axes)
        ]
        corner = weighted_sum(starts, [output.strides[axis] for axis in start_axes])
        inside = offset(self._in_output, piece, self._piece_axes)
        return src.index(f"{' && '.join(fits) or 'true'} ? {corner} + {inside} : {output.size}")

    def place(self, src: Source, target: str, element: str) -> str:
        return src.index(f"{target} + {offset(self._in_output, element, self._element_axes)}")

    def load(self, src: Source, update: View, piece: str, element: str) -> Value:
        first = offset(update, piece, self._piece_axes)
        return src.load(update, f"{first} + {offset(update, element, self._element_axes)}")


def write_scatter(e: Emitter, op: ops.Scatter, step: Kernel) -> None:
    (indices, *updates), outputs = step.inputs, step.outputs
    pieces = _Pieces(*scatter_map(op, indices), outputs[0], updates[0].dims)
    dtype = outputs[0].dtype
    if dtype.is_integer and dtype.bits >= 32 and simple_combiner(op.computation) == "add":
        _add_atomically(e, pieces, updates[0], outputs[0])
    else:
        _combine_in_order(e, op, pieces, updates, outputs)


def _add_atomically(e: Emitter, pieces: _Pieces, update: View, output: View) -> None:
    """Integer sums come out the same in any order."""
    src, bits = Source("scatter_add"), f"u{output.dtype.bits}"
    with src.for_each(update.size):
        piece, element = map(src.index, coordinates("i", (pieces.count, pieces.length)))
        target = pieces.target(src, piece)
        src.line(f"if ({target} == {output.size}) continue;")
        value = pieces.load(src, update, piece, element).bits_as(bits)
        place = pieces.place(src, target, element)
        src.line(f"atomicAdd(({bits}*){src.pointer(output)} + {place}, {value});")
    e.launch(src, Grid.of_threads(update.size))


def _combine_in_order(
    e: Emitter, op: ops.Scatter, pieces: _Pieces, updates: Sequence[View], outputs: Sequence[View]
) -> None:
    """One thread applies all the updates of an element. A stable sort collects them."""
    src, dropped = Source("scatter"), outputs[0].size

    def apply(target: str, element: str, loop: str, piece: str) -> None:
        place = pieces.place(src, target, element)
        totals = [src.load(view, place) for view in outputs]
        with src.block(f"for ({loop})"):
            number = src.index(piece)
            values = [pieces.load(src, view, number, element) for view in updates]
            src.assign(totals, call(src, op.computation, totals + values))
        for view, total in zip(outputs, totals):
            src.store(view, place, total)

    if op.unique_indices or not pieces.may_collide:
        with src.for_each(pieces.count * pieces.length):
            piece, element = map(src.index, coordinates("i", (pieces.count, pieces.length)))
            target = pieces.target(src, piece)
            src.line(f"if ({target} == {dropped}) continue;")
            apply(target, element, f"s64 at = {piece}; at == {piece}; ++at", "at")
        return e.launch(src, Grid.of_threads(pieces.count * pieces.length))

    def key(src: Source, row: str, piece: str) -> list[Value]:
        return [Value(f"{pieces.target(src, piece)} / {pieces.unit}", "s64")]

    count, targets = pieces.count, dropped // pieces.unit
    items = sort_by_keys(e, 1, count, [targets.bit_length()], key, count)
    src.headers.add("sort.cuh")
    src.line(items.record.declaration)
    src.line(f"const Item* sorted = {items.first(src)};")
    # Threads stand for targets or for sorted pieces, whichever are fewer.
    owners = min(targets, count)
    with src.for_each(owners * pieces.length):
        owner, element = map(src.index, coordinates("i", (owners, pieces.length)))
        if targets <= count:
            own_key, first = owner, src.index(f"first_from(sorted, 0, {count}, {owner})")
        else:
            own_key, first = src.index(f"sorted[{owner}].key0"), owner
            src.line(f"if ({owner} > 0 && sorted[{owner} - 1].key0 == {own_key}) continue;")
        src.line(f"if ({first} == {count} || {own_key} == {targets}) continue;")
        src.line(f"if (sorted[{first}].key0 != {own_key}) continue;")
        end = src.index(f"end_of_run(sorted, {first}, {count})")
        loop = f"s64 at = {first}; at < {end}; ++at"
        apply(f"{own_key} * {pieces.unit}", element, loop, "sorted[at].position")
    e.launch(src, Grid.of_threads(owners * pieces.length, depth=count))
