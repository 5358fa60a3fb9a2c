"""Keeps the values of a region: where each is stored, or else that it is still to be computed.

An elementwise value is not computed where it appears. It stays *pending* until something needs it
in memory, and then one fusion computes it with every pending value behind it. Those that have other
users are stored by the same fusion, or stay pending if computing them again is cheaper.

A concatenation or a pad may be left in `Pieces`, which fusions read where they lie.
"""

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence

from hlite.ir import Instruction, post_order
from hlite.ir.flat import Region
from hlite.ir.ops import Broadcast
from hlite.ir.ops.internal import Fold
from hlite.lower.fuser import policy
from hlite.lower.fuser.emission import fusion_steps
from hlite.lower.fuser.liveness import Liveness
from hlite.lower.fuser.policy import FREE, Frame, Members
from hlite.lower.pieces import Pieces
from hlite.lower.steps import Copy, Step, origins_of
from hlite.lower.views import Buffer, View, new_view, rearranged

_MOST_RESULTS_JOINED, _LEAST_SIZE_JOINED = 12, 1024

_Views = MutableMapping[Instruction, View]


class Fuser:
    """Owns the steps of one region, and the views of its values.

    It starts with the views that it is `given`, and sees those of the `outer` region behind them.
    """

    def __init__(
        self, region: Region, given: Mapping[Instruction, View], outer: "Fuser | None", fuses: bool
    ) -> None:
        self._views: _Views = dict(given) if outer is None else ChainMap(dict(given), outer._views)
        self._steps: list[Step] = []
        self._pending: dict[Instruction, Frame] = {}
        self._pieces: dict[Instruction, Pieces] = {}
        self._liveness = Liveness(region)
        joinable = region.results[-_MOST_RESULTS_JOINED:]
        self._last_results = dict.fromkeys(joinable) if len(joinable) > 1 else {}
        self._deepest = policy.DEEPEST_FUSION if fuses else 0

    @property
    def steps(self) -> Sequence[Step]:
        return self._steps

    def add_step(self, step: Step) -> None:
        self._steps.append(step)

    def define(self, value: Instruction, array: View | Pieces) -> None:
        if type(array) is View:
            self._views[value] = array
        elif isinstance(array, Pieces):
            self._pieces[value] = array

    def is_only_fused(self, value: Instruction) -> bool:
        """Whether every user can take `value` in pieces."""
        return value not in self._liveness.needed_dense

    def count_pieces(self, value: Instruction) -> int:
        return len(self._pieces[value].placed) if value in self._pieces else 1

    def pieces(self, value: Instruction) -> Pieces:
        return self._pieces.get(value) or Pieces.of(self.view(value))

    def rearranged_pieces(self, value: Instruction) -> View | Pieces | None:
        """What an op that `is_view` makes of its operand, if pieces can say both."""
        pieces = self._pieces.get(value.operands[0])
        return pieces and pieces.rearranged(value.op, value.shape.dims)

    def is_pending(self, value: Instruction) -> bool:
        return value in self._pending

    def is_pending_for_one_user(self, value: Instruction) -> bool:
        return value in self._pending and self._liveness.has_one_use(value)

    def stored(self, value: Instruction) -> View | None:
        """Where `value` is in memory, if it is already."""
        return self._views.get(value)

    def view(self, value: Instruction) -> View:
        """Where `value` is in memory, after computing it if need be."""
        if value in self._pending:
            chain = [value]
            while policy.is_better_as_view(chain[-1], self._pending):
                chain.append(chain[-1].operands[0])
            for each in reversed(chain):
                if members := self._gather(each):
                    if each in self._last_results and each.shape.size >= _LEAST_SIZE_JOINED:
                        members = self._with_other_results(members)
                    self._emit(members, {each: None})
        if value in self._pieces:
            view = self._views[value] = new_view(value.shape.dtype, value.shape.dims)
            self._write_pieces(self._pieces.pop(value), view, origins_of([value]))
        return self._views[value]

    def write(self, value: Instruction, target: View, origins: Sequence[Instruction]) -> None:
        """Puts `value` in `target` for one of its users; straight there, if it has no other."""
        if self.is_pending_for_one_user(value):
            if members := self._gather(value):
                return self._emit(members, {value: target})
            origins = origins_of([value])
        if value in self._pieces:
            self._write_pieces(self._pieces[value], target, origins)
        elif value.shape.size:
            self.add_step(Copy((self.view(value),), (target,), origins))

    def write_all(
        self, pieces: Sequence[tuple[Instruction, View]], origins: Sequence[Instruction]
    ) -> None:
        """Pieces of one size come from one fusion, which does their common work once."""
        members: Members = {}
        targets: dict[Instruction, View | None] = {}
        for value, target in pieces if len(pieces) <= _MOST_RESULTS_JOINED else ():
            size = next(iter(targets), value).shape.size
            is_alike = value.shape.size == size >= _LEAST_SIZE_JOINED and value in self._pending
            if is_alike and self._liveness.has_one_use(value):
                own = self._gather(value)
                if own and policy.is_plain(own):
                    members |= own
                    targets[value] = target
        if targets:
            self._emit(members, targets)
        for value, target in pieces:
            if value not in targets:
                self.write(value, target, origins)

    def copied(self, source: View, origins: Sequence[Instruction]) -> View:
        """A new whole buffer with the contents of `source`."""
        target = new_view(source.dtype, source.dims)
        if target.buffer.size:
            self.add_step(Copy((source,), (target,), origins))
        return target

    def buffers_behind(self, value: Instruction) -> set[Buffer]:
        """The buffers that writing `value` somewhere would read."""
        members = self._gather(value) if value in self._pending else {}
        read = {x for each in members for x in each.operands} if members else {value}
        return {view.buffer for x in read if x not in members for _, view in self.pieces(x).placed}

    def add_elementwise(self, value: Instruction) -> None:
        """Takes an elementwise op, an iota or a reshape: they all keep the order of elements."""
        frame = FREE
        for operand in value.operands:
            if operand in self._pending:
                if joined := policy.with_operand(frame, self._pending[operand]):
                    frame = joined
                else:
                    self.view(operand)
        self._put_off(value, frame)

    def add_look_up(self, value: Instruction) -> None:
        table = value.operands[0]
        if not (view := self.view(table)).is_contiguous:
            self._views[table] = self.copied(view, origins_of([value]))
        self.add_elementwise(value)

    def add_fold(self, value: Instruction, op: Fold) -> None:
        (operand,) = value.operands
        dims = operand.shape.dims
        geometry = policy.fold_geometry(dims, [axis in op.axes for axis in range(len(dims))])
        assert geometry is not None
        if not policy.can_fold(self._pending.get(operand, FREE), geometry):
            self.view(operand)
        self._put_off(value, Frame(geometry, True, self._pending.get(operand, FREE).depth + 1))
        if policy.ends_fusion(op, geometry):
            self.view(value)

    def add_broadcast(self, value: Instruction, op: Broadcast) -> None:
        (operand,) = value.operands
        if frame := policy.broadcast_frame(op, self._pending.get(operand, FREE)):
            self._put_off(value, frame)
        else:
            self.define(value, self.view(operand).broadcast(op.dims, op.axes))

    def add_reshape(self, value: Instruction) -> None:
        if not self._become_view(value):
            self.add_elementwise(value)

    def _put_off(self, value: Instruction, frame: Frame) -> None:
        self._pending[value] = frame
        if frame.depth > self._deepest:
            self.view(value)

    def _become_view(self, value: Instruction) -> bool:
        """Makes a reshape or broadcast a view, if its operand is stored and strides can say it."""
        if not value.op.is_view or value.operands[0] in self._pending:
            return False
        if value.operands[0] in self._pieces:
            array = self.rearranged_pieces(value)
        else:
            array = rearranged(value.op, self._views[value.operands[0]], value.shape.dims)
        if array is None:
            return False
        self.define(value, array)
        self._pending.pop(value, None)
        return True

    def _write_pieces(self, pieces: Pieces, target: View, origins: Sequence[Instruction]) -> None:
        for corner, view in pieces.placed:
            self.add_step(Copy((view,), (target.sliced(corner, view.dims),), origins))

    def _with_other_results(self, members: Members) -> Members:
        """Results that share work with a result come from its fusion, so that it is not stored."""
        root = next(reversed(members))
        if not policy.is_plain(members):
            return members
        for other in self._last_results:
            is_alike = other.shape.size == root.shape.size and other.op.is_elementwise
            if is_alike and other in self._pending and other not in members:
                others = self._gather(other)
                if policy.is_plain(others) and not others.keys().isdisjoint(members):
                    members = members | others
        return members

    def _gather(self, root: Instruction) -> Members:
        """The pending `root` and the pending values behind it, but for those that become views."""
        pending = self._pending
        behind = post_order([root], lambda each: filter(pending.__contains__, each.operands))
        return {x: pending[x] for x in behind if not (x.op.is_view and self._become_view(x))}

    def _emit(self, members: Members, roots: Mapping[Instruction, View | None]) -> None:
        """Computes `members`, and stores each root, in the view that is given for it if any."""
        stored, still_pending = self._liveness.retire(members, roots)
        outputs = {x: roots.get(x) or new_view(x.shape.dtype, x.shape.dims) for x in stored}
        if self._pieces:
            for operand in [x for each in members for x in each.operands if x in self._pieces]:
                if operand in self._pieces and not policy.can_assemble(self._pieces[operand]):
                    self.view(operand)
        self._steps += fusion_steps(members, self._views, self._pieces, outputs)
        self._views.update(outputs)
        for each in members:
            del self._pending[each]
        for each in still_pending:
            if not self._become_view(each):
                self._pending[each] = FREE
