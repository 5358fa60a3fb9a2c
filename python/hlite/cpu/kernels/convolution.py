"""Encodes convolutions. Their axis attributes become nothing more than strides."""

from collections.abc import Sequence

from hlite.cpu.kernels.registry import encoder
from hlite.ir import ops
from hlite.ir.ops.window import WindowAxis
from hlite.lower.operands import convolution_views
from hlite.lower.steps import Kernel
from hlite.plan.schema import Step
from hlite.plan.schema.convolution import Convolution, SpatialAxis


@encoder(ops.Convolution)
def encode_convolution(op: ops.Convolution, step: Kernel) -> Step:
    if type(step) is not Kernel:
        from hlite.cpu.kernels.chains import encode_chain
        from hlite.lower.chains import Chain

        assert isinstance(step, Chain)
        return encode_chain(step)
    out, image, kernel = convolution_views(op, step)
    return Convolution(out, image, kernel, spatial_axes(op.window), step.is_as_written, None)


def spatial_axes(window: Sequence[WindowAxis]) -> list[SpatialAxis]:
    return [SpatialAxis(x.stride, x.low, x.base_dilation, x.window_dilation) for x in window]
