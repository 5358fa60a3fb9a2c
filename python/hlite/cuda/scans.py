"""Running totals, argmax and long reductions, with any associative combiner."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from hlite.cuda.commands import Grid
from hlite.cuda.emitter import Emitter
from hlite.cuda.scalars import Combiner, convert
from hlite.cuda.source import WARP_THREADS, Source, Value, ceil_div, offset
from hlite.cuda.teams import BUSY_THREADS
from hlite.cuda.windows import load_totals, write_window_reduction
from hlite.ir import S32, U8, ops
from hlite.ir.ops.internal import Accumulate, FindExtreme
from hlite.ir.ops.window import WindowAxis
from hlite.lower.fuser import fold_geometry
from hlite.lower.steps import Geometry, Kernel
from hlite.lower.views import View

_CHUNK_STEPS = 32
_BYTES_AT_A_TURN = 32
_LONGEST_SERIAL_REDUCTION = 1024

# Both work on the element, or the chunk, that is number `i`.
_Load = Callable[[Source], list[Value]]
_Store = Callable[[Source, list[Value]], None]


class _Lines(NamedTuple):
    """See `Lines` in kernels/scan.cuh."""

    geometry: Geometry
    combiner: Combiner
    load: _Load

    @property
    def lanes(self) -> int:
        is_long_row = self.geometry.inner == 1 and self.geometry.folded >= WARP_THREADS
        return WARP_THREADS if is_long_row and not self.combiner.is_ordered else 1

    @property
    def chunk_length(self) -> int:
        outer, length, inner = self.geometry
        is_whole = self.combiner.is_ordered or outer * inner * self.lanes >= BUSY_THREADS
        return length if is_whole else _CHUNK_STEPS * self.lanes

    @property
    def chunks(self) -> Geometry:
        return self.geometry._replace(folded=ceil_div(self.geometry.folded, self.chunk_length))

    def reduce(self, e: Emitter, store: _Store) -> None:
        lines = self
        while lines.chunks.folded > 1:
            lines = lines.chunk_totals(e)
        lines.launch(e, store, lambda src: "chunk_totals<Item>(")

    def accumulate(self, e: Emitter, store: _Store) -> None:
        if self.chunks.folded == 1:
            return self.launch(e, store, lambda src: "running_totals<Item>(nullptr, ")
        totals = self.chunk_totals(e)
        before = e.scratch(U8, (prod(self.chunks) * self.combiner.record.size,))
        totals.accumulate(e, self._storing(before))
        self.launch(e, store, lambda src: f"running_totals((const Item*){src.pointer(before)}, ")

    def chunk_totals(self, e: Emitter) -> "_Lines":
        record = self.combiner.record
        totals = e.scratch(U8, (prod(self.chunks) * record.size,))
        self.launch(e, self._storing(totals), lambda src: "chunk_totals<Item>(")
        return self._replace(
            geometry=self.chunks,
            load=lambda src: record.fields(f"((Item*){src.pointer(totals)})[i]"),
        )

    def _storing(self, items: View) -> _Store:
        record = self.combiner.record
        return lambda src, total: src.line(
            f"((Item*){src.pointer(items)})[i] = {record.of(total)};"
        )

    def launch(self, e: Emitter, store: _Store, call: Callable[[Source], str]) -> None:
        """`call` gives the method of `Lines`, up to the functions that it takes."""
        src, record = Source("scan", "teams.cuh", "scan.cuh"), self.combiner.record
        src.line(record.declaration)
        with src.function("load", "s64 i"):
            src.line(f"return {record.of(self.load(src))};")
        with src.function("combine", "Item a, Item b"):
            total = self.combiner.function(src, record.fields("a") + record.fields("b"))
            src.line(f"return {record.of(total)};")
        with src.function("store", "s64 i, Item total"):
            store(src, record.fields("total"))
        depth = ceil_div(min(self.chunk_length, self.geometry.folded), self.lanes)
        each = min(depth, ceil_div(_BYTES_AT_A_TURN, record.size), 8)
        sizes = ", ".join(map(str, (self.lanes, each, *self.geometry, self.chunk_length)))
        src.line(f"Lines<{sizes}>::{call(src)}load, combine, store);")
        e.launch(src, Grid.of_threads(prod(self.chunks) * self.lanes, depth=depth))


def _along(view: View, axis: int) -> Geometry:
    return Geometry(prod(view.dims[:axis]), view.dims[axis], prod(view.dims[axis + 1 :]))


def _loading(combiner: Combiner, views: Sequence[View]) -> _Load:
    return lambda src: load_totals(src, combiner, views, [offset(view, "i") for view in views])


def _starting(combiner: Combiner, initials: Sequence[View], lines: Geometry, load: _Load) -> _Load:
    """Combines the initial values with the first element of each line."""

    def started(src: Source) -> list[Value]:
        elements = [src.let(value.type, value) for value in load(src)]
        with src.block(f"if (i % {lines.slab} < {lines.inner})"):
            first = load_totals(src, combiner, initials, ["0"] * len(initials))
            src.assign(elements, combiner.function(src, first + elements))
        return elements

    return started


def _finishing(combiner: Combiner, initials: Sequence[View], outputs: Sequence[View]) -> _Store:
    """Stores a total, combined with the initial values if any are given."""

    def store(src: Source, total: list[Value]) -> None:
        first = load_totals(src, combiner, initials, ["0"] * len(initials))
        results = combiner.function(src, first + total) if initials else total
        for view, value, dtype in zip(outputs, results, combiner.dtypes):
            src.store(view, offset(view, "i"), convert(src, value, dtype, view.dtype))

    return store


def write_accumulate(e: Emitter, op: Accumulate, step: Kernel) -> None:
    count, combiner = len(step.outputs), Combiner.of(op.computation)
    arrays, outputs, scanning = step.inputs[:count], step.outputs, combiner
    if op.is_reverse:  # Elements keep their order: what is met later goes on the left.
        arrays, outputs = ([view.reversed([op.axis]) for view in xs] for xs in (arrays, outputs))
        scanning = combiner._replace(
            function=lambda src, values: combiner.function(src, values[count:] + values[:count])
        )
    geometry, initials = _along(outputs[0], op.axis), step.inputs[count:]
    load = _loading(combiner, arrays)
    if combiner.is_ordered:
        load, initials = _starting(combiner, initials, geometry, load), []
    _Lines(geometry, scanning, load).accumulate(e, _finishing(combiner, initials, outputs))


def write_running_sums(e: Emitter, rows: View, sums: View) -> None:
    """Along the last axis of two dense matrices of integers."""
    combiner = Combiner.simple("add", rows.dtype)
    lines = _Lines(_along(rows, 1), combiner, _loading(combiner, [rows]))
    lines.accumulate(e, lambda src, total: src.store(sums, "i", total[0]))


def write_reduce(e: Emitter, op: ops.Reduce, step: Kernel) -> None:
    count = len(step.outputs)
    arrays, dims = step.inputs[:count], step.inputs[0].dims
    is_reduced = [axis in op.axes for axis in range(len(dims))]
    length = prod(dims[axis] for axis in op.axes)
    combiner = Combiner.of(op.computation)
    if length <= _LONGEST_SERIAL_REDUCTION or combiner.is_ordered:
        window = [WindowAxis(dim if reduced else 1) for dim, reduced in zip(dims, is_reduced)]
        positions = [1 if reduced else dim for dim, reduced in zip(dims, is_reduced)]
        return write_window_reduction(e, step, op.computation, window, positions)
    geometry = fold_geometry(dims, is_reduced)
    if geometry is None:
        order = sorted(range(len(dims)), key=is_reduced.__getitem__)
        arrays = [view.transposed(order) for view in arrays]
        geometry = Geometry(step.outputs[0].size, length, 1)
    lines = _Lines(geometry, combiner, _loading(combiner, arrays))
    lines.reduce(e, _finishing(combiner, step.inputs[count:], step.outputs))


def write_find_extreme(e: Emitter, op: FindExtreme, step: Kernel) -> None:
    (array,) = step.inputs
    geometry = _along(array, op.axis)

    def load(src: Source) -> list[Value]:
        position = src.let("s32", f"s32(i / {geometry.inner} % {geometry.folded})")
        return [src.load(array, offset(array, "i")), position]

    def combine(src: Source, values: list[Value]) -> list[Value]:
        a, a_position, b, b_position = values
        keeps_a = src.let("bool", f"{a} != {a} || {a} {'>=' if op.largest else '<='} {b}")
        pairs = (a, b), (a_position, b_position)
        return [src.let(x.type, f"{keeps_a} ? {x} : {y}") for x, y in pairs]

    def store(src: Source, found: list[Value]) -> None:
        for view, value in zip(step.outputs, found):
            src.store(view, "i", value)

    _Lines(geometry, Combiner([array.dtype, S32], combine), load).reduce(e, store)
