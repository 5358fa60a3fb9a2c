"""Rewrites that must know every use of a value, and so come after the program has been pruned.

Each changes the instructions that it has work for, in place. They may then use new instructions
that are in no region yet: `rebuild` gives those their places, and simplifies them. Most programs
have no such work, and pay only for the search here.
"""

from collections.abc import Callable
from itertools import islice
from math import prod

from hlite.ir import Instruction, ops
from hlite.ir.flat import Loop, Region, Switch
from hlite.ir.ops.internal import Accumulate, FindExtreme, Fold
from hlite.passes.combiners import simple_combiner

Revision = Callable[[Region], bool]
"""Says whether it changed anything."""

LEAST_SIZE_WORTH_UPDATING = 64

TAKERS = frozenset({ops.Slice, ops.DynamicSlice, ops.Gather})
UPDATES = frozenset({ops.DynamicUpdateSlice, ops.Scatter, ops.Pad})

SCALINGS = frozenset({ops.ELEMENTWISE[name] for name in ("multiply", "divide", "negate")})

_ADD, _SELECT = ops.ELEMENTWISE["add"], ops.ELEMENTWISE["select"]
_STEPS = SCALINGS | {ops.ELEMENTWISE["subtract"]}
_REVISED = TAKERS | UPDATES | {Loop, Switch}
_SLOW_KERNELS = frozenset({ops.Gather, ops.Reduce, Accumulate})
_FOLDING = frozenset({Fold, FindExtreme})
_COMPUTED = frozenset({Accumulate, Fold, ops.Concatenate, ops.Dot, ops.Gather, ops.Iota, ops.Pad})
_MOST_OPS_FOLLOWED = 8
_LEAST_SIZE_WORTH_NARROWING = 4096
_LEAST_SIZE_WORTH_VECTORS = 4096
_LEAST_LINES = 32


def revisions_for(live: list[Instruction]) -> list[Revision]:
    """Those that may have work among these instructions, in the order to run them."""
    revisions: list[Revision] = []
    if not (revised := [x for x in live if type(x.op) in _REVISED]):
        return revisions
    sources = [x for x in revised if type(x.op) not in TAKERS]
    if any(map(_carries_select, sources)):
        from hlite.passes.revisions.masks import update_masked_rows

        revisions.append(update_masked_rows)
    if sources and (revisions or _may_update(live, sources)):
        from hlite.passes.revisions.branches import add_in_branches
        from hlite.passes.revisions.guards import guard_updates
        from hlite.passes.revisions.sums import sum_in_place

        revisions += [guard_updates, add_in_branches, sum_in_place]
    # An update in place reads parts of arrays too.
    if revisions or _may_narrow(live):
        from hlite.passes.revisions.narrowing import narrow

        revisions.append(narrow)
    return revisions


def cpu_revisions_for(live: list[Instruction]) -> list[Revision]:
    """With those that suit only the CPU, whose kernels for these ops take an element at a time."""
    revisions = revisions_for(live)
    kernels = [x for x in live if type(x.op) in _SLOW_KERNELS]
    if not kernels:
        return revisions
    if any(map(gathers_many_elements, kernels)):
        from hlite.passes.revisions.lookups import look_up_elements

        revisions.append(look_up_elements)
    if any(map(combines_many_lines, kernels)):
        from hlite.passes.revisions.narrowing import narrow
        from hlite.passes.revisions.recurrences import vectorise_combiners

        revisions += [vectorise_combiners, narrow]
    return revisions


def gathers_many_elements(value: Instruction) -> bool:
    """Not from a view, which would have to be stored to be a table."""
    op = value.op
    if type(op) is not ops.Gather or value.shape.size < _LEAST_SIZE_WORTH_VECTORS:
        return False
    table = value.operands[0]
    source = table.operands[0] if type(table.op) is ops.Reshape else table
    is_indexed = bool(op.start_index_map) and set(op.slice_sizes) == {1}
    return is_indexed and table.shape.size < 1 << 31 and not source.op.is_view


def combines_many_lines(value: Instruction) -> bool:
    """A simple combiner has kernels of its own."""
    op = value.op
    if type(op) is not ops.Reduce and (type(op) is not Accumulate or op.is_reverse):
        return False
    shape = value.operands[0].shape
    if shape.size < _LEAST_SIZE_WORTH_VECTORS or simple_combiner(op.computation) is not None:
        return False
    axes = [op.axis] if isinstance(op, Accumulate) else op.axes
    return shape.size >= _LEAST_LINES * prod([shape.dims[axis] for axis in axes])


def _carries_select(value: Instruction) -> bool:
    """Whether a loop's state is mostly kept by a select whose mask follows from indices."""
    for result in value.op.body.results if type(value.op) is Loop else ():
        for _ in range(_MOST_OPS_FOLLOWED):
            if type(result.op) in UPDATES:
                result = result.operands[0]
        if result.op is _SELECT and result.shape.size >= LEAST_SIZE_WORTH_UPDATING:
            masks = [result.operands[0]]
            for each in islice(masks, 2 * _MOST_OPS_FOLLOWED):
                masks += each.operands
            if any(type(x.op) in (ops.Iota, ops.Constant) and x.shape.size > 1 for x in masks):
                return True
    return False


def _may_update(live: list[Instruction], sources: list[Instruction]) -> bool:
    """Whether an update, or what a switch or an inner loop gives, is added, scaled or chosen."""
    loops = [x.op for x in sources if type(x.op) is Loop]
    inner = {x for loop in loops for x in loop.body.instructions if type(x.op) is Loop}
    owners = inner.union([x for x in sources if type(x.op) is Switch])
    updates = [x for x in sources if type(x.op) in UPDATES]
    if owners:
        updates += [x for x in live if x.operands and x.operands[0] in owners]
    large = {x for x in updates if x.shape.size >= LEAST_SIZE_WORTH_UPDATING}
    for user in [x for x in live if not large.isdisjoint(x.operands)] if large else ():
        if user.op is _ADD or user.op is _SELECT:
            return True
        is_step = user.op.is_elementwise and user.op in _STEPS
        if is_step and any(_is_sparse(x) for x in user.operands if x in large):
            return True
    return False


def _is_sparse(update: Instruction) -> bool:
    """Whether it puts a few elements among others that are all the same."""
    if type(update.op) is ops.Pad:
        return 4 * update.operands[0].shape.size <= update.shape.size
    if type(update.op) not in UPDATES or type(update.operands[0].op) is not ops.Broadcast:
        return False
    values = update.operands[2 if type(update.op) is ops.Scatter else 1]
    return 4 * values.shape.size <= update.shape.size


def is_result_of_switch(value: Instruction) -> bool:
    return type(value.op) is ops.GetTupleElement and type(value.operands[0].op) is Switch


def _may_narrow(live: list[Instruction]) -> bool:
    takers = [
        x for x in live if type(x.op) in TAKERS and 2 * x.shape.size <= x.operands[0].shape.size
    ]
    if any(is_computed(x.operands[0]) for x in takers if _is_large(x.operands[0])):
        return True
    has_long_folds = takers and any(
        type(x.op) in _FOLDING and _is_large(x.operands[0]) for x in live
    )
    return bool(has_long_folds) and any(work_behind(x.operands[0]) for x in takers)


def _is_large(value: Instruction) -> bool:
    return value.shape.size >= _LEAST_SIZE_WORTH_NARROWING


def is_computed(value: Instruction) -> bool:
    """Whether a part of the value may take less work than all of it."""
    for _ in range(_MOST_OPS_FOLLOWED):
        if not value.op.is_view and type(value.op) is not ops.DynamicSlice:
            break
        source = value.operands[0]
        if type(value.op) is ops.Reshape and type(source.op) in (ops.Broadcast, ops.Transpose):
            return True  # Strides may be unable to say it.
        value = source
    if type(value.op) is ops.GetTupleElement:
        return type(value.operands[0].op) is FindExtreme
    return value.op.is_elementwise or type(value.op) in _COMPUTED


def work_behind(value: Instruction) -> int:
    """The value's size or, if it is small, that of an array just folded into it. Else zero."""
    if _is_large(value):
        return value.shape.size if is_computed(value) else 0
    nearby = [value]
    for each in islice(nearby, _MOST_OPS_FOLLOWED):
        op = each.op
        if type(op) in _FOLDING and _is_large(each.operands[0]):
            return each.operands[0].shape.size
        if op.is_elementwise or op.is_view or type(op) is ops.GetTupleElement:
            nearby += each.operands
    return 0
