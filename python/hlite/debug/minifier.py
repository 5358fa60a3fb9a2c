"""Shrinks a module and its arguments for as long as they still fail.

Calls are inlined, and then four kinds of change are tried until none helps: dropping instructions,
whose values become arguments; replacing a loop by one iteration, or a conditional by its branch;
halving the axes of one size; and making an argument plain.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any, NamedTuple, Unpack

import numpy as np

from hlite.debug import simplifications
from hlite.debug.blame import earliest, find
from hlite.debug.comparing import ATOL, RTOL
from hlite.debug.differences import diff
from hlite.debug.expansion import expanded
from hlite.debug.layout import Report, Reported, plural
from hlite.debug.programs import Program, Target, program_of
from hlite.debug.simplifications import Case
from hlite.debug.sites import Site
from hlite.debug.stacks import code_at, short_line
from hlite.debug.walker import Options, chosen_branch, compiler, flat_arguments
from hlite.ir import Instruction, Metadata, Module, Source, ops
from hlite.ir.copying import edited_copy
from hlite.passes.dynamic_shapes import pad_dynamic_shapes
from hlite.passes.trees import build_tree, leaves
from hlite.support.errors import ArgumentError, Error, within_memory

Test = Callable[..., bool]
"""Called as `fails(module, *arguments)`."""

_LONGEST_PRINTED = 2000
_MOST_LINES = 8


class _Shrunk(NamedTuple):
    module: Module
    arguments: list[np.ndarray]
    tests: int


class Reproducer(Reported, _Shrunk):
    """A module whose parameters are all arrays, its arguments, and how many tests it took.

    `sources` are the lines that its instructions came from.
    """

    instructions_before = 0
    sources: Sequence[Source] = ()

    def report(self) -> Report:
        report: Report = []
        if len(text := str(self.module)) <= _LONGEST_PRINTED:
            report += text.split("\n")
        if lines := dict.fromkeys(f"{short_line(x)}  {code_at(x)}".strip() for x in self.sources):
            report += [*lines][:_MOST_LINES] + ["..."] * (len(lines) > _MOST_LINES)
        before, after = self.instructions_before, instruction_count(self.module)
        tests = plural(self.tests, "test")
        return [*report, f"Shrunk from {plural(before, 'instruction')} to {after:,} in {tests}."]


@within_memory()
def minify(
    module: Target,
    *arguments: Any,
    fails: str | Test = "nan",
    rtol: float = RTOL,
    atol: float = ATOL,
    **options: Unpack[Options],
) -> Reproducer | None:
    """A small module that still fails, or None if this one does not.

    Args:
        fails: "nan" or "inf" keeps the instruction that `nan` blames making one. A side that `diff`
            knows, such as "xla", keeps a mismatch with it beyond `rtol` and `atol`. A function
            `fails(module, *arguments)` says itself.
    """
    program = program_of(module, arguments, options)
    whole, options = expanded(program.module), program.options
    test: Test | None
    if callable(fails):
        test = fails
    elif fails in ("nan", "inf"):
        test = _same_culprit(program._replace(module=whole), fails == "inf")
    else:
        side = fails

        def test(module: Module, *arguments: Any) -> bool:
            found = diff(
                module, *arguments, against=side, rtol=rtol, atol=atol, rank=False, **options
            )
            return not found.matches

    if test is None or not test(whole, *program.arguments):
        return None
    arrays = [array for each in flat_arguments(whole, program.arguments) for array in each]
    minifier = _Minifier(
        simplifications.opened(pad_dynamic_shapes(whole)[0], arrays), test, options
    )
    minifier.run()
    small, small_arguments = minifier.case
    found = Reproducer(edited_copy(small, _drop_folders), small_arguments, minifier.tests)
    found.instructions_before = instruction_count(program.module)
    found.sources = [x.source for x in simplifications.removable(small) if x.source.file]
    return found


def instruction_count(module: Module) -> int:
    return sum(len(computation.instructions) for computation in module.computations)


def _drop_folders(original: Instruction, copy: Instruction) -> None:
    source = original.source
    path = PureWindowsPath(source.file)  # Such a path takes either separator.
    file = path.name if path.anchor else source.file
    copy.metadata = Metadata((source.op_name, file, source.line), Source._make)


def _same_culprit(program: Program, inf: bool) -> Test | None:
    findings = find(program, inf, False)
    if not findings:
        return None
    site = findings[0].site
    if isinstance(site.instruction.op, ops.Parameter):
        raise ArgumentError(
            f"the argument {site.label} already holds {findings[0].value}",
            fix="minify the program that made it",
        )
    culprit = site.instruction.origin or site.instruction
    quiet: Options = {**program.options, "progress": None}

    def is_culprit(site: Site) -> bool:
        return (site.instruction.origin or site.instruction) is culprit

    def test(module: Module, *arguments: Any) -> bool:
        found = earliest(Program(module, arguments, (), quiet), inf, is_culprit)
        return any(is_culprit(each.site) for each in found)

    return test


class _Minifier:
    def __init__(self, case: Case, test: Test, options: Options) -> None:
        self.case = case
        self.tests = 0
        self._test = test
        self._engine = compiler(options)
        self._progress = options.get("progress")

    def run(self) -> None:
        if not self._fails(self.case):
            raise ArgumentError("the failure goes away once calls and fusions are inlined")
        self._drop_instructions()
        while self._open_control_flow():
            self._drop_instructions()
        self._adopt(simplifications.with_only_final_results(self.case))
        while any(map(self._adopt, simplifications.halvings(self.case))):
            pass
        for position in range(len(self.case.arguments)):
            any(map(self._adopt, _with_plainer_argument(self.case, position)))

    def _fails(self, case: Case) -> bool:
        self.tests += 1
        if self._progress:
            count = instruction_count(self.case.module)
            self._progress(f"{count:,} instructions left, test {self.tests}")
        with suppress(Error):  # Another failure is not the one that is wanted.
            return self._test(case.module, *case.arguments)
        return False

    def _adopt(self, case: Case) -> bool:
        if fails := self._fails(case):
            self.case = case
        return fails

    def _drop_instructions(self) -> None:
        """Drops ever shorter runs, the latest first, so that a cause outlives its effects."""
        whole, values = self.case, simplifications.values_of(self.case, self._engine)
        kept = simplifications.removable(whole.module)
        length = len(kept)
        while length > 1:
            length = (length + 1) // 2
            for start in reversed(range(0, len(kept), length)):
                rest = kept[:start] + kept[start + length :]
                if rest and self._adopt(simplifications.cut(whole, rest, values)):
                    kept = rest

    def _open_control_flow(self) -> bool:
        values = simplifications.values_of(self.case, self._engine)
        for each in self.case.module.entry.instructions:
            if isinstance(each.op, ops.Conditional):
                chosen = chosen_branch(each, values[each.operands[0]][0])
                if self._adopt(simplifications.with_branch(self.case, each, chosen)):
                    return True
            elif isinstance(each.op, ops.While):
                with suppress(Error):  # The loop may be one that hlite cannot run.
                    if self._open_loop(each, values[each.operands[0]]):
                        return True
        return False

    def _open_loop(self, loop: Instruction, state: list[np.ndarray]) -> bool:
        """Bisects for the first iteration after which the case fails, and keeps only that one."""

        def advanced(most_trips: int) -> list[np.ndarray]:
            run = self._engine(simplifications.counting_module(loop, most_trips))
            return leaves(run(build_tree(loop.shape, iter(state))))

        passing, failing = 0, int(advanced(np.iinfo(np.int64).max)[0])
        while failing - passing > 1:
            middle = (passing + failing) // 2
            if self._fails(simplifications.with_fewer_trips(self.case, loop, middle)):
                failing = middle
            else:
                passing = middle
        return self._adopt(simplifications.with_one_trip(self.case, loop, advanced(passing)[1:]))


def _with_plainer_argument(case: Case, position: int) -> Iterator[Case]:
    array = case.arguments[position]
    with np.errstate(all="ignore"):
        plainer = [np.full_like(array, value) for value in (1, 0)]
        if array.dtype.kind == "f":
            plainer += [np.asarray(array.round(digits)) for digits in (0, 2)]
    for candidate in plainer:
        if candidate.tobytes() == array.tobytes():
            return
        arguments = [*case.arguments[:position], candidate, *case.arguments[position + 1 :]]
        yield Case(case.module, arguments)
