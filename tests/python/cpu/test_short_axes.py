"""Fusions and copies that one generated loop takes in groups. Expected values are NumPy's."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hlite


def rotate_pairs(xp, x):
    pairs = x.reshape(-1, 37, 6)
    a, b = pairs[..., ::2], pairs[..., 1::2]
    return xp.stack([a * b[0] - b, b * b[0] + a], -1)


def overlaps(xp, x):
    a, b = x[:61, 0], x[:43, 1]
    return (xp.minimum(a[:, None, 2:], b[:, 2:]) - a[:, None, :2]).prod(-1, dtype=x.dtype)


CASES = {
    "cross": lambda xp, x: xp.cross(x[:, 0, :3], x[:, 1, 1:]),
    "every_other": lambda xp, x: x.ravel()[::2] * x.ravel()[1::2],
    "mirror": lambda xp, x: x.reshape(37, -1)[:, ::-1] - x.reshape(37, -1),
    "reversed_channels": lambda xp, x: x[..., ::-1],
    "small_transposes": lambda xp, x: x.transpose(0, 2, 1),
    "repeats": lambda xp, x: xp.repeat(x[:, 1, 2], 5),
    "outer_products": lambda xp, x: x[:, :, :1] * x[:, :1],
    "rotate_pairs": rotate_pairs,
    "less_the_sum": lambda xp, x: x - x.sum(2, keepdims=True, dtype=x.dtype),
    "less_the_column_sum": lambda xp, x: x - x.sum(1, keepdims=True, dtype=x.dtype),
    "any_match": lambda xp, x: (x.reshape(-1, 1) == x[:7, 0].ravel()).any(1),
    "overlaps": overlaps,
    "three_of_four": lambda xp, x: x[::-1, :, :3],
    "pooled_sums": lambda xp, x: x.reshape(37, 2, 113, 3, 2).sum((1, 3), dtype=x.dtype),
    "pooled_maxima": lambda xp, x: x.real.reshape(3, 37, 2, 113, 2).max((0, 2, 4)),
}


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float16, np.float32, np.complex64])
@pytest.mark.parametrize("name", CASES)
def test_short_axes(name, dtype):
    if (name, dtype) == ("overlaps", np.complex64):
        dtype = np.int32  # Complex numbers have no order.
    real, imaginary = np.random.default_rng(0).integers(0, 9, (2, 37 * 113, 3, 4))
    x = (real + 1j * imaginary if dtype is np.complex64 else real).astype(dtype)
    lowered = jax.jit(lambda x: CASES[name](jnp, x)).lower(x)
    run = hlite.compile(hlite.parse(lowered.as_text()))
    np.testing.assert_array_equal(run(x), CASES[name](np, x), strict=True)


@pytest.mark.parametrize("dims", [(2, 1), (5, 1), (7, 1), (8, 1), (3, 2), (4, 2), (5, 3)])
def test_a_short_sum_has_the_same_bits_in_a_large_array_and_a_small_one(dims):
    def total(x):
        b = hlite.Builder()
        array = b.parameter(hlite.Shape(hlite.ir.F64, x.shape))
        return hlite.compile(b.build(b.reduce(array, 0, b.add, [1])))(x)

    x = np.random.default_rng(0).standard_normal((3001, *dims))
    hlite.testing.assert_equal(total(x)[:100], total(x[:100]))
