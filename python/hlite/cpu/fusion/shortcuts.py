"""Quicker ways to the same bits, for a fusion on the CPU."""

from collections.abc import Sequence

import numpy as np

from hlite.ir import C64, C128, F32, PRED, S32, S64, U8, U32, U64, integer_dtype
from hlite.ir.ops import Convert
from hlite.ir.ops.internal import Fold
from hlite.kernel.body import Body, Shortcut
from hlite.kernel.division import division_by
from hlite.kernel.primitives import Primitive, primitive
from hlite.kernel.shortcuts import ROUND_TRIPS
from hlite.lower.steps import Fusion, Node

_ON_PREDS = {"and": "minimum", "or": "maximum"}


def _divide_by_constant(body: Body, divide: Primitive, operands: Sequence[int]) -> int | None:
    dtype, source = divide.result, body.definition(operands[0])[0]
    is_natural = source is not None and source.name.startswith("extend.u")
    divisor = body.known_integer(operands[1], dtype) or 0
    applications = division_by(divide.operation, dtype, divisor, is_natural)
    return None if applications is None else body.follow(applications, operands)


def _extend_constant(body: Body, extend: Primitive, operands: Sequence[int]) -> int | None:
    number = body.known_integer(operands[0], extend.operands[0])
    return None if number is None else body.integer(number, extend.result)


def _part(body: Body, part: Primitive, operands: Sequence[int]) -> int | None:
    source, parts = body.definition(operands[0])
    if source is not primitive("complex", part.result):
        return None
    return parts[part.operation == "imag"]


def _conjugate(body: Body, _: Primitive, operands: Sequence[int]) -> int | None:
    """A c64 is 64 bits, the highest of which is the sign of its imaginary part."""
    (real, whole), (negate, negated) = map(body.definition, operands)
    if real is not primitive("real", C64) or negate is not primitive("negate", F32):
        return None
    if body.definition(negated[0]) != (primitive("imag", C64), whole):
        return None
    return body.compute(primitive("xor", U64), (*whole, body.integer(1 << 63, U64)))


SHORTCUTS: dict[Primitive, Shortcut] = {
    **ROUND_TRIPS,
    **{
        primitive(operation, dtype): _divide_by_constant
        for operation in ("divide", "remainder")
        for dtype in (S32, U32, S64, U64)
    },
    **{
        primitive("extend", integer_dtype(bits, signed=signed), U32): _extend_constant
        for bits in (8, 16)
        for signed in (False, True)
    },
    **{primitive(part, dtype): _part for part in ("real", "imag") for dtype in (C64, C128)},
    primitive("complex", F32): _conjugate,
}


def with_folds_of_bytes(fusion: Fusion) -> Fusion:
    """The extremes of bytes, which `all` and `any` are, need not be widened first."""
    nodes = [_fold_of_bytes(fusion.nodes, node) or node for node in fusion.nodes]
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
