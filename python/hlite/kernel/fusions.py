"""A fusion's expression graph as a body."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from hlite.ir import S32, S64, Op
from hlite.ir.ops import Broadcast, Convert, Iota
from hlite.ir.ops.internal import Fold, LookUp, total_dtype
from hlite.kernel.body import Body, Index, Load, Shortcut, Spread, Total
from hlite.kernel.primitives import Primitive
from hlite.kernel.recipes import Application, recipe
from hlite.lower.pieces import Assemble
from hlite.lower.steps import Fusion

OwnRecipes = Callable[[Fusion, Op, tuple[int, ...]], Sequence[Application] | None]
"""A device's own recipe for an op on some nodes of a fusion, if it has one."""


class FusedBody(NamedTuple):
    """Output i is `results[i]`. The `folded` values are the same all along the folded axis.

    The body has no control, and each statement has one output.
    """

    body: Body
    results: list[int]
    folded: set[int]


def translate_fusion(
    fusion: Fusion,
    shortcuts: Mapping[Primitive, Shortcut] | None = None,
    on_integers: OwnRecipes | None = None,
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
            applications = (
                on_integers(fusion, op, operands) if on_integers and dtype.is_integer else None
            )
            applications = applications or recipe(op, nodes[operands[-1]].dtype)
            value = body.follow(applications, [values[x] for x in operands])
        values.append(value)
        if is_folded:
            folded.update(range(first, len(body.dtypes)))
    return FusedBody(body, [values[root] for root in fusion.roots], folded)
