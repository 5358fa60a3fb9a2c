"""A fusion's expression graph as a body."""

from collections.abc import Mapping
from typing import NamedTuple

from hlite.ir import S32, S64
from hlite.ir.ops import ELEMENTWISE, Broadcast, Convert, Iota
from hlite.ir.ops.internal import Fold, LookUp, total_dtype
from hlite.kernel.body import Body, Index, Load, Shortcut, Spread, Total
from hlite.kernel.primitives import Primitive
from hlite.kernel.recipes import recipe
from hlite.lower.pieces import Assemble
from hlite.lower.steps import Fusion, Node

_DIVISIONS = frozenset({ELEMENTWISE["divide"], ELEMENTWISE["remainder"]})
_LEAST_SIZE_WORTH_SHORTCUTS = 16


class FusedBody(NamedTuple):
    """Output i is `results[i]`. The `folded` values are the same all along the folded axis.

    The body has no control, and each statement has one output.
    """

    body: Body
    results: list[int]
    folded: set[int]


def translate_fusion(
    fusion: Fusion, shortcuts: Mapping[Primitive, Shortcut] | None = None
) -> FusedBody:
    body, nodes = Body(shortcuts), fusion.nodes
    values: list[int] = []
    folded: set[int] = set()
    for op, operands, dtype, is_folded in nodes:
        first = len(body.dtypes)
        if op is None:
            value = body.define(Load(operands[0]), dtype)
        elif type(op) is Fold:
            source = nodes[operands[0]].dtype
            total = total_dtype(op.combiner, source)
            inputs = values[operands[0]], body.constant(op.start.tobytes())
            value = body.apply(Convert(dtype), total, body.define(Total(op, source), total, inputs))
        elif type(op) is Broadcast:
            value = body.define(Spread(), dtype, (values[operands[0]],))
        elif type(op) is Assemble or type(op) is LookUp:
            value = body.define(op, dtype, [values[x] for x in operands])
        elif type(op) is Iota:
            counter = S32 if op.shape.size < 1 << 31 else S64
            value = body.apply(Convert(dtype), counter, body.define(Index(), counter))
        else:
            sources = [values[x] for x in operands]
            if shortcuts and dtype.is_integer and op in _DIVISIONS:
                sources[1] = _as_constant(body, fusion, nodes[operands[1]]) or sources[1]
            value = body.follow(recipe(op, nodes[operands[-1]].dtype), sources)
        values.append(value)
        if is_folded:
            folded.update(range(first, len(body.dtypes)))
    return FusedBody(body, [values[root] for root in fusion.roots], folded)


def _as_constant(body: Body, fusion: Fusion, node: Node) -> int | None:
    """If the node loads one constant for every element. It is never the body's first value."""
    if node.op is not None:
        return None
    view = fusion.inputs[node.operands[0]]
    array = view.buffer.constant
    if array is None or view.shift or any(view.strides) or view.size < _LEAST_SIZE_WORTH_SHORTCUTS:
        return None
    first, skipped = divmod(view.offset, array.itemsize)
    return body.constant(array.flat[first : first + 1].tobytes()[skipped:][: view.dtype.itemsize])
