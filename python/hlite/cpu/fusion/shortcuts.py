"""Quicker ways to the same bits, for a fusion on the CPU."""

from collections.abc import Sequence

import numpy as np

from hlite.ir import C64, C128, PRED, U8, U32, Op
from hlite.ir.ops import Convert
from hlite.ir.ops.internal import Fold
from hlite.kernel.body import Body, Shortcut
from hlite.kernel.division import division_by
from hlite.kernel.primitives import Primitive, primitive
from hlite.kernel.recipes import Application
from hlite.kernel.shortcuts import ROUND_TRIPS
from hlite.lower.steps import Fusion, Node

_LEAST_SIZE_WORTH_RECIPES = 16
_ON_PREDS = {"and": "minimum", "or": "maximum"}


def by_constant(fusion: Fusion, op: Op, operands: tuple[int, ...]) -> Sequence[Application] | None:
    """Divides integers by a constant without dividing, and shifts small ones without widening."""
    is_division = op.opcode in ("divide", "remainder")
    if not is_division and not op.opcode.startswith("shift"):
        return None
    dtype = fusion.nodes[operands[1]].dtype
    if dtype.bits < 8 or (dtype.bits >= 32 and not is_division):
        return None
    if (number := _constant(fusion, fusion.nodes[operands[1]])) is None:
        return None
    if is_division:
        return division_by(op.opcode, dtype, number, False)
    return [Application(primitive(op.opcode.replace("-", "_"), dtype), (0, 1))]


def _constant(fusion: Fusion, node: Node) -> int | None:
    """The integer that the node loads for each of many elements, if it does."""
    if node.op is not None:
        return None
    view = fusion.inputs[node.operands[0]]
    array = view.buffer.constant
    if array is None or view.shift or any(view.strides) or view.size < _LEAST_SIZE_WORTH_RECIPES:
        return None
    first, skipped = divmod(view.offset, array.itemsize)
    return int(
        np.frombuffer(array.flat[first : first + 1].tobytes(), view.dtype.numpy, 1, skipped)[0]
    )


def _part(body: Body, part: Primitive, operands: Sequence[int]) -> int | None:
    source, parts = body.definition(operands[0])
    if source is not primitive("complex", part.result):
        return None
    # Folded and full values share a constant, so it could not say which of the two this is.
    value = parts[part.operation == "imag"]
    return None if value in body.constants else value


SHORTCUTS: dict[Primitive, Shortcut] = {
    **ROUND_TRIPS,
    **{primitive(part, dtype): _part for part in ("real", "imag") for dtype in (C64, C128)},
}


def with_folds_of_bytes(fusion: Fusion) -> Fusion:
    """The extremes of bytes, which `all` and `any` are, need not be widened first."""
    if not any(node.dtype is U32 for node in fusion.nodes):
        return fusion
    nodes = [_fold_of_bytes(fusion.nodes, node) or node for node in fusion.nodes]
    used = {*fusion.roots, *[x for node in nodes if node.op is not None for x in node.operands]}
    for at, node in enumerate(nodes):
        if at not in used and type(node.op) is Convert:  # So that strips need no room for it.
            source = nodes[node.operands[0]].dtype
            nodes[at] = node._replace(op=Convert(source), dtype=source)
    return Fusion(fusion.geometry, nodes, fusion.roots, fusion.inputs, fusion.outputs, ())


def _fold_of_bytes(nodes: Sequence[Node], node: Node) -> Node | None:
    op = node.op
    if type(op) is not Fold or (widened := nodes[node.operands[0]]).op != Convert(U32):
        return None
    dtype = nodes[widened.operands[0]].dtype
    combiner = _ON_PREDS.get(op.combiner, op.combiner) if dtype is PRED else op.combiner
    if dtype not in (PRED, U8) or combiner not in _ON_PREDS.values():
        return None
    start, highest = int(op.start), dtype.integer_range[1]
    if start > highest and (combiner, start) != ("minimum", U32.integer_range[1]):
        return None
    fold = Fold(combiner, op.axes, np.uint8(min(start, highest)), op.dtype)
    return node._replace(op=fold, operands=widened.operands)
