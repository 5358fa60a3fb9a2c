"""Encodes a convolution with narrow weights."""

from hlite.cpu.kernels.convolution import spatial_axes
from hlite.cpu.kernels.registry import encoder
from hlite.cpu.kernels.weights import weights_record
from hlite.ir.ops.weighted_dot import WeightedConvolution
from hlite.lower.operands import image_views
from hlite.lower.steps import Kernel
from hlite.plan.schema import Step, weighted_convolution


@encoder(WeightedConvolution)
def encode_weighted_convolution(op: WeightedConvolution, step: Kernel) -> Step:
    window = op.convolution.window
    return weighted_convolution.WeightedConvolution(
        *image_views(op.convolution, step),
        weights_record(op.product, step.inputs[1:]),
        [axis.size for axis in window],
        op.are_channels_outermost,
        spatial_axes(window),
        None,
    )
