"""Dots of small integers with 32-bit sums, against NumPy."""

import numpy as np
import pytest

import hlite
from hlite.ir import DTYPES
from hlite.lower.listing import format_schedule
from modules import traced


def any_integers(rng, dims, name):
    return rng.integers(*DTYPES[name].integer_range, dims, endpoint=True).astype(DTYPES[name].numpy)


@pytest.mark.parametrize("left", ["s8", "u8"])
@pytest.mark.parametrize("right", ["s8", "u8", "s4", "u4"])
@pytest.mark.parametrize(
    "batch, rows, depth, columns", [(1, 1, 2501, 40), (2, 7, 130, 81), (1, 50, 67, 150)]
)
def test_weights_stay_narrow(left, right, batch, rows, depth, columns):
    rng = np.random.default_rng(0)
    x = any_integers(rng, (batch, rows, depth), left)
    w = any_integers(rng, (batch, depth, columns), right)
    expected = x.astype(np.int32) @ w.astype(np.int32)
    for stored, axis in ((w, 1), (w.swapaxes(1, 2).copy(), 2)):

        def product(b, x, w, axis=axis):
            return b.dot(x.astype("s32"), w.astype("s32"), (2, axis), (0, 0)).astype("f32") * 0.5

        passed = hlite.compile(traced(product, x, stored), threads=3)
        assert "weighted-dot" in format_schedule(passed.schedule())
        for actual in (passed(x, stored), passed.bind({1: stored})(x)):
            np.testing.assert_array_equal(actual, expected.astype(np.float32) * 0.5)


def test_sums_wrap():
    x, w = np.full((2, 40_000), 255, np.uint8), np.full((40_000, 16), 255, np.uint8)
    module = traced(lambda b, x, w: x.astype("s32") @ w.astype("s32"), x, w)
    np.testing.assert_array_equal(hlite.compile(module)(x, w), 40_000 * 255 * 255 - 2**32)
