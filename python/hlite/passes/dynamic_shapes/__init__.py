"""Bounded dynamic shapes, made static by padding.

An array keeps its bound as its size, and scalars carry the true sizes. The padding holds anything,
so an op that would read it masks it first. Across calls, and in the module's own signature, such an
array is a tuple: the padded array, then one s32 for each dynamic axis.
"""

from typing import Any, NoReturn

from hlite.ir import Instruction, Module, Shape, ops
from hlite.support.errors import ShapeError

SIZE_ERROR = "hlite.size_error"
"""A custom call that runs only where true sizes do not fit an op. Its config is the message."""

_SIZING_OPS = frozenset({ops.SetDimensionSize, ops.DynamicReshape})


def pad_dynamic_shapes(module: Module) -> tuple[Module, Shape]:
    """A module of static shapes, and the shape of its result with the dynamic axes marked."""
    if not module.dynamic_bindings and not _has_dynamic_shapes(module):
        return module, module.entry.root.shape
    from hlite.passes.dynamic_shapes.computations import pad_module

    return pad_module(module)


def _has_dynamic_shapes(module: Module) -> bool:
    for computation in module.computations:
        for each in computation.instructions:
            if each.shape.is_dynamic or type(each.op) in _SIZING_OPS:
                return True
    return False


def raise_size_error(instruction: Instruction, *sizes: Any) -> NoReturn:
    assert isinstance(instruction.op, ops.CustomCall)
    message = instruction.op.backend_config
    for size in sizes:
        message = message.replace("{}", str(size), 1)
    raise ShapeError(message, place=f"%{instruction.name}")
