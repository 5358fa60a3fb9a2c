"""Gathers and scatters: as moves of values at constant indices, and else a window at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hlite.ir import S32, Instruction, Shape, integer_dtype, ops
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
from hlite.kernel.scalar.control import counting
from hlite.kernel.scalar.slices import can_select, replaced, selection, start_at, target_of
from hlite.lower.updates import is_constant
from hlite.lower.views import View, new_view

if TYPE_CHECKING:
    from hlite.kernel.scalar.translator import Translator

_SELECT = ops.ELEMENTWISE["select"]
_MOST_UNROLLED_WINDOWS = 12
_MOST_AT_ONCE = 4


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

    def starts(self, t: Translator) -> list[Starts]:
        shape = self.indices.shape
        vectors, fixed = self._vectors(grid(t.elements(self.indices), shape.dims))
        all_starts = fixed.tolist()
        for vector, starts in zip(vectors.tolist(), all_starts):
            for axis, index in zip(self.indexed_axes, vector):
                starts[axis] = start_at(t, index, shape.dtype)
        return all_starts

    @property
    def number(self) -> int:
        dims = self.indices.shape.dims
        return prod(dims[: self.vector_axis] + dims[self.vector_axis + 1 :])

    def in_a_loop(self, t: Translator, visit: Callable[[Index, list[Starts]], None]) -> None:
        """Calls `visit(first, starts)` once, to make the statements for a few windows at a time."""
        memory, shape = t.memory, self.indices.shape
        vectors, fixed = self._vectors(grid(t.elements(self.indices), shape.dims))
        tables = [
            (self.indexed_axes, Array(shape.with_dims(vectors.shape), vectors.ravel().tolist()))
        ]
        if self.batching:
            places = np.ascontiguousarray(fixed[:, [*self.batching]], np.int32)
            tables.append(([*self.batching], memory.add_constant(Shape(S32, places.shape), places)))
        tables = [(axes, memory.in_memory(table)) for axes, table in tables if axes]
        with counting(t, self.number, _MOST_AT_ONCE) as (first, at_once):
            starts: list[list[Index | int]] = [[0] * self.array.rank for _ in range(at_once)]
            for axes, table in tables:
                indices = iter(memory.read(table, (at_once, len(axes)), (first, 0)))
                for each in starts:
                    for axis in axes:
                        each[axis] = Index(next(indices), table.shape.dtype)
            visit(first, [*starts])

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
    if 0 in op.slice_sizes:
        raise NotScalar("it has a gather of empty slices")
    batching = dict(zip(op.operand_batching_dims, op.start_indices_batching_dims))
    windows = _Windows(
        source.shape, op.slice_sizes, indices, op.index_vector_dim, op.start_index_map, batching
    )
    array = t.values[source]
    if not is_constant(indices) or not indices.shape.size:
        elements = _read_windows(t, windows, t.table(source))
    elif array.elements is None:
        elements = t.memory.read_at(array, windows.known(array.place)[0].ravel().tolist())
    else:
        elements = [array.elements[at] for at in windows.known(None)[0].ravel().tolist()]
    order = [axis for axis in range(shape.rank) if axis not in op.offset_dims] + [*op.offset_dims]
    if order != sorted(order):
        gathered = grid(elements, [shape.dims[axis] for axis in order])
        elements = gathered.transpose(np.argsort(order)).ravel().tolist()
    return Array(shape, elements)


def _read_windows(t: Translator, windows: _Windows, table: Array) -> Elements:
    memory, size = t.memory, prod(windows.dims)

    def read(all_starts: list[Starts]) -> Elements:
        return [x for starts in all_starts for x in memory.read(table, windows.dims, starts)]

    if windows.number <= _MOST_UNROLLED_WINDOWS:
        return read(windows.starts(t))
    rows = memory.add_local(table.shape.with_dims((windows.number, size)))
    windows.in_a_loop(
        t, lambda first, starts: memory.write(rows, read(starts), (len(starts), size), (first, 0))
    )
    return memory.elements(rows)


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
    memory, combine = t.memory, t.combiner(op.computation)
    if windows.number > _MOST_UNROLLED_WINDOWS:
        target = target_of(t, each)
        rows = memory.in_memory(
            Array(updates.shape.with_dims(blocks.shape), blocks.ravel().tolist())
        )

        def update_some(first: Index, some: list[Starts]) -> None:
            values = grid(memory.read(rows, (len(some), prod(dims)), (first, 0)), (len(some), -1))
            for starts, block in zip(some, values.tolist()):
                _update_window(t, target, dims, starts, block, combine)

        windows.in_a_loop(t, update_some)
        return target
    all_starts = windows.starts(t)
    if not t.updates.sources(each) and all(can_select(shape, dims, x) for x in all_starts):
        elements = t.elements(array)
        for starts, block in zip(all_starts, blocks.tolist()):
            hits, spread = selection(t, shape, dims, starts, block)
            elements = t.apply(_SELECT, shape.dtype, hits, *combine([elements, spread]), elements)
        return Array(shape, elements)
    target = target_of(t, each)
    for starts, block in zip(all_starts, blocks.tolist()):
        _update_window(t, target, dims, starts, block, combine)
    return target


def _update_window(
    t: Translator,
    target: Array,
    dims: tuple[int, ...],
    starts: Starts,
    block: Elements,
    combine: Callable[[list[Elements]], list[Elements]],
) -> None:
    """A window that is partly outside is dropped whole."""
    limits = [(start, room - size) for start, room, size in zip(starts, target.shape.dims, dims)]
    if any(isinstance(start, int) and not 0 <= start <= limit for start, limit in limits):
        return
    with ExitStack() as tests:
        for start, limit in limits:
            if isinstance(start, Index) and not t.integers.is_at_most(start.value, limit):
                tests.enter_context(
                    t.body.inside(t.body.branch(_is_outside(t, start, limit), 2)[0])
                )
        (combined,) = combine([t.memory.read(target, dims, starts), block])
        t.memory.write(target, combined, dims, starts)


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
        elements = replaced(elements, some, *combine([[elements[at] for at in some], values]))
    return Array(each.shape, elements)


def _is_outside(t: Translator, start: Index, limit: int) -> int:
    """Read as unsigned, a negative index is past every limit that its type can hold."""
    index, dtype = start
    highest = t.body.integer(min(limit, dtype.integer_range[1]), dtype)
    return t.body.apply(ops.Compare("LT"), integer_dtype(dtype.bits, signed=False), highest, index)
