"""Gathers the small ops of a program into runs, each of which a device does in one step.

A loop or a conditional that holds only small ops joins a run whole. Any other keeps its own step,
and has runs between the large ops inside it.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from hlite.ir import Instruction, Shape, ops
from hlite.ir.flat import Loop, Region, count_uses, every_region, nested_regions
from hlite.ir.ops.internal import Fold
from hlite.lower.runs import Copied, Run, is_literal, repeats_inside
from hlite.lower.updates import UPDATING, Updates, filled_by

_LONGEST_BRIDGE = 8

_Works = dict[Instruction, int]


class Costs(Protocol):
    """What a device thinks of an op, in a region that runs `repeats` times."""

    updates: Updates
    most_work: int
    called: set[Instruction]
    """Those inside loops and conditionals for which `work` has counted on a call."""

    def by_itself(self, loop: Instruction, repeats: int) -> "Costs | None":
        """If a loop with ops too large for other runs should be a run, the costs for it."""

    def work(self, instruction: Instruction, repeats: int) -> int | None:
        """How many elements it adds to a run, or None if it is better in a step."""

    def is_worth_a_run(self, op_count: int, repeats: int) -> bool: ...


def gather_runs(program: Region, costs: Costs) -> None:
    """Changes `program` in place."""
    regions = every_region(program)
    if len(regions) > 1 or costs.is_worth_a_run(len(program.instructions), 1):
        for region in regions:
            costs.updates.put_reads_first(region)
        works = _works(program, costs, 1)
        if len(regions) > 1 or costs.is_worth_a_run(_op_count(works), 1):
            _Gatherer(program, costs, 1).finish(works)


def _works(region: Region, costs: Costs, repeats: int) -> _Works:
    """Of the instructions that may join a run."""
    works, most = {}, costs.updates.most_elements
    for each in region.instructions:
        is_large = each.shape.size > most and (each.op.is_elementwise or each.op.is_view)
        if not is_large and (work := costs.work(each, repeats)) is not None:
            works[each] = work
    for each in _bridges(region, works):
        del works[each]
    return works


def _op_count(instructions: Iterable[Instruction]) -> int:
    return sum([not each.op.is_view and type(each.op) is not ops.Constant for each in instructions])


class _Gatherer:
    """Ops join the open run until one needs what `_waiting` ops make of its results."""

    def __init__(self, region: Region, costs: Costs, repeats: int) -> None:
        self._region, self._costs, self._repeats = region, costs, repeats
        self._updates = costs.updates
        self._placed: list[Instruction] = []
        self._uses = count_uses(region)
        self._parts: dict[Instruction, list[Instruction]] = {}
        for each in region.instructions:
            if type(each.op) is ops.GetTupleElement:
                self._parts.setdefault(each.operands[0], []).append(each)
        self._own = {*region.parameters, *region.instructions}
        self._open()

    def _open(self) -> None:
        self._members: dict[Instruction, None] = {}
        self._waiting: dict[Instruction, None] = {}
        self._awaited: set[Instruction] = set()  # The arrays that the waiting ops read.
        self._viewed: set[Instruction] = set()  # The arrays that the run reads through views.
        self._holds_large = False  # Whether it needs a large array of this region.
        self._work = 0

    def finish(self, works: _Works) -> None:
        costs, repeats, most = self._costs, self._repeats, self._updates.most_elements
        # Next state that nothing else needs comes last, when it can replace the old.
        results, last = set(self._region.results if repeats > 1 else ()), []
        for each in self._region.instructions:
            if type(each.op) is ops.GetTupleElement:
                continue
            work = works.get(each)
            if (work is None and not self._members and not each.shape.is_tuple) or is_literal(
                each, most
            ):
                self._placed.append(each)
            elif work is None and type(each.op) is Loop and (own := costs.by_itself(each, repeats)):
                self._close()
                self._placed.append(self._run_of([each, *self._parts.get(each, ())], own))
            elif work is None or type(each.op) is ops.Constant:
                for inner in nested_regions(each.op):
                    often = repeats_inside(each, repeats)
                    _Gatherer(inner, costs, often).finish(_works(inner, costs, often))
                self._leave_out(each)
            elif each in results and self._uses[each] == 1 and each.op.is_elementwise:
                last.append((each, work))
            else:
                self._join(each, work)
        for each, work in last:
            self._join(each, work)
        self._close()
        self._region.instructions = self._placed

    def _leave_out(self, each: Instruction) -> None:
        """It goes before the run, unless that would keep a large array alive or reorder steps."""
        members, waiting = self._members, self._waiting
        takes_a_step = not each.op.is_view and type(each.op) is not ops.Constant
        must_wait = takes_a_step and (waiting or self._holds_large)
        with_parts = [each, *self._parts.get(each, ())]
        if members and (must_wait or not self._is_apart(each.operands)):
            waiting.update(dict.fromkeys(with_parts))
            self._awaited.update(map(self._updates.base, each.operands))
        else:
            self._placed += with_parts

    def _is_apart(self, values: tuple[Instruction, ...]) -> bool:
        return self._members.keys().isdisjoint(values) and self._waiting.keys().isdisjoint(values)

    def _join(self, each: Instruction, work: int) -> None:
        if (
            not self._waiting.keys().isdisjoint(each.operands)
            or self._work + work > self._costs.most_work
            or (type(each.op) in UPDATING and self._would_copy(each))
        ):
            self._close()
        self._members[each] = None
        if each.shape.is_tuple:
            self._members.update(dict.fromkeys(self._parts.get(each, ())))
        self._work += work
        for operand in each.operands:
            if operand.shape.size > self._updates.most_elements:
                self._holds_large |= operand in self._own
                if (base := self._updates.base(operand)) is not operand:
                    self._viewed.add(base)

    def _would_copy(self, update: Instruction) -> bool:
        """Whether something else would need an array after the open run has updated it."""
        updates = self._updates
        for array in updates.sources(update).values():
            if array.shape.size <= updates.most_elements:
                continue
            if array in self._members and not updates.is_last_use(self._region, update, array):
                return True
            if array in self._awaited or array in self._viewed:
                return True
        return False

    def _close(self) -> None:
        members = list(self._members)
        has_control = any(nested_regions(each.op) for each in members if each.shape.is_tuple)
        if has_control or self._costs.is_worth_a_run(_op_count(members), self._repeats):
            self._placed.append(self._run_of(members, self._costs))
        else:
            self._placed += members
        self._placed += self._waiting
        self._open()

    def _run_of(self, members: list[Instruction], costs: Costs) -> Instruction:
        updates, is_member = costs.updates, set(members).__contains__
        uses = Counter([x for each in members for x in each.operands])
        results = [each for each in members if self._uses[each] > uses.get(each, 0)]
        region = Region([], members, results)
        # Each update of an outer array has a copy of it to work on.
        copies: list[Copied] = []
        arrays: list[Instruction] = []
        held_in: dict[Instruction, int] = {}
        for each in members:
            if not (sources := updates.sources(each)):
                continue
            filled = filled_by(each)
            parts = {getattr(x.op, "index", 0): x for x in self._parts.get(each, [each])}
            for position, array in sources.items():
                is_last_use, is_blank = updates.is_last_use(region, each, array), position in filled
                if not is_member(array):
                    copy = len(copies)
                    copies.append(Copied(each, position, is_blank, is_last_use and not is_blank))
                    arrays.append(array)
                elif array in held_in and is_last_use:
                    copy = held_in[array]
                else:
                    continue
                if position in parts:
                    held_in[parts[position]] = copy
        outputs: list[Instruction | None] = [None] * len(copies)
        for each in results:
            if each in held_in:
                outputs[held_in[each]] = each
            else:
                outputs.append(each)
        for array, copied in zip(arrays, copies):
            uses[array] -= uses[array] if copied.is_read_first else 1
        inputs = [
            x
            for x, count in uses.items()
            if count > 0 and not is_member(x) and not is_literal(x, updates.most_elements)
        ]
        shapes = [each.shape for each in (*arrays, *filter(None, outputs[len(copies) :]))]
        inner = every_region(region)[1:] if costs.called else []
        calls = [each for x in inner for each in x.instructions if each in costs.called]
        op = Run(
            region,
            (*copies,),
            (*inputs,),
            (*outputs,),
            (*calls,),
            self._repeats,
            updates.most_elements,
        )
        return Instruction(op, (*arrays, *inputs), Shape.tuple_of(shapes))


def _bridges(region: Region, works: _Works) -> list[Instruction]:
    """The few small ops between a large fold and a large broadcast, which one fusion can hold."""
    depths = {x: 0 for x in region.instructions if type(x.op) is Fold and x not in works}
    if not depths:
        return []
    for each in works:
        if each.op.is_elementwise or type(each.op) is ops.Reshape:
            behind = [depths[x] for x in each.operands if x in depths]
            if behind and max(behind) < _LONGEST_BRIDGE:
                depths[each] = max(behind) + 1
    spread = {
        each.operands[0]
        for each in region.instructions
        if type(each.op) is ops.Broadcast and each not in works
    }
    for each in reversed(depths):
        if each in spread and depths[each]:
            spread.update(each.operands)
    return [each for each in depths if each in spread and depths[each]]
