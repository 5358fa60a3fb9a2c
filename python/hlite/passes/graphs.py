"""Small graphs that replace an instruction. They spare most programs the import of the builder."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hlite.ir import Computation, DType, Instruction, Op, Shape, ops
from hlite.ir.copying import copy_body

if TYPE_CHECKING:
    from hlite.builder import Builder, Value


def applied(op: Op, *operands: Instruction) -> Instruction:
    return Instruction(op, operands, op.infer(*[operand.shape for operand in operands]))


def parameters_like(instruction: Instruction) -> list[Instruction]:
    return [applied(ops.Parameter(i, each.shape)) for i, each in enumerate(instruction.operands)]


def builder_like(instruction: Instruction) -> "tuple[Builder, list[Value]]":
    """For a larger graph: a builder with a parameter for each of the instruction's operands."""
    from hlite.builder import Builder

    b = Builder(instruction.opcode)
    return b, [b.parameter(operand.shape) for operand in instruction.operands]


def binary(op: Op, dtype: DType) -> Computation:
    parameters = [applied(ops.Parameter(index, Shape(dtype))) for index in range(2)]
    return Computation.from_root(op.opcode, parameters, applied(op, *parameters))


def with_combiner(op: Op, combiner: str, dtype: DType) -> Op:
    return op.map_computations(lambda _: binary(ops.ELEMENTWISE[combiner], dtype))


def converted(value: Instruction, dtype: DType) -> Instruction:
    return value if value.shape.dtype is dtype else applied(ops.Convert(dtype), value)


def elementwise(opcode: str, *operands: Instruction) -> Instruction:
    return applied(ops.ELEMENTWISE[opcode], *operands)


def on_arrays(
    computation: Computation, arguments: Sequence[Instruction], dims: tuple[int, ...]
) -> Instruction:
    """Applies an elementwise computation of scalars to all the elements of arrays of `dims`."""

    def copy(each: Instruction, operands: list[Instruction]) -> Instruction:
        if each.op.is_call:
            return on_arrays(each.op.computations[0], operands, dims)
        value = applied(each.op, *operands)
        return applied(ops.Broadcast(dims, ()), value) if type(each.op) is ops.Constant else value

    return copy_body(computation, arguments, copy)


def widened(op: Op, operands: Sequence[Instruction], wide: DType) -> Instruction:
    result = applied(op, *[converted(operand, wide) for operand in operands])
    return converted(result, operands[0].shape.dtype)


def packed(instruction: Instruction, results: list[Instruction]) -> Instruction:
    return applied(ops.Tuple(), *results) if instruction.shape.is_tuple else results[0]


def in_wider_type(instruction: Instruction, combiner: str, wide: DType) -> Computation:
    """A reduction of one array that combines in `wide`, and converts its result back."""
    op, parameters = instruction.op, parameters_like(instruction)
    root = widened(with_combiner(op, combiner, wide), parameters, wide)
    return Computation.from_root(op.opcode, parameters, root)
