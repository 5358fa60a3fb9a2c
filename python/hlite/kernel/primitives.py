"""The table of primitives: the operations on single elements that a device implements.

Each row of `ELEMENTWISE` and `CHLO` is an operation here, so a new one needs no entry.
"""

from dataclasses import dataclass
from functools import cache

from hlite.ir import C128, F32, F64, PRED, DType, integer_dtype
from hlite.ir.ops.elementwise import ANY, CHLO, ELEMENTWISE, FLOAT, INTEGER, Elementwise


def operation_of(row: Elementwise) -> str:
    """What C++ calls an elementwise op."""
    return row.opcode.removeprefix("chlo.").replace("-", "_")


OPERATIONS: dict[str, Elementwise] = {
    operation_of(row): row
    for row in (
        *ELEMENTWISE.values(),
        *CHLO.values(),
        Elementwise("equal", 2, ANY, "pred", commutative=True, is_cheap=True),
        Elementwise("not_equal", 2, ANY, "pred", commutative=True, is_cheap=True),
        Elementwise("less", 2, ANY, "pred", is_cheap=True),
        Elementwise("less_equal", 2, ANY, "pred", is_cheap=True),
        Elementwise("total_order_key", 1, INTEGER, is_cheap=True),
        Elementwise("round_to_bf16", 1, FLOAT),
        Elementwise("round_to_f16", 1, FLOAT),
        Elementwise("dot_step", 3, FLOAT, is_cheap=True),  # a * b + c, rounded as dots do it.
    )
}
"""But for the `CONVERSIONS`, whose result has a type of its own."""

CONVERSIONS = frozenset({"convert", "convert_to_odd", "extend", "truncate"})

_SHIFTS = ("shift_left", "shift_right_logical", "shift_right_arithmetic")
_BLIND_TO_SIGN = {
    *("add", "subtract", "multiply", "negate", "and", "or", "xor", "not", "equal", "not_equal"),
    *(*_SHIFTS, "count_leading_zeros", "popcnt", "total_order_key", "select", "truncate"),
}


@dataclass(frozen=True, eq=False, slots=True)
class Primitive:
    """An operation on given types. There is one object for each, so compare with `is`.

    One that `is_cheap` takes a few cycles, and not tens of them. `name` is only for C++ to find its
    code by: `less.s32`, `convert.f32.s32`, or `add.32` where only a width matters.
    """

    operation: str
    operands: tuple[DType, ...]
    result: DType
    is_commutative: bool
    is_cheap: bool
    name: str

    def __repr__(self) -> str:
        return self.name


def bits_type(itemsize: int) -> DType:
    """The type that stands for any other of that many bytes."""
    return C128 if itemsize == C128.itemsize else integer_dtype(8 * itemsize, signed=False)


@cache
def primitive(operation: str, dtype: DType, result: DType | None = None) -> Primitive:
    """`dtype` is that of the last operand. Only a conversion takes a `result`.

    Types that an operation treats alike give the same primitive, which is on their `bits_type`.
    """
    is_copy = operation == "select"
    by_width = operation in _BLIND_TO_SIGN and (is_copy or dtype.is_integer or dtype is PRED)
    to_width = operation in ("extend", "truncate")
    # Processors have registers of their own for floats, where a copy should leave them.
    if by_width and dtype not in (F32, F64, bits_type(dtype.itemsize)):
        return primitive(operation, bits_type(dtype.itemsize), result)
    if result is not None and to_width and result is not bits_type(result.itemsize):
        return primitive(operation, dtype, bits_type(result.itemsize))
    return _interned(operation, dtype, result, by_width, to_width)


@cache
def _interned(
    operation: str, dtype: DType, result: DType | None, by_width: bool, to_width: bool
) -> Primitive:
    name = f"{operation}.{dtype.bits if by_width else dtype}"
    if operation in CONVERSIONS:
        assert result is not None
        name += f".{result.bits if to_width else result}"
        return Primitive(operation, (dtype,), result, False, operation != "convert_to_odd", name)
    row = OPERATIONS[operation]
    is_cheap = (row.is_cheap or operation in _SHIFTS) and (by_width or not dtype.is_complex)
    operands = (PRED, dtype, dtype) if operation == "select" else (dtype,) * row.arity
    return Primitive(operation, operands, row.result_dtype(dtype), row.commutative, is_cheap, name)
