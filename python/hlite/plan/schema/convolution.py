"""The CPU's convolution."""

from collections.abc import Sequence

from hlite.lower.views import View
from hlite.plan.schema import Count, Record, Separate, Step
from hlite.plan.schema.epilogue import Epilogue


class SpatialAxis(Record):
    stride: Count
    padding_low: int
    input_dilation: Count
    tap_dilation: Count


class Convolution(Step):
    """The views have the axes of `ConvolutionShape`.

    If it `is_as_written`, it takes no algorithm with fewer multiplications.
    """

    out: Separate
    input: View
    kernel: View
    window: Sequence[SpatialAxis]
    is_as_written: bool
    epilogue: Epilogue | None
