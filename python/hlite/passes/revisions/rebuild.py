"""Emits a flat program afresh, once a revision has changed it."""

from hlite.ir import Instruction, post_order
from hlite.ir.flat import HostCall, Loop, Region, Switch, nested_regions
from hlite.ir.ops import Constant, GetTupleElement, Tuple
from hlite.passes.emitter import Emitter
from hlite.passes.graphs import applied


def rebuild(top: Region, e: Emitter) -> Region:
    """Uses `top` up. The result is still to be pruned."""
    e.top.parameters = top.parameters
    e.top.results = _Rebuilder(e).emit(top, top.instructions)
    return e.top


def _own_operands(value: Instruction) -> tuple[Instruction, ...]:
    """Without what its regions capture."""
    op = value.op
    if type(op) is Loop:
        return value.operands[: len(op.body.parameters)]
    return value.operands[:1] if nested_regions(op) else value.operands


class _Rebuilder:
    def __init__(self, e: Emitter) -> None:
        self._e = e
        self._copies: dict[Instruction, Instruction] = {}

    def emit(self, region: Region, instructions: list[Instruction]) -> list[Instruction]:
        """Gives the region's results. What it emits is then forgotten, being out of scope."""
        copies = self._copies
        visible = len(copies)
        copies.update(zip(region.parameters, region.parameters))
        for root in (*instructions, *region.results):
            if root in copies:
                continue
            origin = root.origin or self._e.origin
            needed = [root]
            if self._missing(root):
                needed = post_order(needed, self._missing)
            for each in needed:
                self._e.origin = each.origin or origin
                copies[each] = self._copy(each)
        results = [copies[each] for each in region.results]
        while len(copies) > visible:
            copies.popitem()
        return results

    def _missing(self, value: Instruction) -> list[Instruction]:
        return [x for x in _own_operands(value) if x not in self._copies]

    def _copy(self, value: Instruction) -> Instruction:
        e, op = self._e, value.op
        if type(op) is Constant:
            return e.constant(op.value, value.shape)
        operands = tuple([self._copies[x] for x in _own_operands(value)])
        if type(op) is GetTupleElement and type(operands[0].op) is Tuple:
            return operands[0].operands[op.index]
        if type(op) is Switch and (known := e.known_value(operands[0])) is not None:
            branch = op.branches[int(known) if 0 <= known < len(op.branches) else -1]
            return applied(Tuple(), *self.emit(branch, branch.instructions))
        regions = nested_regions(op)
        for region in regions:
            instructions, region.instructions = region.instructions, []
            with e.inside(region, is_loop=type(op) is Loop):
                region.results = self.emit(region, instructions)
        if regions or op.has_side_effect or type(op) is HostCall:
            return e.append(op, value.shape, operands)
        return e.emit_shaped(op, value.shape, operands)
