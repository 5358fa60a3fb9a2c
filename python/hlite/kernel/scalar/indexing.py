"""Ops that read or write windows of an array. At constant indices, they only move values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hlite.ir import PRED, S64, DType, Instruction, Shape, integer_dtype, ops
from hlite.kernel.scalar.arrays import (
    Array,
    Elements,
    Index,
    NotScalar,
    Starts,
    grid,
    moved_positions,
    positions,
)
from hlite.lower.updates import is_constant
from hlite.lower.views import View, new_view

if TYPE_CHECKING:
    from hlite.kernel.scalar.translator import Translator

_AND, _CLAMP, _SELECT = (ops.ELEMENTWISE[name] for name in ("and", "clamp", "select"))


def dynamic_slice(t: Translator, op: ops.DynamicSlice, each: Instruction) -> Array:
    array, *indices = each.operands
    t.memory.check_size(each.shape)
    starts = [_start(t, t.elements(index)[0], index.shape.dtype) for index in indices]
    elements = t.values[array].elements
    if elements and (places := _known_block(array.shape, op.sizes, starts)):
        return Array(each.shape, [elements[at] for at in places])
    return Array(each.shape, t.memory.read(t.table(array), op.sizes, starts))


def dynamic_update_slice(t: Translator, op: ops.DynamicUpdateSlice, each: Instruction) -> Array:
    array, update, *indices = each.operands
    starts = [_start(t, t.elements(index)[0], index.shape.dtype) for index in indices]
    block, dims = t.elements(update), update.shape.dims
    if not t.updates.sources(each):
        if places := _known_block(each.shape, dims, starts):
            return Array(each.shape, _replaced(t.elements(array), places, block))
        if _can_select(each.shape, dims, starts):
            starts = [*map(partial(_clamped, t), starts, each.shape.dims, dims)]
            hits, spread = _selection(t, each.shape, dims, starts, block)
            return Array(
                each.shape, t.apply(_SELECT, each.shape.dtype, hits, spread, t.elements(array))
            )
    target = _target(t, each)
    t.memory.write(target, block, dims, starts)
    return target


def _start(t: Translator, index: int, dtype: DType) -> Index | int:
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


def _replaced(elements: Elements, places: Sequence[int], values: Elements) -> Elements:
    elements = elements.copy()
    for at, value in zip(places, values):
        elements[at] = value
    return elements


def _can_select(shape: Shape, dims: tuple[int, ...], starts: Starts) -> bool:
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


def _selection(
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


def _target(t: Translator, update: Instruction) -> Array:
    if t.updates.sources(update):
        return t.target(update)
    return t.memory.copied(t.values[update.operands[0]])


class _Windows(NamedTuple):
    """Those of a gather or a scatter. `batching` maps axes of the array to those of `indices`."""

    array: Shape
    dims: tuple[int, ...]
    indices: Instruction
    vector_axis: int
    indexed_axes: Sequence[int]
    batching: dict[int, int]

    def _vectors(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The index vectors as rows, and for each the starts that batching gives on every axis."""
        if self.vector_axis == indices.ndim:
            indices = indices[..., None]
        vectors = indices.transpose(
            [*[axis for axis in range(indices.ndim) if axis != self.vector_axis], self.vector_axis]
        )
        batch = vectors.shape[:-1]
        starts = np.zeros((prod(batch), self.array.rank), np.int64)
        for axis, source in self.batching.items():
            starts[:, axis] = np.indices(batch)[source - (source > self.vector_axis)].ravel()
        return vectors.reshape(len(starts), len(self.indexed_axes)), starts

    def starts(self, t: Translator) -> Iterator[Starts]:
        shape = self.indices.shape
        vectors, fixed = self._vectors(grid(t.elements(self.indices), shape.dims))
        for vector, starts in zip(vectors.tolist(), fixed.tolist()):
            for axis, index in zip(self.indexed_axes, vector):
                starts[axis] = _start(t, index, shape.dtype)
            yield starts

    def known(self, place: View | None) -> tuple[np.ndarray, np.ndarray]:
        """For constant indices: each clamped window's positions, and whether it was inside."""
        indices = _constant_value(self.indices)
        if indices.dtype == np.uint64:
            indices = np.minimum(indices, np.iinfo(np.int64).max)
        vectors, starts = self._vectors(indices.astype(np.int64))
        starts[:, self.indexed_axes] = vectors
        clamped = np.minimum(np.maximum(starts, 0), np.subtract(self.array.dims, self.dims))
        place = place or new_view(self.array.dtype, self.array.dims)
        firsts = (clamped * place.strides).sum(1, np.int64)
        block = positions(place.with_axes(self.dims, place.strides))
        return firsts[:, None] + block, (clamped == starts).all(1)


def _constant_value(value: Instruction) -> np.ndarray:
    if type(value.op) is ops.Constant:
        return value.op.value
    source, dims = value.operands[0], value.shape.dims
    places = moved_positions(value.op, source.shape.dims, dims)
    return _constant_value(source).ravel()[places].reshape(dims)


def gather(t: Translator, op: ops.Gather, each: Instruction) -> Array:
    (source, indices), shape = each.operands, each.shape
    t.memory.check_size(shape)
    batching = dict(zip(op.operand_batching_dims, op.start_indices_batching_dims))
    windows = _Windows(
        source.shape, op.slice_sizes, indices, op.index_vector_dim, op.start_index_map, batching
    )
    array = t.values[source]
    if not is_constant(indices) or not indices.shape.size:
        table, elements = t.table(source), []
        for starts in windows.starts(t):
            elements += t.memory.read(table, op.slice_sizes, starts)
    elif array.elements is None:
        elements = t.memory.read_at(array, windows.known(array.place)[0].ravel().tolist())
    else:
        elements = [array.elements[at] for at in windows.known(None)[0].ravel().tolist()]
    order = [axis for axis in range(shape.rank) if axis not in op.offset_dims] + [*op.offset_dims]
    if order != sorted(order):
        gathered = grid(elements, [shape.dims[axis] for axis in order])
        elements = gathered.transpose(np.argsort(order)).ravel().tolist()
    return Array(shape, elements)


def scatter(t: Translator, op: ops.Scatter, each: Instruction) -> Array:
    if each.shape.is_tuple:
        raise NotScalar("it has a scatter of several arrays")
    shape, (array, indices, updates) = each.shape, each.operands
    if not updates.shape.size:
        return Array(shape, t.elements(array))
    sizes = iter([updates.shape.dims[axis] for axis in op.update_window_dims])
    dropped = op.inserted_window_dims + op.input_batching_dims
    dims = tuple([1 if axis in dropped else next(sizes) for axis in range(shape.rank)])
    batching = dict(zip(op.input_batching_dims, op.scatter_indices_batching_dims))
    indexed = op.scatter_dims_to_operand_dims
    windows = _Windows(shape, dims, indices, op.index_vector_dim, indexed, batching)
    batch_axes = [axis for axis in range(updates.shape.rank) if axis not in op.update_window_dims]
    blocks = grid(t.elements(updates), updates.shape.dims)
    blocks = blocks.transpose([*batch_axes, *op.update_window_dims]).reshape(-1, prod(dims))
    if is_constant(indices) and indices.shape.size:
        places, is_inside = windows.known(None)
        return _scatter_at(t, op, each, places[is_inside].ravel(), blocks[is_inside].ravel())
    body, memory, combine = t.body, t.memory, t.combiner(op.computation)
    all_starts = list(windows.starts(t))
    if not t.updates.sources(each) and all(_can_select(shape, dims, x) for x in all_starts):
        elements = t.elements(array)
        for starts, block in zip(all_starts, blocks.tolist()):
            hits, spread = _selection(t, shape, dims, starts, block)
            elements = t.apply(_SELECT, shape.dtype, hits, *combine([elements, spread]), elements)
        return Array(shape, elements)
    target = _target(t, each)
    for starts, block in zip(all_starts, blocks.tolist()):
        limits = [*zip(starts, np.subtract(shape.dims, dims).tolist())]
        if any(isinstance(start, int) and not 0 <= start <= limit for start, limit in limits):
            continue
        with ExitStack() as tests:
            for start, limit in limits:
                if isinstance(start, Index) and not t.integers.is_at_most(start.value, limit):
                    tests.enter_context(
                        body.inside(body.branch(_is_outside(t, start, limit), 2)[0])
                    )
            (combined,) = combine([memory.read(target, dims, starts), block])
            memory.write(target, combined, dims, starts)
    return target


def _scatter_at(
    t: Translator, op: ops.Scatter, each: Instruction, places: np.ndarray, updates: np.ndarray
) -> Array:
    """Takes the first update of every element at once, then the second, and so on."""
    rounds: list[tuple[list[int], Elements]] = []
    counts: dict[int, int] = {}
    for at, update in zip(places.tolist(), updates.tolist()):
        count = counts[at] = counts.get(at, 0) + 1
        if count > len(rounds):
            rounds.append(([], []))
        rounds[count - 1][0].append(at)
        rounds[count - 1][1].append(update)
    combine = t.combiner(op.computation)
    if t.updates.sources(each):
        target = t.target(each)
        for some, values in rounds:
            t.memory.write_at(target, some, *combine([t.memory.read_at(target, some), values]))
        return target
    elements = t.elements(each.operands[0])
    for some, values in rounds:
        elements = _replaced(elements, some, *combine([[elements[at] for at in some], values]))
    return Array(each.shape, elements)


def _is_outside(t: Translator, start: Index, limit: int) -> int:
    """Read as unsigned, a negative index is past every limit that its type can hold."""
    index, dtype = start
    highest = t.body.integer(min(limit, dtype.integer_range[1]), dtype)
    return t.body.apply(ops.Compare("LT"), integer_dtype(dtype.bits, signed=False), highest, index)
