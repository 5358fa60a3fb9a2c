"""Fits a strip program to the loops that the core has: for pairs, and for scalar operands."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from hlite.cpu.fusion.code import LOOP, Code, Value
from hlite.kernel.primitives import Primitive
from hlite.support.core import loop_names

_LEAST_STRIP_WORTH_PAIRING = 8


class _Pair(NamedTuple):
    """A loop that does the work of two primitives, each rounded on its own."""

    name: str
    is_commutative: bool = False


def fit_loops(code: Code) -> None:
    """Also drops the instructions that are left with no use."""
    uses = _count_uses(code)
    if code.strips.full >= _LEAST_STRIP_WORTH_PAIRING:
        for value in code.values:
            if value.action is LOOP and len(value.operands) == 2 and value in uses:
                _pair(value, uses)
    for value in code.take_values():
        if value in uses:
            if value.action is LOOP:
                _fit(code, value)
            code.values.append(value)


def _count_uses(code: Code) -> dict[Value, int]:
    """Only those of values that some output needs."""
    uses = {value: 1 for value, _ in code.outputs}
    for value in reversed(code.values):
        if value in uses:
            for operand in value.operands:
                uses[operand] = uses.get(operand, 0) + 1
    return uses


def _pair(second: Value, uses: dict[Value, int]) -> None:
    """Merges into `second` an operand that has no other use, if one loop does both."""
    left, right = second.operands
    for first, other, is_right in ((left, right, False), (right, left, True)):
        if type(first.op) is Primitive and uses[first] == 1 and first.level is second.level:
            pair, operands = _pair_of(first.op, second.op, is_right), [*_vector_first(first), other]
            if pair and _loop_name(pair, operands, second.level) in loop_names():
                second.op, second.operands = pair, operands
                del uses[first]
                return


@cache
def _pair_of(first: Primitive, second: Primitive, is_right: bool) -> _Pair | None:
    """If it `is_right`, the first's result is the right operand of the second."""
    if first.operands != second.operands:
        return None
    mirror = "r" if is_right and not second.is_commutative else ""
    return _Pair(f"{first.operation}+{mirror}{second.name}")


def _fit(code: Code, loop: Value) -> None:
    """Picks the form of a loop, and repeats the scalars that no form takes."""
    loop.operands = _vector_first(loop)
    loop.name = _loop_name(loop.op, loop.operands, loop.level)
    if loop.name not in loop_names():
        loop.operands = [code.at_level(operand, loop.level) for operand in loop.operands]
        loop.name = f"{loop.op.name}.{'v' * len(loop.operands)}"


def _loop_name(op: Primitive | _Pair, operands: Sequence[Value], level: int) -> str:
    name = op.name + "."
    for operand in operands:
        name += "v" if operand.level is level else "s"
    return name


def _vector_first(loop: Value) -> Sequence[Value]:
    swaps = loop.operands[0].level is not loop.level and loop.op.is_commutative
    return loop.operands[::-1] if swaps else loop.operands
