"""The CHLO functions that have no primitive, and JAX's custom calls for lgamma and digamma."""

from collections.abc import Callable

from hlite.builder import Builder, Value
from hlite.ir import ops
from hlite.ir.ops.checks import check_shape
from hlite.passes.decompose.tracing import expansion

_JAX_TARGETS = {
    f"{platform}_{function}_ffi": ops.CHLO[f"chlo.{function}"]
    for platform in ("cpu", "cu", "hip")
    for function in ("lgamma", "digamma")
}


@expansion(ops.CustomCall)
def gamma_call(b: Builder, op: ops.CustomCall, *operands: Value) -> Value | None:
    """JAX's digamma takes the limit at zero from the side that its sign gives; CHLO's is NaN."""
    if (row := _JAX_TARGETS.get(op.target)) is None:
        return None
    result = b.emit(row, *operands)
    check_shape(op.shape.static, result.shape, "the result")
    if row.opcode == "chlo.digamma":
        return b.select(operands[0] == 0, -1 / operands[0], result)
    return result


def _square(b: Builder, z: Value) -> Value:
    """Factored so that the real part neither cancels nor overflows early."""
    real, imag = b.real(z), b.imag(z)
    is_diagonal = b.is_finite(real) & (abs(real) == abs(imag))
    return b.complex(b.select(is_diagonal, 0, (real - imag) * (real + imag)), 2 * (real * imag))


def _asin_acos_kernel(b: Builder, z: Value) -> Value:
    """The k for which asin(x + iy) = atan2(x, k.real) + i sign(y) k.imag."""
    angle = b.asin(z)
    return b.complex(b.sine(b.real(b.acos(z))) * b.cosh(b.imag(angle)), abs(b.imag(angle)))


_FORMULAS: dict[str, Callable[..., Value]] = {
    "chlo._asin_acos_kernel": _asin_acos_kernel,
    "chlo.square": _square,
}


@expansion(ops.Elementwise)
def chlo_function(b: Builder, op: ops.Elementwise, *operands: Value) -> Value | None:
    return _FORMULAS[op.opcode](b, *operands) if op.opcode in _FORMULAS else None
