"""Encodes a dot with constant or narrow weights."""

from collections.abc import Sequence
from math import prod

from hlite.cpu.kernels.registry import encoder
from hlite.ir import F32
from hlite.ir.ops.weighted_dot import Placement, WeightedDot, WeightedRaggedDot
from hlite.lower.steps import Kernel
from hlite.lower.views import View
from hlite.plan.schema import Step, weights


@encoder(WeightedDot)
def encode_weighted_dot(op: WeightedDot, step: Kernel) -> Step:
    activations, *arrays = step.inputs
    record = weights.WeightedDot if op.dtype is F32 else weights.IntegerDot
    return record(
        step.outputs[0], _with_depth_last(op, activations), weights_record(op, arrays), None
    )


@encoder(WeightedRaggedDot)
def encode_ragged_dot(op: WeightedRaggedDot, step: Kernel) -> weights.RaggedDot:
    activations, *arrays, sizes = step.inputs
    rows = _with_depth_last(op.product, activations)
    return weights.RaggedDot(
        step.outputs[0], rows, weights_record(op.product, arrays), sizes, op.cuts_depth
    )


def weights_record(op: WeightedDot, arrays: Sequence[View]) -> weights.Weights:
    stored = iter([_stored(op, *each) for each in zip(arrays, op.placements)])
    codes = next(stored)
    adjustments = [
        weights.Adjustment(
            weights.WeightOp[name.upper()], None if name.startswith("round") else next(stored)
        )
        for name in op.adjustments
    ]
    nibbles = None
    if op.nibble_axis is not None:
        nibbles = weights.Nibbles(op.nibble_axis, op.has_signed_nibbles)
    return weights.Weights(codes, nibbles, adjustments, op.batch_rank, op.depth_rank)


def _cut(view: View, dims: tuple[int, ...]) -> View:
    cut = view.reshaped(dims)
    assert cut is not None, "strides can always cut an axis"
    return cut


def _stored(op: WeightedDot, view: View, placement: Placement) -> weights.Stored:
    view = _cut(view, tuple([op.lengths[axis] for axis in placement.axes]))
    return weights.Stored(view.broadcast(op.lengths, placement.axes), placement.pitch)


def _with_depth_last(op: WeightedDot, view: View) -> View:
    """The depth has the order that it has in the weights."""
    view = view.transposed(op.activation_axes)
    if list(op.depth_axes) == sorted(op.depth_axes):
        return view
    lengths = [op.lengths[axis] for axis in op.depth_axes]
    outer = list(view.dims)
    while prod(outer) * prod(lengths) > view.size:
        outer.pop()
    order = [len(outer) + op.depth_axes.index(axis) for axis in sorted(op.depth_axes)]
    return _cut(view, (*outer, *lengths)).transposed([*range(len(outer)), *order])
