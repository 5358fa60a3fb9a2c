"""A small plan that runs once for each block of a step's arrays."""

from collections.abc import Sequence

from hlite.lower.views import View
from hlite.plan.schema import Count, Record, Separate, Step


class InnerPlan(Record):
    words: Sequence[int]
    constants: Sequence[View]


class Blocks(Step):
    """A block has one index of each of the grid's `lengths`, but `run` indices of the last.

    An input has an axis for each of those, over the indices at which a block may start. Last is the
    stretch of memory that the plan takes as its argument. An output's first axes are the grid's.
    """

    lengths: Sequence[Count]
    run: Count
    nanoseconds_a_block: Count
    inputs: Sequence[View]
    outputs: Sequence[Separate]
    body: InnerPlan
