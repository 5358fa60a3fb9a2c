"""Convolutions that run together, a small part at a time."""

from collections.abc import Sequence

from hlite.lower.views import View
from hlite.plan.schema import Count, Record, Separate, Step
from hlite.plan.schema.convolution import SpatialAxis
from hlite.plan.schema.epilogue import Epilogue


class Layer(Record):
    """An f32 convolution with no dilation, whose result is `height` by `width` pixels.

    The kernel is [row, column, channel, feature], or if it is depthwise [row, column, channel].
    Each layer but the last takes one row for the output of its epilogue.
    """

    kernel: View
    height: Count
    width: Count
    window: Sequence[SpatialAxis]
    epilogue: Epilogue | None


class Chain(Step):
    """The output and the input are dense, and are [batch, row, column, channel]."""

    out: Separate
    input: View
    layers: Sequence[Layer]


class SlabChain(Step):
    """Like `Chain`, for small images, which it takes whole and a few channels at a time."""

    out: Separate
    input: View
    pointwise: Layer | None
    depthwise: Layer
