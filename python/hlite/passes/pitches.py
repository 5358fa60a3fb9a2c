"""Moves the rows of a matrix apart, where a loop multiplies a few rows by it at every trip.

Such a product reads the matrix where it lies, a band of columns at a time. If its rows are a
multiple of a large power of two apart, a band falls into a few sets of the cache, and is evicted.
"""

import numpy as np

from hlite.ir import F32, F64, Instruction, Shape, ops
from hlite.ir.flat import Loop, Region, every_region
from hlite.passes.graphs import applied
from hlite.passes.prune import prune

_CROWDED_BYTES, _GAP_BYTES = 2048, 64
_LEAST_BYTES, _MOST_BYTES = 64 << 10, 16 << 20
_MOST_ROWS, _FEWEST_TRIPS = 12, 16


def spread_rows(top: Region) -> None:
    """Changes `top` in place."""
    has_changed = False
    for region in every_region(top):
        spread = {
            each: _spread_for(each.op)
            for each in region.instructions
            if type(each.op) is Loop and (each.op.trip_count or _FEWEST_TRIPS) >= _FEWEST_TRIPS
        }
        if any(spread.values()):
            old = region.instructions
            region.instructions = [x for each in old for x in (*spread.get(each, ()), each)]
            has_changed = True
    if has_changed:
        prune(top)


def _spread_for(loop: Loop) -> list[Instruction]:
    """Gives the instructions that must come before the loop."""
    dots = [each for each in loop.body.instructions if _has_crowded_rows(each)]
    own = {*loop.body.parameters, *loop.body.instructions} if dots else set()
    added: dict[Instruction, list[Instruction]] = {}
    for dot in dots:
        rows, matrix = dot.operands
        if matrix not in own:
            if matrix not in added:
                added[matrix] = _spread(matrix)
            dot.operands = rows, added[matrix][-1]
    return [x for each in added.values() for x in each]


def _has_crowded_rows(value: Instruction) -> bool:
    """A constant is packed, and one that is computed may be read in its narrow form."""
    op = value.op
    if type(op) is not ops.Dot or op.rhs_contracting_dims != (0,) or op.rhs_batch_dims:
        return False
    rows, matrix = [each.shape for each in value.operands]
    return (
        type(value.operands[1].op) in (ops.Parameter, ops.GetTupleElement)
        and matrix.rank == 2
        and matrix.dtype in (F32, F64)
        and _LEAST_BYTES <= matrix.nbytes <= _MOST_BYTES
        and matrix.dims[1] * matrix.dtype.itemsize % _CROWDED_BYTES == 0
        and rows.size <= _MOST_ROWS * matrix.dims[0]
    )


def _spread(matrix: Instruction) -> list[Instruction]:
    dtype, dims = matrix.shape.dtype, matrix.shape.dims
    zero = applied(ops.Constant(np.zeros((), dtype.numpy), Shape(dtype)))
    wider = applied(ops.Pad((0, 0), (0, _GAP_BYTES // dtype.itemsize), (0, 0)), matrix, zero)
    added = [zero, wider, applied(ops.Slice((0, 0), dims, (1, 1)), wider)]
    for each in added:
        each.origin = matrix.origin
    return added
