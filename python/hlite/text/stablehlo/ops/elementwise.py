"""Ops that treat each element alone."""

import math

from hlite.ir import Instruction, Shape, ops
from hlite.ir.numbers import typed_array
from hlite.text.comparisons import comparison, weak_key
from hlite.text.stablehlo.ops.registry import rule
from hlite.text.stablehlo.site import Site

ROWS = {
    f"{dialect}.{opcode.replace('-', '_')}": row
    for opcode, row in ops.ELEMENTWISE.items()
    for dialect in row.dialects
}
"""The operations that are a row of the IR's table."""

# The operands that may be scalars beside arrays.
_SCALAR_OPERANDS = {"stablehlo.clamp": (0, 2), "stablehlo.select": (0,)}


def filled(site: Site, number: complex, shape: Shape) -> Instruction:
    constant = site.emit(ops.Constant.of(typed_array(number, shape.dtype)))
    return site.emit(ops.Broadcast(shape.dims, ()), constant)


@rule(*ROWS)
def _row(site: Site) -> Instruction:
    if site.name not in _SCALAR_OPERANDS:
        return site.apply(ROWS[site.name])
    operands = list(site.take(3))
    dims = operands[1].shape.dims
    for index in _SCALAR_OPERANDS[site.name]:
        if dims and not operands[index].shape.rank:
            operands[index] = site.emit(ops.Broadcast(dims, ()), operands[index])
    return site.emit(ROWS[site.name], *operands)


@rule("compare")
def _compare(site: Site) -> Instruction:
    operands, kind = site.take(2), site.attributes.text("compare_type", "NOTYPE")
    if kind == "WEAKORDER":
        operands, kind = tuple([weak_key(each, site.emit) for each in operands]), "TOTALORDER"
    direction = site.attributes.text("comparison_direction")
    return site.emit(comparison(direction, kind, operands[0].shape.dtype), *operands)


@rule("convert")
def _convert(site: Site) -> Instruction:
    return site.apply(ops.Convert(site.result_type().dtype))


@rule("reduce_precision")
def _reduce_precision(site: Site) -> Instruction:
    """A format without a mantissa has no NaN, so StableHLO gives infinity where HLO keeps it."""
    op = ops.ReducePrecision(*map(site.attributes.integer, ("exponent_bits", "mantissa_bits")))
    rounded = site.apply(op)
    if op.mantissa_bits:
        return rounded
    infinity = filled(site, math.inf, rounded.shape)
    is_nan = site.emit(ops.Compare("NE"), rounded, rounded)
    return site.emit(ROWS["stablehlo.select"], is_nan, infinity, rounded)


@rule("batch_norm_inference", "batch_norm_training", "batch_norm_grad")
def _batch_norm(site: Site) -> Instruction:
    kind = {
        "stablehlo.batch_norm_inference": ops.BatchNormInference,
        "stablehlo.batch_norm_training": ops.BatchNormTraining,
        "stablehlo.batch_norm_grad": ops.BatchNormGrad,
    }[site.name]
    attributes = site.attributes
    return site.apply(kind(attributes.typed("epsilon", float), attributes.integer("feature_index")))
