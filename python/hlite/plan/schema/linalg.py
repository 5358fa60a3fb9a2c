"""The CPU's matrix factors and solves. Each view has the batch's axes, and then its own."""

from collections.abc import Sequence
from enum import IntEnum

from hlite.lower.views import View
from hlite.plan.schema import Count, Import, Separate, Step


class TriangularSolve(Step):
    """Solves `a x = b` for a lower triangular `a`."""

    x: Separate
    a: View
    b: View
    is_conjugated: bool
    has_unit_diagonal: bool


class Cholesky(Step):
    factor: Separate
    a: View


class Lu(Step):
    factors: Separate
    pivots: Separate
    status: Separate
    order: Separate
    a: View


class Qr(Step):
    factors: Separate
    taus: Separate
    a: View


class Reflect(Step):
    """Multiplies `c`, or else the identity, by the reflectors that are the columns of `a`."""

    out: Separate
    a: View
    taus: View
    c: View | None
    is_adjoint: bool


class TridiagonalSolve(Step):
    """`a` is the main diagonal."""

    x: Separate
    status: Separate
    below: View
    a: View
    above: View
    b: View
    perturbs: bool


class Spectrum(Step):
    """The eigenvalues of a lower triangle, or the singular values of a matrix that is not tall."""

    values: Separate
    status: Separate
    a: View
    is_singular: bool


class Routine(IntEnum):
    """Those that iterate come first."""

    SYEVD = 0
    GESDD = 1
    GESVD = 2
    GEEV = 3
    GEES = 4
    GEHRD = 5
    SYTRD = 6
    GEQP3 = 7


class Lapack(Step):
    """If the process has no LAPACK yet, it calls `provider`, which has no operands, for one."""

    provider: Import
    routine: Routine
    settings: Sequence[Count]
    results: Sequence[Separate]
    a: View
    columns_first: View | None


class Diagonalize(Step):
    """The SVD `left values transpose(right)` of a matrix that is not wide.

    Without `right`, the eigenvalues and vectors of a lower triangle. Vectors that are not wanted
    are empty. `provider` is as for `Lapack`.
    """

    provider: Import
    values: Separate
    left: Separate
    right: Separate | None
    status: Separate
    a: View
