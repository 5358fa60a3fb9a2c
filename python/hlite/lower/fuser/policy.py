"""What to fuse, and what to compute twice. These are pure functions of the graph."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from hlite.ir import Instruction
from hlite.ir.ops import Broadcast, Reshape
from hlite.ir.ops.internal import Fold
from hlite.lower.pieces import Pieces
from hlite.lower.steps import Geometry
from hlite.lower.views import View

LARGEST_SLAB = 16384
"""Elements of [folded, inner] up to which a fold's result may be used in its own fusion."""

DEEPEST_FUSION = 400
LEAST_SIZE_WORTH_SAVING = 4096
_MOST_REPEATED_OPS = 4


class Frame(NamedTuple):
    """Where a value would stand in its fusion, at the end of a chain of `depth` ops.

    One that follows from a fold is tied to that fold's geometry; any other fits every geometry.
    """

    geometry: Geometry | None
    is_folded: bool
    depth: int


FREE = Frame(None, False, 1)

Members = dict[Instruction, Frame]
"""The values that one fusion computes, operands first. The last is its root."""


def with_operand(frame: Frame, operand: Frame) -> Frame | None:
    """The frame of an elementwise op once it has this operand too, if the operand can join it."""
    geometry, is_folded, depth = operand
    if geometry is None:
        geometry, is_folded, _ = frame
    elif frame.geometry is not None and frame[:2] != operand[:2]:
        return None
    return tuple.__new__(Frame, (geometry, is_folded, max(frame.depth, depth + 1)))


def can_fold(operand: Frame, geometry: Geometry) -> bool:
    """Whether a fold over `geometry` can share the fusion of its operand."""
    return not operand.is_folded and operand.geometry in (None, geometry)


def broadcast_frame(op: Broadcast, operand: Frame) -> Frame | None:
    """The frame of a broadcast that undoes a fold. No other joins a fusion."""
    if operand.is_folded and list(op.axes) == sorted(op.axes):
        geometry = fold_geometry(op.dims, [axis not in op.axes for axis in range(len(op.dims))])
        if geometry and geometry == operand.geometry and geometry.slab <= LARGEST_SLAB:
            return Frame(geometry, False, operand.depth + 1)
    return None


def ends_fusion(op: Fold, geometry: Geometry) -> bool:
    """A sum that shared a fusion with a long product could not be cut into its usual blocks."""
    return op.is_ordered and geometry.slab > LARGEST_SLAB


def fold_geometry(dims: Sequence[int], is_folded_axis: Sequence[bool]) -> Geometry | None:
    """None if the folded axes are not side by side."""
    outer = folded = inner = 1
    for size, is_folded in zip(dims, is_folded_axis):
        if size == 1:
            continue
        if not is_folded:
            outer, inner = (outer * size, 1) if folded == 1 else (outer, inner * size)
        elif inner == 1:
            folded *= size
        else:
            return None
    return Geometry(outer, folded, inner)


def is_plain(members: Members) -> bool:
    """Whether they fit every geometry."""
    return all(frame.geometry is None for frame in members.values())


def is_transposed(view: View) -> bool:
    """Reading such a view in order misses the cache; a blocked copy does not."""
    strides = view.collapsed().strides
    return 1 in strides and abs(strides[-1]) >= 16 and 0 not in strides


def can_assemble(pieces: Pieces) -> bool:
    return pieces.is_quick_to_read and not any(is_transposed(view) for _, view in pieces.placed)


def is_better_as_view(value: Instruction, pending: Container[Instruction]) -> bool:
    """Whether the way to have a pending value in memory is to store its pending operand."""
    kind = type(value.op)
    return (kind is Reshape or kind is Broadcast) and value.operands[0] in pending


def cheap_to_repeat(members: Members, needed_in_memory: Container[Instruction]) -> set[Instruction]:
    """The members that are a few cheap ops on one array that is no wider than they are."""
    sources: dict[Instruction, Instruction | None] = {}
    costs: dict[Instruction, int] = {}
    for each, frame in members.items():
        if type(each.op) is Broadcast:
            sources[each], costs[each] = None, 0
        elif (
            each.op.is_cheap
            and each.shape.size >= LEAST_SIZE_WORTH_SAVING
            and not frame.is_folded
            and each not in needed_in_memory
        ):
            arrays = {sources.get(x, x) for x in each.operands if type(x.op) is not Broadcast}
            arrays.discard(None)
            cost = 1 + sum([costs.get(x, 0) for x in set(each.operands)])
            source = arrays.pop() if arrays else None
            fits = source is None or source.shape.nbytes <= each.shape.nbytes
            if fits and not arrays and cost <= _MOST_REPEATED_OPS:
                sources[each], costs[each] = source, cost
    return set(costs)
