"""A run: small ops, with their loops and conditionals, that a device does in one step."""

from typing import ClassVar, NamedTuple

from hlite.ir import F32, F64, Instruction, Op, Shape, ops
from hlite.ir.flat import Loop, Region

LARGEST_LITERAL = 16
"""Elements. A larger constant is likely a table to index."""

_ASSUMED_TRIPS = 32
_LARGEST_UNROLLED_MATRIX, _LEAST_SIDE = 512, 8


class Copied(NamedTuple):
    """The memory in which `user` makes its result at `position`, which starts as an outer array.

    It `is_blank` if those first contents do not matter. If it `is_read_first`, the ops before the
    user read the array there too.
    """

    user: Instruction
    position: int
    is_blank: bool
    is_read_first: bool


class Run(Op):
    """The instructions of `region`, which runs about `repeats` times in a call.

    Operands: the arrays that it updates, and then the `inputs`. Its first outputs are `copies` of
    the former. `outputs` says which value each holds at the end, if any that is wanted. It writes
    those that are no copies after it has read everything. `most_elements` is as in `Updates`.

    Its loops leave the instructions in `calls` to their kernels. The arrays that are `handed_over`
    for each in turn are further outputs of its step.
    """

    opcode: ClassVar[str] = "scalar-program"

    region: Region
    copies: tuple[Copied, ...]
    inputs: tuple[Instruction, ...]
    outputs: tuple[Instruction | None, ...]
    calls: tuple[Instruction, ...]
    repeats: int
    most_elements: int


def repeats_inside(owner: Instruction, repeats: int) -> int:
    op = owner.op
    if type(op) is not Loop:
        return repeats
    return repeats * (_ASSUMED_TRIPS if op.trip_count is None else op.trip_count)


def is_literal(value: Instruction, most_elements: int) -> bool:
    """A run does not take such a value as an operand, but knows it."""
    while value.op.is_view and value.shape.size <= most_elements:
        value = value.operands[0]
    return type(value.op) is ops.Constant and value.shape.size <= LARGEST_LITERAL


def handed_over(call: Instruction) -> list[Shape]:
    """The operands of a kernel, and then its results."""
    return [*[operand.shape for operand in call.operands], *call.shape.leaves()]


def weights_side(op: ops.Dot, dot: Instruction) -> int | None:
    """Which operand of a dot is a matrix that is worth laying out before a loop, if one is."""
    side = int(dot.operands[1].shape.size >= dot.operands[0].shape.size)
    matrix = dot.operands[side].shape
    terms = op.rhs_contracting_dims if side else op.lhs_contracting_dims
    if op.dtype not in (F32, F64) or op.lhs_batch_dims or matrix.rank != 2 or len(terms) != 1:
        return None
    is_large = matrix.size > _LARGEST_UNROLLED_MATRIX and min(matrix.dims) >= _LEAST_SIDE
    return side if is_large else None
