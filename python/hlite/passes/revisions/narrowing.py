"""A slice or gather of a computed value computes only the elements that it takes.

Users come first, so that by a value's turn all that is wanted of it is known. If that is little,
each part is computed from parts of the operands, which are then wanted in their turn.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from hlite.ir import Instruction, ops
from hlite.ir.flat import Loop, Region, every_region, nested_regions
from hlite.passes.constants import LARGEST_PRECOMPUTED
from hlite.passes.graphs import applied
from hlite.passes.revisions import TAKERS, work_behind
from hlite.passes.revisions.drafts import replace
from hlite.passes.revisions.part_rules import rule_for
from hlite.passes.revisions.parts import Part, Span, as_result_of, part_taken_by

_UNKNOWN_TRIPS = 1 << 64
_HIGHEST_RANK = 16
_MOST_OPS_BEHIND_EXPANSION = 24

# Costs, in elements of a whole array.
_COST_OF_A_PART = 256
_COST_OF_SCATTERED_ELEMENTS = _COST_IN_A_LOOP = 4

# An expansion this large is not stored for the sake of a loop that takes it a long row at a time.
_LARGE_BYTES, _LONG_ROW = 4 << 20, 256


def narrow(top: Region) -> bool:
    narrower = _Narrower(sum([len(region.instructions) for region in every_region(top)]))
    narrower.walk(top, 1)
    return narrower.has_changed


class _Narrower:
    def __init__(self, instruction_count: int) -> None:
        self.has_changed = False
        self._budget = 4 * instruction_count + 1000  # Of new parts, so that the time stays linear.
        self._needed_whole: set[Instruction] = set()
        self._takers: dict[Instruction, list[Instruction]] = defaultdict(list)
        # A stand-in for each part that rules have asked for.
        self._parts: dict[Instruction, dict[Part, Instruction]] = defaultdict(dict)
        self._runs: dict[Instruction, int] = {}  # How often each taker or stand-in is computed.

    def walk(self, region: Region, runs: int) -> None:
        self._needed_whole.update(region.results)
        for value in reversed(region.instructions):
            op, operands = value.op, value.operands
            if value in self._takers or value in self._parts:
                self._serve(value, runs)
            if regions := nested_regions(op):
                trips = 1
                if type(op) is Loop:
                    trips = _UNKNOWN_TRIPS if op.trip_count is None else max(op.trip_count, 1)
                for nested in regions:
                    self.walk(nested, runs * trips)
                self._needed_whole.update(operands[: len(regions[0].parameters) or 1])
            elif value in self._needed_whole or op.has_side_effect:
                if type(op) in TAKERS and _can_narrow(value):
                    self._takers[operands[0]].append(value)
                    self._runs[value] = runs
                    operands = operands[1:]
                self._needed_whole.update(operands)
        for each in region.parameters:
            self._serve(each, runs)

    def _serve(self, value: Instruction, runs: int) -> None:
        takers, parts = self._takers.pop(value, []), self._parts.pop(value, {})
        rule, wanted = rule_for(value.op), [*takers, *parts.values()]
        cost = len(wanted) * max(len(value.operands), 1)
        if cost > self._budget or not (wanted and self._is_worth_it(value, wanted, runs)):
            rule = None
        else:
            self._budget -= cost

        def compute(part: Part, user: Instruction) -> Instruction | None:
            take = partial(self._take, runs=self._runs[user])
            result = rule and rule(value.op, value, part, take)
            if result is None:
                self._needed_whole.add(value)
            else:
                result.origin = result.origin or value.origin
            return result

        for part, stand_in in parts.items():
            stand_in.operands = (compute(part, stand_in) or part.taken_from(value),)
        for taker in takers:
            if rule is None:
                self._needed_whole.add(value)
            elif result := self._with_batch(part_taken_by(taker), partial(compute, user=taker)):
                replace(taker, as_result_of(taker, result))
                self.has_changed = True

    def _take(self, value: Instruction, part: Part, runs: int) -> Instruction:
        def stand_in(part: Part) -> Instruction:
            if not part.batch and part.spans == tuple(map(Span, value.shape.dims)):
                self._needed_whole.add(value)
                return value
            parts, dims = self._parts[value], part.dims
            if part not in parts:
                parts[part] = Instruction(ops.Reshape(dims), (), value.shape.with_dims(dims))
            self._runs[parts[part]] = max(runs, self._runs.get(parts[part], 0))
            return parts[part]

        result = self._with_batch(part, stand_in)
        assert result is not None
        return result

    @staticmethod
    def _with_batch(
        part: Part, compute: Callable[[Part], Instruction | None]
    ) -> Instruction | None:
        """Where all the blocks of a batch are the same, one is computed and repeated."""
        if not part.batch or part.is_indexed:
            return compute(part)
        block = compute(Part(part.spans))
        return block and applied(ops.Broadcast(part.dims, tuple(range(1, len(part.dims)))), block)

    def _is_worth_it(self, value: Instruction, wanted: list[Instruction], runs: int) -> bool:
        size = value.shape.size
        if type(value.op) is ops.Broadcast:
            return True
        if all(each.shape.size < size for each in wanted) and _is_decoded(value):
            return True
        if not (work := work_behind(value)):
            return False
        overhead = _COST_OF_A_PART * size / work
        cost = elements = 0.0
        for each in wanted:
            times, count = self._runs[each] // runs, each.shape.size
            weight = _COST_OF_SCATTERED_ELEMENTS if _gathers_elements(each) else 1
            cost += (count * weight + overhead) * times * (_COST_IN_A_LOOP if times > 1 else 1)
            elements += count * (times if times < _UNKNOWN_TRIPS else 1)
        if 2 * cost <= size:
            return value not in self._needed_whole or _is_expansion(value)
        return (
            value.shape.nbytes >= _LARGE_BYTES
            and elements <= size
            and value not in self._needed_whole
            and all(self._runs[x] > runs and x.shape.size >= _LONG_ROW for x in wanted)
            and _is_expansion(value)
        )


def _gathers_elements(value: Instruction) -> bool:
    return type(value.op) is ops.Gather and value.op.slice_sizes[-1] == 1


def _can_narrow(taker: Instruction) -> bool:
    op, whole = taker.op, taker.operands[0]
    if isinstance(op, ops.Gather) and 0 in op.slice_sizes:
        return False
    return max(whole.shape.rank, taker.shape.rank) <= _HIGHEST_RANK and work_behind(whole) > 0


def _is_decoded(value: Instruction) -> bool:
    """Whether a few cheap ops make it from large constants, as they do encoded weights.

    Dots read those as they are stored, so it does not matter how often a part is wanted.
    """
    behind, has_weights = [value], False
    for each in behind:
        op = each.op
        if type(op) is ops.Constant:
            has_weights |= each.shape.size > LARGEST_PRECOMPUTED
        elif len(behind) > _MOST_OPS_BEHIND_EXPANSION or not (
            op.is_view or op.is_cheap or op.opcode.startswith(("shift", "bitcast"))
        ):
            return False
        behind += each.operands
    return has_weights


def _is_expansion(value: Instruction) -> bool:
    """Whether a few elementwise ops make it from far fewer bytes, as they do a mask.

    Even if it is needed whole too, that may be by a step that never stores it.
    """
    seen, pending, stored_bytes = {value}, [value], 0
    while pending and len(seen) <= _MOST_OPS_BEHIND_EXPANSION:
        each = pending.pop()
        op = each.op
        if op.is_elementwise or op.is_view:
            pending += [x for x in each.operands if x not in seen]
            seen.update(each.operands)
        elif type(op) is not ops.Iota:
            stored_bytes += each.shape.nbytes
    return not pending and 5 * stored_bytes <= 3 * value.shape.nbytes
