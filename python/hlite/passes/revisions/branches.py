"""y + conditional(update(zeros), ...) -> conditional(y + update(zeros), ...)

That is the gradient of a conditional that reads parts of an array. Each branch then adds in place.
"""

from hlite.ir import Instruction, ops
from hlite.ir.flat import Region, count_uses, every_region, nested_regions
from hlite.passes.revisions import LEAST_SIZE_WORTH_UPDATING, is_result_of_switch
from hlite.passes.revisions.drafts import computed, replace
from hlite.passes.revisions.sums import is_positive_zero
from hlite.passes.revisions.windows import as_update

_ADD = ops.ELEMENTWISE["add"]
_MOST_TERMS = 32


def add_in_branches(top: Region) -> bool:
    has_changed = False
    for region in every_region(top):
        sums = [
            x
            for x in region.instructions
            if x.op is _ADD and any(map(_is_sparse_switch, x.operands))
        ]
        if not sums:
            continue
        uses, positions = count_uses(region), {x: at for at, x in enumerate(region.instructions)}
        for each in sums:
            for y, term in (each.operands, each.operands[::-1]):
                if not (_is_sparse_switch(term) and uses[term] == 1 and term in positions):
                    continue
                (switch,), op = term.operands, term.op
                assert isinstance(op, ops.GetTupleElement)
                if positions.get(y, -1) < positions.get(switch, -1):
                    for branch in nested_regions(switch.op):
                        branch.results[op.index] = computed("add", y, branch.results[op.index])
                    replace(each, term)
                    positions[each], has_changed = positions[term], True
                    break
    return has_changed


def _is_sparse_switch(value: Instruction) -> bool:
    if value.shape.size < LEAST_SIZE_WORTH_UPDATING or not is_result_of_switch(value):
        return False
    assert isinstance(value.op, ops.GetTupleElement)
    terms = [branch.results[value.op.index] for branch in nested_regions(value.operands[0].op)]
    for _ in range(_MOST_TERMS):
        term = terms.pop()
        if term.op is _ADD:
            terms += term.operands
        elif (update := as_update(term)) is not None:
            terms.append(update.array)
        elif not is_positive_zero(term):
            return False
        if not terms:
            return True
    return False
