"""Ops that move or pick elements join the fusions around them. Expected values are NumPy's."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import hlite

NUMBERS = np.random.default_rng(0)


def compiled(function, *arguments):
    return hlite.compile(hlite.parse(jax.jit(function).lower(*arguments).as_text()))


def laplacian(xp, u):
    padded = xp.pad(u, ((0, 0), (1, 1), (1, 1)), constant_values=7)
    return padded[:, 2:, 1:-1] + padded[:, :-2, 1:-1] + padded[:, 1:-1, 2:] + padded[:, 1:-1, :-2]


ONE_PASS = {
    "rolls": lambda xp, u: sum(xp.roll(u, s, axis) for s in (1, -2) for axis in range(3)),
    "diagonal_roll": lambda xp, u: u * xp.roll(u, (1, 2, 3), (0, 1, 2)),
    "padded_stencil": laplacian,
    "reflected_edges": lambda xp, u: -xp.pad(u, ((0, 0), (2, 2), (3, 3)), "reflect")[:, ::-1, ::2],
    "stack": lambda xp, u: xp.stack([u, u[::-1], u], -1) * 2,
    "stack_of_results": lambda xp, u: xp.stack([(u * u) >> 1, (u * u) // 3, (u * u) << 2], -1),
    "sum_of_a_concatenation": lambda xp, u: xp.concatenate([u, u[:, :, :5]], 2).max(2),
    "elements": lambda xp, u: u[u % 5, 3, (u + 1) % 7] + u,
    "channels_first": lambda xp, u: (u.reshape(9, 31, 15, 3).astype(np.int32) * 2).transpose(
        0, 3, 1, 2
    ),
    "cross": lambda xp, u: xp.cross(u.reshape(-1, 3), u.reshape(-1, 3)[::-1]),
    "repeats": lambda xp, u: u.repeat(2, 1).repeat(3, 2),
}


@pytest.mark.parametrize("dtype", [np.int32, np.uint8])
@pytest.mark.parametrize("name", ONE_PASS)
def test_nothing_is_stored_on_the_way(name, dtype):
    u = NUMBERS.integers(0, 100, (9, 31, 45)).astype(dtype)
    run = compiled(lambda u: ONE_PASS[name](jnp, u), u)
    np.testing.assert_array_equal(run(u), ONE_PASS[name](np, u), strict=True)
    assert run.schedule().arena_bytes < u.size


def test_a_fusion_does_not_overwrite_its_table_or_its_pieces():
    def step(_, u):
        return jnp.roll(u[u], 1) + 1, jnp.roll(u, 5000)

    u = NUMBERS.permutation(10_000).astype(np.int32)
    run = compiled(lambda u: lax.fori_loop(0, 3, lambda i, u: sum(step(i, u)) % 10_000, u), u)
    expected = u
    for _ in range(3):
        expected = (np.roll(expected[expected], 1) + 1 + np.roll(expected, 5000)) % 10_000
    np.testing.assert_array_equal(run(u), expected)


def test_results_that_share_work_do_not_store_it():
    def halve(low, high, x):
        middle = (low + high) / 2
        return jnp.where(x < middle, low, middle), jnp.where(x < middle, middle, high)

    arrays = NUMBERS.standard_normal((3, 5000), np.float32)
    run = compiled(halve, *arrays)
    hlite.testing.assert_equal(run(*arrays), tuple(map(np.asarray, halve(*arrays))))
    assert len(run.schedule().steps) == 1


@pytest.mark.parametrize("axes", [(0,), (2,), (0, 2)])
def test_a_combiner_of_its_own_meets_the_elements_in_order(axes):
    def combine(a, b):
        return a[0] * 3 + b[0], a[1] ^ (b[1] + a[0])

    x = NUMBERS.integers(0, 100, (7, 300, 5)).astype(np.int32)
    run = compiled(lambda x: lax.reduce((x, -x), (1, 2), combine, axes), x)
    rows = np.moveaxis(x, axes, range(len(axes)))
    expected = np.int32(1), np.int32(2)
    for row in rows.reshape(-1, *rows.shape[len(axes) :]):
        expected = combine(expected, (row, -row))
    hlite.testing.assert_equal(run(x), expected)


def test_running_totals_with_a_combiner_of_their_own():
    x = NUMBERS.standard_normal((3, 20, 100), np.float32)
    result = compiled(lambda x: lax.cumlogsumexp(x, 1), x)(x)
    np.testing.assert_allclose(result, np.logaddexp.accumulate(x, 1), atol=2e-6)


@pytest.mark.parametrize("dtype", "int8 uint8 int16 uint16 int32 uint32 int64 uint64".split())
def test_division_by_constants(dtype):
    lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = NUMBERS.integers(lowest, highest, 300, dtype)
    x[:5] = lowest, highest, 0, 1, highest - 1
    divisors = [d for d in (1, 2, 3, 7, 10, 64, 641, -1, -8, -7, lowest, highest) if d]
    for divisor in [d for d in divisors if lowest <= d <= highest]:
        b = hlite.Builder()
        array = b.parameter(hlite.ir.Shape(hlite.ir.dtype_from_numpy(x.dtype), x.shape))
        constants = b.broadcast(b.constant(np.array(divisor, dtype)), x.shape)
        results = b.divide(array, constants), b.remainder(array, constants)
        quotients, remainders = hlite.compile(b.build(results))(x)
        exact = [abs(n) // abs(divisor) * (-1) ** ((n < 0) != (divisor < 0)) for n in x.tolist()]
        assert remainders.tolist() == [n - q * divisor for n, q in zip(x.tolist(), exact)]
        assert quotients.tolist() == [q if q <= highest else lowest for q in exact]


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("amount", [0, 1, 7, 8, 15, 16, 200])
def test_shifts_of_small_integers_by_constants(bits, amount):
    def shifts(x):
        by = jnp.full_like(x, amount)
        return (
            lax.shift_left(x, by),
            lax.shift_right_logical(x, by),
            lax.shift_right_arithmetic(x, by),
        )

    x = NUMBERS.integers(0, 1 << bits, 1003).astype(f"uint{bits}")
    unsigned, signed, by = x.astype(int), x.astype(f"int{bits}").astype(int), min(amount, bits)
    expected = [each.astype(x.dtype) for each in (unsigned << by, unsigned >> by, signed >> by)]
    hlite.testing.assert_equal(compiled(shifts, x)(x), tuple(expected))


def test_a_loop_and_a_later_fold_repeat_the_same_scalar():
    def widen_and_sum(x):
        z = x.astype(np.complex64)
        return z, z.sum(1)

    x = NUMBERS.integers(0, 100, (21, 27, 2)).astype(np.float32)
    hlite.testing.assert_equal(compiled(widen_and_sum, x)(x), widen_and_sum(x))
