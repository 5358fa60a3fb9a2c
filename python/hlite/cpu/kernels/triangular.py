"""Encodes triangular solves and Cholesky factors. Views reduce every case to a lower triangle."""

from hlite.cpu.kernels.registry import encoder
from hlite.ir.ops import Cholesky, TriangularSolve
from hlite.lower.operands import cholesky_views, solve_views
from hlite.lower.steps import Kernel
from hlite.plan.schema import linalg


@encoder(TriangularSolve)
def encode_triangular_solve(op: TriangularSolve, step: Kernel) -> linalg.TriangularSolve:
    x, a, b = solve_views(op, step)
    return linalg.TriangularSolve(x, a, b, op.transpose_a == "ADJOINT", op.unit_diagonal)


@encoder(Cholesky)
def encode_cholesky(op: Cholesky, step: Kernel) -> linalg.Cholesky:
    return linalg.Cholesky(*cholesky_views(op, step))
