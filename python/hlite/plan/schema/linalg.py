"""The CPU's matrix factors and solves. The last two axes of a view are a matrix."""

from hlite.lower.views import View
from hlite.plan.schema import Separate, Step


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
