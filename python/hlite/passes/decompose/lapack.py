"""Turns LAPACK's custom calls, with the operands and results that JAX gives them, into ops."""

import inspect
import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

from hlite.builder import Builder, Value
from hlite.ir import S32, Shape, infer_shape, ops
from hlite.ir.ops.checks import check_shape
from hlite.ir.ops.routines import MatrixRoutine
from hlite.passes.decompose.tracing import expansion
from hlite.support.errors import ShapeError

_TARGET = re.compile(r"lapack_[sdcz](\w+)_ffi")
_SETTING = re.compile(r'(?<!\w)(\w++)"?\s*+=\s*+(?:(true|false)|(-?\d{1,18})\s*+:\s*+(\w++))')
_TRANSPOSES = {"N": "NO_TRANSPOSE", "T": "TRANSPOSE", "C": "ADJOINT"}
_LEAST_SIZE_WORTH_SQUARING = 1 << 14

# A function of the builder, the operands and, by keyword, the settings. It gives None for a result
# that means nothing.
_Call = Callable[..., Value | list[Value | None] | list[Value]]


@lru_cache(maxsize=256)
def _read_settings(config: str) -> dict[str, Any]:
    """Reads `{uplo = 76 : ui8, left = true}`, in which a ui8 is one of LAPACK's option letters."""
    return {
        name: flag == "true" if flag else chr(int(number) % 256) if kind == "ui8" else int(number)
        for name, flag, number, kind in _SETTING.findall(config)
    }


@expansion(ops.CustomCall)
def lapack_call(b: Builder, op: ops.CustomCall, *operands: Value) -> Value | None:
    found = _TARGET.fullmatch(op.target)
    call = _LAPACK_CALLS.get(found[1]) if found else _OTHER_CALLS.get(op.target)
    if call is None:
        return None
    settings = _read_settings(op.backend_config)
    if op.target == "Eigh":  # Its text is "lower,sorted,iterations,tolerance".
        settings = {"uplo": "L" if op.backend_config.startswith("1") else "U"}
    signature = _signature(call)
    settings = {name: settings[name] for name in settings.keys() & signature.parameters}
    try:
        signature.bind(b, *operands, **settings)
    except TypeError:
        raise ShapeError(f"{op.target} lacks operands or settings that JAX gives it") from None
    results = call(b, *operands, **settings)
    if isinstance(results, list):
        declared = op.shape.static.elements
        if len(results) != len(declared) or not all(shape.is_array for shape in declared):
            raise ShapeError(f"{op.target} gives {len(results)} arrays, but is declared {op.shape}")
        results = b.tuple(*[b.blank(s) if x is None else x for x, s in zip(results, declared)])
    check_shape(op.shape, results.shape, "the result")
    return results


_signature = cache(inspect.signature)


def _run(b: Builder, name: str, *operands: Value, settings: tuple[Any, ...] = ()) -> list[Value]:
    """The results for an empty matrix are empty or zero."""
    op = MatrixRoutine(name, settings)
    if not operands[0].shape.size:
        return [b.blank(shape) for shape in infer_shape(op, [x.shape for x in operands]).leaves()]
    result = b.emit(op, *operands)
    return list(result) if result.shape.is_tuple else [result]


def _unless_empty(vectors: Value) -> Value | None:
    return vectors if vectors.shape.size else None


def _transposed(b: Builder, a: Value) -> Value:
    return b.transpose(a, [*range(a.rank - 2), a.rank - 1, a.rank - 2])


def _indices(b: Builder, a: Value) -> list[Value]:
    """The row and the column of each element."""
    return [b.iota(a.shape.with_dtype(S32), axis) for axis in (a.rank - 2, a.rank - 1)]


def _potrf(b: Builder, a: Value, /, *, uplo: str) -> list[Value]:
    """The other triangle keeps its values. The status is 1 wherever LAPACK's is positive.

    A bad pivot leaves the last one zero or NaN.
    """
    factor = b.emit(ops.Cholesky(uplo == "L"), a)
    if not a.shape.size:
        return [a, b.blank(Shape(S32, a.dims[:-2]))]
    rows, columns = _indices(b, a)
    status = (~(b.real(factor[..., -1, -1]) > 0)).astype(S32)
    return [b.select(rows >= columns if uplo == "L" else rows <= columns, factor, a), status]


def _trsm(
    b: Builder,
    a: Value,
    right: Value,
    alpha: Value | None = None,
    /,
    *,
    side: str,
    uplo: str,
    diag: str,
    trans_x: str,
) -> Value:
    """Older JAX versions pass a scale `alpha`."""
    transpose = _TRANSPOSES.get(trans_x, trans_x)
    solve = ops.TriangularSolve(side == "L", uplo == "L", diag == "U", transpose)
    return b.emit(solve, a, right if alpha is None else alpha * right)


def _getrf(b: Builder, a: Value, /) -> list[Value]:
    return _run(b, "getrf", a)[:3]


def _xla_lu(b: Builder, a: Value, /) -> list[Value]:
    factors, pivots, _, order = _run(b, "getrf", a)
    return [factors, pivots - 1, order if a.shape.size else b.iota(order.shape, order.rank - 1)]


def _geqrf(b: Builder, a: Value, /) -> list[Value]:
    return _run(b, "geqrf", a)


def _geqp3(b: Builder, a: Value, columns_first: Value, /) -> list[Value]:
    return _run(b, "geqp3", a, columns_first)[:3]


def _orgqr(b: Builder, a: Value, taus: Value, /) -> Value:
    (q,) = _run(b, "orgqr", a, taus)
    if taus.shape.size:
        return q
    rows, columns = _indices(b, a)
    return (rows == columns).astype(a.dtype)


def _ormqr(b: Builder, a: Value, taus: Value, c: Value, /, *, left: bool, transpose: bool) -> Value:
    """From the right, c Q is the adjoint of adjoint(Q) adjoint(c)."""

    def turned(x: Value) -> Value:
        if left or x.rank < 2:
            return x
        x = _transposed(b, x)
        return b.complex(b.real(x), -b.imag(x)) if x.dtype.is_complex else x

    (product,) = _run(b, "ormqr", a, taus, turned(c), settings=(bool(left) == bool(transpose),))
    return turned(product) if taus.shape.size else c


def _gtsv(b: Builder, below: Value, main: Value, above: Value, right: Value, /) -> list[Value]:
    solved = _run(b, "gtsv", right, below, main, above, settings=(False,))
    return [below, main, above, *solved]


def _perturbed_gtsv(b: Builder, below: Value, main: Value, above: Value, right: Value, /) -> Value:
    """Vanishing pivots are enlarged, as inverse iteration needs."""
    return _run(b, "gtsv", right, below, main, above, settings=(True,))[0]


def _syevd(b: Builder, a: Value, /, *, mode: str, uplo: str) -> list[Value | None]:
    vectors, values, status = _run(b, "syevd", a, settings=(mode, uplo))
    return [_unless_empty(vectors), values, status]


def _xla_eigh(b: Builder, a: Value, /, *, uplo: str) -> list[Value]:
    """It reports a failure as NaN."""
    *results, status = _run(b, "syevd", a, settings=("V", uplo))
    batch = range(status.rank)
    return [b.select(b.broadcast(status == 0, x.dims, batch), x, float("nan")) for x in results]


def _svd(name: str, b: Builder, a: Value, /, *, mode: str) -> list[Value | None]:
    least, most = sorted((0, 0, *a.dims)[-2:])
    if mode in ("N", "S") and most >= 2 * least and least * most >= _LEAST_SIZE_WORTH_SQUARING:
        return _oblong_svd(name, b, a, mode)
    values, left, right, status = _run(b, name, a, settings=(mode,))
    return [None, values, _unless_empty(left), _unless_empty(right), status]


def _oblong_svd(name: str, b: Builder, a: Value, mode: str) -> list[Value | None]:
    """Through the triangle of a QR factorization, as LAPACK would, but with all the threads."""
    is_tall = a.dims[-2] > a.dims[-1]

    def turned(x: Value) -> Value:
        return x if is_tall else _transposed(b, x)

    factors, taus = _run(b, "geqrf", turned(a))
    length, side = factors.dims[-2:]
    square = factors[..., :side, :]
    rows, columns = _indices(b, square)
    triangle = turned(b.select(rows <= columns, square, 0))
    values, *vectors, status = _run(b, name, triangle, settings=(mode,))
    if mode == "N":
        return [None, values, None, None, status]
    zeros = b.blank(a.shape.with_dims((*a.dims[:-2], length - side, side)))
    padded = b.concatenate([turned(vectors[not is_tall]), zeros], a.rank - 2)
    vectors[not is_tall] = turned(_run(b, "ormqr", factors, taus, padded, settings=(False,))[0])
    return [None, values, *vectors, status]


def _geev(b: Builder, a: Value, /, *, compute_left: str, compute_right: str) -> list[Value | None]:
    *values, left, right, status = _run(b, "geev", a, settings=(compute_left, compute_right))
    return [*values, _unless_empty(left), _unless_empty(right), status]


def _gees(b: Builder, a: Value, /, *, mode: str, sort: str) -> list[Value | None]:
    form, vectors, *others = _run(b, "gees", a, settings=(mode, sort))
    return [form, _unless_empty(vectors), *others]


def _gehrd(b: Builder, a: Value, /, *, low: int, high: int) -> list[Value]:
    return _run(b, "gehrd", a, settings=(low, high))


def _sytrd(b: Builder, a: Value, /, *, uplo: str) -> list[Value]:
    return _run(b, "sytrd", a, settings=(uplo,))


_LAPACK_CALLS: dict[str, _Call] = {
    "gees": _gees,
    "geev": _geev,
    "gehrd": _gehrd,
    "geqp3": _geqp3,
    "geqrf": _geqrf,
    "gesdd": partial(_svd, "gesdd"),
    "gesvd": partial(_svd, "gesvd"),
    "getrf": _getrf,
    "gtsv": _gtsv,
    "heevd": _syevd,
    "hetrd": _sytrd,
    "orgqr": _orgqr,
    "ormqr": _ormqr,
    "potrf": _potrf,
    "syevd": _syevd,
    "sytrd": _sytrd,
    "trsm": _trsm,
    "ungqr": _orgqr,
    "unmqr": _ormqr,
}
# All but the last are XLA's own calls, which exports for accelerators hold.
_OTHER_CALLS: dict[str, _Call] = {
    "Eigh": _xla_eigh,
    "LuDecomposition": _xla_lu,
    "ProductOfElementaryHouseholderReflectors": _orgqr,
    "Qr": _geqrf,
    "tridiagonal_solve_perturbed_ffi": _perturbed_gtsv,
}
