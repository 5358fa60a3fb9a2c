"""Encodes dots. Their axis attributes become nothing more than strides."""

from collections.abc import Sequence
from math import prod

from hlite.cpu.kernels.registry import encoder
from hlite.ir import BF16, F32, S8, S16, S32, U8, Instruction
from hlite.ir.ops import Convert, Dot
from hlite.lower.steps import Kernel
from hlite.plan.schema import algebra

# For each result, the operands that cpp/kernels/contraction/narrow.h multiplies two at a time.
_NARROW_TYPES = {F32: (BF16,), S32: (S8, U8, S16)}
_LEAST_NARROW_SIDE = 16


def dot_operands(dot: Instruction, op: Dot) -> Sequence[Instruction]:
    """A large product of widened matrices reads the narrow originals."""
    narrow = _NARROW_TYPES.get(op.dtype, ())
    lhs, rhs = dot.operands
    if not all(type(x.op) is Convert and x.operands[0].shape.dtype in narrow for x in (lhs, rhs)):
        return lhs, rhs
    depth = prod(lhs.shape.dims[axis] for axis in op.lhs_contracting_dims)
    batch = prod(lhs.shape.dims[axis] for axis in op.lhs_batch_dims)
    fewest_elements = min(lhs.shape.size, rhs.shape.size)
    if depth < _LEAST_NARROW_SIDE or fewest_elements < _LEAST_NARROW_SIDE * batch * depth:
        return lhs, rhs
    return lhs.operands[0], rhs.operands[0]


@encoder(Dot)
def encode_dot(op: Dot, step: Kernel) -> algebra.Dot:
    """Broadcasts both operands to [batch, free axes of lhs, free axes of rhs, contracted]."""
    lhs, rhs = step.inputs
    (out,) = step.outputs
    dims = out.dims + tuple(lhs.dims[axis] for axis in op.lhs_contracting_dims)
    operands = []
    next_free = len(op.lhs_batch_dims)
    for operand, batch, contracted in (
        (lhs, op.lhs_batch_dims, op.lhs_contracting_dims),
        (rhs, op.rhs_batch_dims, op.rhs_contracting_dims),
    ):
        places = []
        for axis in range(len(operand.dims)):
            if axis in batch:
                places.append(batch.index(axis))
            elif axis in contracted:
                places.append(len(out.dims) + contracted.index(axis))
            else:
                places.append(next_free)
                next_free += 1
        operands.append(operand.broadcast(dims, places))
    return algebra.Dot(out, operands[0], operands[1], None)
