"""Convolutions by 3 x 3 filters that take fewer multiplications than `evaluate`'s plain way."""

import numpy as np
import pytest

import hlite
from modules import traced

LAYOUTS = {"nhwc": ("b01f_01io->b01f", (0, 1, 2, 3)), "nchw": ("bf01_oi01->bf01", (0, 3, 1, 2))}


def exact(x, w, padding):
    x = np.pad(x.astype(np.float64), [(0, 0), *padding, (0, 0)])
    rows, columns = x.shape[1] - 2, x.shape[2] - 2
    return sum(x[:, i : i + rows, j : j + columns] @ w[i, j] for i, j in np.ndindex(3, 3))


def all_ways(x, w, padding=((1, 1), (1, 1)), layout="nhwc"):
    """The results of the plain way, with the filters as an argument, and with them bound."""
    labels, order = LAYOUTS[layout]
    x, w = x.transpose(order).copy(), w if layout == "nhwc" else w.transpose(3, 2, 0, 1).copy()
    module = traced(lambda b, x, w: b.convolution(x, w, 1, padding, dim_labels=labels), x, w)
    run = hlite.compile(module, threads=3)
    results = hlite.evaluate(module, x, w), run(x, w), run.bind({1: w})(x)
    return [each.transpose(np.argsort(order)) for each in results]


def normal(*dims):
    return np.random.default_rng(dims).standard_normal(dims, np.float32)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("image", "features", "padding"),
    [
        ((1, 16, 16, 64), 64, ((1, 1), (1, 1))),
        ((3, 9, 13, 67), 83, ((1, 1), (1, 1))),
        ((2, 15, 12, 300), 70, ((0, 0), (0, 0))),
        ((1, 30, 7, 72), 150, ((2, 0), (3, 2))),
    ],
)
def test_small_integers_are_exact(image, features, padding, layout):
    x, w = np.rint(3 * normal(*image)), np.rint(3 * normal(3, 3, image[3], features))
    for result in all_ways(x, w, padding, layout):
        np.testing.assert_array_equal(result, exact(x, w, padding))


BELL = np.float32([[1, 2, 1], [2, 4, 2], [1, 2, 1]])
INPUTS = {
    "normal": lambda x, w: (x, w),
    "after_relu": lambda x, w: (np.maximum(x, 0), w),
    "far_from_zero": lambda x, w: (x + 100, w),
    "all_positive": lambda x, w: (abs(x), abs(w)),
    "uneven_channels": lambda x, w: (x * np.exp(2 * normal(x.shape[3])), w),
    "uneven_pixels": lambda x, w: (x * np.exp(2 * normal(*x.shape[:3], 1)), w),
    "heavy_centre": lambda x, w: (
        x,
        w * BELL[..., None, None],
    ),
}


@pytest.mark.parametrize("channels", [32, 64, 128, 256, 520])
@pytest.mark.parametrize("kind", INPUTS)
def test_error_is_at_most_twice_that_of_the_plain_way(kind, channels):
    x, w = INPUTS[kind](normal(1, 14, 14, channels), normal(3, 3, channels, 64))
    truth = exact(x, w, ((1, 1), (1, 1)))
    plain, *others = results = all_ways(x, w)
    assert not np.array_equal(plain, others[-1])
    plain_error, *errors = (np.linalg.norm(each - truth) for each in results)
    assert max(errors) <= 2 * plain_error


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan, 3e38])
@pytest.mark.parametrize("operand", [0, 1])
def test_values_that_are_not_finite_come_out_the_plain_way(operand, value):
    arrays = normal(1, 16, 16, 64), normal(3, 3, 64, 64)
    arrays[operand][0, 1:3, 1, 5] = value
    plain, *others = all_ways(*arrays)
    assert not np.isfinite(plain).all()
    for result in others:
        np.testing.assert_allclose(result, plain, rtol=1e-4, atol=1e-3)


def test_a_masked_pixel_has_no_effect():
    x, w = normal(1, 16, 16, 64), normal(3, 3, 64, 64)
    w[2] = 0
    before = all_ways(x, w)
    x[:, 9:] *= 1e6
    for old, new in zip(before, all_ways(x, w)):
        np.testing.assert_array_equal(old[:, :9], new[:, :9])


def test_threads_do_not_change_the_result():
    x, w = normal(2, 21, 19, 96), normal(3, 3, 96, 80)
    module = traced(lambda b, x, w: b.convolution(x, w, dim_labels=LAYOUTS["nhwc"][0]), x, w)
    first, *others = (hlite.compile(module, threads=count)(x, w) for count in (1, 2, 5))
    assert all(np.array_equal(first, other) for other in others)
