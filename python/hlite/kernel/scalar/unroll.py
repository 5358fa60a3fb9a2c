"""Ops on arrays in registers, written out element by element."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from hlite.ir import F32, F64, S64, DType, Instruction, Op, Shape, ops
from hlite.ir.ops.internal import Fold, total_dtype
from hlite.kernel.body import Body
from hlite.kernel.primitives import primitive
from hlite.kernel.recipes import recipe
from hlite.kernel.scalar.arrays import NotScalar
from hlite.lower.fuser import fold_geometry

if TYPE_CHECKING:
    from hlite.kernel.scalar.translator import Translator

Elements = list[int]


def _grid(elements: Elements, shape: Shape) -> np.ndarray:
    return np.array(elements, np.int64).reshape(shape.dims)


def grouped(elements: Elements, shape: Shape, *groups: tuple[int, ...]) -> Any:
    """Nested lists with a level a group of axes. Axes in no group come before the last group."""
    rest = tuple(axis for axis in range(shape.rank) if not any(axis in each for each in groups))
    levels = (*groups[:-1], rest, groups[-1])
    lengths = [prod(shape.dims[axis] for axis in level) for level in levels]
    return _grid(elements, shape).transpose(sum(levels, ())).reshape(lengths).tolist()


def _converted(body: Body, elements: Elements, source: DType, target: DType) -> Elements:
    return body.follow_all(recipe(ops.Convert(target), source), (elements,))


def elementwise(t: Translator, op: Op, instruction: Instruction, *operands: Elements) -> Elements:
    if len(operands[0]) != instruction.shape.size:
        raise NotScalar("it has a bitcast between widths")
    return t.body.follow_all(recipe(op, instruction.operands[-1].shape.dtype), operands)


def _iota(t: Translator, op: ops.Iota, instruction: Instruction) -> Elements:
    body, shape = t.body, instruction.shape
    indices = body.constant_array(np.indices(shape.dims, np.int64)[op.axis])
    return _converted(body, indices, S64, shape.dtype)


def _concatenate(
    t: Translator, op: ops.Concatenate, instruction: Instruction, *pieces: Elements
) -> Elements:
    rows = prod(instruction.shape.dims[: op.axis])
    joined = []
    for row in range(rows):
        for piece in pieces:
            joined += piece[row * len(piece) // rows : (row + 1) * len(piece) // rows]
    return joined


def _pad(
    t: Translator, op: ops.Pad, instruction: Instruction, operand: Elements, value: Elements
) -> Elements:
    source = instruction.operands[0].shape
    padded = np.full(instruction.shape.dims, value[0], np.int64)
    for index, element in zip(np.ndindex(source.dims), operand):
        target = tuple(low + i * (gap + 1) for i, low, gap in zip(index, op.low, op.interior))
        if all(0 <= i < dim for i, dim in zip(target, padded.shape)):
            padded[target] = element
    return list(map(int, padded.flat))


def _fold(t: Translator, op: Fold, instruction: Instruction, operand: Elements) -> Elements:
    body, source, add_up = t.body, instruction.operands[0].shape, t.machine.add_up
    dtype = total_dtype(op.combiner, source.dtype)
    combine = recipe(ops.ELEMENTWISE[op.combiner], dtype)
    start = [body.constant(op.start.tobytes())] * instruction.shape.size
    lines = grouped(_converted(body, operand, source.dtype, dtype), source, op.axes)
    terms = list(map(list, zip(*lines)))

    def combined(a: Elements, b: Elements) -> Elements:
        return body.follow_all(combine, (a, b))

    if op.combiner == "add" and dtype.is_float and add_up and terms:
        geometry = fold_geometry(source.dims, [axis in op.axes for axis in range(source.rank)])
        assert geometry is not None
        totals = add_up(combined, start, terms, source.dtype.itemsize, geometry.inner)
    else:
        totals = reduce(combined, terms, start)
    return _converted(body, totals, dtype, op.dtype)


def _dot(
    t: Translator, op: ops.Dot, instruction: Instruction, lhs: Elements, rhs: Elements
) -> Elements:
    left, right = (operand.shape for operand in instruction.operands)
    if not left.dtype is right.dtype is op.dtype or (op.dtype.is_float and op.dtype.bits < 32):
        raise NotScalar("it has a dot of mixed or narrow types")
    body, dtype = t.body, op.dtype
    totals = [body.constant(bytes(dtype.itemsize))] * instruction.shape.size
    if not lhs or not rhs:
        return totals
    rows = np.array(grouped(lhs, left, op.lhs_batch_dims, op.lhs_contracting_dims))
    columns = np.array(grouped(rhs, right, op.rhs_batch_dims, op.rhs_contracting_dims))
    factors = np.broadcast_arrays(rows[:, :, None], columns[:, None])
    for a, b in zip(*[each.reshape(len(totals), -1).T.tolist() for each in factors]):
        if dtype in (F32, F64):
            totals = body.compute_all(primitive("dot_step", dtype), (a, b, totals))
        else:
            products = body.follow_all(recipe(ops.ELEMENTWISE["multiply"], dtype), (a, b))
            totals = body.follow_all(recipe(ops.ELEMENTWISE["add"], dtype), (products, totals))
    return totals


UNROLLERS: dict[type[Op], Callable[..., Elements]] = {
    ops.Concatenate: _concatenate,
    ops.Dot: _dot,
    ops.Iota: _iota,
    ops.Pad: _pad,
    Fold: _fold,
}
"""Each takes the translator, the op, its instruction and the operands' elements."""
