"""Encodes convolutions. Their axis attributes become nothing more than strides."""

from collections.abc import Sequence

from hlite.cpu.epilogues import encode_epilogue
from hlite.cpu.kernels.registry import encoder
from hlite.ir import ops
from hlite.ir.ops.window import WindowAxis
from hlite.lower.chains import Chain
from hlite.lower.epilogues import Finished
from hlite.lower.operands import convolution_views
from hlite.lower.steps import Kernel
from hlite.plan.schema import Step, chain
from hlite.plan.schema.convolution import Convolution, SpatialAxis


@encoder(ops.Convolution)
def encode_convolution(op: ops.Convolution, step: Kernel) -> Step:
    if isinstance(step, Chain):
        return _encode_chain(step)
    out, image, kernel = convolution_views(op, step)
    return Convolution(out, image, kernel, spatial_axes(op.window), step.is_as_written, None)


def _encode_chain(step: Chain) -> Step:
    layers = [
        chain.Layer(
            layer.kernel,
            layer.out.dims[1],
            layer.out.dims[2],
            spatial_axes(layer.window),
            encode_epilogue(layer.step) if isinstance(layer.step, Finished) else None,
        )
        for layer in step.layers
    ]
    out, image = step.layers[-1].out, step.layers[0].image
    if step.is_in_slabs:
        return chain.SlabChain(out, image, layers[0] if len(layers) > 1 else None, layers[-1])
    return chain.Chain(out, image, layers)


def spatial_axes(window: Sequence[WindowAxis]) -> list[SpatialAxis]:
    return [SpatialAxis(x.stride, x.low, x.base_dilation, x.window_dilation) for x in window]
