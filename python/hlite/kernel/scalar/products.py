"""Small dots and triangular solves, as statements that each take many products side by side."""

from __future__ import annotations

from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hlite.ir import F32, F64, Instruction, ops
from hlite.kernel.primitives import primitive
from hlite.kernel.scalar.arrays import Array, Elements, NotScalar, grid, positions
from hlite.kernel.scalar.matrices import dot_by_rows
from hlite.lower.operands import solve_views
from hlite.lower.runs import weights_side
from hlite.lower.steps import Kernel
from hlite.lower.views import new_view

if TYPE_CHECKING:
    from hlite.kernel.scalar.translator import Translator

_ADD, _MULTIPLY = ops.ELEMENTWISE["add"], ops.ELEMENTWISE["multiply"]
_SUBTRACT, _DIVIDE = ops.ELEMENTWISE["subtract"], ops.ELEMENTWISE["divide"]
_LANES = 8
_BUSY_BYTES = 256  # So many sums hide how long a step takes, and still fit in registers.
_SHORTEST_CHAIN = 4

_Step = tuple[list[int], list[int]]


class _Order(NamedTuple):
    """Each step has the positions of its factors in both operands, where -1 stands for a zero.

    A block of steps gives some of the results. Its steps take turns among `chains` sets of sums,
    in each of which a result has `width` sums.
    """

    blocks: list[list[_Step]]
    chains: int
    width: int


def dot(t: Translator, op: ops.Dot, each: Instruction) -> Array:
    left, right = (operand.shape for operand in each.operands)
    body, dtype, shape = t.body, op.dtype, each.shape
    if not left.dtype is right.dtype is dtype or (dtype.is_float and dtype.bits < 32):
        raise NotScalar("it has a dot of mixed or narrow types")
    t.memory.check_size(shape)
    zero = [body.constant(bytes(dtype.itemsize))]
    if not left.size:
        return Array(shape, zero * shape.size)
    if shape.size * prod([left.dims[axis] for axis in op.lhs_contracting_dims]) > t.most_values:
        raise NotScalar(f"it has a dot of {left} and {right}")
    side = weights_side(op, each)
    if side is not None and t.is_invariant(each.operands[side]):
        return dot_by_rows(t, op, each, side)
    lhs, rhs = (t.memory.all_elements(t.values[operand]) + zero for operand in each.operands)
    # What a loop leaves as it is can be transposed before the loop.
    is_fixed = t.is_invariant(max(each.operands, key=lambda operand: operand.shape.size))
    blocks, chains, width = _order(op, left.dims, right.dims, is_fixed)
    totals = []
    for steps in blocks:
        sums = [zero * len(steps[0][0])] * chains
        for number, (in_lhs, in_rhs) in enumerate(steps):
            a, b, chain = [lhs[at] for at in in_lhs], [rhs[at] for at in in_rhs], number % chains
            if dtype is F32 or dtype is F64:
                sums[chain] = body.compute_all(primitive("dot_step", dtype), (a, b, sums[chain]))
            else:
                sums[chain] = t.apply(_ADD, dtype, t.apply(_MULTIPLY, dtype, a, b), sums[chain])
        while len(sums) > 1:
            sums = [t.apply(_ADD, dtype, *pair) for pair in zip(sums[::2], sums[1::2])]
        (lanes,), half = sums, width
        while half := half // 2:
            lanes = t.apply(_ADD, dtype, _halves(lanes, half, 0), _halves(lanes, half, half))
        totals += lanes
    return Array(shape, totals)


def _halves(sums: Elements, length: int, first: int) -> Elements:
    return [x for at in range(first, len(sums), 2 * length) for x in sums[at : at + length]]


@lru_cache(maxsize=256)
def _order(op: ops.Dot, left: tuple[int, ...], right: tuple[int, ...], is_fixed: bool) -> _Order:
    rows = _matrices(left, op.lhs_batch_dims, op.lhs_contracting_dims)
    columns = _matrices(right, op.rhs_batch_dims, op.rhs_contracting_dims)
    length, busy_lanes = rows.shape[2], _BUSY_BYTES // op.dtype.itemsize
    a, b = (x.reshape(-1, length) for x in np.broadcast_arrays(rows[:, :, None], columns[:, None]))
    width = 1
    if length >= _LANES:
        has_vector = 1 in (rows.shape[1], columns.shape[1])
        lies_along_terms = not is_fixed and a[0, 1] - a[0, 0] == b[0, 1] - b[0, 0] == 1
        if (has_vector and lies_along_terms) or length >= _SHORTEST_CHAIN * len(a):
            width = _LANES
            spare = np.full((len(a), -length % width), -1)
            a, b = np.hstack([a, spare]), np.hstack([b, spare])
    count, chains = a.shape[1] // width, 1
    while 2 * chains * len(a) * width <= busy_lanes and count >= 2 * chains * _SHORTEST_CHAIN:
        chains *= 2
    in_lhs, in_rhs = (x.reshape(-1, count, width).swapaxes(0, 1).reshape(count, -1) for x in (a, b))
    lanes = in_lhs.shape[1]
    firsts = range(0, max(lanes - busy_lanes // 2, 1), busy_lanes)  # A short rest joins the last.
    blocks = [
        [*zip(in_lhs[:, first:last].tolist(), in_rhs[:, first:last].tolist())]
        for first, last in zip(firsts, [*firsts[1:], lanes])
    ]
    return _Order(blocks, chains, width)


def _matrices(dims: tuple[int, ...], batch: tuple[int, ...], terms: tuple[int, ...]) -> np.ndarray:
    """The positions of an operand's elements, as [batch, free, terms]."""
    free = [axis for axis in range(len(dims)) if axis not in batch and axis not in terms]
    lengths = [prod([dims[axis] for axis in axes]) for axes in (batch, free, terms)]
    return np.arange(prod(dims)).reshape(dims).transpose([*batch, *free, *terms]).reshape(lengths)


def triangular_solve(t: Translator, op: ops.TriangularSolve, each: Instruction) -> Array:
    """Substitution, a row of every system at a time."""
    dtype = each.shape.dtype
    if dtype.is_complex:
        raise NotScalar("it has a triangular solve of complex numbers")
    lhs, rhs = map(t.elements, each.operands)
    triangles, rows = _system(op, *[operand.shape.dims for operand in each.operands])
    solved: list[Elements] = []
    result = rhs.copy()
    for row, (weights, places) in enumerate(zip(triangles, rows)):
        values = [rhs[at] for at in places]
        for column, known in zip(weights, solved):
            product = t.apply(_MULTIPLY, dtype, [lhs[at] for at in column], known)
            values = t.apply(_SUBTRACT, dtype, values, product)
        if not op.unit_diagonal:
            values = t.apply(_DIVIDE, dtype, values, [lhs[at] for at in weights[row]])
        solved.append(values)
        for at, value in zip(places, values):
            result[at] = value
    return Array(each.shape, result)


@lru_cache(maxsize=64)
def _system(
    op: ops.TriangularSolve, left: tuple[int, ...], right: tuple[int, ...]
) -> tuple[list[list[list[int]]], list[list[int]]]:
    """Positions in a lower triangle by [row, column, lane], and in the other by [row, lane]."""
    given = [new_view(F32, dims) for dims in (left, right)]
    _, a, b = solve_views(op, Kernel(op, given, given[1:], ()))
    size, columns = b.dims[-2:]
    triangles = grid(positions(a), (-1, size, size)).transpose(1, 2, 0).repeat(columns, 2)
    rows = grid(positions(b), (-1, size, columns)).swapaxes(0, 1).reshape(size, -1)
    return triangles.tolist(), rows.tolist()
