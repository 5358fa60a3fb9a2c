"""New instructions for revisions. They are in no region until the program is rebuilt."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from hlite.ir import DType, Instruction, Shape, ops
from hlite.ir.flat import Region, nested_regions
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


def all_regions(region: Region) -> Iterator[Region]:
    yield region
    for each in region.instructions:
        for nested in nested_regions(each.op):
            yield from all_regions(nested)


def count_uses(region: Region) -> Counter[Instruction]:
    """A nested region counts as one use of whatever it captures."""
    return Counter([*region.results, *[x for each in region.instructions for x in each.operands]])
