"""select(p, update(x), x) -> update(x), with a select of only the elements that it writes."""

from hlite.ir import Instruction, ops
from hlite.ir.combiners import COMBINERS
from hlite.ir.flat import Region, count_uses, every_region
from hlite.passes.revisions import LEAST_SIZE_WORTH_UPDATING
from hlite.passes.revisions.drafts import computed, replace
from hlite.passes.revisions.windows import Update, as_update

_SELECT = ops.ELEMENTWISE["select"]
_MOST_UPDATES, _MOST_UPDATES_GUARDED_AGAIN = 64, 6


def guard_updates(top: Region) -> bool:
    has_changed = False
    for region in every_region(top):
        selects = [
            each
            for each in region.instructions
            if each.op is _SELECT and each.shape.size >= LEAST_SIZE_WORTH_UPDATING
        ]
        if selects:
            guards = _Guards(count_uses(region))
            for each in selects:
                has_changed |= guards.rewrite(each)
    return has_changed


class _Guards:
    def __init__(self, uses: dict[Instruction, int]) -> None:
        self._uses = uses
        self._rewritten: dict[Instruction, list[Update]] = {}

    def rewrite(self, select: Instruction) -> bool:
        """Both sides may be updates of one array. Each element is changed by those of one side."""
        choice, *sides = select.operands
        if_true, if_false = map(self._versions, sides)
        array = next((each for each in if_true if each in if_false), None)
        if array is None or sides[0] is sides[1]:
            return False
        touched = sum([update.values.shape.size for update in if_true[array] + if_false[array]])
        if 2 * touched > select.shape.size:
            return False
        chain = _Chain(array, choice)
        for updates, is_wanted in ((if_true[array], True), (if_false[array], False)):
            is_read_meanwhile = any(self._uses[update.array] > 1 for update in updates[1:])
            if is_read_meanwhile or not all(map(_can_idle, updates)):
                chain.apply_and_undo(updates, is_wanted)
            else:
                chain.apply_or_idle(updates, is_wanted)
        if len(chain.updates) <= _MOST_UPDATES_GUARDED_AGAIN:
            self._rewritten[select] = chain.updates
        replace(select, chain.array)
        return True

    def _versions(self, value: Instruction) -> dict[Instruction, list[Update]]:
        """The arrays that `value` was made from, latest first, with the updates since each."""
        versions: dict[Instruction, list[Update]] = {value: []}
        if self._uses[value] > 1:
            return versions
        while len(versions[value]) < _MOST_UPDATES:
            if (updates := self._rewritten.get(value)) is None:
                if (update := as_update(value)) is None:
                    break
                updates = [update]
            versions[updates[0].array] = updates + versions[value]
            value = updates[0].array
        return versions


class _Chain:
    """Updates of `array`, which take effect only where `choice` is as wanted."""

    def __init__(self, array: Instruction, choice: Instruction) -> None:
        self.array = array
        self.updates: list[Update] = []
        self._choice = choice

    def apply_or_idle(self, updates: list[Update], is_wanted: bool) -> None:
        for update in updates:
            if update.combiner == "second":
                idle = update.window.read(self.array)
            else:
                idle = COMBINERS[update.combiner].identity(self.array.shape.dtype)
            self._apply(
                update._replace(values=self._choose(update, is_wanted, update.values, idle))
            )

    def apply_and_undo(self, updates: list[Update], is_wanted: bool) -> None:
        """So the versions between stay as they were, for whatever reads them."""
        olds = []
        for update in updates:
            olds.append(update.window.read(self.array))
            self._apply(update)
        for update, old in zip(updates[::-1], olds[::-1]):
            values = self._choose(update, is_wanted, update.window.read(self.array), old)
            self._apply(Update(self.array, update.window, values))

    def _choose(
        self, update: Update, is_wanted: bool, new: Instruction, old: object
    ) -> Instruction:
        choices = (new, old) if is_wanted else (old, new)
        return computed("select", update.window.read(self._choice), *choices)

    def _apply(self, update: Update) -> None:
        self.updates.append(update._replace(array=self.array))
        self.array = update.applied_to(self.array)


def _can_idle(update: Update) -> bool:
    """Whether some value leaves the array as it is. A complex 1 would not leave an infinity."""
    dtype = update.array.shape.dtype
    is_plain = not dtype.is_complex and (not dtype.is_float or dtype.bits >= 16)
    return update.combiner == "second" or (update.combiner in COMBINERS and is_plain)
