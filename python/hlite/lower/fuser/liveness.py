"""What stays alive: which values of a fusion are wanted after it, and in what form."""

from collections.abc import Container
from functools import cached_property

from hlite.ir import Instruction
from hlite.ir.flat import Region, count_uses
from hlite.ir.ops import Concatenate, Pad, Reshape, Reverse, Slice
from hlite.ir.ops.internal import Fold, LookUp
from hlite.lower.fuser.policy import Members, cheap_to_repeat, is_better_as_view


class Liveness:
    """Counts each value's uses by instructions that have yet to be computed for the last time."""

    def __init__(self, region: Region) -> None:
        self._uses = count_uses(region)
        self._region = region

    @cached_property
    def needed_dense(self) -> set[Instruction]:
        """The values that would be stored even if they were left in pieces."""
        needed = set(self._region.results)
        for each in reversed(self._region.instructions):
            op = each.op
            if type(op) in (Reshape, Reverse, Slice):
                if each in needed and 4 * each.shape.size > each.operands[0].shape.size:
                    needed.update(each.operands)
            elif not (op.is_elementwise or type(op) in (Concatenate, Fold, Pad)):
                needed.update(each.operands)
        return needed

    @cached_property
    def _in_memory(self) -> set[Instruction]:
        return _needed_in_memory(self._region)

    def has_one_use(self, value: Instruction) -> bool:
        return self._uses[value] == 1

    def retire(
        self, members: Members, roots: Container[Instruction]
    ) -> tuple[list[Instruction], list[Instruction]]:
        """Notes that a fusion has computed `members`, and says what becomes of those still wanted.

        Gives those to store, `roots` among them, and those that stay pending, operands first.
        """
        uses = self._uses
        stored: list[Instruction] = []
        still_pending: list[Instruction] = []
        repeatable: set[Instruction] | None = None
        for each in reversed(members):
            if each in roots:
                stored.append(each)
            elif uses[each] > 0:
                if repeatable is None:
                    repeatable = cheap_to_repeat(members, self._in_memory)
                if each in repeatable or is_better_as_view(each, members):
                    still_pending.append(each)
                    continue
                stored.append(each)
            for operand in each.operands:
                uses[operand] -= 1
        return stored, still_pending[::-1]


def _needed_in_memory(region: Region) -> set[Instruction]:
    """The results, and whatever is read by an op that can join no fusion."""
    needed = set(region.results)
    for each in reversed(region.instructions):
        op = each.op
        if op.is_elementwise:
            continue
        if type(op) is LookUp:
            needed.add(each.operands[0])
        elif type(op) is not Fold and (type(op) is not Reshape or each in needed):
            needed.update(each.operands)
    return needed
