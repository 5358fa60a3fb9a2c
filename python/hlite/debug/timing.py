"""Times a module, by itself or beside XLA."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Unpack

from hlite.debug.comparing import ATOL, RTOL, ResultDifference, compare_results
from hlite.debug.layout import Report, Reported, Table, duration, plural
from hlite.debug.programs import Target, program_of
from hlite.debug.walker import Options, compiler
from hlite.debug.xla import XlaExecutable
from hlite.support.errors import ArgumentError, within_memory
from hlite.text import parse

_FEWEST_RUNS = 3
_MOST_RUNS = 100_000
_TRIVIAL = "HloModule m ENTRY e { x = f32[2] parameter(0) ROOT y = f32[2] add(x, x) }"


class Timing(NamedTuple):
    """One engine's times, in seconds. `results` compares its results with hlite's."""

    engine: str
    compile: float
    first_run: float
    median_run: float
    fastest_run: float
    runs: int
    results: Sequence[ResultDifference] = ()


class Timings(Reported, list[Timing]):
    """A list, with hlite's first."""

    @property
    def mismatches(self) -> int:
        return sum(result.mismatches for timing in self for result in timing.results)

    def report(self) -> Report:
        columns = ["engine", ">compile", ">first run", ">median run", ">fastest run", ">runs"]
        table = Table(columns, [(x.engine, *map(duration, x[1:5]), f"{x.runs:,}") for x in self])
        if len(self) != 2:
            return [table]
        ours, theirs = self
        differing = f"MISMATCH in {plural(self.mismatches, 'element')} of the results; see `diff`."
        return [
            table,
            f"hlite compiles at {theirs.compile / ours.compile:.1f}x XLA's speed, "
            f"and runs at {theirs.median_run / ours.median_run:.2f}x.",
            differing if self.mismatches else "The results match.",
        ]


@within_memory()
def bench(
    module: Target,
    *arguments: Any,
    against: str | None = None,
    seconds: float = 1.0,
    rtol: float = RTOL,
    atol: float = ATOL,
    **options: Unpack[Options],
) -> Timings:
    """Compiles the module and runs it for about `seconds`; with `against="xla"`, on XLA too.

    XLA's arguments and results stay in its own buffers, so that no copy counts against it.
    """
    if against not in (None, "xla"):
        raise ArgumentError(f"cannot race against {against!r}", fix='use against="xla"')
    own, values, _, options = program_of(module, arguments, options)
    engine, trivial = compiler(options), parse(_TRIVIAL)
    engine(trivial)  # Neither engine's start-up is part of a compile.
    ours, compile_seconds = _timed(lambda: engine(own))
    timings = Timings([_timing("hlite", compile_seconds, lambda: ours(*values), seconds)])
    if against:
        XlaExecutable(trivial)
        theirs, compile_seconds = _timed(lambda: XlaExecutable(own))
        buffers = theirs.upload(values)
        timing = _timing("xla", compile_seconds, lambda: theirs.run(buffers), seconds)
        results = compare_results(ours(*values), theirs(*values), rtol, atol)
        timings.append(timing._replace(results=results))
    return timings


def _timing(engine: str, compile_seconds: float, run: Callable[[], Any], seconds: float) -> Timing:
    first = _timed(run)[1]
    samples = [_timed(run)[1] for _ in repetitions(seconds)]
    return Timing(
        engine, compile_seconds, first, statistics.median(samples), min(samples), len(samples)
    )


def repetitions(seconds: float) -> Iterator[int]:
    """Counts for about that long, but far enough for a median."""
    if not 0 <= seconds < math.inf:
        raise ArgumentError(f"seconds is {seconds}, not a length of time")
    end = time.perf_counter() + seconds
    for index in range(_MOST_RUNS):
        if index >= _FEWEST_RUNS and time.perf_counter() >= end:
            return
        yield index


def _timed(function: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    result = function()
    return result, time.perf_counter() - began
