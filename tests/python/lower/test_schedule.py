"""What the passes and the lowering promise: fusion, updates in place, and exact rewrites."""

import cProfile
import pstats

import ml_dtypes
import numpy as np
import pytest

import hlite
from hlite.lower.steps import Copy, Fusion, Kernel, While
from modules import traced


def steps_of(module):
    return hlite.compile(module).schedule().steps


def softmax(b, x):
    def spread(rows):
        return b.broadcast(rows, x.dims, [0])

    e = b.exponential(x - spread(b.reduce(x, -np.inf, b.maximum, [1])))
    return e / spread(b.reduce(e, 0, b.add, [1]))


@pytest.mark.parametrize("columns", [3, 100, 1025, 16384, 20001])
def test_softmax_is_one_pass_over_rows_that_fit_in_cache(columns):
    module = traced(softmax, f"f32[37,{columns}]")
    x = np.random.default_rng(0).standard_normal((37, columns), np.float32)
    e = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(hlite.compile(module)(x), e / e.sum(1, keepdims=True), 2e-6)
    assert len(steps_of(module)) == (1 if columns <= 16384 else 3)


def test_results_that_share_work_come_from_one_fusion():
    def update(b, p, g, m):
        m = 0.9 * m + g
        return m, p - m / b.sqrt(g)

    (step,) = steps_of(traced(update, *["f32[5000]"] * 3))
    assert isinstance(step, Fusion) and len(step.outputs) == 2


@pytest.mark.parametrize(
    "dims", [(300, 4, 1), (300, 2000, 1), (100, 4, 3), (3, 5, 100), (2, 3, 5000), (1, 40, 300)]
)
def test_a_folded_result_that_is_just_an_input_outlives_the_overwriting_of_it(dims):
    def program(b, x, y, z):
        y, z = (b.sort([each], 1, lambda p, q: p < q) for each in (y, z))
        same = b.real(b.complex(y, z))
        return same, (same + b.reduce(x, 0, b.add, [1])) * z

    numbers, folded = np.random.default_rng(0), dims[::2]
    x, y, z = (numbers.integers(-99, 99, size).astype("f") for size in (dims, folded, folded))
    same, total = hlite.compile(traced(program, x, y, z))(x, y, z)
    np.testing.assert_array_equal(same, np.sort(y))
    np.testing.assert_array_equal(total, (np.sort(y) + x.sum(1)) * np.sort(z))


@pytest.mark.parametrize("dims", [(50, 40), (1, 400), (3, 30000)])
def test_the_imaginary_part_of_a_real_value_is_zero_before_and_after_a_fold(dims):
    def program(b, x):
        def zeros(value):
            return b.imag(value.astype(np.complex128))

        sums = b.reduce(x * b.exponential(zeros(x)), 0, b.add, [1])
        return zeros(sums), b.exponential(zeros(sums)) + sums

    x = np.random.default_rng(0).integers(-99, 99, dims).astype(np.float64)
    results = hlite.compile(traced(program, x))(x)
    np.testing.assert_array_equal(results, [np.zeros(len(x)), x.sum(1) + 1])


def powers_and_their_sum(b, rows):
    terms = powers = list(map(b.exponential, rows))
    while len(terms) > 1:
        terms = list(map(b.add, terms[::2], terms[1::2]))
    return *powers, *terms


@pytest.mark.parametrize("is_in_a_loop", [False, True])
def test_many_results_of_one_fusion_take_over_its_inputs_in_linear_time(is_in_a_loop):
    def program(b, x):
        rows = [b.sort([x[row]], 0, lambda p, q: p < q) for row in range(x.dims[0])]
        if not is_in_a_loop:
            return powers_and_their_sum(b, rows)
        trips = b.is_finite(x[0, 0]).astype(np.int32)
        first = (*rows, x[0])
        return counted_loop(b, trips, lambda _, s: powers_and_their_sum(b, list(s)[:-1]), first)

    calls = []
    for count in (2, 32, 128):  # The first imports what the others need.
        profile = cProfile.Profile()
        run = profile.runcall(hlite.compile, traced(program, f"f32[{count},1100]"))
        calls.append(pstats.Stats(profile).total_calls)
    assert calls[2] < 4.2 * calls[1]
    assert run.schedule().arena_bytes < 10_000
    x = np.random.default_rng(0).standard_normal((count, 1100), np.float32)
    powers = np.exp(np.sort(x).astype(np.float64))
    np.testing.assert_allclose(run(x), [*powers, powers.sum(0)], 2e-6)


@pytest.mark.parametrize("used_again", [False, True])
def test_a_transposed_product_is_computed_the_other_way_round(used_again):
    def program(b, x, y):
        product = x @ y
        return (product.T, product) if used_again else (product.T,)

    run = hlite.compile(traced(program, "f32[3,4]", "f32[4,5]"))
    x, y = np.arange(12, dtype="f").reshape(3, 4), np.arange(20, dtype="f").reshape(4, 5)
    np.testing.assert_array_equal(run(x, y)[0], (x @ y).T)
    assert [type(step) for step in run.schedule().steps] == [Kernel] + [Copy] * used_again


def counted_loop(b, count, body, state):
    return b.while_(lambda s: s[0] < count, lambda s: (s[0] + 1, body(s[0], s[1])), (0, state))[1]


def test_a_loop_holds_one_copy_of_its_state():
    def shift_rows(b, x):
        def body(i, state):
            return b.dynamic_update_slice(
                state, b.dynamic_slice(state, [i, 0], [1, 1000]) + 1, [i + 1, 0]
            )

        return counted_loop(b, 99, body, b.broadcast(x, [100, 1000], [1]))

    run = hlite.compile(traced(shift_rows, "f32[1000]"))
    np.testing.assert_array_equal(run(np.zeros(1000, np.float32))[:, 7], np.arange(100))
    schedule = run.schedule()
    (loop,) = [step for step in schedule.steps if isinstance(step, While)]
    assert schedule.arena_bytes < 10_000
    assert loop.trip_count == 99
    assert all(step.inputs[0].size <= 1000 for step in loop.body if isinstance(step, Copy))


def test_an_update_read_from_its_own_target_sees_the_old_values():
    def shift(b, x):
        doubled = x * 2
        return b.dynamic_update_slice(doubled, doubled[:-1], [1])

    x = np.arange(50_000, dtype=np.float32)
    result = hlite.compile(traced(shift, "f32[50000]"), donate=[0])(x.copy())
    np.testing.assert_array_equal(result, 2 * np.r_[x[0], x[:-1]])


def test_loop_invariants_are_computed_once_and_unused_state_not_at_all():
    def program(b, x, y):
        def body(s):
            return s[0] + 1, s[1] * b.exponential(y), b.sine(s[2])

        return b.while_(lambda s: s[0] < 50, body, (0, x, x))[1]

    loop = steps_of(traced(program, "f32[900]", "f32[900]"))[-1]
    assert [node.op.opcode for step in loop.body for node in step.nodes if node.op] == ["multiply"]


def test_a_counter_that_wraps_is_not_given_a_trip_count():
    def program(b, x):
        first = b.constant(0, "u8")
        return b.while_(lambda s: s[0] < 255, lambda s: (s[0] + 127, s[1] + 1), (first, x))[1]

    trips = next(n for n in range(999) if n * 127 % 256 == 255)
    assert hlite.compile(traced(program, "s32[]"))(0) == trips


SPECIAL = np.float32([0.0, -0.0, 1e-45, -3, np.inf, -np.inf, np.nan, 3e38])
REWRITABLE = {
    "plus_zero": lambda x: x + 0.0,
    "plus_negative_zero": lambda x: x + -0.0,
    "minus_negative_zero": lambda x: x - -0.0,
    "zero_minus": lambda x: 0.0 - x,
    "times_zero": lambda x: x * 0.0,
    "minus_itself": lambda x: x - x,
    "over_itself": lambda x: x / x,
    "over_four": lambda x: x / 4.0,
    "over_three": lambda x: x / 3.0,
    "one_over": lambda x: 1.0 / x,
    "no_fused_multiply_add": lambda x: x * 1.1 - x * 1.1,
}


@pytest.mark.parametrize("name", REWRITABLE)
def test_rewrites_keep_nan_infinity_and_signed_zero(name):
    x = np.tile(SPECIAL, 20)
    actual = hlite.compile(traced(lambda b, x: REWRITABLE[name](x), "f32[160]"))(x)
    with np.errstate(all="ignore"):
        expected = REWRITABLE[name](x)
    np.testing.assert_array_equal(actual, expected, strict=True)
    np.testing.assert_array_equal(
        np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0])
    )


def test_narrow_values_round_after_every_fused_op():
    module = traced(lambda b, x, y: (x * y + x) * y - x, "bf16[3000]", "bf16[3000]")
    x, y = np.random.default_rng(1).standard_normal((2, 3000)).astype(ml_dtypes.bfloat16)
    np.testing.assert_array_equal(hlite.compile(module)(x, y), (x * y + x) * y - x, strict=True)


@pytest.mark.parametrize(
    ("dims", "axes"),
    [((1 << 20,), (0,)), ((1 << 18, 3), (0,)), ((3, 1 << 18), (1,)), ((512, 3, 512), (0, 2))],
)
def test_sums_of_f32_are_rounded_once(dims, axes):
    module = traced(lambda b, x: b.reduce(x, 0, b.add, axes), f"f32{list(dims)}")
    x = np.full(dims, 0.1, np.float32)
    expected = x.sum(axes, np.float64).astype(np.float32)
    np.testing.assert_array_equal(hlite.compile(module)(x), expected)


def test_two_to_the_25_ones_sum_exactly():
    module = traced(lambda b, x: b.reduce(b.broadcast(x, [1 << 25]), 0, b.add, [0]), "f32[]")
    assert hlite.compile(module)(1.0) == 33554432


def test_row_sums_of_a_broadcast_past_a_power_of_two():
    def program(b, x):
        return b.reduce(b.broadcast(x, [16385, 96], [0]), 0, b.add, [1])

    x = np.arange(16385.0)
    np.testing.assert_array_equal(hlite.compile(traced(program, "f64[16385]"))(x), 96 * x)


def test_high_rank_products_and_sums():
    dims = (2,) * 14
    module = traced(
        lambda b, x: b.reduce(x * b.transpose(x, range(13, -1, -1)), 0, b.add, range(0, 14, 2)),
        f"s32{list(dims)}",
    )
    x = np.random.default_rng(2).integers(-9, 9, dims, np.int32)
    np.testing.assert_array_equal(hlite.compile(module)(x), (x * x.T).sum(tuple(range(0, 14, 2))))


def test_a_narrowing_before_a_sum_is_kept():
    module = traced(lambda b, x: b.reduce(x.astype("s8").astype("f32"), 0, b.add, [0]), "f32[2048]")
    assert hlite.compile(module)(np.full(2048, 1.75, np.float32)) == 2048


def test_nan_is_not_assumed_to_be_positive():
    module = traced(lambda b, x: (b.exponential(x) >= 0, abs(x) >= 0, x * x >= 0), "f32[2]")
    results = hlite.compile(module)(np.float32([np.nan, -2]))
    assert [result.tolist() for result in results] == [[False, True]] * 3


def test_padding_may_crop_the_whole_input():
    module = hlite.parse("""ENTRY main { x = f32[3] parameter(0)  fill = f32[] constant(7)
                            ROOT y = f32[2] pad(x, fill), padding=-5_4 }""")
    assert hlite.compile(module)(np.ones(3, np.float32)).tolist() == [7, 7]


@pytest.mark.parametrize(("narrow", "count"), [("u4", 4), ("u2", 8), ("u8", 2)])
def test_bitcasts_put_the_first_element_in_the_lowest_bits(narrow, count):
    def program(b, x):
        parts = b.bitcast_convert(x, narrow)
        return parts.astype("s32"), b.bitcast_convert(parts, "u16")

    parts, whole = hlite.compile(traced(program, "u16[1]"))(np.uint16([0xB2E4]))
    bits = 16 // count
    assert parts.tolist() == [[0xB2E4 >> bits * i & (1 << bits) - 1 for i in range(count)]]
    assert whole.tolist() == [0xB2E4]


@pytest.mark.parametrize("kind", ["FFT", "IFFT", "RFFT", "IRFFT"])
def test_fft_matches_the_defining_sum(kind):
    x = np.random.default_rng(3).standard_normal(6)
    spectrum = np.exp(-2j * np.pi * np.outer(range(6), range(6)) / 6) @ x
    given, expected = {
        "FFT": (x + 0j, spectrum),
        "IFFT": (spectrum, x + 0j),
        "RFFT": (x, spectrum[:4]),
        "IRFFT": (spectrum[:4], x),
    }[kind]
    shape = f"{'c128' if given.dtype == complex else 'f64'}[{len(given)}]"
    result = hlite.compile(traced(lambda b, x: b.fft(x, kind, [6]), shape))(given)
    np.testing.assert_allclose(result, expected, atol=1e-13, strict=True)


def large_copies(steps):
    own = sum(type(step) is Copy and step.outputs[0].size >= 1000 for step in steps)
    return own + sum(large_copies(block) for step in steps for block in step.blocks)


@pytest.mark.parametrize("used_again", [False, True])
def test_a_branch_updates_in_place_what_nothing_reads_later(used_again):
    def program(b, x, at):
        table = x * 2

        def shift():
            return b.dynamic_update_slice(table, b.dynamic_slice(table, [at], [9]), [at + 1])

        result = b.conditional(at > 0, [shift, lambda: table])
        return result - table if used_again else result

    module, x = traced(program, "f32[1000]", "s32[]"), np.arange(1000, dtype=np.float32)
    assert large_copies(steps_of(module)) == used_again
    for at in (0, 5):
        expected = x * 2
        expected[6:15] = expected[5:14] if at else expected[6:15]
        expected -= x * 2 * used_again
        np.testing.assert_array_equal(hlite.compile(module)(x, at), expected)


@pytest.mark.parametrize("start", [0.0, -0.0])
def test_a_loop_adds_rows_to_a_total_without_passing_over_all_of_it(start):
    def program(b, row):
        def add_row(i, total):
            return total + b.dynamic_update_slice(b.full([40, 600], 0, "f32"), row, [i % 3, 0])

        return counted_loop(b, 7, add_row, b.full([40, 600], start, "f32"))

    module, row = traced(program, "f32[1,600]"), np.arange(600, dtype=np.float32)[None]
    expected = np.float32([3, 2, 2] + [0] * 37)[:, None] * row
    hlite.testing.assert_equal(hlite.compile(module)(row), expected)
    bodies = [step.body for step in steps_of(module) if isinstance(step, While)]
    is_whole = [step.outputs[0].size > 600 for body in bodies for step in body]
    assert any(is_whole) == np.signbit(start)
