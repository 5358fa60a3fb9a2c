"""hlite's own LU, QR, tridiagonal and Jacobi kernels, against SciPy's LAPACK."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax.lax import linalg

import hlite
import hlite.jax
from hlite.api.executable import schedule_of
from subprocesses import run_python

DTYPES = np.float32, np.float64, np.complex64, np.complex128
# Alone or together in lanes, one leaf, and blocks; square, wide and narrow.
DIMS = (3, 3), (9, 30, 4), (2, 3, 2, 5), (15, 15), (3, 50, 50), (130, 70), (40, 210), (203, 27)


def matrices(dims, dtype, seed=0):
    x, y = np.random.default_rng(seed).standard_normal((2, *dims))
    return (x + 1j * y if np.dtype(dtype).kind == "c" else x).astype(dtype)


def compiled(function, *arguments, **options):
    with jax.enable_x64():
        return hlite.compile(hlite.parse(hlite.jax.export(function, *arguments)), **options)


def run(function, *arguments):
    return compiled(function, *arguments)(*arguments)


def each_matrix(function, a):
    """The function's results in double precision, stacked as the matrices are."""
    wide = a.astype(np.result_type(a, np.float64)).reshape(-1, *a.shape[-2:])
    return [np.reshape(x, a.shape[:-2] + x[0].shape) for x in zip(*map(function, wide))]


def assert_close(actual, expected, roundings=300):
    tolerance = roundings * np.finfo(actual.dtype).eps * np.abs(expected).max()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def lapack_lu(a):
    return scipy.linalg.get_lapack_funcs("getrf", [a])(a)[:2]


def lapack_qr(a):
    return scipy.linalg.qr(a, mode="raw")[0]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("dims", DIMS, ids=str)
def test_lu_and_qr_are_lapacks(dims, dtype):
    a, c = matrices(dims, dtype), matrices((*dims[:-1], 5), dtype, 1)

    def factor(a, c):
        reflectors, taus = jnp.linalg.qr(a, mode="raw")
        product = linalg.ormqr(reflectors.mT, taus, c, transpose=True)
        return *linalg.lu(a), reflectors.mT, taus, linalg.qr(a)[0], product

    factors, pivots, order, reflectors, taus, q, product = run(factor, a, c)
    wanted_factors, wanted_pivots = each_matrix(lapack_lu, a)
    assert_close(factors, wanted_factors)
    np.testing.assert_array_equal(pivots, wanted_pivots)
    for rows, swaps in zip(order.reshape(-1, dims[-2]), pivots.reshape(-1, min(dims[-2:]))):
        for row, other in reversed(list(enumerate(swaps))):
            rows[[row, other]] = rows[[other, row]]
        np.testing.assert_array_equal(rows, range(dims[-2]))
    wanted_q = each_matrix(scipy.linalg.qr, a)[0]
    wanted = *each_matrix(lapack_qr, a), wanted_q, wanted_q.conj().mT @ c
    for got, expected in zip((reflectors, taus, q, product), wanted, strict=True):
        assert_close(got, expected)


@pytest.mark.parametrize("size", [4, 40])
def test_columns_that_need_no_work(size):
    a = np.triu(matrices((size, size), np.float32))
    a[2, 2] = 0
    factors, pivots, _, reflectors, taus = run(
        lambda a: (*linalg.lu(a), *jnp.linalg.qr(a, mode="raw")), a
    )
    np.testing.assert_array_equal([factors, reflectors.T], [a, a])
    np.testing.assert_array_equal([pivots, taus], [range(size), np.zeros(size)])


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("size", [4, 40])
def test_a_power_of_two_near_the_ends_of_the_range_scales_the_results(size, dtype):
    def results(a):
        small = a[:4, :4]
        values = jnp.linalg.svd(small, compute_uv=False), jnp.linalg.eigvalsh(small)
        return jnp.triu(linalg.lu(a)[0]), linalg.qr(a)[1], *values

    a = matrices((size, size), dtype)
    program = compiled(results, a)
    for scale in np.float32([2.0**-110, 2.0**120]):
        for got, unscaled in zip(program(a * scale), program(a), strict=True):
            assert_close(got / scale, unscaled, 4)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("dims", [(1, 1), (3, 3), (19, 2, 2), (19, 7, 7), (9, 16, 16)], ids=str)
def test_values_without_vectors(dims, dtype):
    def values(a):
        options = {"symmetrize_input": False}
        eigenvalues = [linalg.eigh(a, lower=lower, **options)[1] for lower in (True, False)]
        return *eigenvalues, jnp.linalg.svd(a[..., :3])[1], jnp.linalg.svdvals(a[..., -5:, :])

    a = matrices(dims, dtype)
    if len(dims) == 3:  # Equal values, a rank of one, and a wide range.
        a[0], a[1], a[2], a[3] = 0, np.eye(dims[1]), 1, a[3] * 0.03 ** np.arange(dims[1])
    wide = a.astype(np.complex128)
    expected = [np.linalg.eigvalsh(wide, triangle) for triangle in "LU"]
    expected += map(np.linalg.svdvals, (wide[..., :3], wide[..., -5:, :]))
    for got, wanted in zip(run(values, a), expected, strict=True):
        assert_close(got, wanted, 20)


def assert_unitary_columns(q):
    assert_close(q.conj().mT @ q, np.broadcast_to(np.eye(q.shape[-1]), (q.mT @ q).shape), 100)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("dims", [(2, 129, 129), (381, 381)], ids=str)
def test_eigenvectors_of_a_large_lower_triangle(dims, dtype):
    a = matrices(dims, dtype)
    a += a.conj().mT
    given = np.where(np.tri(dims[-1]), a, np.nan)
    vectors, values = run(partial(linalg.eigh, symmetrize_input=False), given)
    assert_unitary_columns(vectors)
    assert_close(vectors * values[..., None, :] @ vectors.conj().mT, a, 100)
    assert_close(run(jnp.linalg.eigvalsh, a), values, 100)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("dims", [(150, 131), (2, 128, 141), (900, 20), (20, 900)], ids=str)
def test_the_svd_of_a_large_matrix(dims, dtype):
    a, count = matrices(dims, dtype), min(dims[-2:])
    for is_full in (False, True) if count > 100 else (False,):
        left, values, right = run(partial(linalg.svd, full_matrices=is_full), a)
        assert_unitary_columns(left), assert_unitary_columns(right.mT)
        assert_close(left[..., :count] * values[..., None, :] @ right[..., :count, :], a, 100)
    assert_close(run(jnp.linalg.svdvals, a), values, 100)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_large_matrix_that_is_not_finite_gives_nan(poison, capfd):
    def results(a):
        return *linalg.eigh(a), *linalg.svd(a), jnp.linalg.svdvals(jnp.vstack([a, a]))

    a = np.eye(130, dtype=np.float32)
    program = compiled(results, a)
    for place in (0, 0), (129, 0), (70, 69), (129, 129):
        spoiled = a.copy()
        spoiled[place] = poison
        assert all(np.isnan(x).all() for x in program(spoiled))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("dims", [(1, 1), (2, 1), (50, 3), (11, 9, 2)], ids=str)
def test_tridiagonal_systems_with_pivoting(dims, dtype):
    below, main, above = matrices((3, *dims[:-1]), dtype)
    main[..., 1::3] = 0
    b = matrices(dims, dtype, 1)
    x = run(linalg.tridiagonal_solve, below, main, above, b)
    diagonals = enumerate((below, main, above), -1)
    a = sum(values[..., None] * np.eye(dims[-2], k=offset) for offset, values in diagonals)
    assert np.abs(a @ x - b).max() < 20 * np.finfo(dtype).eps * np.abs(x).max()


@pytest.mark.parametrize("dims", [(260, 260), (3, 150, 150), (300, 7, 7)], ids=str)
def test_the_thread_count_changes_no_bit(dims):
    def results(a):
        gram = a @ a.mT + jnp.eye(dims[-1])
        solved = jnp.linalg.inv(a), jnp.linalg.solve(a.mT, a[..., :1])
        return *solved, *linalg.qr(a), linalg.cholesky(gram), *linalg.eigh(gram), *linalg.svd(a)

    a = matrices(dims, np.float32)
    module = hlite.parse(hlite.jax.export(results, a))
    outcomes = [hlite.compile(module, threads=threads)(a) for threads in (1, 2, 3)]
    assert len({b"".join(x.tobytes() for x in outcome) for outcome in outcomes}) == 1


def test_own_kernels_import_no_scipy(tmp_path):
    def results(a):
        return jnp.linalg.inv(a), *linalg.qr(a), jnp.linalg.eigvalsh(a[:3, :3]), jnp.fft.fft(a)

    path = tmp_path / "module.mlir"
    path.write_text(hlite.jax.export(results, np.eye(30, dtype=np.float32)))
    script = f"""
        import sys, numpy as np, hlite
        sys.modules["scipy"] = None
        print(hlite.compile(hlite.load({str(path)!r}))(2 * np.eye(30, dtype="f"))[0].trace())
    """
    assert run_python(script) == "15.0"


def with_swaps(change):
    """JAX's loop from pivots to an order of rows, once `change` has been at its pivots."""
    return lambda a: linalg.lu_pivots_to_permutation(change(linalg.lu(a)[1]), a.shape[-2])


def swapping(steps=4, first=lambda order: order, swap=lambda order, i, j: (order[j], order[i])):
    def run(a):
        pivots = linalg.lu(a)[1]

        def step(i, order):
            at_i, at_j = swap(order, i, pivots[i])
            return order.at[i].set(at_i).at[pivots[i]].set(at_j)

        return jax.lax.fori_loop(0, steps, step, first(jnp.arange(5)))

    return run


PIVOT_LOOPS = {
    # name: (function, dims, whether the kernel's own order replaces the loop)
    "single": (lambda a: linalg.lu(a)[2], (5, 4), True),
    "batch": (lambda a: linalg.lu(a)[2], (2, 3, 4, 4), True),
    "batch_of_one": (lambda a: linalg.lu(a)[2], (1, 4, 5), True),
    "by_hand": (swapping(), (5, 4), True),
    "fewer_steps": (swapping(steps=2), (5, 4), False),
    "another_start": (swapping(first=jnp.flip), (5, 4), False),
    "no_swap": (swapping(swap=lambda order, i, j: (order[j], order[j])), (5, 4), False),
    "other_pivots": (with_swaps(jnp.flip), (3, 4, 4), False),
}


@pytest.mark.parametrize("dialect", ["stablehlo", "hlo"])
@pytest.mark.parametrize("name", PIVOT_LOOPS)
def test_only_the_loop_from_pivots_to_an_order_is_replaced(name, dialect):
    function, dims, is_replaced = PIVOT_LOOPS[name]
    a = matrices(dims, np.float32)
    module = hlite.parse(jax.jit(function).lower(a).as_text(dialect))
    np.testing.assert_array_equal(hlite.compile(module)(a), hlite.evaluate(module, a))
    assert (len(schedule_of(module).steps) == 1) == is_replaced
