"""Rewrites of Python's `//` and `%` by a positive constant, which JAX spells out in about ten ops.

JAX corrects a quotient or a remainder that rounds to zero, wherever the signs differ and something
remains. With a positive divisor, that is wherever the remainder is negative.
"""

import operator

from hlite.ir import PRED, Instruction, Shape
from hlite.ir.ops import Compare, Elementwise
from hlite.passes.emitter import Emitter
from hlite.passes.simplify import Operands, repeated_number, rewrite

_TESTS = {name: getattr(operator, name.lower()) for name in ("EQ", "NE", "LT", "LE", "GT", "GE")}


@rewrite(Compare)
def compare_constants(e: Emitter, op: Compare, shape: Shape, xs: Operands) -> Instruction | None:
    """This settles JAX's tests of a divisor and of truth, so that the rule below sees past them."""
    if xs[0].shape.dtype is PRED and op.direction == "NE" and repeated_number(xs[1]) == 0:
        return xs[0]
    if not xs[0].shape.dtype.is_integer or (a := repeated_number(xs[0])) is None:
        return None
    if (b := repeated_number(xs[1])) is None:
        return None
    return e.fill(e.scalar(_TESTS[op.direction](a, b), PRED), shape.dims)


@rewrite("select")
def divide_downwards(e: Emitter, op: Elementwise, shape: Shape, xs: Operands) -> Instruction | None:
    """select(signs differ & r != 0, r + d or q - 1, r or q), for q and r of x and d."""
    if xs[2].opcode not in ("divide", "remainder"):
        return None
    test, corrected, plain = xs
    x, d = plain.operands
    divisor = int(repeated_number(d) or 0) if shape.dtype.kind == "signed" else 0
    if divisor <= 0 or test.opcode != "and" or (remainder := _unequal(test.operands[1], 0)) is None:
        return None
    if remainder.opcode != "remainder" or not _is_of(remainder, x, divisor):
        return None

    def constant(number: int) -> Instruction:
        return e.fill(e.scalar(number, shape.dtype), shape.dims)

    is_power = divisor & divisor - 1 == 0
    if plain.opcode == "remainder":
        below = test.operands[0]
        if below.op != Compare("LT") or not _is_of(below, plain, 0):
            return None
        if corrected.opcode != "add" or not _is_of(corrected, plain, divisor):
            return None
        if is_power:
            return e.elementwise("and", x, constant(divisor - 1))
        return e.elementwise("select", below, corrected, plain)
    sign = _unequal(test.operands[0], 1)
    if sign is None or sign.opcode != "sign" or sign.operands[0] is not x:
        return None
    if corrected.opcode != "subtract" or not _is_of(corrected, plain, 1):
        return None
    if is_power:
        return e.elementwise("shift-right-arithmetic", x, constant(divisor.bit_length() - 1))
    borrow = e.elementwise("shift-right-arithmetic", remainder, constant(shape.dtype.bits - 1))
    return e.elementwise("add", plain, borrow)


@rewrite("sign")
def sign_of_constant(e: Emitter, op: Elementwise, shape: Shape, xs: Operands) -> Instruction | None:
    if not shape.dtype.is_integer or (repeated_number(xs[0]) or 0) <= 0:
        return None
    return e.fill(e.scalar(1, shape.dtype), shape.dims)


def _is_of(value: Instruction, first: Instruction, number: int) -> bool:
    """Whether a binary op's operands are `first` and that constant."""
    return value.operands[0] is first and repeated_number(value.operands[1]) == number


def _unequal(test: Instruction, number: int) -> Instruction | None:
    """The x of `x != number`."""
    is_match = test.op == Compare("NE") and repeated_number(test.operands[1]) == number
    return test.operands[0] if is_match else None
