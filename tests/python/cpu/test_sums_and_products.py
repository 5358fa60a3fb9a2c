"""Products keep to the range of their running value, and sums have one order everywhere."""

import math
from fractions import Fraction

import numpy as np
import pytest

import hlite
from hlite.cpu.scalar import costs
from hlite.ir import as_dtype
from hlite.lower.steps import While
from hlite.testing import assert_equal
from modules import array, traced

# The largest power of two by which a running value may stray from 1.
REACH = {"f16": 7, "bf16": 60, "f32": 60, "f64": 500, "c64": 60, "c128": 500}


def wandering(rng, dims, axes, dtype):
    """Factors, and their running product along `axes` in C order, which jumps about its range."""
    kept = [axis for axis in range(len(dims)) if axis not in axes]
    lines = (math.prod(dims[a] for a in kept), math.prod(dims[a] for a in axes))
    # Calm stretches are those that a kernel may regroup.
    is_calm = np.arange(lines[1]) // 150 % 2 == 1
    exponents = rng.choice([-1, 1], lines) * np.where(is_calm, 3, REACH[dtype])
    running = np.ldexp(rng.choice([-1.0, 1.0], lines), exponents)
    if dtype.startswith("c"):
        running = running * rng.choice([1, 1j], lines)
    factors = running / np.pad(running[:, :-1], [(0, 0), (1, 0)], constant_values=1)
    order = [*kept, *axes]
    return [
        array(each.reshape([dims[a] for a in order]).transpose(np.argsort(order)), dtype)
        for each in (factors, running)
    ]


def assert_same_values(actual, expected):
    np.testing.assert_array_equal(np.complex128(actual), np.complex128(expected), strict=True)


@pytest.mark.parametrize("dtype", REACH)
@pytest.mark.parametrize(
    "dims, axes",
    [
        *[((3, length), (1,)) for length in (2, 7, 64, 127, 128, 1030)],
        ((70_000,), (0,)),
        ((41, 3), (0,)),
        ((9000, 5), (0,)),
        ((2, 70, 1100), (1,)),
        ((9, 2, 30), (0, 2)),
    ],
)
def test_product(engine, dtype, dims, axes):
    x, running = wandering(np.random.default_rng(0), dims, axes, dtype)
    module = traced(lambda b, x: b.reduce(x, 1, b.multiply, axes), x)
    last = tuple(-1 if axis in axes else slice(None) for axis in range(len(dims)))
    assert_same_values(engine(module, x, threads=2), running[last])


@pytest.mark.parametrize("dtype", ["f32", "f64", "c128"])
@pytest.mark.parametrize("dims, axis", [((2, 900), 1), ((70, 3), 0), ((300, 40), 0)])
@pytest.mark.parametrize("backwards", [False, True])
def test_running_product(engine, dtype, dims, axis, backwards):
    x, running = wandering(np.random.default_rng(1), dims, (axis,), dtype)
    sizes, padding = [1, 1], [(0, 0)] * 2
    sizes[axis], padding[axis] = dims[axis], (dims[axis] - 1, 0)
    if backwards:
        x, running, padding[axis] = np.flip(x, axis), np.flip(running, axis), padding[axis][::-1]
    module = traced(lambda b, x: b.reduce_window(x, 1, b.multiply, sizes, 1, padding), x)
    assert_same_values(engine(module, x), running)


@pytest.mark.parametrize("dtype", ["bf16", "f32", "f64", "c64"])
@pytest.mark.parametrize("sizes", [(1, 1, 64), (1, 40, 1), (1, 30, 20), (30, 20, 1)])
def test_product_under_a_window(engine, dtype, sizes):
    rng, axes = np.random.default_rng(2), [axis for axis in range(3) if sizes[axis] > 1]
    dims = [size if size > 1 else 5 for size in sizes]
    x, running = wandering(rng, dims, axes, dtype)
    x = np.tile(x, 2)
    module = traced(lambda b, x: b.reduce_window(x, 1, b.multiply, sizes, sizes), x)
    last = tuple(slice(-1, None) if size > 1 else slice(None) for size in sizes)
    assert_same_values(engine(module, x), np.tile(running[last], 2))


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("initial, factor, count", [(0, 2**100, 50), (2**-120, 2**60, 4)])
@pytest.mark.parametrize("constants", [False, True])
def test_product_starts_at_its_initial_value(engine, dtype, initial, factor, count, constants):
    scale = 8 if dtype == "f64" else 1
    arguments = (
        np.full((2, count), array(float(factor) ** scale, dtype)),
        array(initial**scale, dtype),
    )
    module = traced(
        lambda b, x, init: b.reduce(x, init, b.multiply, 1), *arguments, constants=constants
    )
    expected = array([2.0 ** (120 * scale) if initial else 0] * 2, dtype)
    assert_equal(engine(module, *([] if constants else arguments)), expected)


@pytest.mark.parametrize("dtype", ["f64", "c128"])
@pytest.mark.parametrize("padding", [(2, 0), (0, 2)])
def test_running_product_starts_at_its_initial_value(engine, dtype, padding):
    x = array([2.0**600] * 3, dtype)
    module = traced(lambda b, x: b.reduce_window(x, 2.0**-900, b.multiply, 3, 1, [padding]), x)
    assert_same_values(
        engine(module, x), np.ldexp(1.0, [-300, 300, 900])[:: 1 if padding[0] else -1]
    )


@pytest.mark.parametrize("dtype", ["f32", "c64"])
def test_product_of_f32_is_rounded_once(engine, dtype):
    x = array(np.random.default_rng(3).uniform(0.9, 1.1, 2000), dtype)
    exact = math.prod(map(Fraction, x.real.tolist()))
    module = traced(lambda b, x: b.reduce(x, 1, b.multiply, 0), x)
    assert_equal(engine(module, x), array(float(exact), dtype))


def cancelling(rng, dims, dtype):
    """Terms whose sum shows the order of adding them, even in f64."""
    large = 2.0 ** (14 if dtype == "f16" else 60)
    x = rng.choice([large, -large, 1, 1], dims) * rng.choice([1, 1, 1, 1.5], dims)
    return array(x * (1 + 2j) if dtype.startswith("c") else x, dtype)


def for_each_slice(function):
    return lambda b, xs: b.scan(xs, [], lambda x: function(b, x))


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "f64", "c64", "c128"])
def test_sum_has_the_same_bits_in_a_scalar_program(monkeypatch, dtype):
    monkeypatch.setattr(costs, "_LEAST_REPEATS_OF_WIDE", 0)
    rng = np.random.default_rng(4)
    cases = [((length,), (0,)) for length in (3, 7, 8, 9, 15, 16, 23, 31, 32, 33, 47, 63, 64)]
    cases += [((2, 27), (1,)), ((11, 5), (0,)), ((4, 16), (0,)), ((2, 32), (0,))]
    cases += [((2, 9, 3), (1,)), ((3, 2, 9), (0, 2))]
    for dims, axes in cases:
        xs = cancelling(rng, (40, *dims), dtype)

        def total(b, x, axes=axes):
            return b.reduce(x, 0, b.add, axes)

        inside, outside = (
            hlite.compile(traced(*each)) for each in ((for_each_slice(total), xs), (total, xs[0]))
        )
        assert not any(type(step) is While for step in inside.schedule().steps)
        assert_equal(inside(xs), np.stack([outside(x) for x in xs]))


def test_long_sum_has_the_same_bits_in_a_combiner():
    weights = cancelling(np.random.default_rng(5), 1100, "f64")
    x = array([3], "f64")

    def weighted(b, x):
        return b.reduce(b.constant(weights) * x, 0, b.add, 0)

    inside = traced(lambda b, x: b.reduce(x, 0, lambda _, each: weighted(b, each), 0), x)
    assert_equal(hlite.compile(inside)(x), hlite.compile(traced(weighted, x[0]))(x[0]))


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize(
    "dims", [(700,), (1027,), (5000,), (70_001,), (300, 3), (1111, 7), (20_000, 5), (90, 700)]
)
def test_sum_does_not_depend_on_what_it_is_fused_with(dtype, dims):
    xs = cancelling(np.random.default_rng(6), (3, *dims), dtype)

    def total(b, x):
        return b.reduce(x, 0, b.add, 0)

    def beside_a_wider_type(b, x):
        return b.real(total(b, x).astype("c128")).astype(dtype)

    def spread_again(b, x):
        return b.maximum(b.broadcast(total(b, x), x.dims), x - np.inf)[0]

    def beside_a_product(b, x):
        return total(b, x) * b.reduce(abs(b.sign(x)), 1, b.multiply, 0)

    expected = np.stack([hlite.evaluate(traced(total, x), x) for x in xs])
    for function in (total, beside_a_wider_type, spread_again, beside_a_product):
        assert_equal(hlite.compile(traced(for_each_slice(function), xs))(xs), expected)
    assert_equal(hlite.compile(traced(lambda b, x: b.reduce(x, 0, b.add, 1), xs))(xs), expected)


@pytest.mark.parametrize("dtype", ["bf16", "f32", "f64"])
@pytest.mark.parametrize("length", [5, 19])
def test_running_and_scattered_sums_have_the_same_bits_in_a_loop(monkeypatch, dtype, length):
    monkeypatch.setattr(costs, "_LEAST_REPEATS_OF_WIDE", 0)
    xs = cancelling(np.random.default_rng(7), (30, length), dtype)

    def running(b, x):
        return b.reduce_window(x, 0, b.add, length, 1, [(length - 1, 0)])

    def scattered(b, x):
        return b.scatter(
            b.full(2, 0, as_dtype(dtype)),
            np.arange(length) % 2,
            x,
            b.add,
            update_window_dims=[],
            inserted_window_dims=0,
            scatter_dims_to_operand_dims=0,
            index_vector_dim=1,
        )

    for function in (running, scattered):
        outside = hlite.compile(traced(function, xs[0]))
        inside = hlite.compile(traced(for_each_slice(function), xs))
        assert_equal(inside(xs), np.stack([outside(x) for x in xs]))


# Arrays too large for the cache, and wide rows, are folded where they lie and in another sequence.
LYING_IN_MEMORY = [
    *[((2_300_007,), 0), ((3, 801_001), 1)],
    *[((1031, 300), 0), ((203, 1024), 0), ((2, 37, 2501), 1)],
]


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("dims, axis", LYING_IN_MEMORY)
def test_a_sum_of_an_array_has_the_bits_of_one_of_computed_values(dims, axis, dtype):
    rng = np.random.default_rng(0)
    x = array(rng.standard_normal(dims) * 10.0 ** rng.integers(-9, 9, dims), dtype)
    plain = hlite.compile(traced(lambda b, x: b.reduce(x, 0, b.add, (axis,)), x))
    negated = hlite.compile(traced(lambda b, x: b.reduce(-x, 0, b.add, (axis,)), x))
    assert_equal(plain(x), -negated(x))
    error = np.abs(plain(x) - x.sum(axis, np.longdouble)) / np.abs(x).sum(axis)
    assert error.max() < 10 * np.finfo(x.dtype).eps


@pytest.mark.parametrize("dtype", ["u8", "s32", "f32", "f64"])
@pytest.mark.parametrize("dims, axis", [((9_000_011,), 0), *LYING_IN_MEMORY[1:]])
def test_an_extreme_is_found_wherever_it_lies(dims, axis, dtype):
    rng = np.random.default_rng(0)
    x = array(rng.integers(0, 100, dims), dtype)
    run = hlite.compile(traced(lambda b, x: b.reduce(x, 0, b.maximum, (axis,)), x))
    for number, place in enumerate([0, x.size - 1, *rng.integers(0, x.size, 12)], 100):
        x.flat[place] = np.nan if number == 113 and x.dtype.kind == "f" else number
        np.testing.assert_array_equal(run(x), x.max(axis))
