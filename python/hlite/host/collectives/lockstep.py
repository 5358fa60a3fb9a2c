"""Writes out a small manual computation as plain ops, a copy of its body for each device.

Collectives then only move and combine values, in the order that replicas would, so the bits are
the same. That takes microseconds, where replicas need a thread each and talk through Python.
A loop with collectives in it becomes one loop over the states of all devices.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from hlite.host.collectives.grid import grid_for
from hlite.host.collectives.manual import body_module
from hlite.ir import Computation, Instruction, Module, Op, infer_shape, ops
from hlite.ir.copying import copy_body, copy_of, parameters_for
from hlite.ir.sharding import Sharding, manual_shardings

MOST_INSTRUCTIONS = 4000
"""In all the copies together, since compiling takes that much longer."""

_COLLECTIVES = ops.AllReduce, ops.AllGather, ops.ReduceScatter, ops.AllToAll, ops.CollectivePermute
_BRIEF_LOOP = 16  # Trips, as in the rounds of a random number generator.

_Each = Sequence[Instruction]  # A value on each device.


def in_lockstep(call: Instruction, devices: int) -> Computation | None:
    """From whole arrays to whole arrays. None if replicas would do better, or must be used."""
    assert isinstance(call.op, ops.CustomCall)
    module = body_module(call.op, devices)
    given, made = manual_shardings(call.op, devices)
    shapes = [*module.entry.parameter_shapes, *call.shape.leaves()]
    if any(each.unreduced for each in given + made) or not all(x.is_array for x in shapes):
        return None
    if (talking := _talking_computations(module, devices)) is None:
        return None
    wholes = parameters_for(call.operands)
    tiles = list(map(_tiles, wholes, given))
    try:
        results = _Lockstep(module, devices, talking).body(module.entry, tiles)
    except _OutOfStep:
        return None
    if not call.shape.is_tuple:
        return Computation.from_root("lockstep", wholes, _joined(results, made[0]))
    parts = [_element(results, i) for i in range(len(made))]
    return Computation.from_root("lockstep", wholes, _emit(ops.Tuple(), *map(_joined, parts, made)))


def _talking_computations(module: Module, devices: int) -> set[Computation] | None:
    """Those that reach a collective, if all can be written out.

    A loop that has none may be long, and then gains from running on all devices at once.
    """
    sizes: dict[Computation, int] = {}
    talking: set[Computation] = set()
    for computation in module.computations:
        sizes[computation] = len(computation.instructions)
        for each in computation.instructions:
            op, calls_a_talker = each.op, not talking.isdisjoint(each.op.computations)
            sizes[computation] += sum(sizes[callee] for callee in op.computations)
            if _is_written_out(each) or (calls_a_talker and _can_be_joined(each)):
                talking.add(computation)
            elif (
                calls_a_talker
                or op.has_side_effect
                or isinstance(op, ops.Collective)
                or (type(op) is ops.While and not _looks_brief(op))
            ):
                return None
    return talking if sizes[module.entry] * devices <= MOST_INSTRUCTIONS else None


def _can_be_joined(each: Instruction) -> bool:
    return type(each.op) is ops.Call or (type(each.op) is ops.While and each.shape.is_tuple)


def _looks_brief(loop: ops.While) -> bool:
    test = loop.condition.root
    if type(test.op) is not ops.Compare or test.op.direction != "LT":
        return False
    limit = test.operands[1].op
    if not (isinstance(limit, ops.Constant) and limit.shape.dtype.is_integer):
        return False
    return limit.value is not None and bool(limit.value <= _BRIEF_LOOP)


def _is_written_out(each: Instruction) -> bool:
    return type(each.op) is ops.PartitionId or (
        type(each.op) in _COLLECTIVES and len(each.operands) == 1 and each.shape.is_array
    )


def _emit(op: Op, *operands: Instruction) -> Instruction:
    return Instruction(op, operands, infer_shape(op, [x.shape for x in operands]), op.opcode)


def _element(tuples: _Each, index: int) -> _Each:
    """Devices that have one instruction for a value keep that, so it is computed once."""
    op = ops.GetTupleElement(index)
    elements = {
        each: each.operands[index]
        if type(each.op) is ops.Tuple
        else Instruction(op, (each,), each.shape.elements[index], op.opcode)
        for each in dict.fromkeys(tuples)
    }
    return [elements[each] for each in tuples]


def _is_common(values: _Each) -> bool:
    return len(set(values)) == 1


def _part(value: Instruction, axis: int, index: int, count: int) -> Instruction:
    dims = value.shape.dims
    starts, limits = [0] * len(dims), list(dims)
    starts[axis], limits[axis] = dims[axis] // count * index, dims[axis] // count * (index + 1)
    return _emit(ops.Slice(tuple(starts), tuple(limits), (1,) * len(dims)), value)


def _tiles(whole: Instruction, sharding: Sharding) -> _Each:
    tiles = [whole]
    for axis, cuts in enumerate(sharding.cuts):
        if cuts > 1:
            tiles = [_part(tile, axis, index, cuts) for tile in tiles for index in range(cuts)]
    return [tiles[tile] for tile in sharding.tiles()]


def _joined(values: _Each, sharding: Sharding) -> Instruction:
    tiles = [values[device] for device in np.unique(sharding.tiles(), return_index=True)[1]]
    for axis, cuts in reversed(list(enumerate(sharding.cuts))):
        if cuts > 1:
            rows = (tiles[first : first + cuts] for first in range(0, len(tiles), cuts))
            tiles = [_emit(ops.Concatenate(axis), *row) for row in rows]
    return tiles[0]


class _OutOfStep(Exception):
    """Devices may leave a loop at different times, for all that can quickly be shown."""


class _LoopState(NamedTuple):
    """One tuple for all devices. It holds an element once, or for each device if it is in `own`."""

    length: int
    own: frozenset[int]
    devices: int

    def joined(self, elements: Sequence[_Each]) -> Instruction:
        kept = [each if index in self.own else each[:1] for index, each in enumerate(elements)]
        return _emit(ops.Tuple(), *chain.from_iterable(kept))

    def split(self, state: Instruction) -> _Each:
        parts = (_element([state], index)[0] for index in range(len(state.shape.elements)))
        columns = [
            list(islice(parts, self.devices)) if index in self.own else [next(parts)] * self.devices
            for index in range(self.length)
        ]
        return [_emit(ops.Tuple(), *[x[device] for x in columns]) for device in range(self.devices)]


class _Lockstep:
    def __init__(self, module: Module, devices: int, talking: set[Computation]) -> None:
        self._grid = grid_for(module, devices)
        self._devices = range(devices)
        self._talking = talking
        self._copies_left = 8 * MOST_INSTRUCTIONS  # A loop's body may be copied several times.

    def body(self, computation: Computation, arguments: Sequence[_Each]) -> _Each:
        self._copies_left -= len(computation.instructions) * len(self._devices)
        if self._copies_left < 0:
            raise _OutOfStep
        return copy_body(computation, arguments, self._copy)

    def _loop(self, op: ops.While, states: _Each) -> _Each:
        """An element is held once if it starts the same on all devices, and a trip keeps it so."""
        count = len(states[0].shape.elements)
        first = [_element(states, index) for index in range(count)]
        own = frozenset(index for index, each in enumerate(first) if not _is_common(each))
        while True:
            layout = _LoopState(count, own, len(self._devices))
            start = layout.joined(first)
            (state,) = parameters_for([start])
            after = self.body(op.body, [layout.split(state)])
            elements = [_element(after, index) for index in range(count)]
            own |= {index for index, each in enumerate(elements) if not _is_common(each)}
            if own == layout.own:
                break
        body = Computation.from_root(op.body.name, [state], layout.joined(elements))
        (state,) = parameters_for([start])
        goes_on = self.body(op.condition, [layout.split(state)])
        if not _is_common(goes_on):
            raise _OutOfStep
        condition = Computation.from_root(op.condition.name, [state], goes_on[0])
        return layout.split(_emit(ops.While(condition, body), start))

    def _copy(self, old: Instruction, operands: list[_Each]) -> _Each:
        op = old.op
        if type(op) is ops.Call:
            return self.body(op.computations[0], operands)
        if type(op) is ops.GetTupleElement:
            return _element(operands[0], op.index)
        if type(op) is ops.While and not self._talking.isdisjoint(op.computations):
            return self._loop(op, operands[0])
        if type(op) is ops.PartitionId:
            return [_emit(ops.Constant.of(np.array(device, np.uint32))) for device in self._devices]
        if isinstance(op, ops.Collective):
            return self._collective(op, operands[0])
        inputs = [tuple([each[device] for each in operands]) for device in self._devices]
        copies = {own: copy_of(old, own) for own in dict.fromkeys(inputs)}
        return [copies[own] for own in inputs]

    def _collective(self, op: ops.Collective, values: _Each) -> _Each:
        groups = self._grid.groups(op)
        if isinstance(op, ops.CollectivePermute):
            shape = values[0].shape
            zero = _emit(ops.Constant.of(np.zeros((), shape.dtype.numpy)))
            zeros, sources = _emit(ops.Broadcast(shape.dims, ()), zero), {b: a for a, b in groups}
            return [values[sources[to]] if to in sources else zeros for to in self._devices]
        results: dict[int, Instruction] = {}
        for group in groups:
            results.update(zip(group, _within_group(op, [values[member] for member in group])))
        return [results[device] for device in self._devices]


def _within_group(op: ops.Collective, values: _Each) -> _Each:
    count, axis = len(values), getattr(op, "axis", 0)
    if isinstance(op, ops.AllGather):
        return [_emit(ops.Concatenate(axis), *values)] * count
    if isinstance(op, ops.AllToAll):
        parts = [[_part(value, axis, to, count) for value in values] for to in range(count)]
        return [_emit(ops.Concatenate(axis), *own) for own in parts]
    total = reduce(lambda total, value: _emit(ops.Map(op.computations[0]), total, value), values)
    if isinstance(op, ops.AllReduce):
        return [total] * count
    return [_part(total, axis, to, count) for to in range(count)]
