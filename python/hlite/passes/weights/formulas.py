"""Recognises how a program makes its weights from stored codes, scales and zero points."""

from typing import NamedTuple

from hlite.ir import BF16, F16, F32, S16, S32, DType, Instruction
from hlite.ir.flat import CONSTANT_OPS
from hlite.ir.ops import Constant, Convert, DynamicSlice, Elementwise
from hlite.passes.constants import LARGEST_PRECOMPUTED
from hlite.passes.simplify import repeated_number
from hlite.passes.weights.axes import Axis, Placed
from hlite.passes.weights.nibbles import Nibbles, find_nibbles

_MOST_ADJUSTMENTS = 8  # `kMostAdjustments` in cpp/kernels/weights/weights.h.
_LONGEST_CHAIN = 12
_LEAST_WEIGHTS_A_FACTOR = 4
_ROUNDINGS = {BF16: "round_to_bf16", F16: "round_to_f16"}
_LARGEST_EXACT_INTEGERS = {BF16: 2**8, F16: 2**11, F32: 2**24}


class Formula(NamedTuple):
    """The `codes` in f32, after each of the `adjustments` with its factors, if it takes any.

    `exact_in` is a float type that holds every value, and `bounds` those of any that are whole.
    """

    codes: Placed
    exact_in: DType = F32
    bounds: tuple[int, int] | None = None
    nibbles: Nibbles | None = None
    adjustments: tuple[tuple[str, Placed | None], ...] = ()

    @property
    def is_narrow(self) -> bool:
        return self.codes.value.shape.dtype is not F32

    @property
    def has_factors(self) -> bool:
        return any(factors is not None for _, factors in self.adjustments)

    def then(self, name: str, factors: Placed | None, exact_in: DType = F32) -> "Formula":
        adjustments = (*self.adjustments, (name, factors))
        return Formula(self.codes, exact_in, None, self.nibbles, adjustments)

    def rounded(self, dtype: DType) -> "Formula":
        if self.bounds and max(map(abs, self.bounds)) <= _LARGEST_EXACT_INTEGERS[dtype]:
            return self
        if _holds(dtype, self.exact_in):
            return self
        return self.then(_ROUNDINGS[dtype], None, dtype)


def find_formula(weights: Placed, last_column: Axis) -> Formula | None:
    formula = _Finder(weights.value.shape.size, last_column).find(weights, 0)
    return formula if formula and len(formula.adjustments) <= _MOST_ADJUSTMENTS else None


def constant_behind(value: Instruction) -> Instruction | None:
    """The constant that `value` is a view of, perhaps at a place that is found at run time."""
    while value.op.is_view or type(value.op) is DynamicSlice:
        value = value.operands[0]
    return value if type(value.op) in CONSTANT_OPS else None


def _is_readable(dtype: DType) -> bool:
    """Whether `with_format` in cpp/kernels/weights/codes.h widens it exactly."""
    return dtype.bits <= 32 if dtype.is_float else dtype.is_integer and 2 <= dtype.bits <= 8


def _holds(wide: DType, narrow: DType) -> bool:
    """Whether one of f32, bf16 and f16 has every value of a type that is readable."""
    if wide is F32 or wide is narrow:
        return True
    return narrow.bits <= 8 and (wide is BF16 or narrow.name != "f8e8m0fnu")


def _fits(bounds: tuple[int, int], dtype: DType) -> bool:
    low, high = dtype.integer_range
    return low <= bounds[0] and bounds[1] <= high


def _bounds(value: Instruction) -> tuple[int, int] | None:
    """Of factors that are whole numbers."""
    if (number := repeated_number(value)) is not None:
        return (int(number), int(number)) if float(number).is_integer() else None
    if not value.shape.dtype.is_integer:
        return None
    if type(value.op) is Constant and value.shape.size <= LARGEST_PRECOMPUTED:
        return int(value.op.value.min()), int(value.op.value.max())  # It may have been widened.
    return value.shape.dtype.integer_range


def _as_stored(factors: Placed) -> Placed:
    """Looks behind conversions that change no value."""
    while True:
        factors = factors.source()
        value = factors.value
        if type(value.op) is not Convert:
            return factors
        wide, narrow = value.shape.dtype, value.operands[0].shape.dtype
        if wide.is_integer:
            is_exact = narrow.is_integer and _fits(narrow.integer_range, wide)
        else:
            is_exact = wide in _LARGEST_EXACT_INTEGERS and _holds(wide, narrow)
        if not is_exact or not _is_readable(narrow):
            return factors
        factors = factors.operand()


class _Finder:
    def __init__(self, size: int, last_column: Axis) -> None:
        self._size = size
        self._last_column = last_column

    def find(self, weights: Placed, depth: int) -> Formula | None:
        weights = weights.source()
        op, dtype = weights.value.op, weights.value.shape.dtype
        formula = self._unpacked(weights) if dtype.is_integer else None
        if formula is None and depth < _LONGEST_CHAIN:
            if type(op) is Convert:
                formula = self._converted(weights, depth)
            elif type(op) is Elementwise:
                formula = self._adjusted(weights, op.opcode, depth)
        if formula is not None and (dtype is F32 or _is_worth_following(formula, dtype)):
            return formula
        if not _is_readable(dtype):
            return None
        return Formula(weights, dtype, dtype.integer_range if dtype.is_integer else None)

    def _unpacked(self, integers: Placed) -> Formula | None:
        nibbles = find_nibbles(integers)
        if nibbles is None:
            return None
        # Only nibbles that lie along the columns are quick to read where they are.
        last = self._last_column
        while last.parts:
            last = last.parts[-1]
        if nibbles.axis is not last and constant_behind(nibbles.words.value) is None:
            return None
        return Formula(nibbles.words, F32, (-8, 7) if nibbles.is_signed else (0, 15), nibbles)

    def _converted(self, weights: Placed, depth: int) -> Formula | None:
        dtype = weights.value.shape.dtype
        if (inner := self.find(weights.operand(), depth + 1)) is None:
            return None
        if dtype.is_integer:
            return inner if inner.bounds and _fits(inner.bounds, dtype) else None
        if weights.value.operands[0].shape.dtype.is_integer and not inner.bounds:
            return inner if dtype is F32 else None  # It has been rounded to f32 already.
        return inner.rounded(dtype) if dtype in _LARGEST_EXACT_INTEGERS else None

    def _adjusted(self, weights: Placed, opcode: str, depth: int) -> Formula | None:
        dtype = weights.value.shape.dtype
        if opcode not in ("add", "subtract", "multiply", "divide"):
            return None
        for position in (1, 0) if opcode in ("add", "multiply") else (1,):
            factors = _as_stored(weights.operand(position))
            if factors.value.shape.size * _LEAST_WEIGHTS_A_FACTOR <= self._size:
                break
        else:
            return None
        inner = self.find(weights.operand(1 - position), depth + 1)
        if inner is None:
            return None
        stored = factors.value.shape.dtype
        result = inner.then(opcode, factors)
        if opcode == "subtract" and inner.bounds and (zeros := _bounds(factors.value)):
            low, high = inner.bounds[0] - zeros[1], inner.bounds[1] - zeros[0]
            if max(map(abs, (low, high, *zeros))) <= _LARGEST_EXACT_INTEGERS[F32]:
                result = result._replace(bounds=(low, high))
        if dtype in _LARGEST_EXACT_INTEGERS:
            return result.rounded(dtype)
        if not dtype.is_integer or not (stored in (S16, S32) or _is_readable(stored)):
            return None
        if result.bounds and _fits(result.bounds, dtype):
            return result
        is_s32_difference = dtype is stored is S32 and opcode == "subtract" and inner.bounds
        return inner.then("subtract_s32", factors) if is_s32_difference else None


def _is_worth_following(formula: Formula, dtype: DType) -> bool:
    """Narrow values that a run computes from wider ones are best read as they are."""
    codes = formula.codes.value
    is_no_wider = formula.nibbles is not None or codes.shape.dtype.bits <= dtype.bits
    return is_no_wider or type(codes.op) is not Elementwise
