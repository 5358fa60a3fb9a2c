"""Rewrites that must know every use of a value, and so come after the program has been pruned.

Each changes the instructions that it has work for, in place. They may then use new instructions
that are in no region yet: `rebuild` gives those their places, and simplifies them. Most programs
have no such work, and pay only for the search here.
"""

from collections.abc import Callable
from math import prod

from hlite.ir import Instruction, ops
from hlite.ir.flat import Region
from hlite.ir.ops.internal import Accumulate
from hlite.passes.combiners import simple_combiner

Revision = Callable[[Region], bool]
"""Says whether it changed anything."""

LEAST_SIZE_WORTH_NARROWING = 4096
LEAST_SIZE_WORTH_UPDATING = 64

TAKERS = frozenset({ops.Slice, ops.DynamicSlice, ops.Gather})
UPDATES = frozenset({ops.DynamicUpdateSlice, ops.Scatter, ops.Pad})

_ADD, _SELECT = ops.ELEMENTWISE["add"], ops.ELEMENTWISE["select"]
_SLOW_KERNELS = frozenset({ops.Gather, ops.Reduce, Accumulate})
_MOST_VIEWS_FOLLOWED = 8
_LEAST_SIZE_WORTH_VECTORS = 4096
_LEAST_LINES = 32


def revisions_for(live: list[Instruction]) -> list[Revision]:
    """Those that may have work among these instructions, in the order to run them."""
    revisions: list[Revision] = []
    if any(map(_may_update, [x for x in live if x.op is _ADD or x.op is _SELECT])):
        from hlite.passes.revisions.guards import guard_updates
        from hlite.passes.revisions.sums import sum_in_place

        revisions += [guard_updates, sum_in_place]
    # An update in place reads parts of arrays too.
    if revisions or any(map(_may_narrow, [x for x in live if type(x.op) in TAKERS])):
        from hlite.passes.revisions.narrowing import narrow

        revisions.append(narrow)
    return revisions


def cpu_revisions_for(live: list[Instruction]) -> list[Revision]:
    """With those that suit only the CPU, whose kernels for these ops take an element at a time."""
    revisions = revisions_for(live)
    kernels = [x for x in live if type(x.op) in _SLOW_KERNELS]
    if any(map(gathers_many_elements, kernels)):
        from hlite.passes.revisions.lookups import look_up_elements

        revisions.append(look_up_elements)
    if any(map(combines_many_lines, kernels)):
        from hlite.passes.revisions.recurrences import vectorise_combiners

        revisions.append(vectorise_combiners)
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


def _may_update(value: Instruction) -> bool:
    return value.shape.size >= LEAST_SIZE_WORTH_UPDATING and any(
        type(x.op) in UPDATES for x in value.operands
    )


def _may_narrow(taker: Instruction) -> bool:
    whole = taker.operands[0]
    size = whole.shape.size
    return size >= max(LEAST_SIZE_WORTH_NARROWING, 2 * taker.shape.size) and is_computed(whole)


def is_computed(value: Instruction) -> bool:
    """Whether a part of the value may take less work than all of it."""
    for _ in range(_MOST_VIEWS_FOLLOWED):
        if not value.op.is_view:
            break
        value = value.operands[0]
    op = value.op
    return op.is_elementwise or op.opcode in ("concatenate", "dot", "fold", "iota", "pad")
