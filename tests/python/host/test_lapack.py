"""Each LAPACK custom call against jaxlib, through both readers."""

import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.lax import linalg

import hlite
import hlite.jax


def hermitian(a):
    return a @ a.mT.conj() + jnp.eye(a.shape[-1], dtype=a.dtype)


def magnitudes(function):
    """For vectors, whose phase is free."""
    return lambda a: jax.tree.map(jnp.abs, function(a))


def apply_q(a, **options):
    reflectors, taus = jnp.linalg.qr(a, mode="raw")
    return linalg.ormqr(reflectors.mT, taus, a, **options)


def tridiagonal_solve(a, **options):
    return linalg.tridiagonal_solve(a[..., 0], a[..., -1] + 4, a[..., 0] / 2, a, **options)


ROUTINES = {
    "potrf": lambda a: linalg.cholesky(hermitian(a)),
    "getrf": lambda a: (linalg.lu(a), linalg.lu(a[..., :2, :])),
    "geqrf": lambda a: (linalg.qr(a[..., :2]), linalg.qr(a[..., :2, :], full_matrices=False)),
    "geqp3": partial(linalg.qr, pivoting=True),
    "ormqr": lambda a: (apply_q(a, transpose=True), apply_q(a, left=False)),
    "trsm": lambda a: (
        linalg.triangular_solve(a, a, left_side=True, transpose_a=True, conjugate_a=True),
        linalg.triangular_solve(a, a[..., :2, :], lower=True, unit_diagonal=True),
    ),
    "syevd": magnitudes(partial(linalg.eigh, lower=False, symmetrize_input=False)),
    "sytrd": lambda a: (linalg.tridiagonal(hermitian(a)), linalg.tridiagonal(a, lower=False)),
    "gehrd": linalg.hessenberg,
    "gesdd": magnitudes(lambda a: (linalg.svd(a[..., :3]), linalg.svd(a, compute_uv=False))),
    "gesvd": magnitudes(
        lambda a: linalg.svd(a[..., :2], full_matrices=False, algorithm=linalg.SvdAlgorithm.QR)
    ),
    "geev": lambda a: (linalg.eig(a), linalg.eig(a, compute_left_eigenvectors=False)),
    "gees": magnitudes(lambda a: (linalg.schur(a), linalg.schur(a, compute_schur_vectors=False))),
    "gtsv": tridiagonal_solve,
    "perturbed_gtsv": partial(tridiagonal_solve, perturb_singular=True),
}
SHAPES = {
    "batch": ((2, 3, 4, 4), np.float32),
    "complex": ((5, 5), np.complex128),
    "one_by_one": ((2, 1, 1), np.float64),
    "complex_one_by_one": ((1, 1), np.complex64),
}


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("name", ROUTINES)
def test_routine(name, kind):
    shape, dtype = SHAPES[kind]
    real, imag = np.random.default_rng(1).standard_normal((2, *shape))
    a = (real + 1j * imag if "complex" in kind else real).astype(dtype)
    with jax.enable_x64():
        lowered = jax.jit(ROUTINES[name]).lower(a)
        expected = jax.tree.leaves(lowered.compile()(a))
    for dialect in ("stablehlo", "hlo"):
        actual = jax.tree.leaves(hlite.compile(hlite.parse(lowered.as_text(dialect)))(a))
        for got, wanted in zip(actual, expected, strict=True):
            slack = 500 * np.finfo(dtype).eps
            np.testing.assert_allclose(got, wanted, rtol=slack, atol=slack, strict=True)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("name", ROUTINES)
def test_a_bad_matrix_spoils_only_its_own_results(name, poison, capfd):
    a = np.random.default_rng(2).standard_normal((2, 4, 4)).astype(np.float32)
    run = hlite.jax.jit(ROUTINES[name])
    clean = jax.tree.leaves(run(a))
    a[0] = poison
    spoiled = jax.tree.leaves(run(a))
    assert not all(np.isfinite(leaf[0]).all() for leaf in spoiled)
    for got, wanted in zip(spoiled, clean, strict=True):
        np.testing.assert_array_equal(got[1], wanted[1])
    assert capfd.readouterr() == ("", "")


ACCELERATOR_CALLS = {
    "LuDecomposition": lambda a: (*linalg.lu(a[..., :3]), *linalg.lu(a[..., :2, :])),
    "Qr": linalg.qr,
    "Eigh": magnitudes(partial(linalg.eigh, lower=False, symmetrize_input=False)),
}


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("target", ACCELERATOR_CALLS)
def test_calls_in_an_export_for_a_tpu(target, dtype):
    real, imag = np.random.default_rng(3).standard_normal((2, 2, 4, 4))
    a = (real + 1j * imag if dtype is np.complex64 else real).astype(dtype)
    function = jax.jit(ACCELERATOR_CALLS[target])
    text = jax.export.export(function, platforms=["tpu"])(a).mlir_module()
    assert f"@{target}(" in text
    for got, wanted in zip(hlite.compile(hlite.parse(text))(a), function(a), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-4, strict=True)


@pytest.mark.parametrize("pivot", [-1, 0])
def test_failed_factorization_gives_nan(pivot):
    assert np.isnan(hlite.jax.jit(jnp.linalg.cholesky)(np.float32([[pivot]]))).all()


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0)])
@pytest.mark.parametrize("function", [linalg.cholesky, linalg.lu, linalg.eigh, linalg.eig])
def test_empty(function, shape):
    a = np.zeros(shape, np.float32)
    expected = [leaf.shape for leaf in jax.tree.leaves(jax.eval_shape(function, a))]
    assert [leaf.shape for leaf in jax.tree.leaves(hlite.jax.jit(function)(a))] == expected


def test_singular_tridiagonal_systems_give_eigenvectors():
    diagonal, beside = np.float32([2, 2, 2]), np.float32([1, 1])
    values, vectors = hlite.jax.jit(jax.scipy.linalg.eigh_tridiagonal)(diagonal, beside)
    matrix = np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)
    np.testing.assert_allclose(vectors @ np.diag(values) @ vectors.T, matrix, atol=1e-5)


def test_without_scipy_the_error_names_it(monkeypatch):
    module = hlite.parse(hlite.jax.export(jnp.linalg.eig, np.eye(2, dtype=np.float32)))
    monkeypatch.setitem(sys.modules, "scipy", None)
    with pytest.raises(hlite.UnsupportedError, match="pip install scipy"):
        hlite.compile(module)
