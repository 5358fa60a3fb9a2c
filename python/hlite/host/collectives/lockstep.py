"""Writes out a small manual computation as plain ops, a copy of its body for each device.

Collectives then only move and combine values, in the order that replicas would, so the bits are
the same. That takes microseconds, where replicas need a thread each and talk through Python.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from hlite.host.collectives.grid import grid_for
from hlite.host.collectives.manual import body_module
from hlite.ir import Computation, Instruction, Module, Op, infer_shape, ops
from hlite.ir.copying import copy_body, copy_of, parameters_for
from hlite.ir.sharding import Sharding, manual_shardings

MOST_INSTRUCTIONS = 4000
"""In all the copies together, since compiling takes that much longer."""

_COLLECTIVES = ops.AllReduce, ops.AllGather, ops.ReduceScatter, ops.AllToAll, ops.CollectivePermute

_Each = Sequence[Instruction]  # A value on each device.


def in_lockstep(call: Instruction, devices: int) -> Computation | None:
    """From whole arrays to whole arrays. None if replicas would do better, or must be used."""
    assert isinstance(call.op, ops.CustomCall)
    module = body_module(call.op, devices)
    given, made = manual_shardings(call.op, devices)
    shapes = [*module.entry.parameter_shapes, *call.shape.leaves()]
    if any(each.unreduced for each in given + made) or not all(x.is_array for x in shapes):
        return None
    if not _suits(module, devices):
        return None
    wholes = parameters_for(call.operands)
    tiles = list(map(_tiles, wholes, given))
    results = _Lockstep(module, devices).body(module.entry, tiles)
    if not call.shape.is_tuple:
        return Computation.from_root("lockstep", wholes, _joined(results, made[0]))
    parts = [[_emit(ops.GetTupleElement(i), x) for x in results] for i in range(len(made))]
    return Computation.from_root("lockstep", wholes, _emit(ops.Tuple(), *map(_joined, parts, made)))


def _suits(module: Module, devices: int) -> bool:
    """Loops may be long, and then gain from running at once."""
    sizes: dict[Computation, int] = {}
    talking: set[Computation] = set()
    for computation in module.computations:
        sizes[computation] = len(computation.instructions)
        for each in computation.instructions:
            op, calls_a_talker = each.op, not talking.isdisjoint(each.op.computations)
            sizes[computation] += sum(sizes[callee] for callee in op.computations)
            if _is_written_out(each) or (calls_a_talker and type(op) is ops.Call):
                talking.add(computation)
            elif calls_a_talker or op.has_side_effect or isinstance(op, ops.Collective | ops.While):
                return False
    return sizes[module.entry] * devices <= MOST_INSTRUCTIONS


def _is_written_out(each: Instruction) -> bool:
    return type(each.op) is ops.PartitionId or (
        type(each.op) in _COLLECTIVES and len(each.operands) == 1 and each.shape.is_array
    )


def _emit(op: Op, *operands: Instruction) -> Instruction:
    return Instruction(op, operands, infer_shape(op, [x.shape for x in operands]), op.opcode)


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


class _Lockstep:
    def __init__(self, module: Module, devices: int) -> None:
        self._grid = grid_for(module, devices)
        self._devices = range(devices)

    def body(self, computation: Computation, arguments: Sequence[_Each]) -> _Each:
        return copy_body(computation, arguments, self._copy)

    def _copy(self, old: Instruction, operands: list[_Each]) -> _Each:
        op = old.op
        if type(op) is ops.Call:
            return self.body(op.computations[0], operands)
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
