"""Brings dots, convolutions and triangular systems to the element types that their kernels have."""

import dataclasses
from typing import Any

from hlite.ir import F32, F64, PRED, S32, S64, U32, U64, Computation, DType, Instruction, ops
from hlite.passes.decompose.registry import decomposition
from hlite.passes.graphs import applied, converted, elementwise, parameters_like, widened


def accumulator_type(result: DType, lhs: DType, rhs: DType) -> DType:
    """The real type to sum in. Integers may be wider than the result, since both only wrap."""
    parts = result.real, lhs.real, rhs.real
    if F64 in parts:
        return F64
    if result is PRED or any(part.is_float for part in parts):
        return F32  # A count of true products never rounds back to zero.
    return result if result in (U32, S64, U64) else S32


@decomposition(ops.Dot, ops.Convolution)
def contract_in_accumulator_type(instruction: Instruction) -> Computation | None:
    """Widens the operands and rounds the result once. A complex product takes four real ones."""
    result = instruction.shape.dtype
    lhs_type, rhs_type = (operand.shape.dtype for operand in instruction.operands)
    wide = accumulator_type(result, lhs_type, rhs_type)
    if result is lhs_type is rhs_type is wide:
        return None
    op: Any = instruction.op
    op, parameters = dataclasses.replace(op, dtype=wide), parameters_like(instruction)
    lhs, rhs = [[converted(part, wide) for part in _parts(each)] for each in parameters]
    products = [applied(op, x, y) for x in lhs for y in rhs]
    if len(products) == 4:
        reals, real_by_imaginary, imaginary_by_real, imaginaries = products
        products = [
            elementwise("subtract", reals, imaginaries),
            elementwise("add", real_by_imaginary, imaginary_by_real),
        ]
    total = elementwise("complex", *products) if len(products) == 2 else products[0]
    return Computation.from_root(op.opcode, parameters, converted(total, result))


def _parts(value: Instruction) -> list[Instruction]:
    if not value.shape.dtype.is_complex:
        return [value]
    return [elementwise("real", value), elementwise("imag", value)]


@decomposition(ops.Cholesky, ops.TriangularSolve)
def solve_in_single_precision(instruction: Instruction) -> Computation | None:
    """Narrow floats compute in f32, and are rounded once."""
    result = instruction.shape.dtype
    if result.bits >= F32.bits:
        return None
    op, parameters = instruction.op, parameters_like(instruction)
    return Computation.from_root(op.opcode, parameters, widened(op, parameters, F32))
