"""The matrix routines behind LAPACK's custom calls. No text spells them."""

from collections.abc import Callable
from typing import Any

from hlite.ir.ops.base import Op
from hlite.ir.ops.checks import check_choice, check_shape, one_or_tuple
from hlite.ir.shape import Shape
from hlite.ir.types import C64, C128, F32, F64, S32, DType
from hlite.support.errors import ShapeError


class MatrixRoutine(Op):
    """The opcode names it as LAPACK does for real numbers. It is batched over leading axes.

    Each rule below takes the routine's settings and its other operands, and lists its results.
    Vectors that the settings do not ask for are matrices of size 0. Pivots count from 1.
    """

    opcode: str  # type: ignore[misc]
    settings: tuple[Any, ...] = ()

    def infer(self, a: Shape, *others: Shape) -> Shape:
        rule = ROUTINES[self.opcode]
        expected = rule.__code__.co_argcount - len(self.settings)
        if 1 + len(others) != expected:
            raise ShapeError(f"takes {expected} operand(s), but got {1 + len(others)}")
        return one_or_tuple(rule(_Matrices(a), *self.settings, *others))


class _Matrices:
    """The first operand, which makes the shapes of arrays that share its batch."""

    def __init__(self, shape: Shape) -> None:
        if shape.dtype not in (F32, F64, C64, C128) or shape.rank < 2:
            raise ShapeError(f"{shape} does not hold matrices of f32, f64, c64 or c128")
        self.shape = shape
        *self._batch, self.rows, self.columns = shape.dims
        self.least = min(self.rows, self.columns)
        self.status = self.of(dtype=S32)

    @property
    def side(self) -> int:
        if self.rows != self.columns:
            raise ShapeError(f"the last two axes of {self.shape} are not a square matrix")
        return self.rows

    def of(self, *dims: int, dtype: DType | None = None) -> Shape:
        return Shape(dtype or self.shape.dtype, (*self._batch, *dims))

    def reals(self, count: int) -> Shape:
        return self.of(count, dtype=self.shape.dtype.real)

    def vectors(self, mode: str, dtype: DType | None = None) -> Shape:
        check_choice(mode, ("N", "V"), "mode")
        return self.of(*[self.side if mode == "V" else 0] * 2, dtype=dtype)

    def eigenvalues(self) -> list[Shape]:
        """A real matrix has their real and imaginary parts in two results."""
        return [self.of(self.side)] * (1 if self.shape.dtype.is_complex else 2)

    def check_taus(self, taus: Shape, most: int) -> None:
        check_shape(taus, self.of(min([most, *taus.dims[-1:]])), "taus")


def _getrf(a: _Matrices) -> list[Shape]:
    """The last result is the order that the rows end in, from 0."""
    return [a.shape, a.of(a.least, dtype=S32), a.status, a.of(a.rows, dtype=S32)]


def _geqrf(a: _Matrices) -> list[Shape]:
    return [a.shape, a.of(a.least)]


def _geqp3(a: _Matrices, columns_first: Shape) -> list[Shape]:
    check_shape(columns_first, a.of(a.columns, dtype=S32), "jpvt")
    return [a.shape, columns_first, a.of(a.least), a.status]


def _orgqr(a: _Matrices, taus: Shape) -> list[Shape]:
    a.check_taus(taus, a.least)
    return [a.shape]


def _ormqr(a: _Matrices, is_adjoint: bool, taus: Shape, c: Shape) -> list[Shape]:
    """Multiplies from the left."""
    a.check_taus(taus, a.least)
    check_shape(c, a.of(a.rows, *c.dims[-1:] or [1]), "the other factor")
    return [c]


def _gtsv(b: _Matrices, perturbs: bool, below: Shape, main: Shape, above: Shape) -> list[Shape]:
    for diagonal in (below, main, above):
        check_shape(diagonal, b.of(b.rows), "a diagonal")
    return [b.shape, b.status]


def _syevd(a: _Matrices, mode: str, triangle: str) -> list[Shape]:
    check_choice(triangle, ("L", "U"), "uplo")
    return [a.vectors(mode), a.reals(a.side), a.status]


def _gesvd(a: _Matrices, mode: str) -> list[Shape]:
    check_choice(mode, ("N", "S", "A"), "mode")
    if mode == "N":
        return [a.reals(a.least), a.of(0, 0), a.of(0, 0), a.status]
    left, right = (a.rows, a.columns) if mode == "A" else (a.least, a.least)
    return [a.reals(a.least), a.of(a.rows, left), a.of(right, a.columns), a.status]


def _geev(a: _Matrices, left: str, right: str) -> list[Shape]:
    dtype = C64 if a.shape.dtype.real is F32 else C128
    return [*a.eigenvalues(), a.vectors(left, dtype), a.vectors(right, dtype), a.status]


def _gees(a: _Matrices, mode: str, sort: str) -> list[Shape]:
    if sort != "N":
        raise ShapeError("sorted Schur forms need a callback, which the call does not carry")
    return [a.shape, a.vectors(mode), *a.eigenvalues(), a.status, a.status]


def _gehrd(a: _Matrices, low: int, high: int) -> list[Shape]:
    if type(low) is not int or type(high) is not int or (a.side and not 1 <= low <= high <= a.side):
        raise ShapeError(f"rows {low!r} to {high!r} do not lie in {a.shape}")
    return [a.shape, a.of(max(a.side - 1, 0)), a.status]


def _sytrd(a: _Matrices, triangle: str) -> list[Shape]:
    check_choice(triangle, ("L", "U"), "uplo")
    beside = max(a.side - 1, 0)
    return [a.shape, a.reals(a.side), a.reals(beside), a.of(beside), a.status]


ROUTINES: dict[str, Callable[..., list[Shape]]] = {
    "gees": _gees,
    "geev": _geev,
    "gehrd": _gehrd,
    "geqp3": _geqp3,
    "geqrf": _geqrf,
    "gesdd": _gesvd,
    "gesvd": _gesvd,
    "getrf": _getrf,
    "gtsv": _gtsv,
    "orgqr": _orgqr,
    "ormqr": _ormqr,
    "syevd": _syevd,
    "sytrd": _sytrd,
}
