"""Patterns, which recognise what an op's computation does, and pick an algorithm for it.

`compile` tries them on what no decomposition takes. `evaluate` never does, so that it checks them.
"""

from collections.abc import Callable, Sequence
from functools import cache

from hlite.ir import Computation, Instruction

Pattern = Callable[[Instruction], Computation | None]
"""Like a decomposition, it gives a computation to run in the instruction's place, or None."""


def match_pattern(instruction: Instruction) -> Computation | None:
    opcode = instruction.op.opcode
    if opcode == "reduce" and len(instruction.operands) == 2:
        return None  # Its patterns are all for several arrays.
    for pattern in _patterns(opcode):
        if (found := pattern(instruction)) is not None:
            return found
    return None


@cache
def _patterns(opcode: str) -> Sequence[Pattern]:
    """Each is imported when a program first needs it."""
    if opcode == "sort":
        from hlite.passes.patterns.sorting import sort_by_keys

        return [sort_by_keys]
    if opcode == "reduce":
        from hlite.passes.decompose.windows import reduce_separately
        from hlite.passes.patterns.argmax import find_extreme

        return [reduce_separately, find_extreme]
    if opcode not in ("reduce-window", "select-and-scatter"):
        return []
    from hlite.passes.patterns import windows

    if opcode == "reduce-window":
        return [windows.combine_in_vector_type, windows.running_totals]
    return [windows.route_in_f32]
