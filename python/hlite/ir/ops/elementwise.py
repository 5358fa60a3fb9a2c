"""Ops that treat each element alone. Their operands have equal sizes: nothing broadcasts."""

from __future__ import annotations

from typing import Any, ClassVar

from hlite.ir.ops.base import Op
from hlite.ir.ops.checks import check_arrays, check_choice, check_kind, check_shape
from hlite.ir.shape import Shape
from hlite.ir.types import C64, C128, F32, F64, PRED, DType, integer_dtype
from hlite.support.errors import ShapeError

FLOAT = ("float",)
INEXACT = ("float", "complex")
INTEGER = ("signed", "unsigned")
BITS = ("pred", *INTEGER)
REAL = (*INTEGER, "float")
NUMBER = (*INTEGER, *INEXACT)
ANY = ("pred", *NUMBER)


class Elementwise(Op):
    """A row of `ELEMENTWISE` or `CHLO`. Its `result` is "same", "pred", "real" or "complex".

    `dialects` are those of MLIR that have a row of `ELEMENTWISE`, under its opcode in snake case.
    """

    is_elementwise = True

    opcode: str  # type: ignore[misc]
    arity: int
    kinds: tuple[str, ...]
    result: str = "same"
    commutative: bool = False
    is_cheap: bool = False
    dialects: tuple[str, ...] = ("stablehlo",)

    def __init__(self, *values: Any, **named: Any) -> None:
        super().__init__(*values, **named)
        self.__dict__["lookup_key"] = self

    def infer(self, *operands: Shape) -> Shape:
        if len(operands) != self.arity:
            raise ShapeError(f"takes {self.arity} operand(s), but got {len(operands)}")
        shape = operands[-1]
        check_kind(shape, self.kinds)
        if self.opcode == "select":
            check_shape(operands[0], shape.with_dtype(PRED), "the predicate")
            operands = operands[1:]
        for operand in operands:
            _check_alike(operand, shape)
        return shape if self.result == "same" else shape.with_dtype(self.result_dtype(shape.dtype))

    def result_dtype(self, dtype: DType) -> DType:
        """The element type of the result, for operands of type `dtype`."""
        if self.result == "same":
            return dtype
        if self.result == "pred":
            return PRED
        if self.result == "real":
            return dtype.real
        if dtype not in (F32, F64):
            raise ShapeError(f"no complex type has parts of type {dtype}", fix="use f32 or f64")
        return C64 if dtype is F32 else C128

    # There is one object for each row.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"{'CHLO' if self.opcode in CHLO else 'ELEMENTWISE'}[{self.opcode!r}]"

    def __reduce__(self) -> tuple:
        return elementwise_row, (self.opcode,)


def elementwise_row(opcode: str) -> Elementwise:
    return ELEMENTWISE.get(opcode) or CHLO[opcode]


def _check_alike(lhs: Shape, rhs: Shape) -> None:
    if lhs is not rhs:
        fix = "convert one to the other's type" if lhs.dims == rhs.dims else "broadcast or reshape"
        raise ShapeError(f"operands {lhs} and {rhs} differ", fix=fix)


ELEMENTWISE: dict[str, Elementwise] = {
    row.opcode: row
    for row in (
        Elementwise("abs", 1, NUMBER, "real", is_cheap=True),
        Elementwise("acos", 1, INEXACT, dialects=("chlo",)),
        Elementwise("acosh", 1, INEXACT, dialects=("chlo",)),
        Elementwise("asin", 1, INEXACT, dialects=("chlo",)),
        Elementwise("asinh", 1, INEXACT, dialects=("chlo",)),
        Elementwise("atanh", 1, INEXACT, dialects=("chlo",)),
        Elementwise("cbrt", 1, INEXACT),
        Elementwise("ceil", 1, FLOAT),
        Elementwise("cosh", 1, INEXACT, dialects=("chlo",)),
        Elementwise("cosine", 1, INEXACT),
        Elementwise("count-leading-zeros", 1, INTEGER),
        Elementwise("erf", 1, FLOAT, dialects=("chlo",)),
        Elementwise("exp2", 1, INEXACT),
        Elementwise("exponential", 1, INEXACT),
        Elementwise("exponential-minus-one", 1, INEXACT),
        Elementwise("floor", 1, FLOAT),
        Elementwise("imag", 1, INEXACT, "real"),
        Elementwise("is-finite", 1, FLOAT, "pred"),
        Elementwise("log", 1, INEXACT),
        Elementwise("log-plus-one", 1, INEXACT),
        Elementwise("log2", 1, INEXACT),
        Elementwise("logistic", 1, INEXACT),
        Elementwise("negate", 1, NUMBER, is_cheap=True),
        Elementwise("not", 1, BITS, is_cheap=True),
        Elementwise("popcnt", 1, INTEGER),
        Elementwise("real", 1, INEXACT, "real"),
        Elementwise("round-nearest-afz", 1, FLOAT),
        Elementwise("round-nearest-even", 1, FLOAT),
        Elementwise("rsqrt", 1, INEXACT),
        Elementwise("sign", 1, NUMBER),
        Elementwise("sine", 1, INEXACT),
        Elementwise("sinh", 1, INEXACT, dialects=("chlo",)),
        Elementwise("sqrt", 1, INEXACT),
        Elementwise("tan", 1, INEXACT, dialects=("stablehlo", "chlo")),
        Elementwise("tanh", 1, INEXACT),
        Elementwise("add", 2, ANY, commutative=True, is_cheap=True),
        Elementwise("and", 2, BITS, commutative=True, is_cheap=True),
        Elementwise("atan2", 2, INEXACT),
        Elementwise("complex", 2, FLOAT, "complex"),
        Elementwise("divide", 2, NUMBER),
        Elementwise("maximum", 2, ANY, commutative=True, is_cheap=True),
        Elementwise("minimum", 2, ANY, commutative=True, is_cheap=True),
        Elementwise("mulhi", 2, INTEGER, commutative=True, dialects=("chlo",)),
        Elementwise("multiply", 2, ANY, commutative=True, is_cheap=True),
        Elementwise("or", 2, BITS, commutative=True, is_cheap=True),
        Elementwise("power", 2, NUMBER),
        Elementwise("remainder", 2, REAL),
        Elementwise("shift-left", 2, INTEGER),
        Elementwise("shift-right-arithmetic", 2, INTEGER),
        Elementwise("shift-right-logical", 2, INTEGER),
        Elementwise("subtract", 2, NUMBER, is_cheap=True),
        Elementwise("xor", 2, BITS, commutative=True, is_cheap=True),
        Elementwise("clamp", 3, ANY),
        Elementwise("fma", 3, FLOAT),
        Elementwise("select", 3, ANY, is_cheap=True),
    )
}

CHLO: dict[str, Elementwise] = {
    row.opcode: row
    for row in (
        Elementwise("chlo._asin_acos_kernel", 1, ("complex",)),
        Elementwise("chlo.atan", 1, ("complex",)),
        Elementwise("chlo.bessel_i1e", 1, FLOAT),
        Elementwise("chlo.digamma", 1, FLOAT),
        Elementwise("chlo.erf_inv", 1, FLOAT),
        Elementwise("chlo.erfc", 1, FLOAT),
        Elementwise("chlo.lgamma", 1, FLOAT),
        Elementwise("chlo.square", 1, ("complex",)),
        Elementwise("chlo.next_after", 2, FLOAT),
        Elementwise("chlo.polygamma", 2, FLOAT),
        Elementwise("chlo.zeta", 2, FLOAT),
    )
}
"""The functions that HLO has no opcode for. Its text has each as a custom call of that name."""


class Compare(Op, opcode="compare"):
    """Compares elements. With `total_order`, floats go -NaN < -inf < -0 < +0 < inf < NaN."""

    is_elementwise = is_cheap = True

    DIRECTIONS: ClassVar = ("EQ", "NE", "LT", "LE", "GT", "GE")

    direction: str
    total_order: bool = False

    def infer(self, lhs: Shape, rhs: Shape) -> Shape:
        check_choice(self.direction, self.DIRECTIONS, "direction")
        check_arrays(lhs)
        _check_alike(lhs, rhs)
        return lhs.with_dtype(PRED)


class Convert(Op, opcode="convert"):
    """Converts each element's value to `dtype`."""

    is_elementwise = is_cheap = True

    dtype: DType

    def infer(self, operand: Shape) -> Shape:
        check_arrays(operand, Shape(self.dtype))
        return operand.with_dtype(self.dtype)


class BitcastConvert(Op, opcode="bitcast-convert"):
    """Reads each element's bits as `dtype`. A narrower type adds a last axis; a wider drops it."""

    is_elementwise = is_cheap = True

    dtype: DType

    def infer(self, operand: Shape) -> Shape:
        check_arrays(operand, Shape(self.dtype))
        old, new = operand.dtype.bits, self.dtype.bits
        if old == new:
            return operand.with_dtype(self.dtype)
        ratio, rest = divmod(max(old, new), min(old, new))
        if rest:
            raise ShapeError(f"the widths of {operand.dtype} and {self.dtype} do not divide")
        if old > new:
            return Shape(self.dtype, (*operand.dims, ratio))
        if operand.dims[-1:] != (ratio,):
            raise ShapeError(f"{operand} needs a last axis of size {ratio} to become {self.dtype}")
        return Shape(self.dtype, operand.dims[:-1])


class ReducePrecision(Op, opcode="reduce-precision"):
    """Rounds each element as if it passed through a float with the given field widths."""

    is_elementwise = True

    exponent_bits: int
    mantissa_bits: int

    def infer(self, operand: Shape) -> Shape:
        check_kind(operand, FLOAT)
        if not (1 <= self.exponent_bits < 1 << 31 and 0 <= self.mantissa_bits < 1 << 31):
            raise ShapeError("needs exponent_bits >= 1 and mantissa_bits >= 0, in 32-bit range")
        return operand


class StochasticConvert(Op, opcode="stochastic-convert"):
    """Converts floats, rounding away from zero where the random bits are below the fraction."""

    dtype: DType

    def infer(self, operand: Shape, random: Shape) -> Shape:
        check_kind(operand, FLOAT)
        check_kind(Shape(self.dtype), REAL, "the result")
        bits = integer_dtype(operand.dtype.bits, signed=False)
        check_shape(random, operand.with_dtype(bits), "the random operand")
        return operand.with_dtype(self.dtype)
