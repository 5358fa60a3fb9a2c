"""Elementwise ops on any types, as short sequences of the primitives that a device implements.

Devices compute in f32, f64, complex and whole-byte integers; other types widen and narrow again.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from hlite.ir import (
    BF16,
    C128,
    F8E5M2,
    F16,
    F32,
    F64,
    PRED,
    S32,
    U8,
    U16,
    U32,
    DType,
    Op,
    integer_dtype,
)
from hlite.ir.ops.elementwise import (
    BitcastConvert,
    Compare,
    Convert,
    Elementwise,
    ReducePrecision,
)
from hlite.kernel.primitives import Primitive, bits_type, operation_of, primitive

Operand = int | np.generic
"""A constant, or an index into the op's operands followed by the earlier primitives' results."""


class Application(NamedTuple):
    primitive: Primitive
    operands: tuple[Operand, ...]


_PRED_OPERATIONS = {"add": "or", "maximum": "or", "multiply": "and", "minimum": "and"}
_ON_SMALL_INTEGERS = frozenset(
    "and or xor not add subtract multiply negate abs maximum minimum".split()
)
_READS_UNSIGNED = frozenset({"shift_right_logical", "count_leading_zeros", "popcnt"})
_COMPARISONS = {"EQ": "equal", "NE": "not_equal", "LT": "less", "LE": "less_equal"}
_MIRRORED = {"GT": "LT", "GE": "LE"}
_MANTISSA_BITS = {F16: 10, BF16: 7, F32: 23, F64: 52}


@cache
def recipe(op: Op, dtype: DType) -> tuple[Application, ...]:
    """The primitives that compute `op`, whose last operand has the type `dtype`.

    The last gives the result; none means operand 0's bits.
    """
    r = _Recipe(op.arity if isinstance(op, Elementwise) else 2 if isinstance(op, Compare) else 1)
    if isinstance(op, Elementwise):
        _apply(r, operation_of(op), dtype, *range(op.arity))
    elif isinstance(op, Compare):
        _compare(r, op, dtype)
    elif isinstance(op, Convert):
        _convert(r, 0, dtype, op.dtype)
    elif isinstance(op, ReducePrecision):
        _reduce_precision(r, op, dtype)
    else:
        assert isinstance(op, BitcastConvert) and op.dtype.bits == dtype.bits, op
    return tuple(r.applications)


class _Recipe:
    """Collects primitives."""

    def __init__(self, arity: int) -> None:
        self.arity = arity
        self.applications: list[Application] = []

    def emit(
        self, operation: str, dtype: DType, *operands: Operand, to: DType | None = None
    ) -> int:
        self.applications.append(Application(primitive(operation, dtype, to), operands))
        return self.arity + len(self.applications) - 1

    def on_bits(self, operation: str, dtype: DType, *operands: Operand) -> int:
        """Emits an operation that depends on `dtype`'s width alone."""
        return self.emit(operation, bits_type(dtype.itemsize), *operands)


def _bits(value: int, dtype: DType) -> np.generic:
    """The constant as wide as `dtype` that holds the low bits of `value`."""
    return np.dtype(f"u{dtype.itemsize}").type(value % (1 << 8 * dtype.itemsize))


def _is_narrow_float(dtype: DType) -> bool:
    return dtype.is_float and dtype.bits < 32


def _with_sign(dtype: DType, bits: int) -> DType:
    """The integer type of width `bits` that is signed if `dtype` is."""
    return integer_dtype(bits, signed=dtype.kind == "signed")


def _apply(r: _Recipe, operation: str, dtype: DType, *operands: Operand) -> Operand:
    if operation == "select":
        return r.emit(operation, dtype, *operands)
    if operation == "real" and dtype.is_float:
        return operands[0]
    if operation == "abs" and dtype.kind == "unsigned":
        return operands[0]
    if operation == "next_after":
        return _next_after(r, dtype, *operands)
    if operation == "fma" and _is_narrow_float(dtype):
        return _narrow_fma(r, dtype, operands)
    if _is_narrow_float(dtype):
        result = _apply(r, operation, F32, *(_convert(r, x, dtype, F32) for x in operands))
        return result if operation == "is_finite" else _convert(r, result, F32, dtype)
    if operation == "imag" and dtype.is_float:
        return r.on_bits("and", dtype, operands[0], _bits(0, dtype))
    if operation == "clamp" and dtype not in (F32, F64, S32):
        low, value, high = operands
        return _apply(r, "minimum", dtype, _apply(r, "maximum", dtype, value, low), high)
    if dtype is PRED:
        if operation == "not":
            return r.on_bits("xor", PRED, operands[0], _bits(1, PRED))
        return r.on_bits(_PRED_OPERATIONS.get(operation, operation), PRED, *operands)
    if dtype.is_complex and operation in ("maximum", "minimum"):
        a, b = operands
        keeps_a = _compare_complex(r, "LT", dtype, *((b, a) if operation == "maximum" else (a, b)))
        return r.emit("select", dtype, keeps_a, a, b)
    if dtype.is_integer and dtype.bits < (8 if operation in _ON_SMALL_INTEGERS else 32):
        return _apply_to_small_integers(r, operation, dtype, operands)
    return r.emit(operation, dtype, *operands)


def _next_after(r: _Recipe, dtype: DType, *operands: Operand) -> Operand:
    """Neighbouring floats of one sign have neighbouring bit patterns."""
    (x, toward), sign = operands, 1 << dtype.bits - 1
    wide = F32 if _is_narrow_float(dtype) else dtype
    (a, b), zero = (_convert(r, each, dtype, wide) for each in operands), wide.numpy.type(0)

    def select(test: Operand, chosen: Operand, otherwise: Operand) -> int:
        return r.on_bits("select", dtype, test, chosen, otherwise)

    shrinks = r.on_bits("xor", PRED, r.emit("less", wide, a, b), r.emit("less", wide, zero, a))
    stepped = r.on_bits("add", dtype, x, select(shrinks, _bits(-1, dtype), _bits(1, dtype)))
    if dtype.name.endswith("fnuz"):  # The pattern of negative zero is their NaN.
        is_nan = r.on_bits("equal", dtype, stepped, _bits(sign, dtype))
        stepped = select(is_nan, _bits(0, dtype), stepped)
    least = r.on_bits(
        "or", dtype, r.on_bits("and", dtype, toward, _bits(sign, dtype)), _bits(1, dtype)
    )
    result = select(r.emit("equal", wide, a, zero), least, stepped)
    result = select(r.emit("equal", wide, a, b), toward, result)
    result = select(r.emit("equal", wide, b, b), result, toward)
    return r.emit("select", dtype, r.emit("equal", wide, a, a), result, x)


def _narrow_fma(r: _Recipe, dtype: DType, operands: tuple[Operand, ...]) -> Operand:
    """The product is exact in f64. An addend far below it can do no more than break a tie, so it is
    raised until the sum does not lose it.
    """

    def wide(operation: str, *values: Operand) -> Operand:
        return _apply(r, operation, F64, *values)

    x, y, addend = (_convert(r, each, dtype, F64) for each in operands)
    product = wide("multiply", x, y)
    finite = wide("minimum", wide("abs", product), np.float64(2.0**200))
    size = wide("maximum", wide("abs", addend), wide("multiply", finite, np.float64(2.0**-30)))
    return _convert(
        r, wide("add", wide("multiply", wide("sign", addend), size), product), F64, dtype
    )


def _apply_to_small_integers(
    r: _Recipe, operation: str, dtype: DType, operands: tuple[Operand, ...]
) -> Operand:
    """Computes in 32 bits, where over-wide shifts and `MIN / -1` truncate to the right answers."""
    if operation in _READS_UNSIGNED or operation == "shift_right_arithmetic":
        read_as = integer_dtype(dtype.bits, signed=operation not in _READS_UNSIGNED)
    else:
        read_as = dtype
    wide = _with_sign(read_as, 32)
    values = [_convert(r, x, read_as, wide) for x in operands]
    if operation == "mulhi":
        product = r.on_bits("multiply", wide, *values)
        result = r.on_bits("shift_right_logical", wide, product, _bits(dtype.bits, wide))
    else:
        result = r.emit(operation, wide, *values)
    if operation == "count_leading_zeros":
        result = r.on_bits("subtract", wide, result, _bits(32 - dtype.bits, wide))
    return _convert(r, result, wide, dtype)


def _compare(r: _Recipe, op: Compare, dtype: DType) -> Operand:
    direction = _MIRRORED.get(op.direction, op.direction)
    operands: list[Operand] = [1, 0] if op.direction in _MIRRORED else [0, 1]
    if dtype.is_complex:
        return _compare_complex(r, direction, dtype, *operands)
    if dtype.is_float and op.total_order:
        compared_as = integer_dtype(max(dtype.bits, 32), signed=True)
        operands = [_total_order_key(r, x, dtype, compared_as) for x in operands]
    elif dtype is PRED:
        compared_as = U8
    else:
        if dtype.is_float:
            compared_as = F32 if _is_narrow_float(dtype) else dtype
        else:
            compared_as = dtype if dtype.bits >= 8 else _with_sign(dtype, 32)
        operands = [_convert(r, x, dtype, compared_as) for x in operands]
    return r.emit(_COMPARISONS[direction], compared_as, *operands)


def _total_order_key(r: _Recipe, x: Operand, dtype: DType, key: DType) -> Operand:
    """A signed integer that orders as the float does in the total order."""
    if dtype.bits == 16:  # By bits, as converting would make signalling NaNs quiet.
        x = r.on_bits("shift_left", key, r.emit("extend", U16, x, to=key), _bits(16, key))
    elif dtype.bits < 16:
        x = _convert(r, x, dtype, F32)
    return r.on_bits("total_order_key", key, x)


def _parts(r: _Recipe, x: Operand, dtype: DType) -> tuple[int, int]:
    return r.emit("real", dtype, x), r.emit("imag", dtype, x)


def _compare_complex(r: _Recipe, direction: str, dtype: DType, a: Operand, b: Operand) -> Operand:
    """Orders by the real part, then by the imaginary part."""
    reals, imaginaries = zip(_parts(r, a, dtype), _parts(r, b, dtype))
    operation, part = _COMPARISONS[direction], dtype.real
    by_imaginary = r.emit(operation, part, *imaginaries)
    reals_tie = r.emit("equal", part, *reals)
    return r.emit("select", PRED, reals_tie, by_imaginary, r.emit(operation, part, *reals))


def _convert(r: _Recipe, x: Operand, source: DType, target: DType) -> Operand:
    if source is target:
        return x
    if target.is_complex:
        parts = _parts(r, x, source) if source.is_complex else (x,)
        real, *rest = (_convert(r, part, source.real, target.real) for part in parts)
        zero = np.float64(0) if target is C128 else np.float32(0)
        return r.emit("complex", target.real, real, rest[0] if rest else zero)
    if source.is_complex:
        return _convert(r, r.emit("real", source, x), source.real, target)
    if source is PRED:
        return _convert(r, x, U8, target)
    if _is_narrow_float(source):
        return _convert(r, r.emit("convert", source, x, to=F32), F32, target)
    if target is PRED:
        if source.bits < 8:
            x, source = r.on_bits("and", source, x, _bits((1 << source.bits) - 1, source)), PRED
        return r.emit("not_equal", source, x, source.numpy.type(0))
    if _is_narrow_float(target):
        return r.emit("convert", F32, _round_to_odd_f32(r, x, source), to=target)
    if source.is_integer and target.is_integer:
        return _convert_integer(r, x, source, target)
    if source.is_integer and source.bits < 32:
        x, source = _convert_integer(r, x, source, S32), S32
    if target.is_integer and target.bits < 32:
        low, high = target.integer_range
        saturated = r.emit("convert", source, x, to=S32)
        clamped = r.emit("clamp", S32, np.int32(low), saturated, np.int32(high))
        return _convert_integer(r, clamped, S32, target)
    return r.emit("convert", source, x, to=target)


def _round_to_odd_f32(r: _Recipe, x: Operand, source: DType) -> Operand:
    """An f32 that rounds to any narrower float just as `x` itself does."""
    if source is F32 or source.bits < 32:
        return _convert(r, x, source, F32)
    if source.is_integer and source.bits == 64:
        x = r.emit("convert_to_odd", source, x, to=F64)
    else:
        x = _convert(r, x, source, F64)
    return r.emit("convert_to_odd", F64, x, to=F32)


def _convert_integer(r: _Recipe, x: Operand, source: DType, target: DType) -> Operand:
    """Keeps the low bits. A type narrower than a byte is stored with its spare bits clear."""
    if source.bits < 8:
        spare = _bits(32 - source.bits, U32)
        x = r.on_bits("shift_left", U32, r.emit("extend", U8, x, to=U32), spare)
        kind = "arithmetic" if source.kind == "signed" else "logical"
        source = _with_sign(source, 32)
        x = r.on_bits(f"shift_right_{kind}", source, x, spare)
    width = 8 * target.itemsize
    if width > source.bits:
        x = r.emit("extend", source, x, to=target)
    elif width < source.bits:
        x = r.emit("truncate", source, x, to=target)
    if target.bits < 8:
        x = r.on_bits("and", target, x, _bits((1 << target.bits) - 1, target))
    return x


def _reduce_precision(r: _Recipe, op: ReducePrecision, dtype: DType) -> None:
    """Rounds the mantissa to even, then sends exponents out of range to infinity or zero."""
    carrier = dtype if dtype in _MANTISSA_BITS else F16 if dtype is F8E5M2 else F32
    mantissa_bits = _MANTISSA_BITS[carrier]
    exponent_bits = carrier.bits - 1 - mantissa_bits
    if op.mantissa_bits >= mantissa_bits and op.exponent_bits >= exponent_bits:
        return
    unsigned = integer_dtype(carrier.bits, signed=False)
    original = x = _convert(r, 0, dtype, carrier)

    def apply(operation: str, value: Operand, constant: int) -> int:
        return r.on_bits(operation, carrier, value, _bits(constant, carrier))

    def is_above(value: Operand, limit: int) -> int:
        return r.emit("less", unsigned, _bits(limit, carrier), value)

    sign_bit = 1 << carrier.bits - 1
    infinity = sign_bit - (1 << mantissa_bits)
    if op.mantissa_bits < mantissa_bits:
        last_kept = 1 << mantissa_bits - op.mantissa_bits
        is_odd = is_above(apply("and", x, last_kept), 0)
        halves = _bits(last_kept // 2, carrier), _bits(last_kept // 2 - 1, carrier)
        bias = r.emit("select", carrier, is_odd, *halves)
        x = apply("and", r.on_bits("add", carrier, x, bias), -last_kept)
    if op.exponent_bits < exponent_bits:
        one = (1 << exponent_bits - 1) - 1 << mantissa_bits
        reach = (1 << op.exponent_bits - 1) - 1 << mantissa_bits
        exponent, zero = apply("and", x, infinity), apply("and", x, sign_bit)
        overflowed = apply("or", zero, infinity)
        x = r.emit("select", carrier, is_above(exponent, one + reach), overflowed, x)
        x = r.emit("select", carrier, is_above(exponent, one - reach), x, zero)
    is_nan = is_above(apply("and", original, sign_bit - 1), infinity)
    _convert(r, r.emit("select", carrier, is_nan, original, x), carrier, dtype)
