"""Computes images as their *twins*: the same values, with the feature axis moved to the end.

Twins start at convolutions and spread through the ops that treat axes alike. Each original becomes
a transpose of its twin, which stays only if something else reads it.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hlite.ir import F32, F64, Instruction, Op, ops
from hlite.ir.flat import Region
from hlite.ir.ops.internal import Fold

T = TypeVar("T")

_LEAST_FEATURES = 8
_BY_AXIS = (ops.Slice, ops.Pad, ops.Concatenate, ops.ReduceWindow, ops.SelectAndScatter)


class _Twin(NamedTuple):
    value: Instruction
    axis: int
    """Where the features are in the original."""


def make_twins(region: Region) -> bool:
    """Whether there are any."""
    maker = _Maker(_leading_to_convolutions(region))
    for each in region.instructions:
        maker.add(each)
    region.instructions = maker.instructions
    return bool(maker.twins)


def _leading_to_convolutions(region: Region) -> set[Instruction]:
    leading: set[Instruction] = set()
    for each in reversed(region.instructions):
        if type(each.op) is ops.Convolution:
            leading.add(each.operands[0])
        elif each in leading and _passes_twins(each):
            leading.update(each.operands)
    return leading


def _passes_twins(value: Instruction) -> bool:
    op = value.op
    if type(op) is ops.Reshape:
        return _long_dims(value) == _long_dims(value.operands[0])
    is_plain = op.is_elementwise and type(op) is not ops.BitcastConvert
    return not value.shape.is_tuple and (is_plain or type(op) in _BY_AXIS)


def _long_dims(value: Instruction) -> list[int]:
    return [size for size in value.shape.dims if size != 1]


def _moved(items: Sequence[T], axis: int) -> tuple[T, ...]:
    """One item for each axis of an original, in the order of its twin's."""
    return (*items[:axis], *items[axis + 1 :], items[axis])


def _renumbered(axes: Sequence[int], axis: int, rank: int) -> tuple[int, ...]:
    """Axes of an original, as axes of its twin."""
    return tuple([rank - 1 if each == axis else each - (each > axis) for each in axes])


class _Maker:
    def __init__(self, leading: set[Instruction]) -> None:
        self.instructions: list[Instruction] = []
        self.twins: dict[Instruction, _Twin] = {}
        self._leading = leading
        self._origin: Instruction | None = None

    def add(self, value: Instruction) -> None:
        self._origin, op = value.origin, value.op
        first = next((self.twins[x] for x in value.operands if x in self.twins), None)
        twin = None
        if type(op) is ops.Convolution:
            twin = self._convolution(value, op)
        elif first is not None and type(op) is Fold:
            twin = self._fold(value, op, first)
        elif first is not None and _passes_twins(value):
            twin = (self._reshape if type(op) is ops.Reshape else self._other)(value, first)
        if twin is not None:
            rank = value.shape.rank
            value.op = ops.Transpose(_renumbered(range(rank), twin.axis, rank))
            value.operands = (twin.value,)
            self.twins[value] = twin
        self.instructions.append(value)

    def _emit(self, op: Op, *operands: Instruction) -> Instruction:
        shape = op.infer(*[each.shape for each in operands])
        self.instructions.append(Instruction(op, operands, shape, origin=self._origin))
        return self.instructions[-1]

    def _features_last(self, value: Instruction, axis: int) -> Instruction:
        op, rank = value.op, value.shape.rank
        if (twin := self.twins.get(value)) is not None and twin.axis == axis:
            return twin.value
        if type(op) is ops.Broadcast:
            moved = ops.Broadcast(_moved(op.dims, axis), _renumbered(op.axes, axis, rank))
            return self._emit(moved, *value.operands)
        return self._emit(ops.Transpose(_moved(range(rank), axis)), value) if rank else value

    def _stored_features_last(self, value: Instruction, axis: int) -> Instruction:
        """A transpose alone would be a view. Strides cannot flatten one, so that makes a copy."""
        dims = _moved(value.shape.dims, axis)
        if type(op := value.op) is ops.Constant:
            moved = np.ascontiguousarray(np.moveaxis(op.value.reshape(value.shape.dims), axis, -1))
            return self._emit(ops.Constant(moved, value.shape.with_dims(dims)))
        flat = self._emit(ops.Reshape((prod(dims),)), self._features_last(value, axis))
        return self._emit(ops.Reshape(dims), flat)

    def _convolution(self, value: Instruction, op: ops.Convolution) -> _Twin | None:
        """An operand that is a transpose of a twin needs no change, since it is a view."""
        (image, kernel), axes, rank = value.operands, op.axes, value.shape.rank
        axis, features = axes.output_feature, value.shape.dims[axes.output_feature]
        is_wanted = value in self._leading or image in self.twins
        is_image = axis == axes.input_feature < rank - 1 and op.batch_group_count == 1
        if not (is_wanted and is_image and op.dtype is F32 and features >= _LEAST_FEATURES):
            return None

        def roles(first: int, second: int, spatial: Sequence[int], moved: int) -> tuple[Any, ...]:
            return *_renumbered((first, second), moved, rank), _renumbered(spatial, moved, rank)

        inputs, kernels, outputs = axes[:3], axes[3:6], roles(*axes[6:], axis)
        if op.feature_group_count == features:
            kernel = self._stored_features_last(kernel, axes.kernel_output_feature)
            kernels = roles(*axes[3:6], axes.kernel_output_feature)
            if image not in self.twins:
                image, inputs = self._stored_features_last(image, axis), roles(*axes[:3], axis)
        new_axes = ops.ConvolutionAxes(*inputs, *kernels, *outputs)
        new = ops.Convolution(op.dtype, op.window, new_axes, op.feature_group_count)
        return _Twin(self._emit(new, image, kernel), axis)

    def _fold(self, value: Instruction, op: Fold, twin: _Twin) -> _Twin | None:
        """Only totals that are wider than their elements may be added in another order."""
        operand, axis = twin
        if op.is_ordered or operand.shape.dtype is F64 or (axis in op.axes and len(op.axes) > 1):
            return None
        axes = _renumbered(op.axes, axis, operand.shape.rank)
        moved = Fold(op.combiner, axes, op.start, op.dtype)
        new_axis = axis - sum([each < axis for each in op.axes])
        if axis in op.axes or new_axis == value.shape.rank - 1:  # The result is the same.
            value.op, value.operands = moved, (operand,)
            return None
        return _Twin(self._emit(moved, operand), new_axis)

    def _reshape(self, value: Instruction, twin: _Twin) -> _Twin | None:
        """It only adds or drops axes of size one."""
        old, new = value.operands[0].shape.dims, value.shape.dims
        if old[twin.axis] == 1:
            return None
        before = sum([size != 1 for size in old[: twin.axis]])
        axis = [axis for axis, size in enumerate(new) if size != 1][before]
        return _Twin(self._emit(ops.Reshape(_moved(new, axis)), twin.value), axis)

    def _other(self, value: Instruction, twin: _Twin) -> _Twin | None:
        op: Any = value.op
        axis = twin.axis
        if type(op) is ops.Slice:
            op = ops.Slice(*[_moved(each, axis) for each in (op.starts, op.limits, op.strides)])
        elif type(op) is ops.Pad:
            op = ops.Pad(*[_moved(each, axis) for each in (op.low, op.high, op.interior)])
        elif type(op) is ops.Concatenate:
            op = ops.Concatenate(*_renumbered([op.axis], axis, value.shape.rank))
        elif not op.is_elementwise:
            if op.window[axis].size > 1:  # The elements of a window must keep their order.
                return None
            op = type(op)(_moved(op.window, axis), *op.computations)
        return _Twin(self._emit(op, *[self._features_last(x, axis) for x in value.operands]), axis)
