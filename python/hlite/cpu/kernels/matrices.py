"""Encodes factors and solves for cpp/kernels/linalg. Views reduce triangles to lower ones."""

from math import prod

from hlite.cpu.kernels.registry import encoder
from hlite.ir.ops import Cholesky, TriangularSolve
from hlite.ir.ops.routines import MatrixRoutine
from hlite.lower.operands import cholesky_views, solve_views, transposed_matrices
from hlite.lower.steps import Kernel
from hlite.lower.views import View
from hlite.plan.schema import NamedFunction, Step, linalg

_LEAST_SIDE_WORTH_SHARING = 128


@encoder(TriangularSolve)
def encode_triangular_solve(op: TriangularSolve, step: Kernel) -> linalg.TriangularSolve:
    x, a, b = solve_views(op, step)
    return linalg.TriangularSolve(x, a, b, op.transpose_a == "ADJOINT", op.unit_diagonal)


@encoder(Cholesky)
def encode_cholesky(op: Cholesky, step: Kernel) -> linalg.Cholesky:
    return linalg.Cholesky(*cholesky_views(op, step))


@encoder(MatrixRoutine)
def encode_routine(op: MatrixRoutine, step: Kernel) -> Step:
    (a, *others), outputs = step.inputs, step.outputs
    match op.opcode, op.settings:
        case "getrf", _:
            factors, pivots, status, order = outputs
            return linalg.Lu(factors, pivots, status, order, a)
        case "geqrf", _:
            return linalg.Qr(outputs[0], outputs[1], a)
        case "orgqr", _:
            return linalg.Reflect(outputs[0], *_reflectors(a, others[0]), None, False)
        case "ormqr", (is_adjoint,):
            return linalg.Reflect(outputs[0], *_reflectors(a, others[0]), others[1], is_adjoint)
        case "gtsv", (perturbs,):
            below, main, above = others
            return linalg.TridiagonalSolve(outputs[0], outputs[1], below, main, above, a, perturbs)
        case "syevd", ("N", triangle) if _suits_jacobi(a):
            lower = a if triangle == "L" else transposed_matrices(a)
            return linalg.Spectrum(outputs[1], outputs[2], lower, False)
        case "gesdd" | "gesvd", ("N",) if _suits_jacobi(a):
            wide = a if a.dims[-2] <= a.dims[-1] else transposed_matrices(a)
            return linalg.Spectrum(outputs[0], outputs[3], wide, True)
        case "syevd", (_, "L") if min(a.dims[-2:]) >= _LEAST_SIDE_WORTH_SHARING:
            vectors, values, status = outputs
            return linalg.Diagonalize(_provider(op), values, vectors, None, status, a)
        case "gesdd", _ if min(a.dims[-2:]) >= _LEAST_SIDE_WORTH_SHARING:
            values, left, right, status = outputs
            right = transposed_matrices(right)
            if a.dims[-2] < a.dims[-1]:
                a, left, right = transposed_matrices(a), right, left
            return linalg.Diagonalize(_provider(op), values, left, right, status, a)
    settings = [ord(each) if type(each) is str else each for each in (*op.settings, 0, 0)][:2]
    routine, columns_first = linalg.Routine[op.opcode.upper()], others[0] if others else None
    return linalg.Lapack(_provider(op), routine, settings, outputs, a, columns_first)


def _reflectors(a: View, taus: View) -> tuple[View, View]:
    return a.narrowed(len(a.dims) - 1, 0, taus.dims[-1]), taus


def _suits_jacobi(a: View) -> bool:
    """It does several times LAPACK's arithmetic, but for a vector of matrices at once."""
    least, most = sorted(a.dims[-2:])
    return least <= min(16, 3 + 2 * prod(a.dims[:-2])) and most <= 64


def _provider(op: MatrixRoutine) -> NamedFunction:
    from hlite.host.lapack import PROVIDER, provide_lapack, require_scipy

    require_scipy(op.opcode)
    return NamedFunction(PROVIDER, provide_lapack)
