"""Encodes convolutions. Their axis attributes become nothing more than strides."""

from hlite.cpu.kernels.registry import encoder
from hlite.ir import ops
from hlite.lower.operands import convolution_views
from hlite.lower.steps import Kernel
from hlite.plan.schema.convolution import Convolution, SpatialAxis


@encoder(ops.Convolution)
def encode_convolution(op: ops.Convolution, step: Kernel) -> Convolution:
    out, image, kernel = convolution_views(op, step)
    window = [SpatialAxis(x.stride, x.low, x.base_dilation, x.window_dilation) for x in op.window]
    return Convolution(out, image, kernel, window, None)
