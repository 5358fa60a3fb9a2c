"""Decides whether a convolution reads its narrow weights as they are stored."""

from dataclasses import replace
from math import prod

from hlite.ir import Instruction
from hlite.ir.ops import Convolution
from hlite.ir.ops.weighted_dot import WeightedConvolution
from hlite.passes.weights.products import Product, Side

_LEAST_FEATURES = 8
_MOST_PADDING = 9  # Its copy is at most so many times as large as the image.


def rewrite_convolution(value: Instruction, op: Convolution) -> bool:
    """Whether it has changed `value`."""
    image, kernel = value.operands
    axes = op.axes
    if kernel.shape.dims[axes.kernel_output_feature] < _LEAST_FEATURES or not _is_plain(value, op):
        return False
    channels, spatial = axes.kernel_input_feature, axes.kernel_spatial
    are_channels_outermost = channels < min(spatial, default=0)
    depth = (channels, *spatial) if are_channels_outermost else (*spatial, channels)
    product = Product(
        Side(image, (), tuple(range(len(depth))), ()),
        Side(kernel, (), depth, (axes.kernel_output_feature,)),
    )
    formula = product.find_formula()
    if formula is None or not formula.is_narrow or not (found := product.instruction(formula)):
        return False
    inner, operands = found
    if list(inner.depth_axes) != sorted(inner.depth_axes):  # The image cannot follow that order.
        return False
    value.op = WeightedConvolution(
        replace(inner, dims=value.shape.dims), op, are_channels_outermost
    )
    value.operands = operands
    return True


def _is_plain(value: Instruction, op: Convolution) -> bool:
    """Whether one padded copy of the image serves every window, and the first window meets it."""
    image = value.operands[0].shape
    if op.feature_group_count * op.batch_group_count > 1 or 0 in (image.size, value.shape.size):
        return False
    sides = [image.dims[axis] for axis in op.axes.input_spatial]
    padded = prod([side + x.low + x.high for side, x in zip(sides, op.window)])
    return padded <= _MOST_PADDING * prod(sides) and all(
        x.base_dilation == 1 and not x.reversed and 0 <= x.low <= (x.size - 1) * x.window_dilation
        for x in op.window
    )
