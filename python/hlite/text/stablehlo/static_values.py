"""Evaluates the integer arithmetic with which a module works out its own sizes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hlite.ir import PRED, S32, S64, U32, U64, Instruction, Shape, ops, post_order
from hlite.support import limits

_SIZE_TYPES = (PRED, S32, S64, U32, U64)
_MOST_ELEMENTS = 2 * limits.MAX_RANK  # A low and a high padding for each axis.


def _remainder(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(b == 0, a, np.fmod(a, b))


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(b == 0, ~np.zeros_like(a), (a - np.fmod(a, b)) // b)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "add": np.add,
    "and": np.bitwise_and,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "convert": np.asarray,
    "divide": _divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "multiply": np.multiply,
    "negate": np.negative,
    "not": np.invert,
    "or": np.bitwise_or,
    "remainder": _remainder,
    "reshape": np.asarray,
    "select": np.where,
    "sign": np.sign,
    "subtract": np.subtract,
    "xor": np.bitwise_xor,
}
_COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


class StaticValues:
    """Remembers what it has worked out, so that each instruction is evaluated at most once."""

    def __init__(self) -> None:
        self._values: dict[Instruction, Any] = {}

    def size_of(self, root: Instruction) -> np.ndarray | None:
        """The value of a small integer array, or None if it depends on the arguments' contents."""
        if not could_be_size(root.shape):
            return None
        if root in (values := self._values):
            return values[root]
        with np.errstate(all="ignore"):
            for each in post_order([root], lambda node: () if node in values else _inputs(node)):
                if each not in values:
                    values[each] = _evaluate(each, [values[source] for source in _inputs(each)])
        return values[root]


def could_be_size(shape: Shape) -> bool:
    return shape.dtype in _SIZE_TYPES and shape.size <= _MOST_ELEMENTS and not shape.dynamic


def _inputs(instruction: Instruction) -> Sequence[Instruction]:
    if not (instruction.shape.is_tuple or could_be_size(instruction.shape)):
        return ()
    if isinstance(instruction.op, ops.Call):  # The callee already holds the sizes it was given.
        return [instruction.op.computation.root]
    return instruction.operands


def _evaluate(instruction: Instruction, inputs: list[Any]) -> Any:
    op, shape = instruction.op, instruction.shape
    if not (shape.is_tuple or could_be_size(shape)):
        return None
    if isinstance(op, ops.Tuple):
        return tuple(inputs) or None  # Without operands, it may stand in for a region's input.
    if any(value is None for value in inputs):
        return None
    match op:
        case ops.Constant():
            return op.value
        case ops.Call():
            return inputs[0]
        case ops.GetTupleElement():
            return inputs[0][op.index]
        case ops.Broadcast() if list(op.axes) == sorted(op.axes):
            sizes = [size if axis in op.axes else 1 for axis, size in enumerate(op.dims)]
            value = np.broadcast_to(inputs[0].reshape(sizes), op.dims)
        case ops.Concatenate():
            value = np.concatenate(inputs, op.axis)
        case ops.Slice():
            value = inputs[0][tuple(map(slice, op.starts, op.limits, op.strides))]
        case ops.Compare():
            value = _COMPARISONS[op.direction](*inputs)
        case _ if op.opcode in _FUNCTIONS:
            value = _FUNCTIONS[op.opcode](*inputs)
        case _:
            return None
    return np.asarray(value).astype(shape.dtype.numpy).reshape(shape.dims)
