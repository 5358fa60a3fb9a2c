"""Calls a handler with copies of its operands, and checks what it returns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hlite.ir import Instruction, Shape
from hlite.passes.trees import build_tree
from hlite.support.core import require_room
from hlite.support.errors import Error, ExecutionError, out_of_memory

Handler = Callable[..., Any]
"""Called as `handler(instruction, *operands)`; returns an array, or a tuple for a tuple shape."""


class OwnHandler:
    """One of hlite's own, which needs no copies and no checks.

    `prepare(instruction)` gives a function of the flattened operands and results that fills those.
    """

    def __init__(self, prepare: Callable[[Instruction], Callable[..., None]]) -> None:
        self._prepare = prepare

    def __call__(self, instruction: Instruction) -> Callable[..., None]:
        return self._prepare(instruction)


def as_host_function(instruction: Instruction, handler: Handler) -> Callable[..., None]:
    if isinstance(handler, OwnHandler):
        return handler(instruction)
    title = f"the handler of {getattr(instruction.op, 'target', instruction.opcode)}"
    place = f"%{instruction.name}"
    working_bytes = _working_bytes(instruction)

    def call(*arrays: np.ndarray) -> None:
        require_room(working_bytes, place)
        remaining = iter(arrays)
        # The handler gets copies: it may keep or change them, and the plan's memory is only lent.
        copies = (np.array(array, order="C") for array in remaining)
        operands = [build_tree(operand.shape, copies) for operand in instruction.operands]
        try:
            returned = handler(instruction, *operands)
        except MemoryError as error:
            raise out_of_memory(error).at(place) from error
        except Exception as error:
            raise ExecutionError(f"{title} raised {error!r}", place=place) from error
        try:
            for value, shape in _pair_with_shapes(returned, instruction.shape.static):
                _store(next(remaining), value, shape)
        except Error as error:
            raise ExecutionError(f"{title} returned {error.message}", place=place) from None

    return call


def _working_bytes(instruction: Instruction) -> int:
    """The least that a host step allocates: copies of its operands, and its results."""
    shapes = [instruction.shape, *(operand.shape for operand in instruction.operands)]
    arrays = [leaf for shape in shapes for leaf in shape.leaves() if leaf.is_array]
    return sum(leaf.nbytes for leaf in arrays)


def _pair_with_shapes(value: Any, shape: Shape) -> list[tuple[Any, Shape]]:
    if not shape.is_tuple:
        return [(value, shape)]
    if value is None and not shape.elements:
        return []
    if not isinstance(value, tuple | list) or len(value) != len(shape.elements):
        raise Error(f"{type(value).__name__} in place of a tuple of shape {shape}")
    return [pair for each in zip(value, shape.elements) for pair in _pair_with_shapes(*each)]


def _store(target: np.ndarray, value: Any, shape: Shape) -> None:
    if not shape.is_array:
        return
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        raise Error(f"{type(value).__name__} in place of {shape}") from None
    # The names leave out byte order, but NumPy is slow to make them.
    same_type = array.dtype == target.dtype or array.dtype.name == target.dtype.name
    if array.shape != target.shape or not same_type:
        raise Error(f"{array.dtype}{list(array.shape)} in place of {shape}")
    target[...] = array
