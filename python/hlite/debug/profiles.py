"""What `profile` measures, summed up by line, by call and by layer."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hlite.debug import stacks
from hlite.debug.costs import work
from hlite.debug.layout import Report, Reported, Table, duration, plural, shortened
from hlite.debug.sites import Site
from hlite.ir import Instruction, Source
from hlite.ir.metadata import Frame
from hlite.support.machine import format_bytes

_RATE_COLUMNS = [">time", ">share", ">GFLOP/s", ">GB/s"]
_LEAST_SHARE = 0.002
_LONGEST_CODE = 56
_FRAMES_OF_A_STEP = 2
_NO_LINE, _NO_LAYER = "(no line)", "(no scope)"


class StepProfile(NamedTuple):
    """One step, over one call of the module. `sites` are the instructions whose work it does.

    Each part of a scalar program, such as the body of a loop, counts as a step of its own.
    """

    kind: str
    sites: list[Site]
    runs: int
    seconds: float
    flops: int
    bytes: int

    @property
    def main_site(self) -> Site | None:
        """That with the most work, or else the last."""
        return max(reversed(self.sites), key=lambda site: work(site.instruction), default=None)


class LineProfile(NamedTuple):
    """The share of the steps that has this for the user's innermost line."""

    source: Source
    seconds: float
    flops: float
    bytes: float


class Group(NamedTuple):
    """A node of a tree, with all that is below it. `path` leads to it from the outermost."""

    path: tuple[Any, ...]
    seconds: float
    flops: float
    bytes: float


class Memory(NamedTuple):
    """The bytes that a call holds, apart from the kernels' scratch."""

    arguments: int
    constants: int
    temporaries: int
    results: int


class Event(NamedTuple):
    """One run of the step at position `step`, in seconds from the start of the call."""

    step: int
    start: float
    duration: float


@dataclass(repr=False)
class Profile(Reported):
    """Each step has its own median. `unprofiled_seconds` is that of calls made between them."""

    steps: list[StepProfile]
    events: list[Event]
    memory: Memory
    unprofiled_seconds: float

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.steps)

    def lines(self) -> list[LineProfile]:
        """The source lines, the slowest first. Work with no known line has an empty source."""
        groups = self._tree(lambda source: [Source("", source.file, source.line)])
        return [LineProfile(group.path[0], *group[1:]) for group in groups]

    def calls(self) -> list[Group]:
        """The tree of the user's lines, each before those that it calls, and the slowest first.

        A path holds frames. A text at its end is the library's function that did the work.
        """
        return self._tree(_call_path)

    def layers(self) -> list[Group]:
        """Likewise the tree of name scopes, such as Flax's modules and `jax.named_scope`."""
        return self._tree(lambda source: stacks.layers(source) or [_NO_LAYER])

    def seconds_by_instruction(self) -> dict[Instruction, float]:
        """Each instruction's share of its steps."""
        return {site.instruction: share[0] for site, share in self._shares.items() if site}

    @cached_property
    def _shares(self) -> dict[Site | None, np.ndarray]:
        """Seconds, flops and bytes. A step is split among its instructions by their work."""
        shares: dict[Site | None, np.ndarray] = {}
        for step in self.steps:
            sites: Sequence[Site | None] = step.sites or [None]
            weights = [work(site.instruction) for site in step.sites]
            weights = weights if any(weights) else [1] * len(sites)
            each = np.array([step.seconds, step.flops, step.bytes]) / sum(weights)
            for site, weight in zip(sites, weights):
                shares[site] = shares.get(site, 0) + weight * each
        return shares

    def _tree(self, path_of: Callable[[Source], Sequence[Hashable]]) -> list[Group]:
        totals: dict[tuple, np.ndarray] = {}
        for site, share in self._shares.items():
            path = tuple(path_of(site.source if site else Source()))
            for end in range(1, len(path) + 1):
                totals[path[:end]] = totals.get(path[:end], 0) + share
        ranks = {path: at for at, path in enumerate(sorted(totals, key=lambda x: -totals[x][0]))}
        order = sorted(totals, key=lambda path: [ranks[path[: n + 1]] for n in range(len(path))])
        return [Group(path, *totals[path].tolist()) for path in order]

    def trace_events(self) -> dict[str, Any]:
        """The first 100,000 runs of steps in Chrome's trace format, which Perfetto opens."""
        details = list(map(_event_details, self.steps))
        events = [
            {"ph": "X", "pid": 1, "tid": 1, "ts": _microseconds(start), "dur": _microseconds(time)}
            | details[step]
            for step, start, time in self.events
        ]
        return {"traceEvents": events, "displayTimeUnit": "ns"}

    def report(self, top: int = 12) -> Report:
        parts = (f"{name} {format_bytes(n)}" for name, n in self.memory._asdict().items() if n)
        report: Report = [
            f"{duration(self.seconds)} in {plural(len(self.steps), 'step')}; "
            f"a call takes {duration(self.unprofiled_seconds)} without the profiler",
            f"Peak memory {format_bytes(sum(self.memory))}: {', '.join(parts) or 'nothing'}",
        ]
        calls, layers = self.calls(), self.layers()
        if calls and all(group.path == (_NO_LINE,) for group in calls):
            report += ["The module has no source lines; JAX writes them with debug_info=True."]
        elif rows := list(self._rows(_without_noise(calls), 2 * top)):
            report += ["", Table([*_RATE_COLUMNS, "line, with what it calls", "code"], rows)]
        is_layered = sum(len(group.path) == 1 for group in layers) > 1 or any(
            group.seconds < self.seconds / 2 for group in layers
        )
        if is_layered and (rows := list(self._rows(layers, top))):
            report += ["", Table([*_RATE_COLUMNS, "layer"], rows)]
        slowest = sorted(filter(self._is_notable, self.steps), key=lambda x: -x.seconds)[:top]
        rows = [[*self._rates(x), f"{x.runs:,}", x.kind, *_subject(x)] for x in slowest]
        columns = [*_RATE_COLUMNS, ">runs", "step", "instructions", "source", "layer"]
        return [*report, "", Table(columns, rows)] if rows else report

    def _is_notable(self, part: StepProfile | Group) -> bool:
        return part.seconds > 0 and part.seconds >= _LEAST_SHARE * self.seconds

    def _rows(self, groups: list[Group], count: int) -> Iterator[list[str]]:
        """The slowest groups, in the order of the tree."""
        notable = filter(self._is_notable, groups)
        shown = {group.path for group in sorted(notable, key=lambda x: -x.seconds)[:count]}
        for group in groups:
            if group.path in shown:
                last, code = group.path[-1], ""
                if isinstance(last, Frame):
                    code = shortened(stacks.code_at(last), _LONGEST_CODE)
                    last = f"{stacks.short_line(last)} {stacks.function_of(last)}"
                yield [*self._rates(group), "  " * (len(group.path) - 1) + last, code]

    def _rates(self, part: StepProfile | Group) -> list[str]:
        rates = [count / part.seconds / 1e9 for count in (part.flops, part.bytes)]
        shown = [f"{rate:.1f}" if rate >= 0.05 else "" for rate in rates]
        return [duration(part.seconds), f"{part.seconds / self.seconds:.1%}", *shown]


def _call_path(source: Source) -> list[Frame | str]:
    path: list[Frame | str] = [*reversed(stacks.user_frames(source))]
    if inner := stacks.library_frame(source):
        path.append(f"({stacks.package_of(inner)}) {inner.function or stacks.short_line(inner)}")
    return path or [_NO_LINE]


def _without_noise(calls: list[Group]) -> list[Group]:
    """Drops a library's function where it is all of a line's time, which says nothing new."""
    seconds = {group.path: group.seconds for group in calls}
    return [
        group
        for group in calls
        if isinstance(group.path[-1], Frame)
        or group.seconds < 0.9 * seconds.get(group.path[:-1], np.inf)
    ]


def _subject(step: StepProfile) -> tuple[str, str, str]:
    """Its main instruction, and that one's lines and layer."""
    if (site := step.main_site) is None:
        return "", "", ""
    others = f" +{len(step.sites) - 1}" if len(step.sites) > 1 else ""
    lines = [*dict.fromkeys(map(stacks.short_line, stacks.user_frames(site.source)))][
        :_FRAMES_OF_A_STEP
    ]
    gradient = ", gradient" * (bool(lines) and stacks.is_backward(site.source))
    return site.label + others, " < ".join(lines) + gradient, "/".join(stacks.layers(site.source))


def _event_details(step: StepProfile) -> dict[str, Any]:
    label, lines, layer = _subject(step)
    return {
        "name": f"{step.kind} {lines or label}".strip(),
        "cat": layer or step.kind,
        "args": {
            "instructions": [site.instruction.name for site in step.sites],
            "lines": sorted({stacks.long_line(x.source) for x in step.sites if x.source.file}),
        },
    }


def _microseconds(seconds: float) -> float:
    """Whole nanoseconds, or else rounding could make neighbours overlap."""
    return round(seconds * 1e9) / 1e3
