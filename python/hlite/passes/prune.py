"""Removes what no result needs, loop state and branch results too, and lists regions' captures."""

from itertools import filterfalse

from hlite.ir import Instruction, Shape
from hlite.ir.flat import Loop, Region, Switch, nested_regions
from hlite.ir.ops import GetTupleElement
from hlite.support.compiler import needed_instructions


def prune(top: Region) -> list[Instruction]:
    """Changes `top` in place, and returns every instruction that is left, at any depth."""
    if (kept := needed_instructions(top, nested_regions)) is not None:
        top.instructions = kept
        return kept[:]
    pruner = _Pruner()
    pruner.mark([*top.results, *pruner.survey(top)])
    pruner.sweep(top)
    return pruner.kept


class _Pruner:
    def __init__(self) -> None:
        self.kept: list[Instruction] = []
        self._live: set[Instruction] = set()
        self._state: dict[Instruction, tuple[Instruction, int]] = {}  # Parameter: loop, position.
        self._wanted: dict[Instruction, set[int]] = {}  # The results in use, by loop or switch.
        self._renumbered: dict[Instruction, dict[int, int]] = {}

    def survey(self, region: Region) -> list[Instruction]:
        """Notes the loops and switches, and returns the instructions that have side effects."""
        effects = []
        for each in region.instructions:
            op = each.op
            if type(op) is Loop or type(op) is Switch:
                self._wanted[each] = set()
                if type(op) is Loop:
                    self._state.update({p: (each, i) for i, p in enumerate(op.body.parameters)})
                if inner := [effect for part in nested_regions(op) for effect in self.survey(part)]:
                    effects += [each, *inner]
            elif op.has_side_effect:
                effects.append(each)
        return effects

    def mark(self, pending: list[Instruction]) -> None:
        live, wanted = self._live, self._wanted
        while pending:
            each = pending.pop()
            if each in live:
                continue
            live.add(each)
            op = each.op
            if type(op) is Loop:
                pending += op.condition.results if op.condition else ()
            elif each in self._state:
                pending += self._want(*self._state[each])
            elif type(op) is GetTupleElement and each.operands[0] in wanted:
                pending += self._want(each.operands[0], op.index)
            else:
                pending += each.operands[:1] if type(op) is Switch else each.operands

    def _want(self, owner: Instruction, position: int) -> list[Instruction]:
        self._wanted[owner].add(position)
        op = owner.op
        if type(op) is Loop:
            return [owner, owner.operands[position], op.body.results[position]]
        return [owner, *[branch.results[position] for branch in nested_regions(op)]]

    def sweep(self, region: Region) -> None:
        region.instructions = [each for each in region.instructions if each in self._live]
        self.kept += region.instructions
        for each in region.instructions:
            op = each.op
            if each in self._wanted:
                self._narrow(each)
            elif type(op) is GetTupleElement and each.operands[0] in self._renumbered:
                each.op = GetTupleElement(self._renumbered[each.operands[0]][op.index])

    def _narrow(self, owner: Instruction) -> None:
        positions = sorted(self._wanted[owner])
        self._renumbered[owner] = {old: new for new, old in enumerate(positions)}
        owner.shape = Shape.tuple_of([owner.shape.elements[position] for position in positions])
        op = owner.op
        own = [owner.operands[position] for position in (positions if type(op) is Loop else [0])]
        captures: dict[Instruction, None] = {}
        for region in nested_regions(op):
            if type(op) is Loop:
                region.parameters = [region.parameters[position] for position in positions]
            if type(op) is not Loop or region is op.body:
                region.results = [region.results[position] for position in positions]
            self.sweep(region)
            inside = {*region.parameters, *region.instructions}
            used = [x for each in region.instructions for x in each.operands] + region.results
            captures.update(dict.fromkeys(filterfalse(inside.__contains__, used)))
        owner.operands = (*own, *captures)
