"""Joins a depthwise convolution with the layers beside it, to run a small part at a time.

The images between them are the widest of a network and take little arithmetic, so storing them
costs as much as computing them. A part is a row of a large image, or a slab of a small one: a few
channels of all its pixels.
"""

from collections.abc import Collection, Sequence
from math import prod
from typing import NamedTuple

from hlite.ir import F32
from hlite.ir.ops import Convolution
from hlite.ir.ops.window import WindowAxis
from hlite.lower.epilogues import Finished
from hlite.lower.operands import convolution_views
from hlite.lower.steps import Fusion, Geometry, Kernel, Step
from hlite.lower.traffic import Traffic
from hlite.lower.views import Buffer, View, new_view

# The limits of cpp/kernels/conv/layer.h and layer.cpp.
_MOST_TAPS, _MOST_TERMS, _LARGEST_SIDE = 16, 1024, 1 << 20

_LEAST_CHANNELS, _LEAST_SIDE = 8, 12
_LEAST_SLAB_CHANNELS, _LEAST_SLAB_PIXELS, _MOST_SLAB_PIXELS = 64, 16, 24 * 24
_LEAST_PIXELS_A_WEIGHT = 36  # With fewer, a pointwise layer is faster on the whole batch.
_MOST_STEM_CHANNELS = 4
_MOST_WEIGHTS = 1 << 16  # Each row reads them all again.


class Layer(NamedTuple):
    """A convolution's step, with its `image` and its `out` as [batch, row, column, channel].

    The kernel is [row, column, channel, feature], without the last axis if it is depthwise.
    """

    step: Kernel
    image: View
    kernel: View
    out: View
    window: Sequence[WindowAxis]

    @property
    def is_depthwise(self) -> bool:
        return len(self.kernel.dims) == 3

    @property
    def is_pointwise(self) -> bool:
        return self.kernel.dims[:2] == (1, 1) and not self.is_depthwise

    @property
    def pixels(self) -> int:
        return prod(self.image.dims[1:3])


class Chain(Kernel):
    """Each layer but the last has, for its step's output, a stand-in for one row."""

    __slots__ = ("is_in_slabs", "layers")

    def __init__(self, layers: Sequence[Layer], is_in_slabs: bool) -> None:
        first, *others = (layer.step for layer in layers)
        super().__init__(
            first.op,
            [*first.inputs, *[view for step in others for view in step.inputs[1:]]],
            layers[-1].step.outputs,
            [origin for layer in layers for origin in layer.step.origins],
        )
        self.layers = layers
        self.is_in_slabs = is_in_slabs


def join_chains(steps: list[Step], kept: Collection[Buffer]) -> list[Step]:
    """`kept` buffers are read after the steps."""
    layers = {position: layer for position, step in enumerate(steps) if (layer := _layer(step))}
    traffic = Traffic(steps)
    followers = {}
    for position, layer in layers.items():
        readers = traffic.readers[layer.out.buffer]
        is_private = len(readers) == 1 and layer.out.buffer not in kept
        follower = layers.get(readers[0]) if is_private else None
        if follower and traffic.can_wait(position) and _feeds(layer, follower):
            followers[position] = readers[0]
    leaders = {follower: leader for leader, follower in followers.items()}

    placed: list[Step | None] = [*steps]
    for position, layer in layers.items():
        if not layer.is_depthwise:
            continue
        leader = leaders.get(position)
        if is_in_slabs := _suits_slabs(layer):
            members = [leader] if leader is not None and _fills_slabs(layers[leader]) else []
            members.append(position)
        elif min(layer.out.dims[1:3]) >= _LEAST_SIDE and layer.kernel.size <= _MOST_WEIGHTS:
            members = [x for x in (leader, position, followers.get(position)) if x is not None]
            members = [x for x in members if layers[x].kernel.size <= _MOST_WEIGHTS]
        else:
            continue
        members = [each for each in members if placed[each] is steps[each]]
        if is_in_slabs or len(members) > 1:
            for each in members:
                placed[each] = None
            placed[members[-1]] = _chain([layers[each] for each in members], is_in_slabs)
    return [step for step in placed if step is not None]


def _suits_slabs(layer: Layer) -> bool:
    _, *sides, channels = layer.image.dims
    padded = prod([side + x.low + max(x.high, 0) for side, x in zip(sides, layer.window)])
    is_small = layer.pixels >= _LEAST_SLAB_PIXELS and padded <= _MOST_SLAB_PIXELS
    return is_small and channels >= _LEAST_SLAB_CHANNELS


def _fills_slabs(layer: Layer) -> bool:
    keeps_pixels = all((x.stride, x.low, x.high) == (1, 0, 0) for x in layer.window)
    return layer.is_pointwise and keeps_pixels and layer.pixels >= _LEAST_PIXELS_A_WEIGHT


def _layer(step: Step) -> Layer | None:
    if not isinstance(step, Kernel) or type(op := step.op) is not Convolution:
        return None
    product = step.product if isinstance(step, Finished) else step
    if len(op.window) != 2 or op.batch_group_count > 1 or product.outputs[0].dtype != F32:
        return None
    out, image, kernel = convolution_views(op, product)
    groups, features, channels, *taps = kernel.dims
    if groups == 1 and (taps == [1, 1] or channels <= _MOST_STEM_CHANNELS):
        kernel, axes = _with_axes(kernel, (3, 4, 2, 1)), (1, 3, 4, 2)
    elif features == channels == kernel.strides[0] == 1 and groups >= _LEAST_CHANNELS:
        kernel, axes = _with_axes(kernel, (3, 4, 0)), (1, 3, 4, 0)
    else:
        return None
    layer = Layer(step, _with_axes(image, axes), kernel, _with_axes(out, axes), op.window)
    is_plain = all(
        x.base_dilation == x.window_dilation == 1
        and 0 <= x.low <= max(x.size, x.stride, x.low) <= _MOST_TAPS
        for x in op.window
    )
    fits = kernel.size > 0 and prod(kernel.dims[:-1]) <= _MOST_TERMS
    images = layer.image, layer.out
    are_dense = all(x.is_contiguous and x.size and max(x.dims) <= _LARGEST_SIDE for x in images)
    return layer if is_plain and fits and are_dense else None


def _with_axes(view: View, axes: Sequence[int]) -> View:
    """The axes that are left out have length one."""
    return view.with_axes([view.dims[axis] for axis in axes], [view.strides[axis] for axis in axes])


def _feeds(layer: Layer, follower: Layer) -> bool:
    """Whether the rows of `layer` may go straight to `follower`, and lie anywhere on the way."""
    if not (follower.is_pointwise if layer.is_depthwise else follower.is_depthwise):
        return False
    buffer, image, step = layer.out.buffer, follower.image, layer.step
    if image.buffer is not buffer or not image.is_whole or image.dims != layer.out.dims:
        return False
    if len(step.outputs) > 1 or any(view.buffer is buffer for view in follower.step.inputs[1:]):
        return False
    if not isinstance(step, Finished):
        return True
    others = [x for x in step.tail.inputs if x.buffer is not buffer] if step.tail else []
    if any(any(x.strides) or x.buffer.constant is None or x.shift for x in others):
        return False
    by_feature = (1, image.dims[3])
    return all(
        x.opcode == "clamp" or x.operand.size == 1 or (x.repeats, x.operand.size) == by_feature
        for x in step.stages
    )


def _chain(layers: Sequence[Layer], is_in_slabs: bool) -> Chain:
    *early, last = layers
    rows = [x._replace(step=_resized(x.step, prod(x.out.dims[2:]))) for x in early]
    return Chain([*rows, last], is_in_slabs)


def _resized(step: Kernel, size: int) -> Kernel:
    """The same step, with a flat output of `size` elements."""
    row, old = new_view(F32, (size,)), step.outputs[0].buffer
    product = step.product if isinstance(step, Finished) else step
    product = Kernel(product.op, product.inputs, [row], product.origins)
    if not isinstance(step, Finished):
        return product
    if (tail := step.tail) is not None:
        inputs = [row if x.buffer is old else x.with_axes((size,), (0,)) for x in tail.inputs]
        tail = Fusion(Geometry(size, 1, 1), tail.nodes, tail.roots, inputs, [row], tail.origins)
    return Finished(product, step.stages, tail, step.origins)
