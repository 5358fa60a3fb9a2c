"""Computes both branches of a tiny conditional, which costs less than guessing wrong."""

from collections.abc import Sequence

from hlite.ir import PRED, Instruction
from hlite.ir.flat import Region
from hlite.ir.ops import Compare, Convert
from hlite.passes.emitter import Emitter

_MOST_OPS = 8  # In both branches, with the selects.


def as_selects(e: Emitter, index: Instruction, branches: Sequence[Region]) -> list[Instruction]:
    """The conditional's results, or none if it is to stay."""
    inside = [each for branch in branches for each in branch.instructions]
    results = branches[0].results
    if len(branches) != 2 or len(inside) + len(results) > _MOST_OPS:
        return []
    if not all(x.op.is_cheap for x in inside) or any(x.shape.dims for x in inside + results):
        return []
    origin = e.origin
    first, second = [e.copy_region(branch, ()) for branch in branches]
    e.origin = origin
    if type(index.op) is Convert and index.operands[0].shape.dtype is PRED:
        takes_second = index.operands[0]
    else:
        takes_second = e.emit(Compare("NE"), index, e.scalar(0, index.shape.dtype))
    return [e.elementwise("select", takes_second, b, a) for a, b in zip(first, second)]
