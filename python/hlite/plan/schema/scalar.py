"""Scalar programs: bodies over numbered values, each of which holds one element.

A value is a constant, a variable, or the result of one statement, which is known from there to the
end of that statement's block. Statements are in one list, where a block follows its owner.
"""

from collections.abc import Sequence

from hlite.ir import DType
from hlite.lower.views import View
from hlite.plan.schema import Block, Count, Output, Record, Step


class Compute(Record):
    """Gives `count` consecutive values. `operands` lists as many for each operand in turn."""

    primitive: str
    first_result: Count
    count: Count
    operands: Sequence[Count]


class Assign(Record):
    """Sets each variable to its source, all at once."""

    targets: Sequence[Count]
    sources: Sequence[Count]


class Start(Record):
    """An index that moves a window, after it is clamped to between zero and `limit`."""

    index: Count
    limit: Count
    stride_bytes: int


class Access(Record):
    """Reads or writes a value at each of the `offsets`, in bytes from an array's first element.

    Arrays are numbered in this order: inputs, outputs, locals. Starts are s32, or else s64.
    """

    is_write: bool
    array: Count
    type: DType
    has_wide_starts: bool
    starts: Sequence[Start]
    values: Sequence[Count]
    offsets: Sequence[int]


class Choose(Record):
    """Runs the block that a pred or an s32 names, or else the last. Lengths are in statements."""

    selector: Count
    lengths: Sequence[Count]


class Iterate(Record):
    """Runs its block, and again for as long as that leaves the pred `again` true."""

    again: Count
    length: Count


class Call(Record):
    """Runs steps, which may read and write the program's inputs and outputs."""

    steps: Block


class Constant(Record):
    """The bits are in `low`, and those past the 64th in `high`."""

    value: Count
    width: Count
    low: int
    high: int


class Variables(Record):
    """Consecutive values that hold one array."""

    type: DType
    first: Count
    count: Count


class ScalarCode(Record):
    value_count: Count
    constants: Sequence[Constant]
    variables: Sequence[Variables]
    inputs: Sequence[View]
    outputs: Sequence[Output]
    local_bytes: Sequence[Count]
    statements: Sequence[Compute | Assign | Access | Choose | Iterate | Call]


class ScalarLoop(Step):
    """A whole while loop."""

    code: ScalarCode


class Port(Record):
    type: DType
    value: Count


class Function(Record):
    """A comparator or a combiner. Its arrays are constants, and it has no `Call`."""

    code: ScalarCode
    parameters: Sequence[Port]
    results: Sequence[Port]
