"""Dots with a matrix that a loop never changes, such as the weights of a recurrent network.

The matrix is laid out once, before the loop, with a row for each term. A dot is then a short loop
over those rows, so neither its code nor the time to compile it grows with the matrix.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hlite.ir import Instruction, Shape, ops
from hlite.kernel.body import Block
from hlite.kernel.primitives import primitive
from hlite.kernel.scalar.arrays import Array, Elements, grid
from hlite.kernel.scalar.control import counting

if TYPE_CHECKING:
    from hlite.kernel.scalar.translator import Translator

_VECTOR_BYTES = 32
_MOST_SUMS = 12  # Vectors of them, which must leave a few registers free.
_MOST_ROWS = 4


def dot_by_rows(t: Translator, op: ops.Dot, each: Instruction, side: int) -> Array:
    """The operand at `side` is the matrix, with one axis of terms and one other."""
    matrix, other = each.operands[side], each.operands[1 - side]
    terms = op.lhs_contracting_dims, op.rhs_contracting_dims
    (axis,), (other_axis,) = terms[side], terms[1 - side]
    length, count = matrix.shape.dims[axis], matrix.shape.dims[1 - axis]
    weights = _weights(t, matrix, axis)
    factors = np.moveaxis(
        grid(t.memory.all_elements(t.values[other]), other.shape.dims), other_axis, -1
    )
    factors = factors.reshape(-1, length)
    rows = t.memory.add_local(other.shape.with_dims(factors.shape))
    t.memory.write(rows, factors.ravel().tolist(), factors.shape, ())

    lanes = _VECTOR_BYTES // op.dtype.itemsize
    totals = np.empty((len(factors), weights.shape.dims[1]), np.int64)
    for down in _even_parts(len(factors), _MOST_ROWS):
        for vectors in _even_parts(totals.shape[1] // lanes, _MOST_SUMS // len(down)):
            across = range(vectors.start * lanes, vectors.stop * lanes)
            block = _block(t, rows, down, weights, across, _MOST_SUMS // (len(down) * len(vectors)))
            totals[down.start : down.stop, across.start : across.stop] = grid(
                block, (len(down), -1)
            )
    totals = totals[:, :count]
    return Array(each.shape, (totals if side else totals.T).ravel().tolist())


def _even_parts(total: int, most: int) -> list[range]:
    count = -(-total // most)
    return [range(total * n // count, total * (n + 1) // count) for n in range(count)]


def _weights(t: Translator, matrix: Instruction, axis: int) -> Array:
    """One that the program itself computes must be laid out where it is used."""
    if not t.memory.is_input(t.values[matrix]):
        return _lay_out(t, t.table(matrix), axis)
    if (matrix, axis) not in t.laid_out:
        copying = Block()
        with t.body.inside(copying):
            t.laid_out[matrix, axis] = _lay_out(t, t.values[matrix], axis)
        t.memory.before_loops(copying)
    return t.laid_out[matrix, axis]


def _lay_out(t: Translator, matrix: Array, axis: int) -> Array:
    """Each row is filled up to whole vectors."""
    body, memory, dims, dtype = t.body, t.memory, matrix.shape.dims, matrix.shape.dtype
    count = dims[1 - axis]
    spare = [body.constant(bytes(dtype.itemsize))] * (-count % (_VECTOR_BYTES // dtype.itemsize))
    weights = memory.add_local(Shape(dtype, (dims[axis], count + len(spare))))
    with counting(t, dims[axis], 1) as (row, _):
        block, starts = ((count, 1), (0, row)) if axis else ((1, count), (row, 0))
        line = memory.read(matrix, block, starts) + spare
        memory.write(weights, line, (1, len(line)), (row, 0))
    return weights


def _block(
    t: Translator, rows: Array, down: range, weights: Array, across: range, most_chains: int
) -> Elements:
    """The results for some rows and some columns. Where those are few, each has several sums."""
    body, memory, dtype, width = t.body, t.memory, weights.shape.dtype, len(across)
    length, step = weights.shape.dims[0], primitive("dot_step", dtype)
    chains = max(n for n in (1, 2, 4) if n <= most_chains and length % n == 0)
    variables = [body.new_values(dtype, len(down) * width) for _ in range(chains)]
    flat = [x for chain in variables for x in chain]
    body.assign(flat, [body.constant(bytes(dtype.itemsize))] * len(flat))
    with counting(t, length, 4) as (first, at_once):
        factors = memory.read(rows, (len(down), at_once), (down.start, first))
        lines = memory.read(weights, (at_once, width), (first, across.start))
        sums = variables.copy()
        for n in range(at_once):
            spread = [x for x in factors[n::at_once] for _ in across]
            line = lines[n * width : (n + 1) * width] * len(down)
            sums[n % chains] = body.compute_all(step, (spread, line, sums[n % chains]))
        body.assign(flat, [x for chain in sums for x in chain])
    while len(variables) > 1:
        pairs = zip(variables[::2], variables[1::2])
        variables = [t.apply(ops.ELEMENTWISE["add"], dtype, *pair) for pair in pairs]
    return variables[0]
