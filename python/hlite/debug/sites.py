"""Places in a running program."""

from typing import NamedTuple

from hlite.ir import Instruction, Source, ops


class Caller(NamedTuple):
    """A call, fusion, conditional or loop that is under way. Only a loop has an `iteration`."""

    instruction: Instruction
    iteration: int | None = None


class Site(NamedTuple):
    """One run of an instruction. `callers` lead to it from the entry, the outermost first."""

    instruction: Instruction
    callers: tuple[Caller, ...] = ()

    @property
    def path(self) -> tuple[Instruction, ...]:
        """The callers and then the instruction. It is the same on every iteration."""
        return (*[caller.instruction for caller in self.callers], self.instruction)

    @property
    def iterations(self) -> tuple[int, ...]:
        """The iteration of each enclosing loop, counted from 0."""
        return tuple(each.iteration for each in self.callers if each.iteration is not None)

    @property
    def label(self) -> str:
        """An argument's path, or any other instruction's name."""
        own = self.instruction
        is_argument = isinstance(own.op, ops.Parameter) and not self.callers
        return (own.source.op_name or own.name) if is_argument else f"%{own.name}"

    @property
    def source(self) -> Source:
        """The user's line, with the whole `stack`. An op that has none takes its caller's."""
        sources = (instruction.source for instruction in reversed(self.path))
        return next((source for source in sources if source.file), self.instruction.source)
