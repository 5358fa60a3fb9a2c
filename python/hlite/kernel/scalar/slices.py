"""Ops that read or write one block of an array. At constant indices, they only move values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import TYPE_CHECKING

from hlite.ir import PRED, S64, DType, Instruction, Shape, ops
from hlite.kernel.scalar.arrays import (
    Array,
    Elements,
    Index,
    Starts,
    moved_positions,
    positions,
)
from hlite.lower.views import new_view

if TYPE_CHECKING:
    from hlite.kernel.scalar.translator import Translator

_AND, _CLAMP, _SELECT = (ops.ELEMENTWISE[name] for name in ("and", "clamp", "select"))


def dynamic_slice(t: Translator, op: ops.DynamicSlice, each: Instruction) -> Array:
    array, *indices = each.operands
    t.memory.check_size(each.shape)
    starts = [start_at(t, t.elements(index)[0], index.shape.dtype) for index in indices]
    elements = t.values[array].elements
    if elements and (places := _known_block(array.shape, op.sizes, starts)):
        return Array(each.shape, [elements[at] for at in places])
    return Array(each.shape, t.memory.read(t.table(array), op.sizes, starts))


def dynamic_update_slice(t: Translator, op: ops.DynamicUpdateSlice, each: Instruction) -> Array:
    array, update, *indices = each.operands
    starts = [start_at(t, t.elements(index)[0], index.shape.dtype) for index in indices]
    block, dims = t.elements(update), update.shape.dims
    if not t.updates.sources(each):
        if places := _known_block(each.shape, dims, starts):
            return Array(each.shape, replaced(t.elements(array), places, block))
        if can_select(each.shape, dims, starts):
            starts = [*map(partial(_clamped, t), starts, each.shape.dims, dims)]
            hits, spread = selection(t, each.shape, dims, starts, block)
            return Array(
                each.shape, t.apply(_SELECT, each.shape.dtype, hits, spread, t.elements(array))
            )
    target = target_of(t, each)
    t.memory.write(target, block, dims, starts)
    return target


def start_at(t: Translator, index: int, dtype: DType) -> Index | int:
    known = t.body.known_integer(index, dtype)
    return Index(index, dtype) if known is None else known


def _known_block(shape: Shape, dims: tuple[int, ...], starts: Starts) -> list[int] | None:
    """The positions of a block's elements, if its starts are constants."""
    first = []
    for start, size, room in zip(starts, dims, shape.dims):
        if size != room and not isinstance(start, int):
            return None
        first.append(min(max(start, 0), room - size) if isinstance(start, int) else 0)
    return positions(new_view(shape.dtype, shape.dims).sliced(first, dims)) if prod(dims) else None


def replaced(elements: Elements, places: Sequence[int], values: Elements) -> Elements:
    elements = elements.copy()
    for at, value in zip(places, values):
        elements[at] = value
    return elements


def can_select(shape: Shape, dims: tuple[int, ...], starts: Starts) -> bool:
    """Whether the block is one place or all of each axis. A select then spares a trip to memory."""
    return 0 not in dims and all(
        size in (1, room) and (isinstance(start, int) or start.dtype.bits >= 32)
        for start, size, room in zip(starts, dims, shape.dims)
    )


def _clamped(t: Translator, start: Index | int, room: int, size: int) -> Index | int:
    if isinstance(start, int) or size == room:
        return min(max(start, 0), room - size) if isinstance(start, int) else 0
    if t.integers.is_at_most(start.value, room - size):
        return start
    low, high = (t.body.integer(bound, start.dtype) for bound in (0, room - size))
    return Index(t.body.apply(_CLAMP, start.dtype, low, start.value, high), start.dtype)


def selection(
    t: Translator, shape: Shape, dims: tuple[int, ...], starts: Starts, block: Elements
) -> tuple[Elements, Elements]:
    """For each element of an array, whether the block covers it, and with what if it does."""
    body, hits = t.body, None
    for axis, (start, size, room) in enumerate(zip(starts, dims, shape.dims)):
        if size == room and start == 0:
            continue
        index, dtype = Index(body.integer(start, S64), S64) if isinstance(start, int) else start
        places = [body.integer(at if size == 1 else 0, dtype) for at in range(room)]
        line = moved_positions(ops.Broadcast(shape.dims, (axis,)), (room,), shape.dims)
        here = t.apply(ops.Compare("EQ"), dtype, [places[at] for at in line], [index] * shape.size)
        hits = t.apply(_AND, PRED, hits, here) if hits else here
    spread = moved_positions(ops.Broadcast(shape.dims, tuple(range(shape.rank))), dims, shape.dims)
    return hits or [body.constant(b"\1")] * shape.size, [block[at] for at in spread]


def target_of(t: Translator, update: Instruction) -> Array:
    if t.updates.sources(update):
        return t.target(update)
    return t.memory.copied(t.values[update.operands[0]])
