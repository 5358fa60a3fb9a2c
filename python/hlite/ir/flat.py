"""The flat form that the passes leave a program in.

It has no calls, and no tuples but the results of ops that give several arrays, each read by a
get-tuple-element. Tokens are empty arrays. A nested region uses the instructions of the regions
around it directly; its op lists those as its last operands, so that uses can be counted level by
level. `origin` links every instruction to the one in the module that it stands for.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from hlite.ir import Instruction, Op, Shape, ops
from hlite.support.compiler import count_uses as count_uses


@dataclass(eq=False, slots=True)
class Region:
    """Instructions in an order in which they can run. Parameters are not among them."""

    parameters: list[Instruction] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    results: list[Instruction] = field(default_factory=list)


class Loop(Op):
    """A while loop. Operands: the first value of each parameter, then what the regions capture.

    Both regions have the same parameters, and the result is the tuple of their last values. Where
    `trip_count` is known, the condition is None.
    """

    opcode: ClassVar[str] = "while"

    condition: Region | None
    body: Region
    trip_count: int | None


class Switch(Op):
    """A conditional. Operands: an s32 index, then what the branches capture.

    Branches have no parameters, an index out of range picks the last, and the result is a tuple.
    """

    opcode: ClassVar[str] = "conditional"

    branches: tuple[Region, ...]


class HostCall(Op):
    """Runs `instruction` in Python. Its operands and its result are flattened into arrays.

    The result is always a tuple, and `shape` is its shape.
    """

    opcode: ClassVar[str] = "host-call"

    instruction: Instruction
    shape: Shape
    has_side_effect: bool

    def infer(self, *operands: Shape) -> Shape:
        return self.shape


class Layer(Op):
    """Runs `steps`, which are encoded already, on operands that are whole buffers.

    The result is a tuple, whose last array is the room for the steps' temporaries.
    """

    opcode: ClassVar[str] = "layer"

    steps: tuple[Any, ...]
    shape: Shape


class BoundParameter(ops.Parameter):
    """An argument of a layer that is a constant at every call, though not the same one."""


CONSTANT_OPS = (ops.Constant, BoundParameter)
"""Those of arrays that never change, and so may be packed once."""


def nested_regions(op: Op) -> tuple[Region, ...]:
    if type(op) is Loop:
        return (op.body,) if op.condition is None else (op.condition, op.body)
    return op.branches if type(op) is Switch else ()


def every_region(top: Region) -> list[Region]:
    """It, and those within it at any depth. Each comes before those within it."""
    regions = [top]
    for region in regions:
        for each in region.instructions:
            if each.shape.is_tuple:
                regions += nested_regions(each.op)
    return regions
