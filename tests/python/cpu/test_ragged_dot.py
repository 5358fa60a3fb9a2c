"""The CPU's kernel for ragged dots, against a NumPy product for each group."""

import numpy as np
import pytest

import hlite
from hlite.lower.listing import format_schedule
from modules import traced
from products import small_integers

SIZES = {
    # name: the group sizes for 400 rows
    "even": [100, 100, 100, 100],
    "every_height": [1, 2, 0, 3, 5, 13, 32, 33, 300],
    "one_takes_all": [0, 400, 0],
    "none_used": [0, 0],
    "too_many": [390, 2**31 - 1, 5],
    "negative": [7, -5, 20],
}


def groups_of(sizes, length):
    ends = np.minimum(np.cumsum(np.maximum(sizes, 0)), length)
    return list(map(slice, [0, *ends], ends))


def assert_result(module, arguments, expected):
    np.testing.assert_array_equal(hlite.evaluate(module, *arguments), expected)
    for threads in (1, 3):
        run = hlite.compile(module, threads=threads)
        assert "weighted-ragged-dot" in format_schedule(run.schedule())
        np.testing.assert_array_equal(run(*arguments), expected)
    np.testing.assert_array_equal(run.bind({1: arguments[1]})(arguments[0], arguments[2]), expected)


@pytest.mark.parametrize("name", SIZES)
@pytest.mark.parametrize(
    "dtype, columns, is_transposed",
    [("f32", 80, False), ("f32", 1, True), ("s4", 75, False), ("bf16", 150, True)],
)
def test_groups_of_rows(name, dtype, columns, is_transposed):
    rng, sizes = np.random.default_rng(0), np.int32(SIZES[name])
    x, w = small_integers(rng, (400, 140)), small_integers(rng, (len(sizes), 140, columns), dtype)
    expected = np.zeros((400, columns))
    for matrix, rows in zip(w, groups_of(sizes, 400)):
        expected[rows] = x[rows] @ matrix.astype(np.float32) * 0.5

    def product(b, x, w, sizes):
        return b.ragged_dot(x, w.astype("f32") * 0.5, sizes, contracting=(1, 1 + is_transposed))

    arguments = x, w.swapaxes(1, 2).copy() if is_transposed else w, sizes
    assert_result(traced(product, *arguments), arguments, expected)


@pytest.mark.parametrize("name", SIZES)
@pytest.mark.parametrize("dtype, rows", [("f32", 150), ("bf16", 3)])
def test_groups_of_depth(name, dtype, rows):
    """This is the gradient of the weights."""
    rng, sizes = np.random.default_rng(0), np.int32(SIZES[name])
    x, y = small_integers(rng, (400, rows)), small_integers(rng, (400, 70), dtype)
    expected = [x[part].T @ y[part].astype(np.float32) for part in groups_of(sizes, 400)]
    axes = {"contracting": (0, 0), "ragged_axis": 0, "group_axes": ()}
    module = traced(lambda b, x, y, n: b.ragged_dot(x, y.astype("f32"), n, **axes), x, y, sizes)
    assert_result(module, (x, y, sizes), expected)


def test_a_row_meets_only_its_own_matrix():
    x, w = np.ones((3, 4), np.float32), np.ones((2, 4, 5), np.float32)
    w[1], sizes = np.inf, np.int32([2, 1])
    run = hlite.compile(traced(lambda b, *operands: b.ragged_dot(*operands), x, w, sizes))
    np.testing.assert_array_equal(run(x, w, sizes)[:, 0], [4, 4, np.inf])
