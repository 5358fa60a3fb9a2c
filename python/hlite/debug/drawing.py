"""Draws a module through Graphviz."""

import math
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hlite.debug import stacks
from hlite.debug.expansion import REPEAT_MARK, expanded, with_unique_names
from hlite.debug.flow import Edge, Flow
from hlite.debug.numbers import element
from hlite.debug.programs import Target, module_of, result_names
from hlite.ir import Computation, Instruction, Module, ops
from hlite.passes.combiners import simple_combiner
from hlite.support.errors import ArgumentError, ExecutionError, LimitError, UnsupportedError

if TYPE_CHECKING:
    import graphviz

MOST_LAID_OUT = 1500
"""Instructions in a picture. Graphviz takes minutes over more, and nobody can read them."""

_MOST_IN_A_NOTEBOOK = 300
_LONGEST_LINE = 48
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FILLS = {
    ops.Parameter: "#dcedc8",
    ops.Constant: "#f0f0f0",
    **dict.fromkeys((ops.Dot, ops.Convolution), "#bbdefb"),
    **dict.fromkeys((ops.While, ops.Conditional, ops.Call, ops.Fusion), "#fff2b3"),
}


def graph(
    module: Target,
    *arguments: Any,
    around: str | None = None,
    radius: int = 2,
    seconds: Mapping[Instruction, float] | None = None,
) -> "graphviz.Digraph":
    """The module's graph, with a cluster for each computation. Its `source` is DOT text.

    Args:
        arguments: Only a function needs them, and their shapes are enough.
        around: The name of an instruction, or a `file.py:line`, to draw only what is within
            `radius` edges of it. Edges then go straight through tuples, calls and loops.
        seconds: Shades instructions by time, as `Profile.seconds_by_instruction` gives it.
    """
    whole = module_of(module, arguments)
    times: dict[str, float] = defaultdict(float)
    for instruction, time in (seconds or {}).items():
        times[instruction.name if around else instruction.name.partition(REPEAT_MARK)[0]] += time
    canvas = _Canvas(whole.name, None if seconds is None else times)
    if around is None:
        _draw_as_written(canvas, with_unique_names(whole))
    else:
        _draw_flow(canvas, whole, around.removeprefix("%"), radius)
    return canvas.drawing


def picture(drawing: "graphviz.Digraph", format: str) -> bytes:
    """`format` is "svg" or "png"."""
    import graphviz

    count = sum(bool(re.match(r"\s*n\d+ \[", line)) for line in drawing.body)
    if count > MOST_LAID_OUT:
        raise LimitError(
            f"the graph has {count} instructions; the limit for a picture is {MOST_LAID_OUT}",
            fix="draw the part around one instruction, or write DOT",
        )
    try:
        return drawing.pipe(format=format, quiet=True)
    except graphviz.ExecutableNotFound:
        raise UnsupportedError(
            "a picture needs Graphviz's `dot` program, which is not installed",
            fix="install Graphviz (apt install graphviz, brew install graphviz), or write DOT",
        ) from None
    except graphviz.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace")
        raise ExecutionError(f"Graphviz failed: {cause}") from error


def notebook_svg(module: Module) -> str | None:
    """A picture, if the module is small and Graphviz is installed."""
    count = sum(len(computation.instructions) for computation in _drawn_computations(module))
    if count > _MOST_IN_A_NOTEBOOK or not shutil.which("dot"):
        return None
    return picture(graph(module), "svg").decode()


class _Canvas:
    """`seconds` are by the names of instructions."""

    def __init__(self, title: str, seconds: Mapping[str, float] | None) -> None:
        import graphviz

        font = {"fontname": "Helvetica", "fontsize": "10"}
        self.drawing = graphviz.Digraph(
            graph_attr={"label": _label(title), "labelloc": "t", "fontname": "Helvetica"},
            node_attr={"shape": "box", "style": "filled,rounded", **font},
            edge_attr={"color": "#555555", "arrowsize": "0.7", **font},
        )
        self.drawing.attr(ranksep="0.3", nodesep="0.25")
        self.ids: dict[Instruction, str] = {}
        self._seconds, self._slowest = seconds, max((seconds or {}).values(), default=0)
        self._cluster_count = 0

    def cluster(self, *title: str) -> "graphviz.Digraph":
        """An empty one, to add to its parent once it is filled."""
        cluster = type(self.drawing)(f"cluster_{self._cluster_count}")
        cluster.attr(
            label=_label(*title), labeljust="l", style="rounded", color="#999999", fontsize="11"
        )
        self._cluster_count += 1
        return cluster

    def node(
        self, cluster: "graphviz.Digraph", each: Instruction, lines: list[str], **style: str | None
    ) -> None:
        fill = _FILLS.get(type(each.op), "white")
        if self._seconds is not None:
            seconds = self._seconds.get(each.name, 0)
            fill = f"0.03 {0.75 * math.sqrt(seconds and seconds / self._slowest):.3f} 1"
            lines = lines + [f"{seconds * 1e6:,.1f} µs"] * bool(seconds)
        self.ids[each] = f"n{len(self.ids)}"
        tooltip = _label(each.source.op_name or each.name)
        cluster.node(self.ids[each], _label(*lines), fillcolor=fill, tooltip=tooltip, **style)

    def edge(self, edge: Edge) -> None:
        maker, user, position, is_carried = edge
        is_ordered = len(user.operands) > 1 and not getattr(user.op, "commutative", False)
        notes = [str(position)] * is_ordered + ["next iteration"] * is_carried
        style = {"style": "dashed", "constraint": "false"} if is_carried else {}
        label = f" {', '.join(notes)}" if notes else None
        self.drawing.edge(self.ids[maker], self.ids[user], label, **style)


def _drawn_computations(module: Module) -> list[Computation]:
    """A combiner such as `add` is named by its user, and gets no cluster."""
    return [each for each in module.computations if each is module.entry or not _is_named(each)]


def _draw_as_written(canvas: _Canvas, module: Module) -> None:
    for computation in _drawn_computations(module):
        cluster = canvas.cluster(computation.name)
        for each in computation.instructions:
            border = "2" if each is computation.root else None
            canvas.node(cluster, each, _lines(each), peripheries=border)
        canvas.drawing.subgraph(cluster)
    for each, own in canvas.ids.items():
        for position, operand in enumerate(each.operands):
            canvas.edge(Edge(operand, each, position, False))
        for callee in each.op.computations:
            if callee.root in canvas.ids:
                canvas.drawing.edge(canvas.ids[callee.root], own, style="dashed")


def _draw_flow(canvas: _Canvas, module: Module, name: str, radius: int) -> None:
    whole, names = expanded(module), result_names(module)
    flow = Flow(whole)
    centres = _called(name, whole, flow)
    near = _within(radius, centres, flow.edges)
    gives = defaultdict(list)
    for position, maker in flow.results():
        gives[maker].append(names[position])
    contents: dict[tuple[Instruction, ...], list[Instruction]] = {}
    for each in filter(near.__contains__, flow.nodes):
        for depth in range(len(flow.nodes[each]) + 1):
            contents.setdefault(flow.nodes[each][:depth], [])
        contents[flow.nodes[each]].append(each)

    def fill(cluster: "graphviz.Digraph", around: tuple[Instruction, ...]) -> None:
        for each in contents[around]:
            lines = _lines(each)
            if isinstance(each.op, ops.Parameter):
                lines = [each.source.op_name, f"argument  {each.shape}"]
            lines += [f"gives {', '.join(gives[each])}"] * bool(gives[each])
            border = "2" if gives[each] else None
            canvas.node(
                cluster, each, lines, penwidth="3" if each in centres else None, peripheries=border
            )
        for path in contents:
            if path and path[:-1] == around:
                last = path[-1]
                inner = canvas.cluster(f"{last.opcode} %{last.name}  {_line_of(last)}")
                fill(inner, path)
                cluster.subgraph(inner)

    fill(canvas.drawing, ())
    for edge in flow.edges:
        if edge.maker in near and edge.user in near:
            canvas.edge(edge)


def _called(name: str, module: Module, flow: Flow) -> set[Instruction]:
    """The nodes that a name stands for. For one that only passes a value on, those that make it."""
    for each in (x for computation in module.computations for x in computation.instructions):
        if each.name == name and (found := [each] if each in flow.nodes else flow.makers(each)):
            return set(found)
    if not (by_source := {x for x in flow.nodes if name in (_line_of(x), x.source.op_name)}):
        raise ArgumentError(
            f"{module.name} has no instruction named {name!r}, and none from such a line",
            fix="`hlite show` and `trace` print the names; a reducer counts as a part of its op",
        )
    return by_source


def _within(radius: int, centres: set[Instruction], edges: Sequence[Edge]) -> set[Instruction]:
    """What feeds the centres, and what they feed. The latter's other operands are shown too."""
    makers, users = defaultdict(list), defaultdict(list)
    for edge in edges:
        makers[edge.user].append(edge.maker)
        users[edge.maker].append(edge.user)
    near = set(centres)
    for neighbours in makers, users:
        seen, frontier = set(centres), centres
        for steps in range(1, min(radius, len(edges)) + 1):
            frontier = {other for each in frontier for other in neighbours[each]} - seen
            seen |= frontier
            if neighbours is users and steps < radius:
                near.update(maker for each in frontier for maker in makers[each])
        near |= seen
    return near


def _is_named(computation: Computation) -> bool:
    return not computation.root.shape.rank and simple_combiner(computation) is not None


def _lines(instruction: Instruction) -> list[str]:
    op, what = instruction.op, instruction.opcode
    shown = instruction.operands[0].op if isinstance(op, ops.Broadcast) else op
    match op:
        case _ if isinstance(shown, ops.Constant) and _is_number(shown):
            what += f" {element(shown.value, ())}"
        case ops.Parameter() | ops.GetTupleElement():
            what += f" {op.index}"
        case ops.Compare():
            what += f" {op.direction}"
        case ops.CustomCall():
            what += f" {op.target}"
    what += "".join(f" {simple_combiner(each)}" for each in op.computations if _is_named(each))
    lines = [f"%{instruction.name}", what, str(instruction.shape)]
    if isinstance(shown, ops.Constant):  # JAX shares those among lines.
        return lines
    source = stacks.blaming_the_user("", instruction.source.stack)
    code = stacks.library_function(source) or stacks.code_at(source)
    return [*lines, *filter(None, [stacks.short_line(source), code.partition("  #")[0]])]


def _is_number(constant: ops.Constant) -> bool:
    return constant.shape.is_array and not constant.shape.rank and constant.value is not None


def _line_of(instruction: Instruction) -> str:
    return stacks.short_line(instruction.source)


def _label(*lines: str) -> str:
    """Text in which Graphviz finds no escape, entity or HTML."""
    import graphviz

    short = (x if len(x) <= _LONGEST_LINE else f"{x[: _LONGEST_LINE - 1]}…" for x in lines)
    plain = (_UNPRINTABLE.sub("\ufffd", line).replace("&", "&amp;") for line in short)
    return graphviz.nohtml("\\n".join(map(graphviz.escape, plain)))
