"""Dots with constant, narrow and quantized weights, against NumPy on the weights in full."""

import ml_dtypes
import numpy as np
import pytest

import hlite
from hlite.ir import DTYPES
from hlite.lower.listing import format_schedule
from modules import traced
from products import small_integers


def compiled(module, arguments, binds, **options):
    """Everything but the first argument is a weight."""
    run = hlite.compile(module, **options)
    return (
        (run.bind(dict(enumerate(arguments[1:], 1))), arguments[:1]) if binds else (run, arguments)
    )


def run_as_stored(function, arguments, binds, **options):
    """Also checks that no step writes the weights out."""
    run, given = compiled(traced(function, *arguments), arguments, binds, **options)
    schedule = run.schedule()
    assert "weighted-dot" in format_schedule(schedule)
    others = 4 * arguments[0].size + schedule.results[0].buffer.size
    assert schedule.arena_bytes < arguments[1].size + 3 * others
    return run(*given)


def wide(array):
    return np.asarray(array).astype(np.float32)


def spread(b, factors, dims):
    """Factors of [blocks, columns], for each weight of [depth, columns]."""
    depth, columns = dims
    blocks = factors.dims[0]
    return b.reshape(b.broadcast(factors, [blocks, depth // blocks, columns], [0, 2]), dims)


def repeated(factors, depth):
    return np.repeat(wide(factors), depth // len(factors), 0)


def powers_of_two(rng, dims):
    return wide(2.0 ** rng.integers(-2, 3, dims))


def any_codes(rng, dims, name):
    dtype = DTYPES[name]
    if dtype.is_float:
        return small_integers(rng, dims, name)
    return rng.integers(*dtype.integer_range, dims, endpoint=True).astype(dtype.numpy)


@pytest.mark.parametrize("binds", [False, True])
@pytest.mark.parametrize("rows", [2, 7])
@pytest.mark.parametrize(
    "name", [x.name for x in DTYPES.values() if (x.is_integer or x.is_float) and 2 <= x.bits <= 8]
)
def test_every_code_has_its_value(name, rows, binds):
    """Each row picks out one row of the weights, which are zero elsewhere."""
    dtype = DTYPES[name]
    codes = np.zeros((17, 272), np.uint8)
    codes[:rows] = [np.roll(np.arange(272), row) % 2**dtype.bits for row in range(rows)]
    codes, x = codes.view(dtype.numpy), np.eye(rows, 17, dtype=np.float32)
    actual = run_as_stored(lambda b, x, w: x @ w.astype("f32"), (x, codes), binds)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(actual, (x[:, :, None] * wide(codes)).sum(1))


@pytest.mark.parametrize("seed", range(100))
def test_random_shapes_and_layouts(seed):
    """Whole numbers and powers of two keep every sum exact."""
    rng = np.random.default_rng(seed)
    name = rng.choice(["s4", "u4", "s8", "u8", "bf16", "f16", "f8e4m3fn", "f8e5m2", "f32"])
    rows = rng.choice([1, 1, 2, 3, 5, 6, 7, 13, 32, 33, 70])
    block = rng.choice([4, 8, 24, 32, 128, 700])
    depth = block * max(rng.integers(1, 1 + 1400 // block), -(-120 // block))
    columns = rng.choice([35, 48, 64, 81, 200, 530]) if name != "f32" else rng.choice([64, 81])
    is_transposed, has_zeros, has_scales, is_swapped, binds = rng.integers(2, size=5)
    binds |= name == "f32"
    is_swapped &= rows <= 32
    x, codes = small_integers(rng, (rows, depth)), any_codes(rng, (depth, columns), name)
    scales = powers_of_two(rng, (depth // block, columns)).astype(rng.choice(["f2", "f4"]))
    zeros = any_codes(rng, scales.shape, rng.choice(["u4", "s8", "f32"]))

    def product(b, x, w, scales, zeros):
        w = (w.T if is_transposed else w).astype("f32")
        w = w - spread(b, zeros.astype("f32"), w.dims) if has_zeros else w
        w = w * spread(b, scales.astype("f32"), w.dims) if has_scales else w
        return (w.T @ x.T).T if is_swapped else x @ w

    arguments = x, codes.T.copy() if is_transposed else codes, scales, zeros
    weights = wide(codes) - repeated(zeros, depth) * int(has_zeros)
    weights = weights * repeated(scales, depth) if has_scales else weights
    actual = run_as_stored(product, arguments, binds, threads=int(rng.integers(1, 4)))
    np.testing.assert_array_equal(actual, x @ weights)


@pytest.mark.parametrize("columns", [17, 48, 80, 150])
@pytest.mark.parametrize(
    "types",
    ["s4 bf16 s4", "u4 f16 u4", "u4 f32 u8", "s8 bf16 s8", "u8 f16 bf16", "s4 f8e5m2 f16"],
)
def test_one_row_reads_factors_as_stored(types, columns):
    """Its streams overlap unless the panels share out evenly, and a group of 70 ends in a rest."""
    rng = np.random.default_rng(0)
    name, scale_type, zero_type = types.split()
    x, codes = small_integers(rng, (1, 280)), any_codes(rng, (280, columns), name)
    scales = powers_of_two(rng, (4, columns)).astype(DTYPES[scale_type].numpy)
    zeros = any_codes(rng, scales.shape, zero_type)

    def product(b, x, w, *factors):
        scales, zeros = (spread(b, each.astype("f32"), w.dims) for each in factors)
        return x @ ((w.astype("f32") - zeros) * scales)

    weights = (wide(codes) - repeated(zeros, 280)) * repeated(scales, 280)
    actual = run_as_stored(product, (x, codes, scales, zeros), binds=True)
    np.testing.assert_array_equal(actual, x @ weights)


@pytest.mark.parametrize("rows", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["f32", "bf16", "f16"])
def test_few_rows_against_streams_of_floats(name, rows):
    rng = np.random.default_rng(0)
    for depth, columns in (203, 25), (70, 83), (1100, 48):
        x, w = small_integers(rng, (rows, depth)), any_codes(rng, (depth, columns), name)
        actual = run_as_stored(lambda b, x, w: x @ w.astype("f32"), (x, w), binds=True)
        np.testing.assert_array_equal(actual, x @ wide(w))


def numpy_like(b, value, like):
    """Broadcasts as NumPy does."""
    axes = [like.dims.index(length) for length in value.dims if length > 1]
    return b.broadcast(b.reshape(value, [like.dims[axis] for axis in axes]), like.dims, axes)


FORMULAS = {
    # name: the types of the two arrays of factors, their shapes, and the weights made of them
    "by_tensor": ("f32 f32", (), lambda w, s, z: w.astype(np.float32) * s),
    "by_input": ("f32 f32", (80, 1), lambda w, s, z: s * w.astype(np.float32)),
    "divided": ("f32 f32", (64,), lambda w, s, z: w.astype(np.float32) / s),
    "offset": ("f32 f32", (64,), lambda w, s, z: w.astype(np.float32) * s + z),
    "two_scales": ("f32 f32", (64,), lambda w, s, z: w.astype(np.float32) * s * z),
    "zero_in_f32": ("f32 f32", (64,), lambda w, s, z: (w.astype(np.float32) - z) * s),
    "zero_in_s16": (
        "f32 s8",
        (64,),
        lambda w, s, z: (w.astype(np.int16) - z.astype(np.int16)).astype(np.float32) * s,
    ),
    "zero_in_s32": (
        "f32 s32",
        (64,),
        lambda w, s, z: (w.astype(np.int32) - z).astype(np.float32) * s,
    ),
    "in_bf16": ("bf16 bf16", (64,), lambda w, s, z: (w.astype(s.dtype) - z) * s),
    "in_f16": ("f16 f16", (64,), lambda w, s, z: w.astype(s.dtype) * s + z),
    "then_bf16": ("f32 bf16", (64,), lambda w, s, z: (w.astype(np.float32) * s).astype(z.dtype)),
}


@pytest.mark.parametrize("binds", [False, True])
@pytest.mark.parametrize("rows", [1, 5, 40])
@pytest.mark.parametrize("name", FORMULAS)
def test_each_weight_rounds_as_written(name, rows, binds):
    types, dims, formula = FORMULAS[name]
    rng = np.random.default_rng(0)
    codes, x = any_codes(rng, (80, 64), "s8"), np.eye(rows, 80, 3, dtype=np.float32)
    factors = [
        np.asarray(rng.uniform(1, 2**31 if each == "s32" else 9, dims)).astype(DTYPES[each].numpy)
        for each in types.split()
    ]

    def product(b, x, w, *factors):
        return x @ formula(w, *[numpy_like(b, each, w) for each in factors]).astype("f32")

    actual = run_as_stored(product, (x, codes, *factors), binds)
    np.testing.assert_array_equal(actual, x @ wide(formula(codes, *factors)))


def test_a_difference_that_wraps_is_not_widened_first():
    rng = np.random.default_rng(0)
    x, codes, zeros = small_integers(rng, (1, 80)), *any_codes(rng, (2, 80, 64), "s8")
    module = traced(
        lambda b, x, w, z: x @ (w - numpy_like(b, z, w)).astype("f32"), x, codes, zeros[0]
    )
    np.testing.assert_array_equal(
        hlite.compile(module)(x, codes, zeros[0]), x @ wide(codes - zeros[0])
    )


@pytest.mark.parametrize("binds", [False, True])
@pytest.mark.parametrize("rows", [1, 2, 9, 40])
@pytest.mark.parametrize("name", ["s4", "s8"])
def test_values_at_the_edges_of_the_range(name, rows, binds):
    rng = np.random.default_rng(0)
    codes, scales = any_codes(rng, (64, 96), name), np.ones((2, 96), np.float32)
    scales[0, :48] = np.resize([np.inf, np.nan, 0, 3e38, -np.inf, 1e-45], 48)
    codes[:32, :24] = np.abs(codes[:32, :24].astype(int)).clip(1, 7)
    scales[:, 48:72] = 2.0**-100
    for special in (2.0**-30, np.inf, np.nan, 2.0**126):
        x = np.full((rows, 64), 2.0**-30, np.float32)
        x[:, 5] = special
        actual = run_as_stored(
            lambda b, x, w, s: x @ (w.astype("f32") * spread(b, s, w.dims)),
            (x, codes, scales),
            binds,
        )
        with np.errstate(all="ignore"):
            terms = x[:, :, None].astype(float) * (wide(codes) * repeated(scales, 64))
            expected = wide(terms.sum(1))
        checked = slice(48, 96) if special == 2.0**126 else slice(96)
        np.testing.assert_allclose(actual[:, checked], expected[:, checked], rtol=1e-4, atol=1e-44)


@pytest.mark.parametrize("binds", [False, True])
@pytest.mark.parametrize("rows", [1, 12, 64])
@pytest.mark.parametrize("name", ["s4", "s8", "bf16"])
def test_error_and_threads(name, rows, binds):
    rng = np.random.default_rng(0)
    x = wide(rng.standard_normal((rows, 2048)))
    codes, scales = any_codes(rng, (2048, 528), name), wide(rng.uniform(1, 2, (64, 528)))
    arguments = x, codes, scales

    def product(b, x, w, s):
        return x @ (w.astype("f32") * spread(b, s, w.dims))

    one, three = (run_as_stored(product, arguments, binds, threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one, three)
    exact = x.astype(float) @ (wide(codes) * repeated(scales, 2048))
    plain = hlite.evaluate(traced(product, *arguments), *arguments)
    assert np.linalg.norm(one - exact) <= 2 * np.linalg.norm(plain - exact)


def test_constants_are_not_widened_ahead():
    codes = any_codes(np.random.default_rng(0), (128, 64), "s4")
    x = np.ones((1, 128), np.float32)
    run = hlite.compile(traced(lambda b, x: x @ (b.constant(codes).astype("f32") * 0.5), x))
    (step,) = run.schedule().steps
    assert step.inputs[1].dtype.numpy == ml_dtypes.int4
    np.testing.assert_array_equal(run(x), x @ wide(codes) * 0.5)


@pytest.mark.parametrize(
    "batch, rows, depth, columns",
    [(3, 3, 256, 64), (1, 1, 5000, 16), (2, 12, 300, 1040), (1, 2, 2100, 2048)],
)
def test_few_rows_against_a_large_argument(batch, rows, depth, columns):
    """The depth is cut into slices, and the epilogue waits for them all."""
    rng = np.random.default_rng(0)
    x, w = (small_integers(rng, (batch, *dims)) for dims in ((rows, depth), (depth, columns)))
    module = traced(lambda b, x, w: b.maximum(b.dot(x, w, (2, 1), (0, 0)) + 1, 0), x, w)
    for threads in (1, 3):
        run = hlite.compile(module, threads=threads)
        assert "weighted-dot" in format_schedule(run.schedule())
        np.testing.assert_array_equal(run(x, w), np.maximum(x @ w + 1, 0))
