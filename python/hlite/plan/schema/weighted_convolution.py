"""The CPU's convolution with narrow weights."""

from collections.abc import Sequence

from hlite.lower.views import View
from hlite.plan.schema import Count, Separate, Step
from hlite.plan.schema.convolution import SpatialAxis
from hlite.plan.schema.epilogue import Epilogue
from hlite.plan.schema.weights import Weights


class WeightedConvolution(Step):
    """Like `Convolution`, in f32, with one group and an input that has no dilation.

    The columns of the weights are the output features. Their depth counts through `taps` along
    each spatial axis, with the input's channels either outermost or innermost.
    """

    out: Separate
    input: View
    weights: Weights
    taps: Sequence[Count]
    are_channels_outermost: bool
    window: Sequence[SpatialAxis]
    epilogue: Epilogue | None
