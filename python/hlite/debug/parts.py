"""Finds where a scalar program's time goes, though a trip of its loops is quicker than a clock.

A *part* is the program's own run, a region of a loop or conditional in it, or a kernel that it
calls. A marked program counts the runs of each part, and notes which one it is in. Another thread
samples that note.
"""

import threading
import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np

from hlite.cpu.kernels.registry import encoder
from hlite.cpu.kernels.runs import program_record
from hlite.cpu.scalar.machine import machine_for
from hlite.ir import S64, Instruction, Op, Shape, ops
from hlite.ir.flat import Region, every_region, nested_regions
from hlite.kernel.scalar.arrays import Array
from hlite.kernel.scalar.programs import translate_run
from hlite.kernel.scalar.translator import Translator
from hlite.lower.runs import Run
from hlite.lower.steps import Kernel
from hlite.plan.schema import scalar

_PAUSE_SECONDS = 1e-4
_NOWHERE = 0


class MarkedRun(Op):
    """Its first output is a table: the number of the part that is running, and then the counts.

    A part's number is the place of its count, and `first` is that of the run's own.
    """

    opcode: ClassVar[str] = Run.opcode

    run: Run
    first: int


def parts_of(run: Run) -> dict[Region | Instruction, list[Instruction]]:
    """The instructions of each part, the run's own first."""
    parts: dict[Region | Instruction, list[Instruction]] = {}
    calls = set(run.calls)
    for region in every_region(run.region):
        parts[region] = [each for each in region.instructions if each not in calls]
    return parts | {call: [call] for call in run.calls}


class _MarkingTranslator(Translator):
    def __init__(self, op: MarkedRun, table: Shape) -> None:
        super().__init__(machine_for(op.run.most_elements), op.run.repeats)
        self._table = self.memory.add_output(table)
        self._numbers = {x: n for n, x in enumerate(parts_of(op.run), op.first)}
        self._current = _NOWHERE

    def region(
        self, region: Region, arguments: Sequence[Array] = (), lent: Container[Instruction] = ()
    ) -> list[Array]:
        with self._inside(region):
            return super().region(region, arguments, lent)

    def handle(self, each: Instruction) -> Any:
        with self._inside(each):
            value = super().handle(each)
        if nested_regions(each.op) or each in self._numbers:
            self.mark()
        return value

    @contextmanager
    def _inside(self, part: Region | Instruction) -> Iterator[None]:
        outer, memory, table = self._current, self.memory, self._table
        if (number := self._numbers.get(part)) is not None:
            count, one = memory.read_at(table, [number]), [self.body.integer(1, S64)]
            memory.write_at(table, [number], self.apply(ops.ELEMENTWISE["add"], S64, count, one))
            self._current = number
            self.mark()
        yield
        self._current = outer

    def mark(self) -> None:
        self.memory.write_at(self._table, [0], [self.body.integer(self._current, S64)])


@encoder(MarkedRun)
def _encode_marked_run(op: MarkedRun, step: Kernel) -> scalar.ScalarLoop:
    t = _MarkingTranslator(op, Shape(S64, step.outputs[0].dims))
    translate_run(t, op.run)
    t.mark()
    return program_record(op.run, t.body, step)


@contextmanager
def sampling(table: np.ndarray) -> Iterator[Counter[int]]:
    """Meanwhile, counts how often each part is found running."""
    samples: Counter[int] = Counter()
    is_done = threading.Event()

    def sample() -> None:
        while not is_done.is_set():
            samples[int(table[0])] += 1
            time.sleep(_PAUSE_SECONDS)

    sampler = threading.Thread(target=sample, daemon=True)
    if len(table) > 1:
        sampler.start()
    try:
        yield samples
    finally:
        is_done.set()
        if sampler.is_alive():
            sampler.join()


def shares(lengths: Iterable[int], runs: Sequence[int], samples: Sequence[int]) -> list[float]:
    """Each part's share of a program's time. The ops that ran weigh as much as one more sample."""
    counts = [count * max(length, 1) for length, count in zip(lengths, runs)]
    total = sum(counts) or 1
    return [(seen + count / total) / (sum(samples) + 1) for seen, count in zip(samples, counts)]
