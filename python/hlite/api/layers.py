"""Compiles a model's layer once, for all the calls that differ only in their weights."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from hlite.cpu.plan import LOWERING, encode_steps
from hlite.ir import U8, Computation, Instruction, Op, Shape, ops, post_order
from hlite.ir.copying import copy_graph, copy_of, parameters_for
from hlite.ir.flat import BoundParameter, HostCall, Layer, Loop, Region, Switch
from hlite.lower.schedule import make_schedule
from hlite.passes.graphs import applied

# A call would store what could be fused, and running takes longer than compiling by then.
_LARGEST_PASSED = 1 << 18
_MOST_OPS_AN_OPERAND = 32
# These gain from what is around them: by updates in place, by layouts, or by keeping their order.
_BETTER_INLINED = (
    *(HostCall, Loop, Switch),
    *(ops.Convolution, ops.DynamicUpdateSlice, ops.RaggedDot, ops.Scatter),
)

_Compiled = tuple[Layer, list[int]]
"""The op, and the positions of the arrays that it takes."""


class LayerCompiler:
    """The compiler sees no value of a layer's weights, so its steps are right for any."""

    def __init__(
        self,
        layers: Iterable[Computation],
        flatten: Callable[[Computation], Region],
        arrange: Callable[[Region], None],
    ) -> None:
        self._layers = {x for x in layers if all(each.shape.is_array for each in x.parameters)}
        self._flatten, self._arrange = flatten, arrange
        self._compiled: dict[Hashable, _Compiled | None] = {}
        self._are_fixed: dict[Instruction, bool] = {}

    def call(
        self, layer: Computation, operands: Sequence[Instruction]
    ) -> tuple[Layer, tuple[Instruction, ...]] | None:
        """An op and its operands, for a call on flat `operands`. None if it is to be inlined."""
        if layer not in self._layers:
            return None
        values = post_order(operands, lambda x: x.operands if self._is_taken_in(x) else ())
        places = {each: position for position, each in enumerate(values)}
        arrays, parts = [], list[Hashable]()
        for each in values:
            if self._is_taken_in(each):
                parts.append((each.op.lookup_key, *map(places.get, each.operands)))
            else:
                parts.append((each.shape, type(each.op) is ops.Constant))
                arrays.append(each)
        is_large = any(each.operands and each.shape.size > _LARGEST_PASSED for each in arrays)
        if not is_large and len(values) <= _MOST_OPS_AN_OPERAND * len(operands):
            if (key := (layer, *map(places.get, operands), *parts)) not in self._compiled:
                self._compiled[key] = self._compile(layer, operands, values, arrays)
            if compiled := self._compiled[key]:
                return compiled[0], tuple([arrays[position] for position in compiled[1]])
        self._layers.remove(layer)
        return None

    def _is_taken_in(self, value: Instruction) -> bool:
        """Whether the layer gets a copy of it, since products read through such ops."""
        op = value.op
        if type(op) is ops.Constant:
            return value.shape.size == 1
        return op.is_view or type(op) is ops.Convert or self._is_fixed(value)

    def _is_fixed(self, value: Instruction) -> bool:
        """Whether it follows from constants, as decoded weights and a causal mask do."""
        known = self._are_fixed
        if value not in known:
            for each in post_order(
                [value], lambda x: x.operands if _is_plain(x.op) and x not in known else ()
            ):
                known[each] = _is_plain(each.op) and all(map(known.get, each.operands))
        return known[value]

    def _compile(
        self,
        layer: Computation,
        operands: Sequence[Instruction],
        values: list[Instruction],
        arrays: list[Instruction],
    ) -> _Compiled | None:
        parameters = parameters_for(arrays)
        copies = copy_graph(values, zip(arrays, parameters), copy_of)
        root = applied(ops.Call(layer), *[copies[each] for each in operands])
        body = self._flatten(Computation.from_root(layer.name, parameters, root))
        kinds = {type(each.op) for each in body.instructions}
        if ops.Dot not in kinds or not kinds.isdisjoint(_BETTER_INLINED):
            return None
        for position, (parameter, array) in enumerate(zip(body.parameters, arrays)):
            if type(array.op) is ops.Constant:
                parameter.op = BoundParameter(position, parameter.shape)
        self._arrange(body)
        if not all(map(_ends_a_layer, body.results)):
            return None
        used = {x for each in body.instructions for x in each.operands}
        positions = [position for position, each in enumerate(body.parameters) if each in used]
        body.parameters = [body.parameters[position] for position in positions]
        shapes = [each.shape for each in body.results]
        schedule = make_schedule(body, LOWERING)
        shape = Shape.tuple_of([*shapes, Shape(U8, (schedule.arena_bytes,))])
        return Layer(tuple(encode_steps(schedule.steps, {})), shape), positions


def _is_plain(op: Op) -> bool:
    return op.is_view or op.is_elementwise or type(op) in (ops.Concatenate, ops.Constant, ops.Iota)


def _ends_a_layer(result: Instruction) -> bool:
    """Whether the next layer's products are sure to get the methods that they would if inlined."""
    op, dtype = result.op, result.shape.dtype
    widens = type(op) is ops.Convert and dtype.bits > result.operands[0].shape.dtype.bits
    return op.is_elementwise and not widens
