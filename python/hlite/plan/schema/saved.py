"""The index of the plans in a .hlite file. It is part of the cache, so it may change freely."""

from collections.abc import Sequence

from hlite.plan.schema import Count, Record
from hlite.plan.schema.signature import Signature


class Port(Record):
    """An array that each plan takes or gives."""

    name: str
    type_name: str


class SavedPlan(Record):
    """At `offset` in the file lie the constants that are its own. From `numbers_start` bytes on
    come the offset and length of each constant, and then its words, all as zigzag LEB128 numbers.
    """

    signature: Signature
    result_shape: str
    needs_python: bool
    offset: Count
    bytes: Count
    checksum: Count
    numbers_start: Count
    constant_count: Count


class SavedIndex(Record):
    """`example_sizes` is a `--shape` that would add a plan."""

    inputs: Sequence[Port]
    outputs: Sequence[Port]
    example_sizes: str
    plans: Sequence[SavedPlan]
