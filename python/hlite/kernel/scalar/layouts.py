"""Ops that only lay elements out, and take no statements."""

from __future__ import annotations

from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from hlite.ir import S64, Instruction, ops
from hlite.kernel.scalar.arrays import Array

if TYPE_CHECKING:
    from hlite.kernel.scalar.translator import Translator


def iota(t: Translator, op: ops.Iota, each: Instruction) -> Array:
    shape = each.shape
    t.memory.check_size(shape)
    indices = t.body.constant_array(np.indices(shape.dims, np.int64)[op.axis])
    return Array(shape, t.apply(ops.Convert(shape.dtype), S64, indices))


def concatenate(t: Translator, op: ops.Concatenate, each: Instruction) -> Array:
    t.memory.check_size(each.shape)
    pieces, rows = [*map(t.elements, each.operands)], prod(each.shape.dims[: op.axis])
    joined = []
    for row in range(rows):
        for piece in pieces:
            joined += piece[row * len(piece) // rows : (row + 1) * len(piece) // rows]
    return Array(each.shape, joined)


def pad(t: Translator, op: ops.Pad, each: Instruction) -> Array:
    t.memory.check_size(each.shape)
    array, filler = each.operands
    elements = t.elements(array) + t.elements(filler)
    places = _padded_positions(op, array.shape.dims, each.shape.dims)
    return Array(each.shape, [elements[at] for at in places])


@lru_cache(maxsize=1024)
def _padded_positions(op: ops.Pad, source: tuple[int, ...], dims: tuple[int, ...]) -> list[int]:
    """For each element of the result, which of the operand's it is, or else -1."""
    found = [0]
    for before, after, low, gap in zip(source, dims, op.low, op.interior):
        places = {low + index * (gap + 1): index for index in range(before)}
        line = [places.get(place, -1) for place in range(after)]
        found = [-1 if min(row, at) < 0 else row * before + at for row in found for at in line]
    return found
