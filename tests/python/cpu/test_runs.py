"""Small ops gathered into scalar programs: what joins one, and that each op keeps its meaning."""

import os
import random
import re

import numpy as np
import pytest

import hlite
from hlite.cpu.scalar.costs import ScalarCosts
from hlite.cpu.scalar.machine import machine_for
from hlite.ir import F64, Shape, dtype_by_name, ops
from hlite.kernel.body import Branch, Call, walk
from hlite.kernel.primitives import Primitive
from hlite.kernel.scalar.programs import translate_run
from hlite.kernel.scalar.translator import Translator
from hlite.lower.listing import format_schedule
from hlite.lower.runs import Run
from hlite.lower.steps import Copy, Kernel
from hlite.support.core import core

SEEDS = int(os.environ.get("HLITE_TEST_SEEDS", "8"))
ONE_BY_ONE = {"inserted_window_dims": [0], "scatter_dims_to_operand_dims": [0]}


@pytest.fixture
def however_few(monkeypatch):
    monkeypatch.setattr(ScalarCosts, "is_worth_a_run", lambda self, count, repeats: count > 0)


def steps_of(module):
    def nested(steps):
        for step in steps:
            yield step
            for block in step.blocks:
                yield from nested(block)

    return list(nested(hlite.compile(module).schedule().steps))


def kinds(module):
    steps = [step for step in steps_of(module) if type(step) is not Copy]
    return [x.op.opcode if type(x) is Kernel else type(x).__name__.lower() for x in steps]


def statements_of(module):
    (run,) = [x.op for x in steps_of(module) if type(x) is Kernel and type(x.op) is Run]
    return [
        statement.op
        for statement in walk(
            translate_run(Translator(machine_for(run.most_elements)), run).statements
        )
    ]


def operations_of(module):
    return {op.operation for op in statements_of(module) if type(op) is Primitive}


def repeated(b, trips, body, *state):
    first = b.constant(np.int32(0))
    _, *last = b.while_(
        lambda i, *_: i < trips, lambda i, *xs: (i + 1, *body(i, *xs)), (first, *state)
    )
    return tuple(last)


def element(b, array, i):
    return b.reshape(b.dynamic_slice(array, [i], [1]), ())


def with_element(b, array, i, value):
    return b.dynamic_update_slice(array, b.reshape(value, (1,)), [i])


def assert_engines_agree(module, *arguments):
    results = hlite.compile(module)(*arguments)
    for got, wanted in zip(results, hlite.evaluate(module, *arguments), strict=True):
        assert got.tobytes() == wanted.tobytes(), f"{got} != {wanted} in\n{module}"


class RandomUpdates:
    """Reads and updates two arrays, mostly in their latest versions, in loops and branches."""

    def __init__(self, seed, length):
        self.rng, self.b, self.length = random.Random(seed), hlite.Builder("f"), length
        self.strays = self.rng.choice([0, 0.05, 0.3])
        state = [self.b.parameter(shape) for shape in ("s32[]", *[f"s32[{length}]"] * 2)]
        self.module = self.b.build(self.block(*state, [], 0))

    def block(self, x, first, second, older, depth):
        b, rng, length = self.b, self.rng, self.length
        arrays, older = [first, second], [*older, first, second]

        def array(which):
            return rng.choice(older) if rng.random() < self.strays else arrays[which]

        def inner(x, first, second):
            return self.block(x, first, second, older, depth + 1)

        for _ in range(rng.randint(1, 7)):
            kind, which, index = rng.random(), rng.randrange(2), (x * 7 + 3) % min(length + 2, 9)
            if kind < 0.1 and depth < 3:
                trips = rng.choice([0, 2, 9])
                x, *arrays = repeated(
                    b, trips, lambda i, x, *xs: inner(x + i, *xs), x, *map(array, (0, 1))
                )
            elif kind < 0.12:
                fill = lambda i, xs, x=x: (with_element(b, xs, i, x + i),)  # noqa: E731
                (arrays[which],) = repeated(b, length, fill, array(which))
            elif kind < 0.16 and depth < 3:
                _, x, *arrays = b.while_(
                    lambda n, x, xs, _: n + (element(b, with_element(b, xs, n, x), 1 + n) & 1) < 3,
                    lambda n, *state: (n + 1, *inner(*state)),
                    (x & 1, x, *map(array, (0, 1))),
                )
            elif kind < 0.27 and depth < 3:
                branches = [inner, rng.choice([inner, lambda x, *pair: (x, *pair)])]
                x, *arrays = b.conditional(x % 3 == 0, branches, [(x, array(0), array(1))] * 2)
            elif kind < 0.45:
                arrays[which] = with_element(
                    b, array(which), rng.choice([index, index, b.constant(np.int32(2))]), x + 1
                )
            elif kind < 0.57:
                at = rng.choice(
                    [b.broadcast(index, (2, 1)), b.constant(np.int32([[1], [-1], [1]]))]
                )
                updates = b.iota(f"s32[{at.dims[0]}]", 0) + b.broadcast(x, at.dims[:1])
                arrays[which] = b.scatter(
                    array(which),
                    at,
                    updates,
                    b.subtract,
                    update_window_dims=[],
                    index_vector_dim=1,
                    **ONE_BY_ONE,
                )
            elif kind < 0.6:
                arrays[which] = rng.choice(
                    [array(which) + 1, b.broadcast(x, (length,)), array(1 - which)]
                )
            elif kind < 0.63:
                x = x + b.reduce(array(which), 0, b.add, [0])
            else:
                source = rng.choice([array(which), older[-1], b.reverse(array(which), [0])])
                x = x * 3 + element(b, rng.choice([source, source[1:]]), index)
            older += arrays
        return x, array(0), array(1)


@pytest.mark.usefixtures("however_few")
@pytest.mark.parametrize("length", [6, 40, 300])
def test_no_update_changes_what_is_still_read(length):
    for seed in range(SEEDS):
        arrays = np.random.default_rng(seed).integers(0, 99, (2, length), np.int32)
        assert_engines_agree(RandomUpdates(f"{length} {seed}", length).module, seed, *arrays)


def test_a_swap_in_a_large_array_is_done_in_place():
    b = hlite.Builder("f")

    def swap(i, xs):
        return (
            with_element(
                b, with_element(b, xs, i, element(b, xs, 999 - i)), 999 - i, element(b, xs, i)
            ),
        )

    module = b.build(repeated(b, 500, swap, b.parameter("s32[1000]"))[0])
    assert kinds(module) == ["scalar-program"]
    assert hlite.compile(module)(np.arange(1000, dtype=np.int32)).tolist() == [*range(999, -1, -1)]


FILLS = {
    # name: (first count, trips, the row for a count, whether the first contents are needless)
    "upwards": (0, 300, lambda i: i, True),
    "downwards": (0, 300, lambda i: 300 - i - 1, True),
    "too_few_trips": (0, 299, lambda i: i, False),
    "from_one": (1, 300, lambda i: i, False),
    "shifted": (0, 300, lambda i: i - 1, False),
    "downwards_from_past_the_end": (0, 300, lambda i: 300 - i, False),
}


@pytest.mark.parametrize("width", [1, 300])
@pytest.mark.parametrize("name", FILLS)
def test_an_array_that_a_loop_fills_is_not_set_before_it(name, width):
    (first, trips, row, is_needless), b = FILLS[name], hlite.Builder("f")
    rows = b.parameter(f"s32[300,{width}]")

    def body(i, xs):
        return i + 1, b.dynamic_update_slice(xs, b.broadcast(i, (1, width)), [row(i), i * 0])

    module = b.build(
        b.while_(lambda i, _: i < first + trips, body, (b.constant(np.int32(first)), rows))
    )
    read = {view.buffer.argument for step in steps_of(module) for view in step.inputs}
    assert (0 not in read) == is_needless
    assert_engines_agree(module, np.full(rows.dims, -5, np.int32))


CALLED = {
    "sort": lambda b, x: b.sort(x, 1, lambda p, q: abs(p - 1) < abs(q - 1)),
    "fft": lambda b, x: b.real(b.emit(ops.Fft("FFT", (6,)), x.astype("c64"))),
    "running_sum": lambda b, x: b.reduce_window(x, 0, b.add, (1, 6), (1, 1), [(0, 0), (5, 0)]),
    "cholesky": lambda b, x: b.emit(ops.Cholesky(True), x + np.eye(6, dtype=np.float32) * 40),
    "twice": lambda b, x: b.sort(b.sort(x, 0) * x, 1),
}


@pytest.mark.parametrize("name", CALLED)
def test_a_small_kernel_is_called_from_inside_the_loops_program(name):
    b = hlite.Builder("f")

    def body(i, x):
        branches = [lambda x: b.sine(CALLED[name](b, x)) + x / 2, lambda x: x + 1]
        return (b.conditional(i % 3 != 1, branches, [x, x]),)

    module = b.build(repeated(b, 9, body, b.parameter("f32[6,6]")))
    assert kinds(module) == ["scalar-program"]
    assert Call in map(type, statements_of(module))
    x = np.random.default_rng(0).random((6, 6), np.float32)
    assert_engines_agree(module, x)
    parts = hlite.debug.profile(module, x, seconds=0).steps
    assert {step.runs for step in parts if "scalar-program" not in step.kind} == {6}


def test_a_large_op_in_a_loop_is_a_step_between_two_programs_that_copy_nothing():
    b = hlite.Builder("f")
    weights, log = b.parameter("f32[250,250]"), b.parameter("f32[500]")

    def body(i, x, log):
        y = b.tanh(b.dot(weights, x * 2 + 1, ([1], [0]))) * x
        return y, b.dynamic_update_slice(log, y[:1], [i])

    module = b.build(repeated(b, 500, body, b.parameter("f32[250]"), log))
    assert kinds(module) == ["while", "scalar-program", "dot", "scalar-program"]
    (loop,) = [step for step in steps_of(module) if step.blocks]
    assert Copy not in map(type, loop.body)


@pytest.mark.parametrize(
    ("length", "count", "expected"),
    [(8, 2, ["fusion"]), (8, 40, ["scalar-program"]), (999, 40, ["fusion"])],
)
def test_only_many_small_ops_outside_a_loop_are_a_program(length, count, expected):
    b = hlite.Builder("f")
    x = b.parameter(f"f32[{length}]")
    for _ in range(count):
        x = x * x + 1
    assert kinds(b.build(x)) == expected


@pytest.mark.parametrize(("trips", "is_whole"), [(100, False), (1000, True)])
def test_a_loop_of_larger_ops_is_one_program_only_if_it_is_long(trips, is_whole):
    b = hlite.Builder("f")

    def body(i, x):
        gaps = b.broadcast(x, (30, 30), [0]) - b.broadcast(x, (30, 30), [1])
        return (x - b.reduce(gaps * abs(gaps), 0, b.add, [1]) / 1000,)

    module = b.build(repeated(b, trips, body, b.parameter("f32[30]")))
    assert (kinds(module) == ["scalar-program"]) == is_whole
    assert_engines_agree(module, np.random.default_rng(0).random(30, np.float32))


def test_the_small_ops_of_a_normalization_stay_in_its_fusion():
    b = hlite.Builder("f")
    x, y = b.parameter("f32[8,512]"), b.parameter("f32[8]")
    for _ in range(20):
        y = y * y + 1
    scale = b.rsqrt(b.reduce(x * x, b.constant(np.float32(0)), b.add, [1]) / 512 + 1e-5)
    assert sorted(kinds(b.build((x * b.broadcast(scale, (8, 512), [0]), y)))) == [
        "fusion",
        "scalar-program",
    ]


def truncated(opcode, x, divisor, dtype):
    quotient = abs(x) // abs(divisor) * (1 if (x < 0) == (divisor < 0) else -1)
    exact, lowest = (
        quotient if opcode == "divide" else x - quotient * divisor,
        dtype.integer_range[0],
    )
    return (exact - lowest) % 2**dtype.bits + lowest


@pytest.mark.usefixtures("however_few")
@pytest.mark.parametrize("opcode", ["divide", "remainder"])
@pytest.mark.parametrize("name", ["s32", "u32", "s64", "u64"])
def test_division_by_a_constant_is_exact_and_has_no_division(opcode, name):
    dtype, rng = dtype_by_name(name), random.Random(name)
    low, high = dtype.integer_range
    sizes = [
        2,
        3,
        7,
        10,
        16,
        641,
        high // 2,
        high // 2 + 1,
        high // 2 + 2,
        high,
        rng.randint(2, high),
    ]
    divisors = sizes + ([low, *[-size for size in sizes]] if low else [])
    xs = [low, low + 1, high - 1, high, *[rng.randint(low, high) for _ in range(8)]]
    xs += [
        x for x in (-17, -16, -7, -1, 0, 1, 6, 7, 16, high // 7 * 7, high // 7 * 7 - 1) if x >= low
    ]
    b = hlite.Builder("f")
    x = b.parameter(f"{name}[{len(xs)}]")
    constants = [b.broadcast(b.constant(dtype.numpy.type(each)), x.dims) for each in divisors]
    module = b.build(tuple(b.elementwise(opcode, x, each) for each in constants))
    assert not operations_of(module) & {"divide", "remainder"}
    for divisor, got in zip(divisors, hlite.compile(module)(np.array(xs, dtype.numpy))):
        assert got.tolist() == [truncated(opcode, x, divisor, dtype) for x in xs], divisor


@pytest.mark.parametrize("first", [0, 5, -3, 2**31 - 31])
def test_arithmetic_on_a_counter_is_right_near_its_bounds(first):
    b = hlite.Builder("f")

    def body(i, total):
        for x in (i, i - 3, 29 - i, i * 2**27, i + (2**31 - 20), i / 7, i % 7, i % 8, i & 5):
            for y in (0, 6, 29):
                tests = [x < y, x <= y, x == y, x != y, x > y, x >= y, (x >= 0) & (total > 0)]
                total = total * 3 + sum(b.select(test, x, x * 2 + 1) for test in tests)
        return i + 1, total

    state = b.constant(np.int32(first)), b.parameter("s32[]")
    module = b.build(b.while_(lambda i, _: i < first + 30, body, state))
    assert kinds(module) == ["scalar-program"]
    assert_engines_agree(module, 1)


def test_a_counter_as_an_index_needs_no_wrapping_and_no_test():
    b = hlite.Builder("f")

    def body(i, xs):
        at = b.reshape(b.select(99 - i < 0, 199 - i, 99 - i), (1,))
        return (
            b.scatter(xs, at, i, b.add, update_window_dims=[], index_vector_dim=0, **ONE_BY_ONE),
        )

    module = b.build(repeated(b, 100, body, b.parameter("s32[100]"))[0])
    assert not operations_of(module) & {"select", "less"}
    assert Branch not in map(type, statements_of(module))
    assert hlite.compile(module)(np.ones(100, np.int32)).tolist() == [*range(100, 0, -1)]


DOTS = {
    # name: (einsum, sizes of its letters)
    "inner": ("k,k->", {"k": 100}),
    "matrix_by_vector": ("mk,k->m", {"m": 9, "k": 19}),
    "vector_by_matrix": ("k,kn->n", {"k": 17, "n": 10}),
    "few_long_columns": ("k,kn->n", {"k": 70, "n": 3}),
    "batched": ("bmk,kbn->bmn", {"b": 2, "m": 3, "k": 9, "n": 2}),
    "outer": ("m,n->mn", {"m": 3, "n": 5}),
}


@pytest.mark.usefixtures("however_few")
@pytest.mark.parametrize("dtype", ["f32", "f64", "s32"])
@pytest.mark.parametrize("name", DOTS)
def test_dots_match_numpy(name, dtype):
    (spec, sizes), b, rng = DOTS[name], hlite.Builder("f"), np.random.default_rng(0)
    left, right, result = spec.replace("->", ",").split(",")
    xs = [b.parameter(f"{dtype}[{','.join(str(sizes[c]) for c in x)}]") for x in (left, right)]
    axes = [
        [
            [x.index(c) for c in left if c in right and (c in result) == is_batch]
            for x in (left, right)
        ]
        for is_batch in (False, True)
    ]
    module = b.build(b.dot(*xs, *axes))
    arrays = [rng.integers(-9, 9, x.dims).astype(x.dtype.numpy) for x in xs]
    assert kinds(module) == ["scalar-program"]
    np.testing.assert_array_equal(hlite.compile(module)(*arrays), np.einsum(spec, *arrays))


def test_weights_that_an_outer_loop_updates_are_read_afresh():
    b = hlite.Builder("f")

    def outer(i, weights, x):
        (x,) = repeated(b, 40, lambda _, x: (b.dot(weights, x, ([1], [0])) % 7,), x)
        return b.dynamic_update_slice(weights, b.reshape(x, (1, 40)), [i, i * 0]), x

    module = b.build(repeated(b, 9, outer, b.parameter("f32[40,40]"), b.parameter("f32[40]")))
    assert kinds(module) == ["scalar-program"]
    weights = np.random.default_rng(0).integers(0, 5, (40, 40)).astype(np.float32)
    assert_engines_agree(module, weights, weights[0] + 1)


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("spec", ["mk,kn->mn", "mk,nk->mn", "nk,km->nm", "kn,mk->nm"])
@pytest.mark.parametrize("sizes", [(1, 64, 9), (1, 30, 110), (5, 35, 20), (2, 33, 17)])
def test_a_dot_with_fixed_weights_is_a_short_loop(dtype, spec, sizes):
    (left, right, _), b = spec.replace("->", ",").split(","), hlite.Builder("f")
    rng, size = np.random.default_rng(0), dict(zip("mkn", sizes))
    arrays = [
        rng.integers(-9, 9, [size[c] for c in x]).astype(dtype_by_name(dtype).numpy)
        for x in (left, right)
    ]
    arrays.append(np.einsum(spec, *arrays))
    *xs, first = [b.parameter(b.constant(array).shape) for array in arrays]

    def body(i, total):
        factors = [x + i.astype(dtype) if "m" in axes else x for x, axes in zip(xs, (left, right))]
        return (total + b.dot(*factors, ([left.index("k")], [right.index("k")])),)

    module = b.build(repeated(b, 40, body, first)[0])
    assert len(statements_of(module)) < 100
    wanted = arrays[2] + sum(
        np.einsum(spec, *[x + i * ("m" in axes) for x, axes in zip(arrays, (left, right))])
        for i in range(40)
    )
    np.testing.assert_array_equal(hlite.compile(module)(*arrays), wanted)


@pytest.mark.usefixtures("however_few")
@pytest.mark.parametrize("dims", [(1, 13, 1), (3, 7, 1), (1, 6, 5), (2, 5, 3), (2, 8, 4)])
def test_extremes_and_their_places_match_numpy(dims):
    b = hlite.Builder("f")
    x = b.parameter(f"f32[{','.join(map(str, dims))}]")

    def first_largest(best, at, other, where):
        stays = (best > other) | (best != best)
        return b.select(stays, best, other), b.select(
            stays | ((best == other) & (at < where)), at, where
        )

    lowest, places = b.constant(np.float32(-np.inf)), b.iota(f"s32[{','.join(map(str, dims))}]", 1)
    _, found = b.reduce([x, places], [lowest, b.constant(np.int32(0))], first_largest, [1])
    module = b.build(
        (
            found,
            b.reduce(x, lowest, b.maximum, [1]),
            b.reduce(x, b.constant(np.float32(1)), b.minimum, [1]),
        )
    )
    assert kinds(module) == ["scalar-program"]
    run, rng = hlite.compile(module), np.random.default_rng(0)
    for _ in range(20):
        array = rng.choice(np.float32([0, 1, 2, 3, np.nan]), dims, p=[0.3, 0.3, 0.2, 0.15, 0.05])
        wanted = array.argmax(1), array.max(1), array.min(1, initial=1)
        np.testing.assert_equal(tuple(run(array)), wanted)


@pytest.mark.usefixtures("however_few")
@pytest.mark.parametrize(("rows", "count"), [(2, 2), (9, 5), (9, 7), (60, 8)])
@pytest.mark.parametrize("index_type", [np.int8, np.int32, np.uint64])
@pytest.mark.parametrize("is_constant", [False, True])
def test_batched_gathers_and_scatters(rows, count, index_type, is_constant):
    b, rng = hlite.Builder("f"), np.random.default_rng(rows)
    places = rng.integers(-1, 4, (2, 2, count)).astype(index_type)
    x, given = b.parameter(f"s32[2,4,{rows}]"), b.parameter(b.constant(places).shape)
    indices = b.transpose(b.constant(places) if is_constant else given, (2, 1, 0))
    results = []
    for array in (b.transpose(x, (0, 2, 1)), b.reshape(x, (2, rows, 4))):
        picked = b.gather(
            array,
            indices,
            offset_dims=[1],
            collapsed_slice_dims=[1],
            start_index_map=[2, 1],
            index_vector_dim=1,
            slice_sizes=[1, 1, 2],
            operand_batching_dims=[0],
            start_indices_batching_dims=[2],
        )
        results.append(
            b.scatter(
                array,
                indices,
                picked * 3,
                lambda old, new: old * 2 - new,
                update_window_dims=[1],
                inserted_window_dims=[1],
                scatter_dims_to_operand_dims=[2, 1],
                index_vector_dim=1,
                input_batching_dims=[0],
                scatter_indices_batching_dims=[2],
            )
        )
    module = b.build(tuple(results))
    assert set(kinds(module)) == {"scalar-program"}
    assert_engines_agree(module, rng.integers(-9, 9, x.dims, np.int32), places)


@pytest.mark.parametrize("transpose", ["NO_TRANSPOSE", "TRANSPOSE"])
@pytest.mark.parametrize("left_side", [False, True])
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.usefixtures("however_few")
def test_triangular_solves_match_numpy(transpose, left_side, lower):
    b, rng, is_unit = hlite.Builder("f"), np.random.default_rng(0), lower == left_side
    a, rhs = rng.random((2, 3, 3)) + 1, rng.random((2, 3, 4) if left_side else (2, 4, 3))
    op = ops.TriangularSolve(left_side, lower, is_unit, transpose)
    module = b.build(b.emit(op, *[b.parameter(Shape(F64, x.shape)) for x in (a, rhs)]))
    assert kinds(module) == ["scalar-program"]
    x = hlite.compile(module)(a, rhs)
    a = np.where(np.eye(3) * is_unit, 1, np.tril(a) if lower else np.triu(a))
    a = a if transpose == "NO_TRANSPOSE" else a.swapaxes(1, 2)
    np.testing.assert_allclose(a @ x if left_side else x @ a, rhs, rtol=1e-12)


def test_there_are_no_runs_where_no_machine_code_can_be_made(monkeypatch):
    b = hlite.Builder("f")
    module = b.build(repeated(b, 99, lambda i, x: (x + i,), b.parameter("s32[]"))[0])
    core().native_code()  # The core reads the environment once, and must not see what follows.
    monkeypatch.setattr(core(), "native_code", lambda: "")
    monkeypatch.delenv("HLITE_NATIVE", raising=False)
    assert "scalar-program" not in kinds(module)
    assert hlite.compile(module)(0) == sum(range(99))
    monkeypatch.setenv("HLITE_NATIVE", "0")
    assert kinds(module) == ["scalar-program"]


@pytest.mark.usefixtures("however_few")
def test_a_gather_of_empty_slices_is_left_to_its_kernel():
    b = hlite.Builder("f")
    axes = {"offset_dims": [], "collapsed_slice_dims": [0], "start_index_map": [0]}
    table, indices = b.parameter("s32[3]"), b.parameter("s32[2,1]")
    module = b.build((b.gather(table, indices, index_vector_dim=1, slice_sizes=[0], **axes),))
    assert_engines_agree(module, np.int32([4, 5, 6]), np.int32([[2], [0]]))


def test_the_listing_shows_what_a_program_holds_and_how_it_runs():
    b = hlite.Builder("f")
    module = b.build(repeated(b, 99, lambda i, x: (b.sine(b.sine(x)),), b.parameter("f32[]")))
    text = format_schedule(hlite.compile(module).schedule())
    assert f"{'native' if core().native_code() else 'interpreted'} scalar-program(" in text
    assert re.search(r"repeat 99 times \(%while.*\):\n +ops: .*2 sine", text)
