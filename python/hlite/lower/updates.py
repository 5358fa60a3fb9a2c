"""Which arrays a scalar program may update in place. These are pure functions of the graph."""

from collections.abc import Container, Mapping

from hlite.ir import S32, S64, Instruction, Shape, ops, post_order
from hlite.ir.flat import Loop, Region, Switch, count_uses, nested_regions

_LEAST_KEPT_IN_MEMORY = 17
_MOST_MOVED_UP = 200
_NOTHING: dict[int, Instruction] = {}

UPDATING = frozenset({ops.DynamicUpdateSlice, ops.Scatter, Loop, Switch})


def is_constant(value: Instruction) -> bool:
    """Whether it is a constant, or a view of one."""
    while value.op.is_view:
        value = value.operands[0]
    return type(value.op) is ops.Constant


def counts_up(parameter: Instruction, result: Instruction) -> bool:
    """Whether a trip of a loop adds one to this part of its state."""
    if parameter.shape not in (Shape(S32), Shape(S64)) or result.opcode != "add":
        return False
    return result.operands[0] is parameter and _integer(result.operands[1]) == 1


def _integer(value: Instruction) -> int | None:
    return int(value.op.value) if type(value.op) is ops.Constant else None


def _on_counter(index: Instruction, counters: Container[Instruction]) -> tuple[int, int] | None:
    """The sign and the offset of an index that is a counter, or a constant less one."""
    offset = 0
    while index.opcode == "subtract" and (number := _integer(index.operands[1])) is not None:
        index, offset = index.operands[0], offset - number
    if index.opcode == "subtract" and (number := _integer(index.operands[0])) is not None:
        return (-1, offset + number) if index.operands[1] in counters else None
    return (1, offset) if index in counters else None


def filled_by(loop: Instruction) -> set[int]:
    """The parts of a loop's state whose first contents do not matter, as a scan's outputs are.

    Each trip writes another row of them, the trips are as many as the rows, and nothing reads one.
    """
    op = loop.op
    if type(op) is not Loop or op.trip_count is None or op.trip_count >= 1 << 31:
        return set()
    body, last, found = op.body, op.trip_count - 1, set()
    state = [*zip(loop.operands, body.parameters, body.results)]
    counters = {x for first, x, result in state if counts_up(x, result) and _integer(first) == 0}
    uses: Mapping[Instruction, int] | None = None
    for position, (_, array, result) in enumerate(state):
        if type(result.op) is not ops.DynamicUpdateSlice or result.operands[0] is not array:
            continue
        _, row, index, *_ = result.operands
        dims, is_each_row = array.shape.dims, _on_counter(index, counters) in ((1, 0), (-1, last))
        if is_each_row and dims[0] == last + 1 and row.shape.dims == (1, *dims[1:]):
            uses = uses or count_uses(body)
            if uses[array] == uses[result] == 1:
                found.add(position)
    return found


class Updates:
    """An array of more than `most_elements` is *large*: a scalar program cannot copy it."""

    def __init__(self, most_elements: int) -> None:
        self.most_elements = most_elements
        self._sources: dict[Instruction, dict[int, Instruction]] = {}
        self._last_users: dict[Region, dict[Instruction, Instruction | None]] = {}

    def base(self, value: Instruction, within: Container[Instruction] | None = None) -> Instruction:
        """The array in whose memory a value lies. Only a large view stays there."""
        while (
            value.shape.size > self.most_elements
            and (value.op.is_view or type(value.op) is ops.DynamicSlice)
            and (within is None or value in within)
        ):
            value = value.operands[0]
        return value

    def sources(self, user: Instruction) -> Mapping[int, Instruction]:
        """By the position of a result, the operand whose memory it would best take over."""
        if type(user.op) not in UPDATING:
            return _NOTHING
        if user not in self._sources:
            self._sources[user] = self._find_sources(user)
        return self._sources[user]

    def _find_sources(self, user: Instruction) -> dict[int, Instruction]:
        op, operands = user.op, user.operands
        if type(op) is not Loop and type(op) is not Switch:
            indices = operands[1:2] if type(op) is ops.Scatter else operands[2:]
            is_indexed = user.shape.size >= _LEAST_KEPT_IN_MEMORY and not all(
                map(is_constant, indices)
            )
            return {0: operands[0]} if is_indexed or user.shape.size > self.most_elements else {}
        found: dict[int, Instruction] = {}
        outer = set(operands)
        for position, shape in enumerate(user.shape.elements):
            if shape.size < _LEAST_KEPT_IN_MEMORY:
                continue
            if type(op) is Loop:
                if shape.size > self.most_elements or self._is_carried(op, position, outer):
                    found[position] = operands[position]
                continue
            start, *others = {self._start(x.results[position], outer) for x in nested_regions(op)}
            if not others and start in outer and start not in found.values():
                found[position] = start
        return found

    def _is_carried(self, op: Loop, position: int, outer: Container[Instruction]) -> bool:
        """Whether a trip changes this part of the state by updates alone."""
        return self._start(op.body.results[position], outer) is op.body.parameters[position]

    def _start(self, value: Instruction, outer: Container[Instruction]) -> Instruction:
        """Follows a value back through its updates, but not beyond an `outer` value."""
        while value not in outer:
            if type(value.op) is ops.GetTupleElement:
                source = self.sources(value.operands[0]).get(value.op.index)
            else:
                source = self.sources(value).get(0)
            if source is None:
                break
            value = source
        return value

    def is_last_use(self, region: Region, user: Instruction, array: Instruction) -> bool:
        """Whether the region needs neither the array nor a view of it, but as this one operand."""
        if region not in self._last_users:
            own = set(region.instructions)
            last = dict.fromkeys([self.base(result, own) for result in region.results])
            self._last_users[region] = last
            for each in reversed(region.instructions):
                for operand in each.operands:
                    if operand.shape.size >= _LEAST_KEPT_IN_MEMORY:
                        base = self.base(operand, own)
                        if base not in last:
                            last[base] = each
                        elif last[base] is each:
                            last[base] = None
        return self._last_users[region].get(array) is user

    def lent(self, owner: Instruction, region: Region) -> set[Instruction]:
        """The values that a region of a loop or a switch sees, and must leave as they are."""
        op = owner.op
        if type(op) is not Loop:
            return set(owner.operands).difference(self.sources(owner).values())
        return {*owner.operands, *(() if region is op.body else region.parameters)}

    def copies_nothing_large(self, owner: Instruction) -> bool:
        """For a loop or a switch. It does not look into the regions of those within."""
        op, most, outer = owner.op, self.most_elements, set(owner.operands)
        for position, shape in enumerate(owner.shape.elements):
            if shape.size > most and not (
                self._is_carried(op, position, outer)
                if type(op) is Loop
                else position in self.sources(owner)
            ):
                return False
        for region in nested_regions(op):
            lent = self.lent(owner, region)
            for each in region.instructions:
                for array in self.sources(each).values():
                    if array.shape.size > most and (
                        array in lent
                        or type(array.op) is ops.Constant
                        or not self.is_last_use(region, each, array)
                    ):
                        return False
        return True

    def put_reads_first(self, region: Region) -> None:
        """Moves the reads of an array before its update where they can be, as a swap needs."""
        instructions = region.instructions
        blocked = {
            each: arrays
            for each in instructions
            if type(each.op) in UPDATING
            and (arrays := self.sources(each).values())
            and not all(self.is_last_use(region, each, array) for array in arrays)
        }
        if not blocked:
            return
        readers: dict[Instruction, list[Instruction]] = {}
        for each in instructions:
            if type(each.op) not in UPDATING and each.shape.size <= self.most_elements:
                for operand in each.operands:
                    readers.setdefault(self.base(operand), []).append(each)
        unplaced, order = set(instructions), []
        for each in instructions:
            for array in blocked.get(each, ()):
                for reader in readers.pop(array, ()):
                    moved = _movable_with(reader, unplaced)
                    order += moved
                    unplaced.difference_update(moved)
            if each in unplaced:
                order.append(each)
                unplaced.remove(each)
        region.instructions = order
        self._last_users.pop(region)


def _movable_with(reader: Instruction, unplaced: Container[Instruction]) -> list[Instruction]:
    """The reader after what it still needs, or nothing if that is much, or is itself an update."""
    seen, is_stuck = 0, reader not in unplaced

    def needs(each: Instruction) -> list[Instruction]:
        nonlocal seen, is_stuck
        seen += 1
        is_stuck |= seen > _MOST_MOVED_UP or each.shape.is_tuple or type(each.op) in UPDATING
        return [] if is_stuck else [x for x in each.operands if x in unplaced]

    moved = post_order([reader], needs)
    return [] if is_stuck else moved
