"""Finds the ops between a wide product and the narrow results that come of it."""

import heapq
from collections import Counter, defaultdict
from typing import NamedTuple

from hlite.ir import Instruction, ops
from hlite.ir.flat import Region
from hlite.ir.ops.internal import Fold
from hlite.passes.blocks.axes import NARROWING, axis_links, dims_of

_LONGEST_CHAIN = 200
_LEAST_GROWTH, _LEAST_SHRINKING = 4, 16

Cut = dict[int, int]
"""From axes of a chain's first product to the axes of a value that follow them."""


class Chain(NamedTuple):
    """`members` are in running order. They can be cut along all of the first one's `axes`."""

    members: dict[Instruction, Cut]
    axes: list[int]
    results: list[Instruction]


class ChainFinder:
    def __init__(self, region: Region) -> None:
        self._positions = {each: at for at, each in enumerate(region.instructions)}
        self._instructions = region.instructions
        self._region_results = set(region.results)
        self._users: dict[Instruction, list[Instruction]] = defaultdict(list)
        for each in region.instructions:
            for operand in dict.fromkeys(each.operands):
                self._users[operand].append(each)

    def chain_from(self, dot: Instruction) -> Chain | None:
        """None unless every wide value stays inside, and one step can stand for all the members."""
        members = self._members(dot)
        if members is None:
            return None
        members += self._rearrangements(members[-1])
        inside, end = set(members), self._positions[members[-1]]
        results = []
        for each in members:
            others = [self._positions[x] for x in self._users[each] if x not in inside]
            if min(others, default=end) < end:
                return None
            if others or each in self._region_results:
                results.append(each)
        return Chain(*_follow_axes(members), results)

    def _members(self, dot: Instruction) -> list[Instruction] | None:
        """Wide values, their users, and whatever lies on a path between two of those."""
        wide, reached, needed = {dot}, {dot: None}, {dot}
        owed = set(self._users[dot])
        waiting = [self._positions[each] for each in self._users[dot]]
        while owed:
            each = self._instructions[heapq.heappop(waiting)]
            if each in reached:
                continue
            if len(reached) == _LONGEST_CHAIN:
                return None
            reached[each] = None
            if each in owed:
                owed.remove(each)
                needed.add(each)
                if not _narrows(each, dot):
                    wide.add(each)
                    owed.update(self._users[each])
                elif each.shape.is_tuple:
                    needed.update(self._users[each])
            for user in self._users[each]:
                heapq.heappush(waiting, self._positions[user])
        for each in reversed(reached):
            if each in needed:
                needed.update([x for x in each.operands if x in reached])
        if not self._region_results.isdisjoint(wide) or None in map(axis_links, needed):
            return None
        return sorted(needed, key=self._positions.__getitem__)

    def _rearrangements(self, value: Instruction) -> list[Instruction]:
        """The ops up to a transpose that alone uses `value`. A block is stored in that order."""
        found: list[Instruction] = []
        while len(self._users[value]) == 1 and value not in self._region_results:
            (user,) = self._users[value]
            found.append(user)
            if type(user.op) is ops.Transpose:
                return found
            if type(user.op) is not ops.Reshape or _long_dims(user) != _long_dims(value):
                break
            value = user
        return []


def _narrows(value: Instruction, first: Instruction) -> bool:
    """Not if a fold leaves far more than the broadcasts that its chain began with repeat."""
    if type(value.op) is ops.Slice:
        return value.shape.size * _LEAST_SHRINKING <= value.operands[0].shape.size
    if type(first.op) is ops.Dot or type(value.op) is not Fold:
        return isinstance(value.op, NARROWING)
    sources = [x.operands[0] if type(x.op) is ops.Broadcast else x for x in first.operands]
    return value.shape.size < _LEAST_GROWTH * sum([x.shape.size for x in sources])


def _long_dims(value: Instruction) -> list[int]:
    return [size for size in value.shape.dims if size != 1]


def _follow_axes(members: list[Instruction]) -> tuple[dict[Instruction, Cut], list[int]]:
    """Also gives the axes that every member keeps, each as an axis of its own."""
    first = {axis: axis for axis, size in enumerate(dims_of(members[0])) if size != 1}
    cuts, kept = {members[0]: first}, set(first)
    for each in members[1:]:
        cut = cuts[each] = {}
        for operand, links in zip(each.operands, axis_links(each) or ()):
            for axis, own in cuts.get(operand, {}).items():
                if own not in links or cut.setdefault(axis, links[own]) != links[own]:
                    kept.discard(axis)
        sharers = Counter(cut.values())
        kept -= {axis for axis, own in cut.items() if sharers[own] > 1}
    return cuts, sorted(kept)
