"""Encodes a depthwise convolution together with the layers around it."""

from hlite.cpu.epilogues import encode_epilogue
from hlite.cpu.kernels.convolution import spatial_axes
from hlite.lower.chains import Chain
from hlite.lower.epilogues import Finished
from hlite.plan.schema import Step, chain


def encode_chain(step: Chain) -> Step:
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
