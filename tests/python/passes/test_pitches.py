"""A matrix that a loop multiplies by is read from a copy whose rows lie further apart."""

import jax
import numpy as np
import pytest
from jax import lax

import hlite


@pytest.mark.parametrize(("depth", "is_carried"), [(40, False), (300, False), (40, True)])
@pytest.mark.parametrize("rows", [1, 5])
def test_a_loop_of_thin_products(rows, depth, is_carried):
    def step(state, x):
        total, w = state
        return (total + x @ w, -w if is_carried else w), x[::-1] @ w

    def program(w, xs):
        (total, last), products = lax.scan(step, (jax.numpy.zeros((rows, 512)), w), xs)
        return total, last, products

    numbers = np.random.default_rng(0)
    w, xs = (numbers.integers(-4, 5, x).astype("f") for x in ((depth, 512), (17, rows, depth)))
    run = hlite.compile(hlite.parse(jax.jit(program).lower(w, xs).as_text()))
    signs = np.float32(-1 if is_carried else 1) ** np.arange(17, dtype="f")[:, None, None]
    total, last, products = run(w, xs)
    np.testing.assert_array_equal(total, (signs * xs @ w).sum(0))
    np.testing.assert_array_equal(products, signs * xs[:, ::-1] @ w)
    np.testing.assert_array_equal(last, -w if is_carried else w)
    assert is_carried or run.schedule().arena_bytes >= depth * (512 + 16) * 4
