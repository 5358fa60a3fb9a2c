"""New instructions for revisions. They are in no region until the program is rebuilt."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hlite.ir import S64, DType, Instruction, Shape, ops
from hlite.ir.flat import Loop, Region, Switch, nested_regions
from hlite.passes.graphs import applied


def filled(number: Any, dtype: DType, dims: tuple[int, ...] = ()) -> Instruction:
    shape = Shape(dtype)
    return repeated(
        Instruction(ops.Constant(np.array(number, dtype.numpy), shape), (), shape), dims
    )


def repeated(scalar: Instruction, dims: tuple[int, ...]) -> Instruction:
    return applied(ops.Broadcast(dims, ()), scalar) if dims else scalar


def reshaped(value: Instruction, dims: tuple[int, ...]) -> Instruction:
    return value if value.shape.dims == dims else applied(ops.Reshape(dims), value)


def computed(opcode: str, *operands: Any) -> Instruction:
    """An elementwise op. A number is repeated to be like the last operand that is an array."""
    like = next(x.shape for x in reversed(operands) if type(x) is Instruction)
    arrays = [x if type(x) is Instruction else filled(x, like.dtype, like.dims) for x in operands]
    return applied(ops.ELEMENTWISE[opcode], *arrays)


def parameter(shape: Shape) -> Instruction:
    """For a loop, whose parameters go by their order alone."""
    return Instruction(ops.Parameter(0, shape), (), shape)


def element(several: Instruction, index: int) -> Instruction:
    return applied(ops.GetTupleElement(index), several)


def replace(old: Instruction, new: Instruction) -> None:
    """Makes `old` stand for `new`, which has the same elements. Rebuilding drops the reshape."""
    old.op, old.operands = ops.Reshape(old.shape.dims), (new,)


class State(NamedTuple):
    """A value that a loop carries: before it, at the start of a trip, and at the end of one."""

    first: Instruction
    current: Instruction
    following: Instruction


def add_state(loop: Instruction, state: State) -> Instruction:
    """Gives its last value."""
    op = loop.op
    assert isinstance(op, Loop)
    count = len(op.body.parameters)
    loop.operands = (*loop.operands[:count], state.first, *loop.operands[count:])
    loop.shape = Shape.tuple_of([*loop.shape.elements, state.current.shape])
    for region in nested_regions(op):
        region.parameters = [*region.parameters, state.current]
    op.body.results = [*op.body.results, state.following]
    return element(loop, count)


def counted_loop(
    trips: int,
    firsts: Sequence[Instruction],
    step: Callable[[Instruction, list[Instruction]], list[Instruction]],
) -> list[Instruction]:
    """`step` takes an s64 counter and the state."""
    firsts = [filled(0, S64), *firsts]
    counter, *state = parameters = [parameter(each.shape) for each in firsts]
    body = Region(parameters, [], [computed("add", counter, 1), *step(counter, state)])
    shape = Shape.tuple_of([each.shape for each in firsts])
    loop = Instruction(Loop(None, body, trips), tuple(firsts), shape)
    return [element(loop, index) for index in range(1, len(firsts))]


def changed_if(flag: Instruction, array: Instruction, changed: Instruction) -> Instruction:
    """`changed` is computed only if the s32 `flag` is set, and may then take the array's place."""
    branches = Region(results=[array]), Region(results=[changed])
    return element(Instruction(Switch(branches), (flag, array), Shape.tuple_of([array.shape])), 0)
