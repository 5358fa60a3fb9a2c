"""Finds where a NaN or an infinity came from.

Beside each array that holds one travels an array of marks, which says for each element which run of
which instruction made it. The least mark among the results is the culprit. A second run then stops
there to read the operands, so nothing is kept for the NaNs that a select drops.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from hlite.debug.expansion import expanded
from hlite.debug.findings import Finding, Findings, OperandValue
from hlite.debug.numbers import Summary, element, is_inexact, unravel, widened
from hlite.debug.programs import Program, Target, program_of
from hlite.debug.sites import Site
from hlite.debug.stacks import library_frame
from hlite.debug.walker import Options, Walker, compiler
from hlite.ir import S64, Instruction, ops
from hlite.passes.trees import leaves
from hlite.support.errors import ExecutionError, within_memory

# A mark is (the instruction's number in the run) * _STRIDE + (the element's position).
_STRIDE = 1 << 32
# Added for a constant, such as the fill of a mask. The op that lets it through takes the blame.
_WRITTEN = 1 << 62
_UNMARKED = np.iinfo(np.int64).max
_MOST_PROBES = 32


@within_memory()
def nan(
    module: Target,
    *arguments: Any,
    inf: bool = False,
    all: bool = False,
    **options: Unpack[Options],
) -> Findings:
    """The first instruction whose NaN reaches a result, in a list that is empty if there is none.

    If a callback stops the run, as a solver's checks do, it is the first that makes one at all.

    Args:
        module: A module, a JAX function or a `Lowered`, as for every tool.
        inf: Look for infinities instead. One that turns into a NaN on its way has still arrived.
        all: List every instruction that makes one, in order, even if a select masks it out.
    """
    program = program_of(module, arguments, options)
    return find(program._replace(module=expanded(program.module)), inf, all)


def find(program: Program, inf: bool, list_all: bool) -> Findings:
    noun, tracker = "infinity" if inf else "NaN", _Tracker(inf, program.options)
    if_none = f"No instruction makes any {noun}." if list_all else f"No {noun} reaches a result."
    try:
        if not list_all:
            results = leaves(compiler(program.options)(program.module)(*program.arguments))
            if not any(tracker.carriers(array) is not None for array in results):
                return Findings([], if_none)
        marks = [value.marks for value in tracker.walk(program.module, program.arguments)]
    except ExecutionError as failure:
        found = earliest(program, inf, lambda site: not list_all and _is_the_users(site))
        if not found:
            raise
        if not list_all:
            found = found[-1:] if _is_the_users(found[-1].site) else found[:1]
        return Findings(found, if_none, failure)
    arrived = [np.empty(0, np.int64) if each is None else each[each != _UNMARKED] for each in marks]
    return Findings(_Examiner(program, inf, arrived, list_all).findings(), if_none)


def earliest(program: Program, inf: bool, is_last: Callable[[Site], bool]) -> list[Finding]:
    """The instructions that make one, up to that which `is_last`, or until the run fails."""
    examiner = _Examiner(program, inf, [], True, is_last)
    with suppress(ExecutionError):
        examiner.findings()
    return list(examiner.found.values())


def _is_the_users(site: Site) -> bool:
    """Libraries make NaNs that they mask, and selects let through those that are only fills."""
    return library_frame(site.source) is None and site.instruction.opcode != "select"


@dataclass(slots=True)
class _Marked:
    array: np.ndarray
    maker: Site
    marks: np.ndarray | None = None


class _Tracker(Walker[_Marked]):
    def __init__(self, inf: bool, options: Options) -> None:
        super().__init__(**options)
        self._inf = inf

    def array(self, value: _Marked) -> np.ndarray:
        return value.array

    def carriers(self, array: np.ndarray) -> np.ndarray | None:
        """Which elements can carry a mark, if any can."""
        if not is_inexact(array):
            return None
        mask = ~np.isfinite(widened(array)) if self._inf else np.isnan(widened(array))
        return mask if mask.any() else None

    def made(self, site: Site, operands: list[_Marked], result: _Marked, new: np.ndarray) -> None:
        """Called when the elements `new` of a result get marks of their own."""

    def observe(
        self, site: Site, operands: list[_Marked], results: list[np.ndarray]
    ) -> list[_Marked]:
        op = site.instruction.op
        values = [_Marked(array, operands[0].maker if op.is_view else site) for array in results]
        masks = list(map(self.carriers, results))
        if not any(mask is not None for mask in masks):
            return values
        inherited = self._inherited(site.instruction, operands, results)
        first = self.steps * _STRIDE + _WRITTEN * isinstance(op, ops.Constant)
        for value, mask, marks in zip(values, masks, inherited):
            if mask is None:
                continue
            value.marks = np.where(mask, marks, _UNMARKED)
            if op.only_moves:
                continue
            new = (np.isinf(widened(value.array)) if self._inf else mask) & (marks >= _WRITTEN)
            if new.any():
                value.marks[new] = first + np.flatnonzero(new) % _STRIDE
                self.made(site, operands, value, new)
        return values

    def _inherited(
        self, instruction: Instruction, operands: list[_Marked], results: list[np.ndarray]
    ) -> Sequence[np.ndarray]:
        """For each element of each result, the least mark among the elements it depends on."""
        op = instruction.op
        if not any(operand.marks is not None for operand in operands):
            return [np.array(_UNMARKED)] * len(results)
        marks = [
            np.broadcast_to(_UNMARKED, each.array.shape) if each.marks is None else each.marks
            for each in operands
        ]
        if op.opcode == "select":
            return [np.where(operands[0].array, marks[1], marks[2])]
        if _is_arithmetic(op):
            return [np.minimum.reduce(marks)]
        if isinstance(op, ops.Reduce) and len(results) == 1:
            return [marks[0].min(op.axes, initial=int(marks[1]))]
        if op.only_moves:
            return self._moved(instruction, operands, marks)
        return self._probed(instruction, operands, results)

    def _moved(
        self, instruction: Instruction, operands: list[_Marked], marks: list[np.ndarray]
    ) -> Sequence[np.ndarray]:
        """Runs the op on the marks. Its integer operands are indices, and stay."""
        arrays, sources = [], []
        for source, operand, own in zip(instruction.operands, operands, marks):
            is_data = is_inexact(operand.array)
            arrays.append(own if is_data else operand.array)
            shape = source.shape.with_dtype(S64) if is_data else source.shape
            sources.append(Instruction(source.op, (), shape))
        shape = instruction.shape.with_dtype(S64)
        return self.run_instruction(Instruction(instruction.op, tuple(sources), shape), arrays)

    def _probed(
        self, instruction: Instruction, operands: list[_Marked], results: list[np.ndarray]
    ) -> Sequence[np.ndarray]:
        """Runs any op with its marked operands healed, and lets them back in by order of origin."""
        present = np.unique(
            np.concatenate([x.marks.ravel() for x in operands if x.marks is not None])
        )
        present = present[present < _WRITTEN]
        firsts = present[np.unique(present // _STRIDE, return_index=True)[1]][:_MOST_PROBES]
        inherited = [np.full(array.shape, _UNMARKED) for array in results]
        pending = [np.ones(array.shape, bool) for array in results]
        for mark, healed_from in zip([_UNMARKED, *firsts], [*firsts, _WRITTEN]):
            probe = results
            if healed_from != _WRITTEN:
                healed = [_healed(operand, healed_from) for operand in operands]
                probe = self.run_instruction(instruction, healed)
            for marks, open_elements, array in zip(inherited, pending, probe):
                if (mask := self.carriers(array)) is not None:
                    marks[mask & open_elements] = mark
                    open_elements &= ~mask
        return inherited


def _healed(value: _Marked, least_mark: int) -> np.ndarray:
    if value.marks is None:
        return value.array
    healed = value.array.copy()
    healed[(value.marks >= least_mark) & (value.marks < _WRITTEN)] = 1
    return healed


class _Found(Exception):
    pass


class _Examiner(_Tracker):
    """The second run. `arrived` holds the marks that the first found in each result."""

    def __init__(
        self,
        program: Program,
        inf: bool,
        arrived: list[np.ndarray],
        list_all: bool,
        is_last: Callable[[Site], bool] = lambda site: False,
    ) -> None:
        super().__init__(inf, program.options)
        self._program, self._list_all, self._is_last = program, list_all, is_last
        self.found: dict[tuple[Instruction, ...], Finding] = {}
        self._reached: dict[int, list[int]] = {}  # The results that each numbered run reaches.
        self._least: dict[int, int] = {}  # Its least mark among them.
        for position, marks in enumerate(arrived):
            marks = np.unique(marks)
            for mark in marks[np.unique(marks // _STRIDE, return_index=True)[1]].tolist():
                step = mark % _WRITTEN // _STRIDE
                self._reached.setdefault(step, []).append(position)
                self._least[step] = min(mark, self._least.get(step, mark))
        self._culprit = min(self._least, key=self._least.__getitem__, default=None)

    def findings(self) -> list[Finding]:
        with suppress(_Found):
            self.walk(self._program.module, self._program.arguments)
        for finding in self.found.values():
            finding.result_names = [self._program.result_names[at] for at in finding.results]
        return list(self.found.values())

    def made(self, site: Site, operands: list[_Marked], result: _Marked, new: np.ndarray) -> None:
        reached = self._reached.get(self.steps, [])
        if not self._list_all and self.steps != self._culprit:
            return
        if not reached and isinstance(site.instruction.op, ops.Constant):
            return
        earlier = self.found.get(site.path)
        if earlier and (earlier.results or not reached):
            earlier.results = sorted({*earlier.results, *reached})
            return
        position = self._least.get(self.steps, 0) % _STRIDE
        if position >= new.size or not new.flat[position]:
            position = int(new.argmax())
        index = unravel(position, new.shape)
        self.found[site.path] = Finding(
            site,
            index,
            element(result.array, index),
            int(new.sum()),
            _operand_values(site.instruction, operands, index),
            _makers(site.instruction, operands),
            reached,
            [],
        )
        if not self._list_all or self._is_last(site):
            raise _Found


def _is_arithmetic(op: ops.Op) -> bool:
    """A bitcast makes its NaNs of bits, and may change the number of elements."""
    return op.is_elementwise and not isinstance(op, ops.BitcastConvert)


def _makers(instruction: Instruction, operands: list[_Marked]) -> list[Site | None]:
    """A tuple may have several, and so gets none."""
    makers: list[Site | None] = []
    at = 0
    for source in instruction.operands:
        makers.append(None if source.shape.is_tuple else operands[at].maker)
        at += source.shape.leaf_count
    return makers


def _operand_values(
    instruction: Instruction, operands: list[_Marked], index: tuple[int, ...]
) -> list[OperandValue]:
    arrays = iter([operand.array for operand in operands])
    return [
        OperandValue(
            source,
            element(next(arrays), index)
            if _is_arithmetic(instruction.op)
            else Summary(*[next(arrays) for _ in range(source.shape.leaf_count)]),
        )
        for source in instruction.operands
    ]
