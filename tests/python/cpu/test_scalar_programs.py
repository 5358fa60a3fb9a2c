"""Loops and combiners as scalar programs. `evaluate` runs every loop step by step."""

import operator
import random

import numpy as np
import pytest

import hlite
from hlite.cpu.scalar.machine import machine_for
from hlite.ir import Shape, dtype_by_name
from hlite.kernel.body import walk
from hlite.kernel.scalar.programs import translate_run
from hlite.kernel.scalar.translator import Translator
from hlite.lower.steps import While

ROWS = 40


def runs_as_scalars(module):
    return While not in map(type, hlite.compile(module).schedule().steps)


def assert_engines_agree(module, *arguments):
    for got, wanted in zip(hlite.compile(module)(*arguments), hlite.evaluate(module, *arguments)):
        if got.dtype.kind not in "iub":  # The sign and payload of a NaN are not specified.
            got, wanted = (np.where(x != x, np.ones_like(x), x) for x in (got, wanted))
        assert got.tobytes() == wanted.tobytes(), f"{got} != {wanted} in\n{module}"


class RandomLoop:
    """State: a counter, three vectors of 3, and a matrix too large for registers."""

    def __init__(self, seed, dtype):
        self.rng, self.b, self.dtype = random.Random(seed), hlite.Builder("f"), dtype_by_name(dtype)
        b = self.b
        self.table = b.transpose(b.parameter(Shape(self.dtype, (3, ROWS))), (1, 0))
        self.indices = b.parameter(
            Shape(dtype_by_name(self.rng.choice(["s8", "s32", "u32", "s64", "u64"])), (8,))
        )
        self.bound = b.parameter("s32[]")
        vectors = [b.parameter(Shape(self.dtype, (3,))) for _ in range(3)]
        self.module = b.build(self.loop(vectors, b.parameter(Shape(self.dtype, (ROWS, 3))), 0))

    def arguments(self, seed):
        rng = np.random.default_rng(seed)
        arrays = [
            (rng.integers(-9, 45, each.dims) / (8 if each.dtype.is_float else 1))
            .astype(int if each.dtype.is_integer else float)
            .astype(each.dtype.numpy)
            for each in self.module.entry.parameter_shapes
        ]
        arrays[2] = np.int32(seed % 4)
        return arrays

    def loop(self, vectors, matrix, depth):
        bound = self.rng.choice([self.bound, 3])
        first = self.b.constant(np.int32(self.rng.choice([0, 0, -2])))
        return self.b.while_(
            lambda i, *_: i < bound,
            lambda i, x, y, z, m: (i + 1, *self.block(i, [x, y, z], m, depth + 1)),
            (first, *vectors, matrix),
        )

    def block(self, i, vectors, matrix, depth):
        b, rng, values = self.b, self.rng, list(vectors)
        for _ in range(rng.randint(1, 6)):
            x, y, z = chosen = rng.choices(values, k=3)
            kind = rng.random()
            if kind < 0.08 and depth < 3:
                _, *results, matrix = self.loop(chosen, matrix, depth)
                values += results
            elif kind < 0.16 and depth < 3:
                selector = rng.choice([i, i % 2 == 0])
                count = 3 if selector is i else 2
                branch = lambda i, x, y, z, m: self.block(i, [x, y, z], m, depth + 1)  # noqa: E731
                *results, matrix = b.conditional(
                    selector, [branch] * count, [(i, x, y, z, matrix)] * count
                )
                values += results
            elif kind < 0.3:
                matrix = self.update(i, matrix, x)
            elif kind < 0.45:
                values.append(self.read(i, rng.choice([matrix, self.table])))
            elif kind < 0.65:
                values.append(self.rearrange(i, x, y))
            else:
                values.append(self.compute(x, y, z))
        return *rng.choices(values[-5:], k=3), matrix

    def index(self, i):
        looked_up = self.b.reshape(self.b.dynamic_slice(self.indices, [i], [1]), ())
        return self.rng.choice([i, looked_up, self.b.select(i < 0, i + ROWS, i)])

    def read(self, i, matrix):
        b, index = self.b, self.index(i)
        if self.rng.random() < 0.3:
            at = b.broadcast(index, (1,))
            axes = {"offset_dims": [0], "collapsed_slice_dims": [0], "start_index_map": [0]}
            return b.gather(matrix, at, index_vector_dim=0, slice_sizes=[1, 3], **axes)
        matrix = self.rng.choice([matrix, b.reverse(matrix, [0])])
        sizes = self.rng.choice([(1, 3), (3, 1)])
        return b.reshape(b.dynamic_slice(matrix, [index, index], sizes), (3,))

    def update(self, i, matrix, x):
        b, index = self.b, self.index(i)
        if self.rng.random() < 0.4:
            axes = {
                "update_window_dims": [0],
                "inserted_window_dims": [0],
                "scatter_dims_to_operand_dims": [0],
            }
            return b.scatter(
                matrix, b.broadcast(index, (1,)), x, b.subtract, index_vector_dim=0, **axes
            )
        return b.dynamic_update_slice(
            matrix, b.reshape(x, self.rng.choice([(1, 3), (3, 1)])), [index, index]
        )

    def rearrange(self, i, x, y):
        b, first = self.b, self.b.reshape(x[:1], ())
        return self.rng.choice(
            [
                lambda: b.reverse(x, [0]),
                lambda: b.concatenate([x[1:], y[:1]]),
                lambda: b.pad(y, first, [-1], [-1], [1]),
                lambda: b.dynamic_slice(b.concatenate([x, y]), [self.index(i)], [3]),
                lambda: b.dynamic_update_slice(x, y[1:], [self.index(i)]),
                lambda: b.reduce(b.broadcast(y, (3, 2), [0]), first, b.subtract, [1]),
                lambda: b.broadcast(b.reduce(y, first, b.maximum, [0]), (3,)),
            ]
        )()

    def compute(self, x, y, z):
        b = self.b
        binary = [operator.add, operator.sub, operator.mul, operator.truediv, b.maximum]
        if self.dtype.is_integer:
            binary += [operator.xor, operator.lshift, operator.rshift, operator.mod]
            unary = [b.sign, b.abs, b.popcnt]
        else:
            unary = [b.sine, b.tanh, b.exponential, b.sqrt, b.tan]
        inner, outer = self.rng.choices(binary, k=2)
        return self.rng.choice(
            [
                lambda: outer(inner(x, y), z),
                lambda: outer(z, inner(x, 3)),
                lambda: outer(-self.rng.choice(unary)(x), z),
                lambda: b.select(x == y if self.dtype.is_complex else x < y, y, z),
                lambda: x.astype(self.rng.choice(["s32", "f64", "u8", "pred"])).astype(self.dtype),
            ]
        )()


@pytest.mark.parametrize("dtype", ["f32", "f64", "s32", "u32", "s64", "s8", "bf16", "c128"])
def test_random_loops_give_the_bits_of_steps(dtype):
    for seed in range(20):
        program = RandomLoop(f"{dtype}{seed}", dtype)
        assert runs_as_scalars(program.module), seed
        assert_engines_agree(program.module, *program.arguments(seed))


def counted(b, body, *state, trips=5):
    """Runs `body(i, *state)`, and gives a module that returns the last state."""
    first = b.constant(np.int32(0))
    _, *last = b.while_(
        lambda i, *_: i < trips, lambda i, *xs: (i + 1, *body(i, *xs)), (first, *state)
    )
    return b.build(tuple(last))


def element(b, array, i):
    return b.dynamic_slice(array, [i], [1])


def reads_after_updating(b, i, array, total):
    updated = b.dynamic_update_slice(array, total, [i])
    return updated, total + element(b, updated, i) * element(b, array, i)


def updates_twice_from_the_same_array(b, i, array, total):
    probe = element(b, b.dynamic_update_slice(array, total, [i + 1]), i + 1)
    return b.dynamic_update_slice(array, probe + 1, [i]), probe * 2


def updates_a_captured_array_in_an_inner_loop(b, i, array, total):
    def inner(j, x):
        return j + 1, x + element(b, b.dynamic_update_slice(array, x, [j + 1]), j)

    total = b.while_(lambda j, _: j < 3, inner, (i * 0, total))[1]
    return b.dynamic_update_slice(array, total, [i]), total


def reads_after_a_branch_updates(b, i, array, total):
    branches = [lambda: b.dynamic_update_slice(array, total, [i]), lambda: array]
    updated = b.conditional(i % 2 == 0, branches)
    return updated, element(b, updated, i) + element(b, array, i)


def updates_the_state_in_a_condition_with_a_loop(b, i, array, total):
    def test(j, x, y):
        probe = b.reshape(element(b, b.dynamic_update_slice(x, y, [j]), j + 1), ())
        return j + b.while_(lambda z: z > 0, lambda z: z - 2, probe) < 3

    def body(j, x, y):
        return j + 1, b.dynamic_update_slice(x, y + 1, [j + 2]), y

    _, array, total = b.while_(test, body, (i * 0, array, total))
    return array, total


def reverses_the_array(b, i, array, total):
    return b.dynamic_update_slice(b.reverse(array, [0]), total, [i]), total + 1


@pytest.mark.parametrize("length", [6, 100, 300])
@pytest.mark.parametrize(
    "body",
    [
        reads_after_updating,
        updates_twice_from_the_same_array,
        updates_a_captured_array_in_an_inner_loop,
        reads_after_a_branch_updates,
        updates_the_state_in_a_condition_with_a_loop,
        reverses_the_array,
    ],
)
def test_an_update_in_place_never_changes_what_is_still_read(body, length):
    b = hlite.Builder("f")
    module = counted(
        b, lambda *state: body(b, *state), b.parameter(f"s32[{length}]"), b.parameter("s32[1]")
    )
    assert_engines_agree(module, np.arange(2, length + 2, dtype=np.int32), np.array([70], np.int32))


@pytest.mark.parametrize("dtype", ["f32", "f64", "s32"])
def test_dots_and_sums_match_numpy(dtype):
    b = hlite.Builder("f")
    w, x = b.parameter(f"{dtype}[2,3,2]"), b.parameter(f"{dtype}[3,2]")

    def body(i, x):
        product = b.dot(w, x, ([1], [0]), ([2], [1]))  # [batch, free]
        sums = b.reduce(product, b.constant(0, dtype), b.add, [0])
        return (b.concatenate([product, b.reshape(sums, (1, 2))]) + b.iota(f"{dtype}[3,2]", 1),)

    module = counted(b, body, x)
    rng = np.random.default_rng(0)
    weights, expected = arguments = [
        rng.integers(-2, 3, v.dims).astype(v.dtype.numpy) for v in (w, x)
    ]
    for _ in range(5):
        product = np.einsum("fkb,kb->bf", weights, expected)
        expected = np.vstack([product, product.sum(0)]) + np.arange(2)
    assert runs_as_scalars(module)
    np.testing.assert_array_equal(hlite.compile(module)(*arguments)[0], expected)


@pytest.mark.parametrize(("length", "is_scalar"), [(1, True), (4, True), (200, True), (999, False)])
def test_only_tiny_loops_are_scalar_programs(length, is_scalar):
    b = hlite.Builder("f")
    module = counted(b, lambda i, x: (x * x + 1,), b.parameter(f"f32[{length}]"), trips=99)
    assert runs_as_scalars(module) == is_scalar


def count_down_to_a_multiple(b, x, depth):
    """Rounds down to a multiple of 4, by a loop whose condition does the same."""
    if depth == 0:
        return x - x % 4
    return b.while_(lambda y: count_down_to_a_multiple(b, y, depth - 1) != y, lambda y: y - 1, x)


def test_loops_nested_in_conditions_are_written_once():
    def nested(depth):
        b = hlite.Builder("f")
        return b.build(count_down_to_a_multiple(b, b.parameter("s32[]"), depth))

    runs = [hlite.compile(nested(depth)).schedule().steps[0].op for depth in (4, 12, 20)]
    lengths = [
        len([*walk(translate_run(Translator(machine_for(run.most_elements)), run).statements)])
        for run in runs
    ]
    assert lengths[2] - lengths[1] == lengths[1] - lengths[0]
    assert [hlite.compile(nested(6))(x) for x in (8, 9, 11, 12)] == [8, 8, 8, 12]


def test_an_endless_scalar_loop_times_out():
    b = hlite.Builder("f")
    module = b.build(b.while_(lambda x: x > 0, lambda x: x | 1, b.parameter("s32[]")))
    assert runs_as_scalars(module)
    with pytest.raises(hlite.LimitError):
        hlite.compile(module, timeout=0.05)(1)


def test_a_combiner_may_loop_branch_and_look_things_up():
    b = hlite.Builder("f")
    table = np.arange(5000, dtype=np.int32) * 6

    def combine(total, index):
        value = b.reshape(element(b, b.constant(table), index), ())
        divisor = b.while_(lambda _, y: y != 0, lambda x, y: (y, x % y), (total, value))[0]
        return b.conditional(index > 99, [lambda x: x, lambda x: x * 2], [divisor, divisor])

    module = b.build(b.reduce(b.parameter("s32[2,2]"), b.constant(np.int32(0)), combine, [1]))
    result = hlite.compile(module)(np.array([[4000, 600], [10, 15]], np.int32))
    assert result.tolist() == [np.gcd(24000, 3600), 2 * np.gcd(120, 90)]


def test_a_combiner_too_large_to_unroll_is_refused_by_name():
    b = hlite.Builder("f")

    def combine(total, x):
        return b.reduce(b.iota("f32[1000000]") * x, total, b.add, [0])

    module = b.build(b.reduce(b.parameter("f32[3]"), b.constant(np.float32(0)), combine, [0]))
    with pytest.raises(hlite.UnsupportedError, match=r"combiner: f32\[1000000\] has more than"):
        hlite.compile(module)
