"""Whole while loops as scalar programs, where that is faster than a step for each op."""

from math import prod
from typing import ClassVar

from hlite.cpu.scalar.machine import FOR_LOOPS
from hlite.ir import Instruction, Op, ops
from hlite.ir.flat import Loop, Region, nested_regions
from hlite.ir.ops.internal import FindExtreme, Fold
from hlite.kernel.body import Body
from hlite.kernel.recipes import recipe
from hlite.kernel.scalar.arrays import NotScalar
from hlite.kernel.scalar.programs import translate_loop
from hlite.kernel.scalar.translator import Translator

# Rough costs in nanoseconds.
_STEP = 25.0
_QUICK_STRIP_OP, _SLOW_STRIP_OP = 3.0, 10.0
_QUICK_SCALAR_OP, _SLOW_SCALAR_OP = 0.7, 6.0
_ASSUMED_TRIPS = 8


class ScalarLoop(Op):
    """A `Loop` that is one kernel."""

    opcode: ClassVar[str] = "while"

    body: Body


def scalar_loop(instruction: Instruction) -> ScalarLoop | None:
    """The kernel that a `Loop` should be, if any."""
    op = instruction.op
    assert isinstance(op, Loop)
    try:
        if _saving(nested_regions(op)) < 0:
            return None
        return ScalarLoop(translate_loop(instruction, op, FOR_LOOPS))
    except NotScalar:
        return None


def _saving(regions: tuple[Region, ...]) -> float:
    """How much sooner scalar code runs the regions once than steps do."""
    saving = 0.0
    for region in regions:
        saving += _STEP
        for instruction in region.instructions:
            op = instruction.op
            if not Translator.supports(op):
                raise NotScalar(f"it has the op {op.opcode}")
            if nested := nested_regions(op):
                saving += _saving(nested) * (_ASSUMED_TRIPS if type(op) is Loop else 1)
            else:
                saving += _instruction_saving(instruction)
    return saving


def _instruction_saving(instruction: Instruction) -> float:
    op, size, operands = instruction.op, instruction.shape.size, instruction.operands
    if type(op) in (ops.GetTupleElement, ops.Reshape, ops.Constant):
        return 0
    if op.is_view:
        return _STEP / 2  # Its operand must be stored, which may end a fusion.
    if type(op) is ops.DynamicUpdateSlice:
        size = operands[1].shape.size
    elif type(op) is ops.Scatter:
        size = operands[-1].shape.size
    if size > FOR_LOOPS.most_elements:
        raise NotScalar(f"{instruction.shape} has too many elements")
    if op.is_elementwise and size == operands[0].shape.size:
        return sum(
            _QUICK_STRIP_OP - size * _QUICK_SCALAR_OP
            if primitive.is_cheap
            else _SLOW_STRIP_OP - size * _SLOW_SCALAR_OP
            for primitive, _ in recipe(op, operands[-1].shape.dtype)
        )
    if type(op) in (ops.Concatenate, ops.Pad):
        return _STEP * len(operands)
    if isinstance(op, ops.Dot):
        size *= prod(operands[0].shape.dims[axis] for axis in op.lhs_contracting_dims)
    elif isinstance(op, ops.Reduce):
        return _STEP  # Its combiner is scalar code either way.
    elif type(op) in (Fold, FindExtreme):
        size = operands[0].shape.size * (2 if type(op) is Fold else 5)
    return 2 * _STEP - size * _QUICK_SCALAR_OP
