"""Ops that no text spells. The passes make them, for devices to run."""

from typing import Any, ClassVar

import numpy as np

from hlite.ir.combiners import ROUNDING
from hlite.ir.graph import Computation
from hlite.ir.ops.base import CallingOp, Op
from hlite.ir.ops.checks import one_or_tuple
from hlite.ir.shape import Shape
from hlite.ir.types import F32, F64, S32, DType

MAX_KEYS = 32
MAX_KEYED_LENGTH = 2**32


class Fold(Op):
    """Combines an f32, f64, or 32- or 64-bit integer array along `axes`, and converts to `dtype`.

    The axes lie side by side, but for axes of size 1.
    Totals have the type `total_dtype`, and begin at the scalar `start`. Combining `start` twice
    equals combining it once, so each block of a long fold may begin there.
    """

    opcode: ClassVar[str] = "fold"

    combiner: str
    axes: tuple[int, ...]
    start: np.generic
    dtype: DType

    def __init__(self, *values: Any, **named: Any) -> None:
        super().__init__(*values, **named)
        # The bytes tell a start of -0.0 from one of 0.0.
        self.__dict__["lookup_key"] = self.lookup_key, self.start.tobytes()

    @property
    def is_ordered(self) -> bool:
        """A product of floats must stay in range wherever its running value does.

        The product of a lane or of a block alone might not.
        """
        return self.combiner == "multiply" and self.dtype.is_float

    def infer(self, operand: Shape) -> Shape:
        return Shape(
            self.dtype, [n for axis, n in enumerate(operand.dims) if axis not in self.axes]
        )


def total_dtype(combiner: str, operand: DType) -> DType:
    return F64 if combiner in ROUNDING and operand is F32 else operand


class Accumulate(CallingOp):
    """Running totals along `axis`. Operands are N arrays, then their N initial values.

    Element i of a result combines the initial value, then elements 0 to i or, if `is_reverse`,
    elements i to the last. The combiner is associative, and f32 sums and products have f64 totals.
    """

    opcode: ClassVar[str] = "accumulate"

    axis: int
    is_reverse: bool
    computation: Computation

    def infer(self, *operands: Shape) -> Shape:
        return one_or_tuple(operands[: len(operands) // 2])


class FindExtreme(Op):
    """Along `axis`, the first NaN or else the first largest (or smallest) element, and its index.

    The operand is not empty, and is f32, f64, s32 or s64. The indices are s32.
    """

    opcode: ClassVar[str] = "find-extreme"

    axis: int
    largest: bool

    def infer(self, operand: Shape) -> Shape:
        dims = operand.dims[: self.axis] + operand.dims[self.axis + 1 :]
        return Shape.tuple_of([operand.with_dims(dims), Shape(S32, dims)])


class LookUp(Op):
    """The elements of a table of rank 1 at s32 places, which are clamped to lie inside it."""

    opcode: ClassVar[str] = "look-up"

    def infer(self, table: Shape, places: Shape) -> Shape:
        return table.with_dims(places.dims)


class KeyedSort(Op):
    """A stable sort of values along their last axis. Only patterns make one.

    Operands are the values, then one key for each entry of `descending`, the most significant
    first. All have the same sizes, and the result is the tuple of sorted values. A key is pred, an
    integer of 8 bits or more, or a float of 16 bits or more in its total order. There are at most
    `MAX_KEYS`, and rows are at most `MAX_KEYED_LENGTH` long.
    """

    opcode: ClassVar[str] = "keyed-sort"

    descending: tuple[bool, ...]

    def infer(self, *operands: Shape) -> Shape:
        return Shape.tuple_of(operands[: -len(self.descending)])


class Lap(Op):
    """See cpp/runtime/stopwatch.cpp."""

    opcode: ClassVar[str] = "lap"

    number: int
