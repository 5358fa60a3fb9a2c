"""What `nan` finds, and how it reads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hlite.debug import stacks
from hlite.debug.layout import Report, Reported, number, plural, shortened
from hlite.debug.numbers import Summary
from hlite.debug.sites import Site
from hlite.ir import Instruction, Source, ops
from hlite.ir.metadata import Frame
from hlite.support.errors import Error

_MOST_CALLERS = 6
_MOST_RESULTS = 3
_LONGEST_FAILURE = 200


class OperandValue(NamedTuple):
    """An operand's element where the op is elementwise, or else a summary of all of it."""

    instruction: Instruction
    value: complex | Summary


@dataclass(repr=False)
class Finding(Reported):
    """An instruction that made `value`, at `index` in its result, from operands that had none.

    `count` is the number of such elements that it made on that run. `makers` are the runs that
    computed the operands, perhaps outside a call or on an earlier iteration. `results` are the
    positions, among the flattened results, of those that the instruction's NaNs reach.
    """

    site: Site
    index: tuple[int, ...]
    value: complex
    count: int
    operands: list[OperandValue]
    makers: list[Site | None]
    results: list[int]
    result_names: list[str]

    def report(self) -> Report:
        instruction, is_nan = self.site.instruction, self.value != self.value
        noun = "NaN" if is_nan else "Infinity"
        if isinstance(instruction.op, ops.Parameter):
            title = f"{noun} held by the argument {self.site.label}, of shape {instruction.shape}"
        else:
            verb = "held" if isinstance(instruction.op, ops.Constant) else "made"
            title = f"{noun} {verb} by {instruction!r}"
        lines: Report = [title, *[f"  {key:<11}{text}" for key, text in self._facts()]]
        if is_nan and any(_has_infinity(value) for _, value in self.operands):
            lines.append("An operand is infinite; --inf, or inf=True, finds where that began.")
        return lines

    def _facts(self) -> Iterator[tuple[str, str]]:
        site = self.site
        if not isinstance(site.instruction.op, ops.Parameter):
            yield from _whereabouts(site.source)
        for caller, iteration in reversed(site.callers):
            if not (caller.op.is_call and site.source.file):  # Or the stack has told of it.
                when = "" if iteration is None else f", iteration {iteration}"
                yield "inside", f"{caller.opcode} %{caller.name}{_in_brackets(caller.source)}{when}"
        among = f", one of {self.count:,}" if self.count > 1 else ""
        yield "element", f"{list(self.index)} = {number(self.value)}{among}"
        operands = (
            ("operand", f"%{operand.name} {_described(value)}{self._made(operand, maker)}")
            for (operand, value), maker in zip(self.operands, self.makers)
        )
        yield from dict.fromkeys(operands)
        others = len(self.result_names) - _MOST_RESULTS
        reached = ", ".join(self.result_names[:_MOST_RESULTS]) or "no result"
        yield "reaches", reached + f" and {others:,} more" * (others > 0)

    def _made(self, operand: Instruction, maker: Site | None) -> str:
        if maker is None:
            return ""
        if isinstance(maker.instruction.op, ops.Parameter):
            return f", from the argument {maker.label}"
        if isinstance(maker.instruction.op, ops.Constant):
            return ", a constant"
        name = "" if maker.instruction is operand else f", from {maker.label}"
        now = self.site.iterations
        is_now = maker.iterations == now[: len(maker.iterations)]
        when = "" if is_now else f", iteration {', '.join(map(str, maker.iterations))}"
        return f"{name}{_in_brackets(maker.source)}{when}"


class Findings(Reported, list[Finding]):
    """A list. `failure` is what a callback or a handler raised, if that ended the run."""

    def __init__(
        self, findings: Iterable[Finding], if_none: str, failure: Error | None = None
    ) -> None:
        super().__init__(findings)
        self._if_none = if_none
        self.failure = failure

    def report(self) -> Report:
        lines = [line for finding in self for line in ("", *finding.report())][1:]
        if self.failure:
            cause = str(self.failure.__cause__ or self.failure.message).strip().partition("\n")[0]
            lines.append(f"The run then failed: {shortened(cause, _LONGEST_FAILURE)}")
        return lines or [self._if_none]


def _whereabouts(source: Source) -> Iterator[tuple[str, str]]:
    frames = stacks.user_frames(source)
    if frames:
        yield "source", _in_function(frames[0]) + ", in its gradient" * stacks.is_backward(source)
        if code := stacks.code_at(frames[0]):
            yield "", code
    if (inner := stacks.library_frame(source)) and not stacks.library_path(source.file):
        yield "library", _in_function(inner)
    for position, frame in enumerate(frames[1 : 1 + _MOST_CALLERS]):
        yield "" if position else "called by", _in_function(frame)
    if layers := stacks.layers(source):
        yield "scope", "/".join(layers)
    elif source.op_name and not frames:
        yield "op name", source.op_name


def _in_function(frame: Frame) -> str:
    function = stacks.function_of(frame)
    return stacks.long_line(frame) + f" in {function}" * bool(function)


def _in_brackets(source: Source) -> str:
    own = "" if stacks.library_path(source.file) else stacks.short_line(source)
    place = ", ".join(filter(None, (own, stacks.library_function(source))))
    return f" ({place})" if place else ""


def _described(value: complex | Summary) -> str:
    if not isinstance(value, Summary):
        return f"= {value}"
    counts = {"infinite": value.infinities, "NaN": value.nans}
    odd = " and ".join(plural(n, f"{kind} element") for kind, n in counts.items() if n)
    if value.minimum is None:
        return f"has only {odd}" if odd else "is empty"
    low, high = number(value.minimum), number(value.maximum)
    finite = f"is {low}" if low == high else f"is between {low} and {high}"
    return f"{finite}, but for {odd}" if odd else finite


def _has_infinity(value: complex | Summary) -> bool:
    return bool(value.infinities) if isinstance(value, Summary) else abs(value) == float("inf")
