"""Division of integers of whole bytes by a constant, as a recipe."""

from functools import lru_cache

import numpy as np

from hlite.ir import DType, integer_dtype
from hlite.kernel.primitives import primitive
from hlite.kernel.recipes import Application, Operand


@lru_cache(maxsize=1024)
def division_by(
    opcode: str, dtype: DType, divisor: int, is_natural: bool
) -> tuple[Application, ...] | None:
    """Divides operand 0 by a constant with a multiplication, after Granlund and Montgomery (1994).

    It `is_natural` if it is known to lie between zero and the largest signed integer.
    """
    if abs(divisor) < 2:
        return None
    bits, size = dtype.bits, abs(divisor)
    unsigned, log = integer_dtype(bits, signed=False), (size - 1).bit_length()
    applications: list[Application] = []

    def constant(number: int) -> np.generic:
        return unsigned.numpy.type(number % (1 << bits))

    def emit(operation: str, *operands: Operand, on: DType = unsigned) -> int:
        applications.append(Application(primitive(operation, on), operands))
        return len(applications) + 1

    def shifted(kind: str, value: int, count: int) -> int:
        return emit(f"shift_right_{kind}", value, constant(count)) if count else value

    is_signed, is_power = dtype.kind == "signed" and not is_natural, size == 1 << log
    if is_power and not is_signed and opcode == "remainder":
        emit("and", 0, constant(size - 1))
        return tuple(applications)
    if is_power and is_signed:  # A negative number is raised, so that the shift rounds to zero.
        bias = shifted("logical", shifted("arithmetic", 0, log - 1), bits - log)
        quotient = shifted("arithmetic", emit("add", 0, bias), log)
    elif is_power:
        quotient = shifted("logical", 0, log)
    elif is_signed:
        high = emit("mulhi", 0, constant((1 << bits - 1 + log) // size + 1), on=dtype)
        floor = shifted("arithmetic", emit("add", high, 0), log - 1)
        quotient = emit("subtract", floor, shifted("arithmetic", 0, bits - 1))
    elif is_natural:
        high = emit("mulhi", 0, constant((1 << bits - 1 + log) // size + 1))
        quotient = shifted("logical", high, log - 1)
    else:
        high = emit("mulhi", 0, constant((((1 << log) - size) << bits) // size + 1))
        half = shifted("logical", emit("subtract", 0, high), 1)
        quotient = shifted("logical", emit("add", high, half), log - 1)
    if opcode == "remainder":
        whole = emit(
            "shift_left" if is_power else "multiply", quotient, constant(log if is_power else size)
        )
        emit("subtract", 0, whole)
    elif divisor < 0:
        emit("negate", quotient)
    return tuple(applications)
