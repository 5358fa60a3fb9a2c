"""select(p, update(x), x) -> update(x), with a select of only the elements that it writes."""

from collections import Counter

from hlite.ir import Instruction, ops
from hlite.ir.combiners import COMBINERS
from hlite.ir.flat import Region
from hlite.passes.revisions import LEAST_SIZE_WORTH_UPDATING
from hlite.passes.revisions.drafts import all_regions, computed, count_uses, replace
from hlite.passes.revisions.windows import Update, as_update

_SELECT = ops.ELEMENTWISE["select"]
_MOST_UPDATES = 64


def guard_updates(top: Region) -> bool:
    has_changed = False
    for region in all_regions(top):
        selects = [
            each
            for each in region.instructions
            if each.op is _SELECT and each.shape.size >= LEAST_SIZE_WORTH_UPDATING
        ]
        uses = count_uses(region) if selects else Counter()
        guarded: dict[Instruction, list[Update]] = {}
        for each in selects:
            has_changed |= _guard(each, uses, guarded)
    return has_changed


def _guard(
    select: Instruction, uses: Counter[Instruction], guarded: dict[Instruction, list[Update]]
) -> bool:
    """Both sides may be updates of one array. Each element is changed by those of one side."""
    choice, *sides = select.operands
    if_true, if_false = (_versions(side, uses, guarded) for side in sides)
    array = next((each for each in if_true if each in if_false), None)
    if array is None or sides[0] is sides[1]:
        return False
    updates = [(update, True) for update in if_true[array]]
    updates += [(update, False) for update in if_false[array]]
    if 2 * sum([update.values.shape.size for update, _ in updates]) > select.shape.size:
        return False
    guarded[select] = []
    for update, is_wanted in updates:
        window, combiner = update.window, update.combiner
        if combiner == "second":
            idle = window.read(array)
        else:
            idle = COMBINERS[combiner].identity(select.shape.dtype)
        choices = (update.values, idle) if is_wanted else (idle, update.values)
        values = computed("select", window.read(choice), *choices)
        update = update._replace(array=array, values=values)
        guarded[select].append(update)
        array = update.applied_to(array)
    replace(select, array)
    return True


def _versions(
    value: Instruction, uses: Counter[Instruction], guarded: dict[Instruction, list[Update]]
) -> dict[Instruction, list[Update]]:
    """The arrays that `value` was made from, latest first, with the updates since each."""
    versions: dict[Instruction, list[Update]] = {value: []}
    while uses[value] == 1 and len(versions[value]) < _MOST_UPDATES:
        if (updates := guarded.get(value)) is None:
            if (update := as_update(value)) is None or not _can_idle(update):
                break
            updates = [update]
        versions[updates[0].array] = updates + versions[value]
        value = updates[0].array
    return versions


def _can_idle(update: Update) -> bool:
    """Whether some value leaves the array as it is. A complex 1 would not leave an infinity."""
    dtype = update.array.shape.dtype
    if update.combiner == "second":
        return True
    is_plain = not dtype.is_complex and (not dtype.is_float or dtype.bits >= 16)
    return update.combiner in COMBINERS and is_plain
