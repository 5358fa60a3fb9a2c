"""The CPU's products with constant or narrow weights."""

from collections.abc import Sequence
from enum import IntEnum

from hlite.lower.views import View
from hlite.plan.schema import Count, Record, Separate, Step
from hlite.plan.schema.epilogue import Epilogue


class Stored(Record):
    """The view's shift, if it has one, moves by multiples of `pitch` bytes. Zero says nothing."""

    view: View
    pitch: Count


class Nibbles(Record):
    """The codes have four bits. `axis` counts those in each stored element, from its low end."""

    axis: Count
    is_signed: bool


class WeightOp(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3
    SUBTRACT_S32 = 4
    ROUND_TO_BF16 = 5
    ROUND_TO_F16 = 6


class Adjustment(Record):
    operation: WeightOp
    factors: Stored | None


class Weights(Record):
    """Codes, which are widened to f32 and then adjusted.

    The views are all broadcast to the same axes: those of batch, of depth, and of columns.
    """

    codes: Stored
    nibbles: Nibbles | None
    adjustments: Sequence[Adjustment]
    batch_rank: Count
    depth_rank: Count


class WeightedDot(Step):
    """In C order, `out` is [batch, rows, columns] and `activations` is [batch, rows, depth]."""

    out: Separate
    activations: View
    weights: Weights
    epilogue: Epilogue | None


class RaggedDot(Step):
    """The activations are [rows, depth], and s64 sizes cut the rows or the depth into groups.

    Each group of rows has its own batch of the weights. Each group of depth has its own
    [rows, columns] of `out`.
    """

    out: Separate
    activations: View
    weights: Weights
    group_sizes: View
    cuts_depth: bool


class IntegerDot(Step):
    """Like `WeightedDot`, for s8 or u8 activations, integer codes as they are, and s32 sums."""

    out: Separate
    activations: View
    weights: Weights
    epilogue: Epilogue | None
