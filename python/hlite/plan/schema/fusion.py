"""Fusions, as programs that take a strip of elements at a time."""

from collections.abc import Sequence
from enum import IntEnum

from hlite.lower.views import View
from hlite.plan.schema import Count, Output, Record, Step


class Level(IntEnum):
    """How many elements a value has in a strip."""

    SINGLE = 0
    FOLDED = 1
    FULL = 2


class Part(IntEnum):
    """What runs once for each thread, once for each strip, and once a long fold has ended."""

    PROLOGUE = 0
    BODY = 1
    EPILOGUE = 2


class Action(IntEnum):
    """How a value is made. A loop and a fold have a name, and a read and a point an input.

    A point is one element, where it lies. A fold's operands are its values and its start.
    `ASSEMBLE` reads an assembly. `LOOK_UP` takes its input's elements at s32 places, clamped.
    """

    LOOP = 0
    FOLD = 1
    READ = 2
    POINT = 3
    REPEAT = 4
    COUNT = 5
    ASSEMBLE = 6
    LOOK_UP = 7


class StripValue(Record):
    """Its register lies at `offset`, and its elements have `width` bytes.

    `item` is the position of its name, input or assembly. Operands are earlier values, or zero.
    """

    action: Action
    part: Part
    level: Level
    width: Count
    offset: Count
    item: Count
    first: Count
    second: Count
    third: Count


class StripOutput(Record):
    """A value that `is_in_place` is computed there. Any other is written at the end of `part`."""

    value: Count
    part: Part
    is_in_place: bool
    view: Output


class Piece(Record):
    corner: Sequence[Count]
    view: View


class Assembly(Record):
    """An array of two axes or more, which its pieces fill."""

    dims: Sequence[Count]
    pieces: Sequence[Piece]


class StripCode(Record):
    """Works on elements that are [outer, folded, inner] in C order. Values are in running order."""

    outer: Count
    folded: Count
    inner: Count
    register_bytes: Count
    names: Sequence[str]
    inputs: Sequence[View]
    values: Sequence[StripValue]
    outputs: Sequence[StripOutput]
    assemblies: Sequence[Assembly]


class Strips(Step):
    """A strip is at most `slabs` of [folded, inner], and crosses no multiple of `period` slabs."""

    period: Count
    slabs: Count
    code: StripCode


class LongFolds(Step):
    """A strip is at most `rows` of the folded axis by `columns` of the inner one."""

    rows: Count
    columns: Count
    code: StripCode
