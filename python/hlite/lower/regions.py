"""Lowers a region's instructions to steps on views: its kernels, loops and branches."""

from collections.abc import Callable, Mapping, Sequence, Set
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

from hlite.ir import Instruction, ops
from hlite.ir.flat import Layer, Loop, Region, Switch, every_region
from hlite.ir.ops.internal import Fold, LookUp
from hlite.lower.fuser import Fuser
from hlite.lower.gathering import Costs, gather_runs
from hlite.lower.movement import MOVES, Mover
from hlite.lower.order import reorder
from hlite.lower.runs import Run, handed_over
from hlite.lower.sharing import share_buffers
from hlite.lower.steps import Branch, Copy, Kernel, Step, While, origins_of
from hlite.lower.updates import filled_by
from hlite.lower.views import Buffer, View, new_view, whole_view

_LEAST_BYTES_WORTH_UPDATING = 1024

_Join = Callable[[list[Step], Set[Buffer], Set[Buffer]], list[Step]]


class Options(NamedTuple):
    """Without `optimize`, every op is a step with buffers of its own, and runs as written.

    If `run_costs` gives any, small ops and loops of them are gathered into runs. A `Kernel` reads
    what `kernel_operands` gives, which lets a device look past conversions that its kernel does.
    `join_steps` may merge steps, given the buffers that outlive them and those they may overwrite.
    """

    optimize: bool
    run_costs: Callable[[], Costs | None] = lambda: None
    kernel_operands: Callable[[Instruction], Sequence[Instruction]] = attrgetter("operands")
    reads_pieces: bool = False  # Whether fusions can read an array that lies in `Pieces`.
    join_steps: _Join = lambda steps, kept, reusable: steps


class RegionLowering:
    """`given` has the views of the region's parameters, and any that hide the `outer` region's."""

    def __init__(
        self,
        region: Region,
        given: Mapping[Instruction, View],
        options: Options,
        outer: Fuser | None = None,
    ) -> None:
        if outer is None and (costs := options.run_costs()) is not None:
            gather_runs(region, costs)
        self._options = options
        self._fuser = fuser = Fuser(region, given, outer, options.optimize)
        self._tuples: dict[Instruction, Sequence[View]] = {}
        self._last = region.instructions[-1:]
        self._mover = Mover(fuser, options.reads_pieces)
        handlers = self._HANDLERS
        for each in region.instructions:
            op = each.op
            if (handler := handlers.get(type(op))) is not None:
                handler(self, each, op)
            elif op.is_elementwise:
                fuser.add_elementwise(each)
            elif (move := MOVES.get(type(op))) is not None:
                fuser.define(each, move(self._mover, each, op))
            else:
                self._kernel(each, op)
        # The last value is likely to be computed from the others, which then join its fusion.
        wanted = set(region.results)
        if len(wanted) > 1:
            for each in filter(wanted.__contains__, reversed(region.instructions)):
                fuser.view(each)
        self.results = list(map(fuser.view, region.results))

    def copied(self, result: View) -> View:
        """A new whole buffer with the contents of one of the `results`."""
        return self._fuser.copied(result, origins_of(self._last))

    def finish(
        self,
        kept: Sequence[Buffer] = (),
        donated: Set[Buffer] = frozenset(),
        state: Sequence[View] = (),
    ) -> list[Step]:
        """The final steps. They leave `kept` intact, and the results in `state` if it is given."""
        if len(self._fuser.steps) < 2 and not state and not donated:
            return list(self._fuser.steps)  # There is nothing to join, to order or to share.
        state_buffers = {view.buffer for view in state}
        last_copies = []
        for result, target in zip(self.results, state):
            if result != target and target.buffer.size:
                # One copy must not read what another has already overwritten.
                source = self.copied(result) if result.buffer in state_buffers else result
                last_copies.append(Copy((source,), (target,), origins_of(self._last)))
        steps = list(self._fuser.steps)
        if not self._options.optimize:
            return [*steps, *last_copies]
        wanted = {*kept, *[copy.inputs[0].buffer for copy in last_copies]}
        steps = self._options.join_steps(steps, wanted, state_buffers | donated)
        return share_buffers(reorder(steps, kept, last_copies), kept, donated, last_copies)

    def _nested(self, region: Region, given: Mapping[Instruction, View]) -> "RegionLowering":
        return RegionLowering(region, given, self._options, self._fuser)

    def _constant(self, value: Instruction, op: ops.Constant) -> None:
        shape = value.shape
        buffer = Buffer(shape.nbytes, None, op.value)
        self._fuser.define(value, whole_view(buffer, shape.dtype, shape.dims))

    def _bitcast_convert(self, value: Instruction, op: ops.BitcastConvert) -> None:
        (operand,) = value.operands
        if operand.shape.dtype.itemsize == op.dtype.itemsize and self._fuser.is_pending(operand):
            self._fuser.add_elementwise(value)
        else:
            self._fuser.define(value, self._mover.bitcast(value, op))

    def _get_tuple_element(self, value: Instruction, op: ops.GetTupleElement) -> None:
        self._fuser.define(value, self._tuples[value.operands[0]][op.index])

    def _kernel(self, value: Instruction, op: ops.Op, updated: int = 0) -> None:
        """The first `updated` operands are the first contents of the outputs."""
        fuser, origins = self._fuser, origins_of([value])
        operands = self._options.kernel_operands(value)
        if operands != value.operands and not all(
            fuser.stored(x) or fuser.is_pending(x) for x in operands
        ):
            operands = value.operands  # A fusion has stored the conversions, but not their sources.
        inputs = list(map(fuser.view, operands))
        if updated:
            # An input that lies in an updated array would keep it alive, so that all of it would
            # have to be copied. A smaller one is set aside instead.
            sizes = {first.buffer.size for first in inputs[:updated]}
            for position, view in enumerate(inputs[updated:], updated):
                if view.buffer.size in sizes and view.size * view.dtype.itemsize < view.buffer.size:
                    inputs[position] = fuser.copied(view, origins)
            outputs = [fuser.copied(first, origins) for first in inputs[:updated]]
        else:
            outputs = [new_view(shape.dtype, shape.dims) for shape in value.shape.leaves()]
        fuser.add_step(Kernel(op, inputs[updated:], outputs, origins, not self._options.optimize))
        if value.shape.is_tuple:
            self._tuples[value] = outputs
        else:
            fuser.define(value, outputs[0])

    def _run(self, value: Instruction, op: Run) -> None:
        fuser, updated = self._fuser, len(op.copies)
        origins = origins_of([x for inner in every_region(op.region) for x in inner.instructions])
        views = [fuser.view(operand) for operand in value.operands]
        # An input that lies in an updated array would keep it alive, so it is set aside.
        arrays = {first.buffer for first in views[:updated]}
        inputs = [
            fuser.copied(view, origins[:1]) if view.buffer in arrays and not view.is_whole else view
            for view in views[updated:]
        ]
        outputs = [
            new_view(x.dtype, x.dims) if copy.is_blank else fuser.copied(x, origins_of([copy.user]))
            for x, copy in zip(views, op.copies)
        ]
        outputs += [new_view(x.dtype, x.dims) for x in value.shape.elements[updated:]]
        outputs += [new_view(x.dtype, x.dims) for call in op.calls for x in handed_over(call)]
        fuser.add_step(Kernel(op, inputs, outputs, origins))
        for each, output in zip(op.outputs, outputs):
            if each is not None:
                fuser.define(each, output)

    def _layer(self, value: Instruction, op: Layer) -> None:
        fuser, origins = self._fuser, origins_of([value])
        views = map(fuser.view, value.operands)
        inputs = [view if view.is_whole else fuser.copied(view, origins) for view in views]
        outputs = self._tuples[value] = [new_view(x.dtype, x.dims) for x in op.shape.elements]
        fuser.add_step(Kernel(op, inputs, outputs, origins))

    def _scatter(self, value: Instruction, op: ops.Scatter) -> None:
        self._kernel(value, op, updated=value.shape.leaf_count)

    def _loop(self, value: Instruction, op: Loop) -> None:
        count = len(op.body.parameters)
        fuser, origins = self._fuser, origins_of([value])
        firsts = [fuser.view(operand) for operand in value.operands][:count]
        filled = filled_by(value) if self._options.optimize else ()
        state = self._tuples[value] = [
            new_view(x.dtype, x.dims) if position in filled else fuser.copied(x, origins)
            for position, x in enumerate(firsts)
        ]
        given = dict(zip(op.body.parameters, state))
        condition, predicate = [], None
        if op.condition is not None:
            lowering = self._nested(op.condition, given)
            (predicate,) = lowering.results
            if predicate.shift is not None:
                predicate = lowering.copied(predicate)
            condition = lowering.finish(kept=[predicate.buffer])
        body = self._nested(op.body, given).finish(state=state)
        fuser.add_step(While(condition, predicate, body, op.trip_count, state, origins))

    def _switch(self, value: Instruction, op: Switch) -> None:
        fuser, origins = self._fuser, origins_of([value])
        index, *_ = [fuser.view(operand) for operand in value.operands]
        outputs = self._tuples[value] = [new_view(s.dtype, s.dims) for s in value.shape.elements]
        # An array that a result starts from is state, as in a loop, so that it is updated in place.
        state: dict[Instruction, View] = {}
        for position, output in enumerate(outputs):
            if self._options.optimize and output.buffer.size >= _LEAST_BYTES_WORTH_UPDATING:
                array = _array_to_update(op, position, lambda x: state.get(x) or fuser.stored(x))
                if array is not None and array not in state:
                    outputs[position] = state[array] = fuser.copied(fuser.view(array), origins)
        branches = [self._nested(branch, state).finish(state=outputs) for branch in op.branches]
        fuser.add_step(Branch(index, branches, outputs, origins))

    _HANDLERS: ClassVar[dict[type, Callable[["RegionLowering", Instruction, Any], None]]] = {
        ops.Iota: lambda self, value, op: self._fuser.add_elementwise(value),
        ops.BitcastConvert: _bitcast_convert,
        ops.Constant: _constant,
        ops.Reshape: lambda self, value, op: self._fuser.add_reshape(value),
        ops.Broadcast: lambda self, value, op: self._fuser.add_broadcast(value, op),
        Fold: lambda self, value, op: self._fuser.add_fold(value, op),
        LookUp: lambda self, value, op: self._fuser.add_look_up(value),
        ops.GetTupleElement: _get_tuple_element,
        ops.Scatter: _scatter,
        Layer: _layer,
        Loop: _loop,
        Run: _run,
        Switch: _switch,
    }


_Stored = Callable[[Instruction], View | None]


def _array_to_update(op: Switch, position: int, stored: _Stored) -> Instruction | None:
    """An outer array that every branch starts from, or a temporary that some branch does."""
    starts = [_before_updates(branch.results[position], stored) for branch in op.branches]
    for array in starts:
        if (view := stored(array)) is not None and view.is_whole:
            is_temporary = view.buffer.argument is None and view.buffer.constant is None
            if is_temporary or set(starts) == {array}:
                return array
    return None


def _before_updates(value: Instruction, stored: _Stored) -> Instruction:
    """Follows a branch's result back through updates, loops and inner branches."""
    while stored(value) is None:
        op = value.op
        if type(op) is ops.DynamicUpdateSlice or type(op) is ops.Scatter:
            value = value.operands[0]
        elif type(op) is not ops.GetTupleElement:
            break
        elif type(inner := value.operands[0].op) is Loop:
            value = value.operands[0].operands[op.index]
        elif type(inner) is Switch:
            value = inner.branches[0].results[op.index]
        else:
            break
    return value
