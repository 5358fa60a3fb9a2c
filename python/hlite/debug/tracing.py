"""Lists every intermediate value."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Unpack

import numpy as np

from hlite.debug.expansion import REPEAT_MARK, expanded
from hlite.debug.layout import Report, Reported, Table, number
from hlite.debug.numbers import Summary
from hlite.debug.programs import Target, program_of
from hlite.debug.sites import Site
from hlite.debug.stacks import layers, short_line
from hlite.debug.walker import Options, Walker
from hlite.ir import Instruction
from hlite.support.errors import within_memory

_COLUMNS = "instruction op shape >runs >min >max >NaN >inf source scope"


@dataclass
class Intermediate:
    """All the runs of one instruction along one path of calls. `site` is the first."""

    site: Site
    runs: int = 0
    summary: Summary = field(default_factory=Summary)


@dataclass(repr=False)
class Trace(Reported):
    """`intermediates` are in the order of their first runs. `values` has those that were kept."""

    intermediates: list[Intermediate]
    values: dict[str, np.ndarray]

    def report(self) -> Report:
        if not self.intermediates:
            return ["No instruction that ran fits the filters."]
        least = min(map(_depth, self.intermediates))
        rows = [
            (
                "  " * (_depth(each) - least) + each.site.label,
                each.site.instruction.opcode,
                str(each.site.instruction.shape),
                f"{each.runs:,}",
                number(each.summary.minimum),
                number(each.summary.maximum),
                *[f"{n:,}" if n else "" for n in (each.summary.nans, each.summary.infinities)],
                short_line(each.site.source),
                "/".join(layers(each.site.source)),
            )
            for each in self.intermediates
        ]
        return [Table(_COLUMNS.split(), rows)]


def _depth(intermediate: Intermediate) -> int:
    return sum(not caller.instruction.op.is_call for caller in intermediate.site.callers)


@within_memory()
def trace(
    module: Target,
    *arguments: Any,
    names: Iterable[str] = (),
    ops: Iterable[str] = (),
    iteration: int | None = None,
    keep: bool = False,
    **options: Unpack[Options],
) -> Trace:
    """Runs the module, and sums up what each instruction gave. Memory does not grow in a loop.

    Args:
        names: Shell patterns. If there are any, an instruction is listed when one matches its name,
            its `file.py:line`, its name scope or the framework's name for it, or those of a call or
            loop around it.
        ops: If there are any, the only opcodes to list.
        iteration: Lists only what happens on this iteration of an outermost loop.
        keep: Whether to keep the last value of each listed instruction, under its name. The name
            gets `#2` on a second path of calls, and `/0` for the first array of a tuple.
    """
    program = program_of(module, arguments, options)
    tracer = _Tracer(_strings(names), _strings(ops), iteration, keep, program.options)
    tracer.walk(expanded(program.module), program.arguments)
    listed = [each for each in tracer.by_path.values() if each and each.runs]
    values, seen = {}, dict[str, int]()
    for path, arrays in tracer.kept.items():
        name = path[-1].name
        seen[name] = seen.get(name, 0) + 1  # Padding for a dynamic size repeats names.
        name += f"{REPEAT_MARK}{seen[name]}" * (seen[name] > 1)
        for index, array in enumerate(arrays):
            values[f"{name}/{index}" if path[-1].shape.is_tuple else name] = array.copy()
    return Trace(listed, values)


def _strings(given: Iterable[str]) -> list[str]:
    return [each.removeprefix("%") for each in ([given] if isinstance(given, str) else given)]


class _Tracer(Walker[np.ndarray]):
    def __init__(
        self, names: list[str], ops: list[str], iteration: int | None, keep: bool, options: Options
    ) -> None:
        super().__init__(**options)
        self._names, self._ops, self._iteration, self._keep = names, ops, iteration, keep
        self.by_path: dict[tuple[Instruction, ...], Intermediate | None] = {}
        self.kept: dict[tuple[Instruction, ...], list[np.ndarray]] = {}

    def array(self, value: np.ndarray) -> np.ndarray:
        return value

    def observe(
        self, site: Site, operands: list[np.ndarray], results: list[np.ndarray]
    ) -> list[np.ndarray]:
        if self._iteration is not None and site.iterations[:1] != (self._iteration,):
            return results
        path = site.path
        if path not in self.by_path:
            self.by_path[path] = Intermediate(site) if self._is_wanted(path) else None
        if intermediate := self.by_path[path]:
            intermediate.runs += 1
            for array in results:
                intermediate.summary.add(array)
            if self._keep:
                self.kept[path] = results
        return results

    def _is_wanted(self, path: tuple[Instruction, ...]) -> bool:
        if self._ops and path[-1].opcode not in self._ops:
            return False
        return not self._names or any(
            name == pattern or fnmatchcase(name, pattern)
            for each in path
            for name in _names_of(each)
            for pattern in self._names
        )


def _names_of(instruction: Instruction) -> list[str]:
    source = instruction.source
    scopes, parts = layers(source), source.op_name.split("/")
    return [
        instruction.name,
        instruction.name.partition(REPEAT_MARK)[0],
        *map(short_line, source.stack),
        *["/".join(scopes[at:end]) for end in range(len(scopes) + 1) for at in range(end)],
        *["/".join(parts[at:]) for at in range(len(parts))],
    ]
