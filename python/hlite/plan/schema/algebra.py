"""The CPU's products and sampling."""

from collections.abc import Sequence

from hlite.lower.views import View
from hlite.plan.schema import Count, Record, Separate, Step


class Dot(Step):
    """Both operands are broadcast to the output's axes, followed by the summed ones."""

    out: Separate
    lhs: View
    rhs: View


class SpatialAxis(Record):
    stride: Count
    padding_low: int
    input_dilation: Count
    tap_dilation: Count


class Convolution(Step):
    """The views have the axes of `ConvolutionShape`."""

    out: Separate
    input: View
    kernel: View
    window: Sequence[SpatialAxis]


class Multinomial(Step):
    samples: Separate
    logits: View
    seed: View
