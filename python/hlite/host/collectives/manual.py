"""Makes the body of a manual computation into the program that each device runs."""

from typing import Any

import numpy as np

from hlite.builder import Builder, Value
from hlite.ir import Computation, Instruction, Module, Shape, ops, post_order
from hlite.ir.copying import copy_body, copy_of, edited_copy
from hlite.ir.sharding import Sharding, is_manual, manual_shardings

_CHANNEL = 1 << 30  # For the collectives that are added here.


def body_module(op: ops.CustomCall, devices: int) -> Module:
    """The body, for one process of `devices`. Manual computations inside it are spelled out."""
    (body,) = op.called_computations
    module = Module(body.name, body, partition_count=devices)
    if not any(is_manual(x.op) for each in module.computations for x in each.instructions):
        return module

    def spell_out(_: Instruction, copy: Instruction) -> None:
        if is_manual(copy.op):
            copy.op = ops.Call(_on_own_tiles(copy, devices))

    return edited_copy(module, spell_out)


def _on_own_tiles(call: Instruction, devices: int) -> Computation:
    """From whole arrays to whole arrays, which every device that shares in the work has."""
    assert isinstance(call.op, ops.CustomCall)
    given, made = manual_shardings(call.op, devices)
    b = Builder("own_tiles")
    wholes = [b.parameter(operand.shape) for operand in call.operands]
    tiles = [_own_tile(b, *each) for each in zip(wholes, given)]
    result = b.emit(ops.Call(call.op.called_computations[0]), *tiles)
    if not call.shape.is_tuple:
        return b.build(_gathered(b, result, made[0])).entry
    parts = [b.emit(ops.GetTupleElement(index), result) for index in range(len(made))]
    return b.build(b.emit(ops.Tuple(), *[_gathered(b, *each) for each in zip(parts, made)])).entry


def _own_number(b: Builder, numbers: np.ndarray) -> Value:
    own = b.emit(ops.DynamicSlice((1,)), b.constant(numbers), b.emit(ops.PartitionId()))
    return b.reshape(own, ())


def _own_tile(b: Builder, whole: Value, sharding: Sharding) -> Value:
    if sharding.unreduced:
        is_first = _own_number(b, sharding.numbers(sharding.unreduced) == 0)
        zeros = b.broadcast(b.constant(np.zeros((), whole.shape.dtype.numpy)), whole.shape.dims)
        whole = b.select(is_first, whole, zeros)
    if not any(sharding.axes):
        return whole
    sizes = tuple(size // cuts for size, cuts in zip(whole.shape.dims, sharding.cuts))
    starts = [sharding.numbers(digits) * size for digits, size in zip(sharding.axes, sizes)]
    return b.emit(ops.DynamicSlice(sizes), whole, *[_own_number(b, each) for each in starts])


def _gathered(b: Builder, value: Value, sharding: Sharding) -> Value:
    if sharding.unreduced:
        adder, scalar = Builder("add"), Shape(value.shape.dtype)
        add = adder.build(adder.parameter(scalar) + adder.parameter(scalar)).entry
        groups = sharding.groups(sharding.unreduced)
        value = b.emit(ops.AllReduce(add, groups, _CHANNEL, True), value)
    for axis, (digits, cuts) in enumerate(zip(sharding.axes, sharding.cuts)):
        if digits:
            dims = [size * cuts if at == axis else size for at, size in enumerate(value.shape.dims)]
            shape, groups = value.shape.with_dims(dims), sharding.groups(digits)
            value = b.emit(ops.AllGather(shape, axis, groups, _CHANNEL, True), value)
    return value


def device_program(module: Module) -> Module | None:
    """What one device runs of a module that is a manual computation and no more, or else None.

    Its arguments and results are that device's tiles.
    """
    if not module.needs_partitioning:
        return None
    parameters = [copy_of(each, ()) for each in module.entry.parameters]
    made: list[Instruction] = []
    root = _inlined(module.entry, parameters, made)
    calls = [each for each in made if is_manual(each.op) or each.op.has_side_effect]
    if len(calls) != 1 or not is_manual((call := calls[0]).op):
        return None
    assert isinstance(call.op, ops.CustomCall)
    body = body_module(call.op, module.partition_count).entry
    shardings: dict[Instruction, Sharding] = {}
    given, _ = manual_shardings(call.op, module.partition_count)
    for operand, sharding in zip(call.operands, given):
        if operand in parameters:
            if shardings.setdefault(operand, sharding) != sharding:
                return None
        elif any(sharding.axes) or set(post_order([operand], lambda x: x.operands)) & {*parameters}:
            return None
    for operand, tile in zip(call.operands, body.parameter_shapes):
        if operand in shardings:
            operand.op, operand.shape = ops.Parameter(parameters.index(operand), tile), tile
    call.op, call.shape = ops.Call(body), body.root.shape
    for each in made:
        if isinstance(each.op, ops.GetTupleElement) and each.operands == (call,):
            each.shape = call.shape.elements[each.op.index]
    results = root if isinstance(root, tuple) else (root,)
    if not all(isinstance(x, Instruction) and _is_result_of(call, x) for x in results):
        return None
    if isinstance(root, tuple):
        root = Instruction(ops.Tuple(), root, Shape.tuple_of(x.shape for x in root), "results")
    order = post_order([*parameters, call, root], lambda each: each.operands)
    return Module(
        module.name,
        Computation(module.entry.name, order, parameters, root),
        partition_count=module.partition_count,
        parameter_names=module.parameter_names,
    )


def _is_result_of(call: Instruction, value: Instruction) -> bool:
    return value is call or (
        isinstance(value.op, ops.GetTupleElement) and value.operands == (call,)
    )


def _inlined(computation: Computation, arguments: list[Any], made: list[Instruction]) -> Any:
    """The result, with calls inlined and tuples made Python's. `made` gets each instruction."""

    def whole(value: Any) -> Instruction:
        if not isinstance(value, tuple):
            return value
        elements = tuple(map(whole, value))
        return Instruction(ops.Tuple(), elements, Shape.tuple_of(x.shape for x in elements))

    def copy(old: Instruction, operands: list[Any]) -> Any:
        if isinstance(old.op, ops.Call):
            return _inlined(old.op.computations[0], operands, made)
        if isinstance(old.op, ops.Tuple):
            return tuple(operands)
        if isinstance(old.op, ops.GetTupleElement) and isinstance(operands[0], tuple):
            return operands[0][old.op.index]
        made.append(copy_of(old, list(map(whole, operands))))
        return made[-1]

    return copy_body(computation, arguments, copy)
