"""Times the steps that a compiled module really runs, with a stopwatch inside the executor."""

import copy
import statistics
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Unpack

import numpy as np

from hlite.api import Executable
from hlite.cpu.kernels.registry import encoder
from hlite.debug.costs import describe, flop_count, instructions_of, moved_bytes, part_flops
from hlite.debug.expansion import expanded
from hlite.debug.parts import MarkedRun, parts_of, sampling, shares
from hlite.debug.profiles import Event, Memory, Profile, StepProfile
from hlite.debug.programs import Target, program_of
from hlite.debug.sites import Caller, Site
from hlite.debug.timing import repetitions
from hlite.debug.walker import Options, compiler, flat_arguments
from hlite.ir import S64, Instruction, Module
from hlite.ir.ops.internal import Lap
from hlite.lower.runs import Run
from hlite.lower.steps import Branch, Kernel, Schedule, Step, While, origins_of
from hlite.lower.views import Buffer, View
from hlite.plan.schema import memory
from hlite.support.errors import UnsupportedError, within_memory

_MOST_EVENTS = 100_000


@within_memory()
def profile(
    module: Target, *arguments: Any, seconds: float = 0.5, **options: Unpack[Options]
) -> Profile:
    """Runs the compiled module for about `seconds`, and says where one call's time goes."""
    if options.get("device", "cpu") != "cpu":
        raise UnsupportedError("only runs on the CPU can be profiled", fix='use device="cpu"')
    own, values, _, options = program_of(module, arguments, options)
    plain = compiler(options)(expanded(own))
    assert isinstance(plain, Executable)
    schedule = plain.schedule()
    stopwatch = _Stopwatch(schedule)
    first_extra = len(schedule.arguments)
    program = plain.load(stopwatch.schedule, written=[first_extra, first_extra + 1])
    arrays = [array for each in flat_arguments(own, values) for array in each]
    arrays += [stopwatch.table, stopwatch.marks]
    plain(*values)
    program.run(tuple(arrays))
    unprofiled, calls = [], []
    with sampling(stopwatch.marks) as samples:
        for _ in repetitions(seconds):
            began = time.perf_counter()
            plain(*values)
            unprofiled.append(time.perf_counter() - began)
            stopwatch.reset()
            program.run(tuple(arrays))
            calls.append(stopwatch.totals.copy())
    medians = np.sort(calls, axis=0)[len(calls) // 2]
    sites = _Sites(plain.static_module)
    steps: list[StepProfile] = []
    inner_parts: list[StepProfile] = []
    for step, (nanoseconds, runs) in zip(stopwatch.steps, medians.tolist()):
        costs = runs * flop_count(step), runs * moved_bytes(step)
        whole = StepProfile(
            describe(step), sites.of_all(instructions_of(step)), runs, nanoseconds / 1e9, *costs
        )
        if (op := stopwatch.marked.get(step)) is not None:
            whole, *parts = _in_parts(whole, op, stopwatch.marks, samples, sites)
            inner_parts += parts
        steps.append(whole)
    events = stopwatch.events()
    return Profile(steps + inner_parts, events, _memory(schedule), statistics.median(unprofiled))


def _in_parts(
    whole: StepProfile, op: MarkedRun, marks: np.ndarray, samples: Counter[int], sites: "_Sites"
) -> Iterator[StepProfile]:
    """The program's own run first."""
    parts = parts_of(op.run)
    numbers = range(op.first, op.first + len(parts))
    counts = marks[numbers].tolist()
    fractions = shares(map(len, parts.values()), counts, [samples[n] for n in numbers])
    for (part, instructions), runs, fraction in zip(parts.items(), counts, fractions):
        is_own = part is op.run.region
        kind = part.opcode if isinstance(part, Instruction) else f"in {whole.kind}"
        yield StepProfile(
            whole.kind if is_own else kind,
            sites.of_all(origins_of(instructions)),
            runs,
            whole.seconds * fraction,
            runs * part_flops(instructions),
            whole.bytes if is_own else 0,
        )


@encoder(Lap)
def _encode_lap(op: Lap, step: Kernel) -> memory.Lap:
    return memory.Lap(op.number, *step.outputs)


class _Stopwatch:
    """A schedule with a lap after each step. It has two more arguments, `table` and `marks`.

    The rows of `table`: the stopwatch's state, the lap that starts it, a total for each step, and
    the log. The scalar programs that are `marked` write to `marks`.
    """

    def __init__(self, schedule: Schedule) -> None:
        self.steps = list(_all_steps(schedule.steps))
        self._numbers = {step: number for number, step in enumerate(self.steps)}
        self._log_start = 2 + len(self.steps)
        self.table = np.zeros((self._log_start + _MOST_EVENTS + 1, 2), np.int64)
        self.totals = self.table[2 : self._log_start]
        buffer = Buffer(self.table.nbytes, argument=len(schedule.arguments))
        self._rows = View(buffer, S64, self.table.shape, (2, 1))
        self.marked: dict[Step, MarkedRun] = {}
        count = 1
        for step in self.steps:
            if isinstance(step, Kernel) and type(step.op) is Run:
                self.marked[step] = MarkedRun(step.op, count)
                count += len(parts_of(step.op))
        self.marks = np.zeros(count, np.int64)
        buffer = Buffer(self.marks.nbytes, argument=len(schedule.arguments) + 1)
        self._marks = View(buffer, S64, self.marks.shape, (1,))
        self.schedule = schedule._replace(
            steps=[self._lap(-1), *self._timed(schedule.steps)],
            arguments=[*schedule.arguments, self._rows, self._marks],
        )

    def reset(self) -> None:
        self.table[: self._log_start] = self.marks[:] = 0

    def events(self) -> list[Event]:
        """Those of the last call."""
        log = self.table[self._log_start :][: self.table[0, 1]]
        times = ((log[:, 1] - log[0, 1]) / 1e9).tolist()
        return [
            Event(step, start, end - start)
            for step, start, end in zip(log[1:, 0].tolist(), times, times[1:])
        ]

    def _lap(self, number: int) -> Step:
        parts = (0, 1), (2 + number, 1), (self._log_start, _MOST_EVENTS + 1)
        return Kernel(Lap(number), (), [self._rows.narrowed(0, *part) for part in parts], ())

    def _timed(self, steps: list[Step]) -> list[Step]:
        timed = []
        for original in steps:
            step = copy.copy(original)
            if isinstance(step, While):
                step.condition, step.body = self._timed(step.condition), self._timed(step.body)
            elif isinstance(step, Branch):
                step.branches = list(map(self._timed, step.branches))
            elif isinstance(step, Kernel) and original in self.marked:
                step.op, step.outputs = self.marked[original], [self._marks, *step.outputs]
            timed += [step, self._lap(self._numbers[original])]
        return timed


def _all_steps(steps: list[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for block in step.blocks:
            yield from _all_steps(block)


class _Sites:
    """A step knows its instructions, but not through which calls. Each has only one way in."""

    def __init__(self, module: Module) -> None:
        computations = module.computations
        self._owners = {each: owner for owner in computations for each in owner.instructions}
        self._callers: dict[object, list[Instruction]] = {}
        for each in self._owners:
            for callee in each.op.computations:
                self._callers.setdefault(callee, []).append(each)

    def of_all(self, instructions: Iterable[Instruction]) -> list[Site]:
        return [self.of(each) for each in dict.fromkeys(instructions)]

    def of(self, instruction: Instruction) -> Site:
        path = [instruction]
        while len(callers := self._callers.get(self._owners.get(path[-1]), ())) == 1:
            path += callers
        return Site(instruction, tuple(map(Caller, path[:0:-1])))


def _memory(schedule: Schedule) -> Memory:
    homes = {view.buffer.home for step in _all_steps(schedule.steps) for view in step.inputs}
    return Memory(
        sum(view.buffer.size for view in schedule.arguments),
        sum(home.size for home in homes if home.constant is not None),
        schedule.arena_bytes,
        sum(view.buffer.size for view in schedule.results),
    )
