"""Kernels for fusions.

Without folds, each thread takes a batch. With folds, a team of threads takes each group of
[outer, inner] and passes over the folded axis once for each fold that depends on another. Values
along that axis are computed again in each pass, and never stored.
"""

from collections.abc import Callable, Iterable, Sequence

from hlite.cuda.batches import Batch, batch_length, has_packs
from hlite.cuda.commands import Grid
from hlite.cuda.emitter import Emitter
from hlite.cuda.scalars import Combiner, convert, emit_primitive, literals
from hlite.cuda.source import (
    Source,
    Value,
    ceil_div,
    coordinates,
    offset,
    power_of_two_from,
    storage_type,
)
from hlite.cuda.teams import BUSY_THREADS, Team
from hlite.ir import DType, post_order
from hlite.ir.ops.internal import Fold, total_dtype
from hlite.kernel.body import Index, Load, Spread, Total
from hlite.kernel.fusions import translate_fusion
from hlite.lower.fuser import LARGEST_SLAB
from hlite.lower.steps import Fusion, Geometry, Node
from hlite.lower.views import View

# These fix the order of every sum, so they never depend on the GPU at hand.
_LEAST_RUN_WORTH_SPLITTING = 16
_LEAST_SIZE_WORTH_BATCHING = 1 << 13
_TERMS = 4  # That lie side by side, and go to one lane.

_MOST_NODES_WORTH_UNROLLING = 4
_MOST_NODES_WORTH_BATCHING = 128  # With more, the time goes to arithmetic and not to memory.


def write_fusion(e: Emitter, fusion: Fusion) -> None:
    geometry, kinds = fusion.geometry, {type(node.op) for node in fusion.nodes}
    size = geometry.outer * geometry.slab
    if size == 0:
        return
    if Fold not in kinds and not any(node.is_folded for node in fusion.nodes):
        return _write_elementwise(e, fusion, size)
    team = Team.for_folding(geometry)
    threads = geometry.outer * geometry.inner * team.lanes
    parts = min(
        BUSY_THREADS // threads, geometry.folded // team.lanes // _LEAST_RUN_WORTH_SPLITTING
    )
    if parts > 1 and geometry.slab > LARGEST_SLAB and not any(map(_is_ordered, fusion.nodes)):
        first, second = _split(e, fusion, parts)
        _write_folds(e, first, team, parts)
        write_fusion(e, second)
    else:
        _write_folds(e, fusion, team, 1)


def _is_ordered(node: Node) -> bool:
    return type(node.op) is Fold and node.op.is_ordered


def _batch_length(fusion: Fusion) -> int:
    is_short = len(fusion.nodes) <= _MOST_NODES_WORTH_BATCHING
    return batch_length([*fusion.inputs, *fusion.outputs]) if is_short else 1


def _write_elementwise(e: Emitter, fusion: Fusion, size: int) -> None:
    graph = _Graph(fusion, Source("fusion"))
    src, length = graph.src, _batch_length(fusion) if size >= 2 * BUSY_THREADS else 1
    if length == 1 or all(has_packs(view, length) for view in fusion.outputs):
        first, batch = f"thread_number() * {length}", Batch(src, length, "first")
    else:
        inside = f"first + k * thread_count() < {size}"
        first, batch = "thread_number()", Batch(src, length, "first", "thread_count()", inside)
    with src.loop(f"s64 first = {first}; first < {size}; first += thread_count() * {length}"):
        graph.sweep(batch, [], range(len(fusion.roots)), lambda values: None)
    e.launch(src, Grid.of_threads(ceil_div(size, length), depth=length))


def _total_dtype(nodes: Sequence[Node], fold: Node) -> DType:
    assert isinstance(fold.op, Fold)
    return total_dtype(fold.op.combiner, nodes[fold.operands[0]].dtype)


def _split(e: Emitter, fusion: Fusion, parts: int) -> tuple[Fusion, Fusion]:
    """The first fusion folds parts of the axis, and the second folds their totals."""
    (outer, _, inner), nodes = fusion.geometry, fusion.nodes
    folds = [number for number, node in enumerate(nodes) if type(node.op) is Fold]
    partials = [e.scratch(_total_dtype(nodes, nodes[n]), (outer, parts, inner)) for n in folds]
    # The second starts with a load for each fold, which moves every other node down.
    early, shift = list(nodes), len(folds)
    late = [Node(None, (at,), x.dtype, False) for at, x in enumerate(partials, len(fusion.inputs))]
    for node in nodes:
        moved = tuple([operand + shift for operand in node.operands])
        late.append(node if node.op is None else node._replace(operands=moved))
    for load, (number, partial) in enumerate(zip(folds, partials)):
        early[number] = nodes[number]._replace(dtype=partial.dtype)
        late[number + shift] = nodes[number]._replace(operands=(load,))
    results = list(zip(fusion.roots, fusion.outputs))
    firsts = [(root, view) for root, view in results if not nodes[root].is_folded]
    seconds = [(root + shift, view) for root, view in results if nodes[root].is_folded]

    def part(geometry: Geometry, nodes: list[Node], results: list[tuple[int, View]]) -> Fusion:
        roots, outputs = [root for root, _ in results], [view for _, view in results]
        return Fusion(geometry, nodes, roots, [*fusion.inputs, *partials], outputs, fusion.origins)

    return (
        part(fusion.geometry, early, [*firsts, *zip(folds, partials)]),
        part(Geometry(outer, parts, inner), late, seconds),
    )


def _write_folds(e: Emitter, fusion: Fusion, team: Team, parts: int) -> None:
    """Groups are numbered as [outer, parts, inner], and each folds one part of the axis."""
    (outer, folded, inner), nodes = fusion.geometry, fusion.nodes
    groups, run = outer * parts * inner, ceil_div(folded, parts)
    graph = _Graph(fusion, Source("fold"))
    src, length = graph.src, min(_batch_length(fusion), power_of_two_from(run // team.lanes))
    is_large = outer * folded * inner >= _LEAST_SIZE_WORTH_BATCHING
    # Which lane has which term follows from the geometry alone, and not from the batch's length.
    is_adjacent = is_large and inner == 1 and folded % _TERMS == 0 and run >= team.lanes * _TERMS
    if is_adjacent:
        length, run = _TERMS, ceil_div(run, _TERMS) * _TERMS
    elif not is_large:
        length = 1

    def sharing(folds: list[int]) -> tuple[str, Batch]:
        """The loop in which a lane takes its part of the run, and the batch of one turn."""
        lanes, start = team.lanes, f"Workers::lane() * {length if is_adjacent else 1}"
        if folds and graph.statements[folds[0]].op.fold.is_ordered:
            lanes, start = 1, f"(Workers::lane() ? {run} : 0)"
        spread = () if is_adjacent else (str(lanes * inner), f"at + k * {lanes} < end")
        loop = f"s64 at = begin + {start}; at < end; at += {lanes * length}"
        return loop, Batch(src, length, "element", *spread)

    folded_outputs, full_outputs = (
        [i for i, root in enumerate(fusion.roots) if nodes[root].is_folded == wanted]
        for wanted in (True, False)
    )
    passes = graph.folds_by_pass()
    # An output may overwrite an input, so it is stored in the last pass, which may be its own.
    last = max(graph.passes_before.values())
    if not passes or any(graph.passes_before[graph.results[i]] == last for i in full_outputs):
        passes.append([])

    with team.turns(src, groups):
        outer_place, part, inner_place = coordinates("group", (outer, parts, inner))
        src.line(f"const s64 first = {outer_place} * {folded * inner} + {inner_place};")
        src.line(f"const s64 begin = {part} * {run};")
        src.line(f"const s64 end = is_active ? lesser(begin + {run}, {folded}) : 0;")
        for folds in passes:
            graph.fold(folds, full_outputs if folds is passes[-1] else [], *sharing(folds))
        if folded_outputs:
            graph.compute([graph.results[i] for i in folded_outputs], "group")
            src.line("Workers::synchronize();")
            with src.block("if (is_active && Workers::lane() == 0)"):
                graph.store(folded_outputs, lambda x, v: src.store(x, offset(x, "group"), v))
    is_serial = any(map(_is_ordered, nodes))
    e.launch(src, team.grid(groups, run * len(passes) * (team.lanes if is_serial else 1)))


class _Graph:
    """Emits the statements of a fusion's body as they are needed."""

    def __init__(self, fusion: Fusion, src: Source) -> None:
        self.src = src
        self._fusion = fusion
        self._body, self.results, self._folded = translate_fusion(fusion)
        self.statements = {each.outputs[0]: each for each in self._body.statements}
        self.passes_before = dict.fromkeys(self._body.constants, 0)
        self._values = literals(self._body)

    def _missing(self, wanted: Iterable[int]) -> list[int]:
        """The values to emit for those `wanted`, operands first."""

        def absent(values: Iterable[int]) -> list[int]:
            return [value for value in values if value not in self._values]

        return post_order(absent(wanted), lambda value: absent(self.statements[value].inputs))

    def folds_by_pass(self) -> list[list[int]]:
        """Ordered folds have passes of their own, which one lane makes alone."""
        passes: dict[tuple[int, bool], list[int]] = {}
        for value in self._missing(self.results):
            op, _, inputs = self.statements[value]
            before = max(map(self.passes_before.__getitem__, inputs), default=0)
            if type(op) is Total:
                passes.setdefault((before, not op.fold.is_ordered), []).append(value)
            self.passes_before[value] = before + (type(op) is Total)
        return [passes[number] for number in sorted(passes)]

    def compute(self, wanted: Iterable[int], index: str) -> None:
        for value in self._missing(wanted):
            self._values[value] = self._emit(value, index)

    def _emit(self, value: int, index: str) -> Value:
        op, _, inputs = self.statements[value]
        if type(op) is Load:
            view = self._fusion.inputs[op.position]
            return self.src.load(view, offset(view, index))
        if type(op) is Index:
            return self.src.let(storage_type(self._body.dtypes[value]), index)
        operands = [self._values[x] for x in inputs]
        return operands[0] if type(op) is Spread else emit_primitive(self.src, op, operands)

    def store(self, outputs: Sequence[int], write: Callable[[View, Value], None]) -> None:
        fusion = self._fusion
        read = {(view.buffer.home, view.dtype) for view in fusion.inputs}
        written = {fusion.outputs[i].buffer.home: fusion.outputs[i].dtype for i in outputs}
        if any(written.get(home, dtype) is not dtype for home, dtype in read):
            # A compiler takes pointers of two types not to alias, and might store before it loads.
            self.src.line('asm volatile("" ::: "memory");')
        for position in outputs:
            write(fusion.outputs[position], self._values[self.results[position]])

    def sweep(
        self,
        batch: Batch,
        used: Sequence[int],
        outputs: Sequence[int],
        use: Callable[[list[Value]], None],
    ) -> None:
        """For each element of the batch, gives the values `used` to `use`, and stores `outputs`."""
        fusion = self._fusion
        wanted = [*used, *(self.results[position] for position in outputs)]
        for value in self._missing(wanted):
            if type(op := self.statements[value].op) is Load:
                self._values[value] = batch.load(fusion.inputs[op.position])
        batch.prepare_stores([fusion.outputs[position] for position in outputs])
        with batch.each():
            self.compute(wanted, "i")
            use([self._values[number] for number in used])
            self.store(outputs, batch.store)

    def fold(self, folds: list[int], outputs: list[int], loop: str, batch: Batch) -> None:
        """One pass along the folded axis, which also stores `outputs`."""
        src, statements = self.src, [self.statements[value] for value in folds]
        operands = [each.inputs[0] for each in statements]
        wanted = [*operands, *(self.results[position] for position in outputs)]
        self.compute([x for x in self._missing(wanted) if x in self._folded], "group")
        outside = dict(self._values)
        totals = [_Total(src, op, outside[start]) for op, _, (_, start) in statements]

        def add(values: list[Value]) -> None:
            for total, value in zip(totals, values):
                total.add(value)

        # Unrolling puts more loads in flight, but NVRTC's time goes with the length of the code.
        is_cheap = len(self._fusion.nodes) <= _MOST_NODES_WORTH_UNROLLING
        with src.loop(loop, unrolled=4 if is_cheap else 1):
            src.line(f"const s64 element = first + at * {self._fusion.geometry.inner};")
            self.sweep(batch, operands, outputs, add)
        self._values = outside | {number: total.finish() for number, total in zip(folds, totals)}


class _Total:
    """One thread's running total of a fold."""

    def __init__(self, src: Source, op: Total, start: Value) -> None:
        self._src, self._element_dtype = src, op.dtype
        self._dtype = total_dtype(op.fold.combiner, op.dtype)
        self._combine = Combiner.simple(op.fold.combiner, self._dtype).function
        self._variable = src.let(
            storage_type(self._dtype), start.bits_as(storage_type(self._dtype))
        )

    def add(self, value: Value) -> None:
        operands = [self._variable, convert(self._src, value, self._element_dtype, self._dtype)]
        self._src.assign([self._variable], self._combine(self._src, operands))

    def finish(self) -> Value:
        """Combines the totals of the team."""
        src, (variable, type) = self._src, self._variable
        with src.block(f"{variable} = Workers::total({variable}, []({type} a, {type} b)", "});"):
            (result,) = self._combine(src, [Value("a", type), Value("b", type)])
            src.line(f"return {result.bits_as(type)};")
        return self._variable
