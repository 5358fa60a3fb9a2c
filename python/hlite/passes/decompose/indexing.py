"""The corners of gather, scatter and dynamic slices that need no kernel of their own."""

import numpy as np

from hlite.ir import S8, Computation, Instruction, ops
from hlite.passes.decompose.registry import decomposition
from hlite.passes.graphs import builder_like


@decomposition(ops.Gather)
def gather_from_nothing(instruction: Instruction) -> Computation | None:
    """An empty operand gives zeros, as in XLA."""
    if instruction.operands[0].shape.size:
        return None
    b, _ = builder_like(instruction)
    shape = instruction.shape
    return b.finish(b.broadcast(np.zeros((), shape.dtype.numpy), shape.dims))


@decomposition(ops.Scatter)
def scatter_nothing(instruction: Instruction) -> Computation | None:
    if instruction.operands[-1].shape.size:
        return None
    b, operands = builder_like(instruction)
    inputs = tuple(operands[: len(operands) // 2])
    return b.finish(inputs if instruction.shape.is_tuple else inputs[0])


@decomposition(ops.Gather, ops.Scatter, ops.DynamicSlice, ops.DynamicUpdateSlice)
def widen_indices(instruction: Instruction) -> Computation | None:
    """Kernels read indices of 8 bits or more."""
    count = len(instruction.operands)
    is_slice = type(instruction.op) in (ops.DynamicSlice, ops.DynamicUpdateSlice)
    positions = range(count - instruction.shape.rank, count) if is_slice else [count // 2]
    if not positions or instruction.operands[positions[0]].shape.dtype.bits >= 8:
        return None
    b, operands = builder_like(instruction)
    for position in positions:
        operands[position] = b.convert(operands[position], S8)
    return b.finish(b.emit(instruction.op, *operands))
