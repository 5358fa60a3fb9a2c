"""Ops that run inside the step of the product before them give the bits that NumPy gives."""

import numpy as np
import pytest

import hlite
from hlite.lower.epilogues import Finished
from hlite.lower.steps import Fusion
from modules import traced

NHWC = "b01f_01io->b01f"


def convolution(**attributes):
    return lambda b, x, w: b.convolution(x, w, padding="SAME", **attributes)


PRODUCTS = {
    # name: (function, lhs, rhs, the output's feature axis)
    "whole_vectors": (lambda b, x, w: x @ w, (50, 20), (20, 64), 1),
    "odd_columns": (lambda b, x, w: x @ w, (101, 7), (7, 43), 1),
    "deep_and_wide": (lambda b, x, w: x @ w, (30, 700), (700, 600), 1),
    "sliced_sums": (lambda b, x, w: x @ w, (33, 5000), (5000, 33), 1),
    "one_row": (lambda b, x, w: x @ w, (1, 40), (40, 1500), 1),
    "batches": (lambda b, x, w: x @ w, (5, 19, 9), (5, 9, 21), 2),
    "feature_by_row": (lambda b, x, w: x @ w, (21, 9), (9, 70), 0),
    "nhwc": (convolution(dim_labels=NHWC), (2, 9, 11, 5), (3, 3, 5, 20), 3),
    "nhwc_wide": (convolution(dim_labels=NHWC), (2, 13, 16, 40), (3, 3, 40, 36), 3),
    "nchw": (convolution(), (2, 5, 9, 11), (20, 5, 3, 3), 1),
    "nchw_wide": (convolution(), (2, 40, 13, 16), (36, 40, 3, 3), 1),
    "grouped": (
        convolution(dim_labels=NHWC, feature_group_count=2),
        (1, 9, 9, 8),
        (1, 1, 4, 40),
        3,
    ),
    "depthwise": (
        convolution(dim_labels=NHWC, feature_group_count=21),
        (2, 9, 11, 21),
        (3, 3, 1, 21),
        3,
    ),
    "depthwise_nchw": (convolution(feature_group_count=21), (2, 21, 9, 11), (21, 1, 3, 3), 1),
}


def maximum(a, b):
    """IEEE's, for which -0 is less than 0."""
    return np.where(a == b, a + np.float32(0) if b == 0 else a, np.maximum(a, b))


class NumPy:
    maximum, minimum = staticmethod(maximum), np.minimum


ENDINGS = {
    # name: (function of the sums, a value for each feature and a whole array; stages; has a tail)
    "bias": (lambda b, y, f, r: y + f, 1, False),
    "bias_residual": (lambda b, y, f, r: (y + f) + r, 2, False),
    "bias_floor": (lambda b, y, f, r: b.maximum(y + f, -1.0), 2, False),
    "bias_relu6": (lambda b, y, f, r: b.minimum(b.maximum(y + f, 0.0), 6.0), 2, False),
    "residual_relu": (lambda b, y, f, r: b.maximum(r + (y + f), 0.0), 3, False),
    "relu6": (lambda b, y, f, r: b.minimum(b.maximum(y * f, 0.0), 6.0), 2, False),
    "normalised": (lambda b, y, f, r: ((y - f) * f + 0.3) * r, 4, False),
    "stage_after_clamp": (lambda b, y, f, r: b.maximum(y, -1.0) + r, 2, False),
    "tail_alone": (lambda b, y, f, r: r - y * y, 0, True),
    "stage_and_tail": (lambda b, y, f, r: (z := y + f) / (z * z + r), 1, True),
    "two_results": (lambda b, y, f, r: (z := y + f, z * z), 1, True),
    "sums_are_kept": (lambda b, y, f, r: (y, y * r), 0, True),
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("product", PRODUCTS)
def test_each_op_rounds_as_written(product, ending):
    multiply, lhs, rhs, axis = PRODUCTS[product]
    finish, stages, has_tail = ENDINGS[ending]
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-3, 4, dims).astype(np.float32) for dims in (lhs, rhs))
    sums = hlite.evaluate(traced(multiply, x, w), x, w)
    features = rng.standard_normal(sums.shape[axis], np.float32)
    whole = rng.standard_normal(sums.shape, np.float32)
    features[:3], whole.flat[5:8] = (-0.0, np.nan, np.inf), (np.nan, -np.inf, -0.0)

    def function(b, x, w, features, whole):
        return finish(b, multiply(b, x, w), b.broadcast(features, sums.shape, [axis]), whole)

    run = hlite.compile(traced(function, x, w, features, whole), threads=3)
    (step,) = run.schedule().steps
    assert (len(step.stages), step.tail is not None) == (stages, has_tail)
    with np.errstate(all="ignore"):
        spread = features.reshape(-1, *[1] * (sums.ndim - 1 - axis))
        expected = np.array(finish(NumPy, sums, spread, whole))
    for actual in run(x, w, features, whole), run.bind({1: w, 2: features})(x, whole):
        np.testing.assert_array_equal(actual, expected, strict=True)
        zeros = expected == 0
        np.testing.assert_array_equal(np.signbit(actual)[zeros], np.signbit(expected)[zeros])


@pytest.mark.parametrize("floor", [0.0, -1.0])
def test_sums_that_underflow_to_negative_zero(floor):
    x, w = np.full((40, 8), 1e-30, np.float32), np.full((8, 43), -1e-30, np.float32)
    bias = np.full(43, -0.0, np.float32)

    def function(b, x, w, bias):
        return b.maximum(x @ w + b.broadcast(bias, (40, 43), [1]), floor)

    sums = hlite.compile(traced(lambda b, x, w: x @ w, x, w))(x, w)
    result = hlite.compile(traced(function, x, w, bias))(x, w, bias)
    np.testing.assert_array_equal(np.signbit(result), np.signbit(sums) & (floor < 0))


def matrices(*shapes, dtype=np.float32):
    rng = np.random.default_rng(1)
    return [rng.integers(-3, 4, dims).astype(dtype) for dims in shapes]


def kinds(run):
    return [type(step) for step in run.schedule().steps]


def test_two_products_share_what_follows_them():
    def function(b, x, u, v, bias):
        spread = b.broadcast(bias, (40, 48), [1])
        return b.maximum((x @ u + spread) + (x @ v - spread), 0.0)

    x, u, v, _ = arrays = matrices((40, 9), (9, 48), (9, 48), (48,))
    run = hlite.compile(traced(function, *arrays))
    assert kinds(run) == [Finished, Finished]
    np.testing.assert_array_equal(run(*arrays), np.maximum(x @ u + x @ v, 0))


def test_a_fold_stays_a_step():
    def function(b, x, w, bias):
        return b.reduce(x @ w + b.broadcast(bias, (40, 48), [1]), 0.0, b.add, [1])

    x, w, bias = arrays = matrices((40, 9), (9, 48), (48,))
    run = hlite.compile(traced(function, *arrays))
    assert kinds(run) == [Finished, Fusion]
    np.testing.assert_array_equal(run(*arrays), (x @ w + bias).sum(1))


def test_other_types_have_a_tail():
    x, w, r = arrays = matrices((40, 9), (9, 48), (40, 48), dtype=np.int64)
    run = hlite.compile(traced(lambda b, x, w, r: (x @ w + r).astype("f32"), *arrays))
    assert kinds(run) == [Finished]
    np.testing.assert_array_equal(run(*arrays), (x @ w + r).astype(np.float32), strict=True)


def test_a_donated_array_is_still_updated_in_place():
    x, g, w = arrays = matrices((40, 9), (9, 48), (40, 48))
    expected = w - 0.5 * (x @ g)
    run = hlite.compile(traced(lambda b, x, g, w: w - 0.5 * (x @ g), *arrays), donate=[2])
    result = run(*arrays)
    assert np.shares_memory(result, w)
    np.testing.assert_array_equal(result, expected)
