"""What a dot or a convolution does to each block of its output, once its sums are finished."""

from collections.abc import Sequence
from enum import IntEnum

from hlite.lower.views import View
from hlite.plan.schema import Count, Record
from hlite.plan.schema.fusion import Strips


class Operation(IntEnum):
    """A clamp's operand is its two bounds. Neither is NaN or -0, and the upper one is not zero."""

    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    CLAMP = 3


class Stage(Record):
    """Element p of the output meets element `p / repeats % length` of the dense operand."""

    operation: Operation
    operand: View
    repeats: Count


class Epilogue(Record):
    """The stages change the f32 output in place. Then the tail runs, as a fusion with no fold.

    The tail's views are dense or scalar, and an empty one stands for the product's output.
    """

    stages: Sequence[Stage]
    tail: Strips | None
