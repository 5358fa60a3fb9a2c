"""Programs that touch little of large arrays cost in proportion to what they touch."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import hlite
from hlite.ir import ops
from hlite.lower.steps import Kernel

WIDTH = 1100  # Too wide for a loop to be scalar code, whose work the steps would not show.


def bytes_moved(steps):
    """A loop of unknown length counts for two trips."""
    total = 0
    for step in steps:
        views = [*step.inputs, *step.outputs]
        if step.blocks:
            trips = getattr(step, "trip_count", 1) or 2
            total += trips * min(map(bytes_moved, step.blocks[hasattr(step, "body") :]))
            continue
        if isinstance(step, Kernel) and isinstance(step.op, ops.Gather | ops.Scatter):
            views = views[1:] if isinstance(step.op, ops.Gather) else step.inputs
        total += sum(view.size * view.dtype.itemsize for view in views)
    return total


def loop(step):
    return lambda x: lax.fori_loop(1, len(x), step, x)


def scan_gradient(read):
    def loss(x):
        step = lambda total, i: (total + read(x, i), None)  # noqa: E731
        return lax.scan(step, x[0], jnp.arange(len(x)))[0].sum()

    return jax.grad(loss)


def sum_gradient(read):
    return jax.grad(lambda x: sum((read(x, k) ** 2).sum() for k in range(len(x) // 8)))


def somewhere(x, k):
    return x[k, 0].astype(jnp.int32) + k


def add_row_read_before(i, x):
    row = x[i]
    return lax.fori_loop(0, i % 3, lambda k, x: x.at[i - k].add(row), x)


def guarded_updates(i, x):
    y = x.at[i].set(x[i - 1])
    return jnp.where(i % 2 == 0, y.at[i - 1].add(y[i] * 2), x)


def carried_gradient(x):
    step = lambda i, x: x.at[i].set(x[i - 1] * 0.5)  # noqa: E731
    return jax.grad(lambda x: (loop(step)(x) ** 2).sum())(x)


def batched_loops(x):
    def fill(x, count):
        return lax.fori_loop(1, count, lambda i, x: x.at[i].add(x[i - 1]), x)

    def step(i, x):
        return jax.vmap(fill)(x, jnp.array([2, 3]) + i % 2)

    return lax.fori_loop(0, len(x), step, x.reshape(2, -1, WIDTH))


def nested_scan_gradient(read):
    def loss(x):
        def inner(total, i):
            step = lambda total, k: (total * 0.5 + read(x, i + k), None)  # noqa: E731
            return lax.scan(step, total, jnp.arange(7))

        return lax.scan(inner, x[0], jnp.arange(len(x)))[0].sum()

    return jax.grad(loss)


def descent(step):
    gradient = jax.grad(lambda x, i: (x[jnp.array([1, 1, 2]) * i // 2] ** 2).sum())
    return loop(lambda i, x: step(x, gradient(x, i), i))


def masked_rows(i, x):
    rows = jnp.arange(len(x))[:, None]
    x = jnp.where(rows == i, x * x[i - 1], x)
    return jnp.where(rows != i + 5, x, 2)


def masked_element(i, x):
    return jnp.where((np.arange(len(x))[:, None] == i) & (jnp.arange(WIDTH) == 3), x[i - 1, 3], x)


def outer(x):
    return x[:, :1] - x[:, 1]


LINEAR = {
    "guarded_update": loop(lambda i, x: jnp.where(i % 3 > 0, x.at[i].set(x[i - 1] + 1), x)),
    "either_update": loop(lambda i, x: jnp.where(i % 3 > 0, x.at[i].add(1), x.at[i - 1].max(2))),
    "guarded_update_of_an_update": loop(guarded_updates),
    "row_read_before_an_inner_loop": loop(add_row_read_before),
    "batched_loops": batched_loops,
    "scan_gradient_of_two_rows": scan_gradient(lambda x, i: x[i] * x[i - 1]),
    "scan_gradient_of_gathers": scan_gradient(lambda x, i: x[jnp.array([1, 1, 2]) * i // 2].sum(0)),
    "scan_gradient_of_a_branch": scan_gradient(
        lambda x, i: lax.cond(i % 2 == 0, lambda: x[i] ** 2, lambda: x[i - 1])
    ),
    "nested_scan_gradient": nested_scan_gradient(lambda x, i: x[i] * x[i - 1]),
    "nested_scan_gradient_of_gathers": nested_scan_gradient(
        lambda x, i: x[jnp.array([1, 1, 2]) * i // 2].sum(0)
    ),
    "descent": descent(lambda x, gradient, i: x - 0.1 * gradient),
    "descent_by_a_schedule": descent(lambda x, gradient, i: x + -(gradient / i)),
    "masked_rows": loop(masked_rows),
    "masked_element": loop(masked_element),
    "gradient_of_strided_slices": sum_gradient(lambda x, k: x[k :: len(x) // 3]),
    "gradient_of_a_carried_array": carried_gradient,
    "gradient_of_slices": sum_gradient(lambda x, k: x[k : k + 3]),
    "gradient_of_dynamic_slices": sum_gradient(
        lambda x, k: lax.dynamic_slice(x, (somewhere(x, k), k), (3, 5))
    ),
    "gradient_of_gathers": sum_gradient(lambda x, k: x[somewhere(x, k) + jnp.array([0, 1, 0])]),
    "diagonal": lambda x: jnp.diagonal(jnp.abs(outer(x))),
    "row_of_a_mask": lambda x: jnp.tril(jnp.ones((len(x),) * 2))[somewhere(x, 5)],
    "rows_of_reversed_sums": lambda x: jnp.abs(x[:, None, :9] - x[:, :9]).sum(2)[::-1][3:5],
    "window_of_a_pad": lambda x: lax.dynamic_slice(
        jnp.pad(outer(x), 2), (somewhere(x, 0), 1), (3, 4)
    ),
    "rows_of_a_roll": lambda x: jnp.roll(outer(x), 5, 0)[somewhere(x, 5) + jnp.arange(2)],
    "steps_through_a_flattened_array": lambda x: outer(x).ravel()[:: len(x) + 1],
    "row_of_a_softmax": lambda x: jax.nn.softmax(outer(x))[-1],
    "column_of_gathered_rows": lambda x: x[outer(x).astype(jnp.int32)][5, :, 3],
    "some_argmaxes": lambda x: outer(x).argmax(1)[:3],
    "column_of_a_product": lambda x: (x @ x.T)[:, -1],
    "diagonal_of_a_product": lambda x: jnp.diagonal(x @ x.T),
}


def distances(xp, a, b):
    return xp.abs(a[:, None] - b).sum(-1)


ALL_PAIRS = {
    "nearest": lambda xp, a, b: distances(xp, a, b).argmin(1),
    "farthest_by_columns": lambda xp, a, b: distances(xp, a, b).argmax(0),
    "nearest_level": lambda xp, a, b: xp.abs(a[:, :1] - b[:, 0]).argmin(1),
    "closest_pair": lambda xp, a, b: distances(xp, a, b).argmin(),
    "closest_levels": lambda xp, a, b: xp.abs(
        a[:, :1] + 0.3 * a[:, 1:] - xp.tile(b[:, 0], 2)
    ).argmax(),
    "five_nearest": lambda xp, a, b: xp.argsort(distances(xp, a, b), stable=True)[:, :5],
    "both_ways": lambda xp, a, b: distances(xp, a, b).min(0).sum() + distances(xp, a, b).min(1),
    "total": lambda xp, a, b: (distances(xp, a, b) < 50).sum(),
    "forces": lambda xp, a, b: ((a[:, None] - b) * (distances(xp, a, b) < 50)[..., None]).sum(1),
}


@pytest.mark.parametrize("name", ALL_PAIRS)
def test_all_pairs_are_never_stored(name):
    numbers = np.random.default_rng(0)
    a, b = (numbers.integers(0, 99, (count, 2)).astype(np.float32) for count in (1501, 1420))
    lowered = jax.jit(lambda a, b: ALL_PAIRS[name](jnp, a, b)).lower(a, b)
    run = hlite.compile(hlite.parse(lowered.as_text()))
    np.testing.assert_array_equal(run(a, b), ALL_PAIRS[name](np, a, b))
    assert run.schedule().arena_bytes < 100_000


@pytest.mark.parametrize("axis", [0, 1, None])
def test_what_an_argmax_searches_is_never_stored(axis):
    x = np.random.default_rng(0).integers(-9999, 9999, (2100, 2001), np.int16)
    lowered = jax.jit(lambda x: jnp.abs(x - 7).argmax(axis)).lower(x)
    run = hlite.compile(hlite.parse(lowered.as_text()))
    np.testing.assert_array_equal(run(x), np.abs(x - 7).argmax(axis))
    assert run.schedule().arena_bytes < 100_000


@pytest.mark.parametrize("name", LINEAR)
def test_work_and_memory_grow_linearly(name):
    costs = []
    for rows in (192, 96):
        x = np.random.default_rng(0).integers(-3, 4, (rows, WIDTH)).astype(np.float32)
        module = hlite.parse(jax.jit(LINEAR[name], keep_unused=True).lower(x).as_text())
        run = hlite.compile(module)
        schedule = run.schedule()
        costs.append((bytes_moved(schedule.steps), schedule.arena_bytes))
    (work, memory), (half_work, half_memory) = costs
    assert work <= 2.2 * half_work and memory <= 2.2 * half_memory
    hlite.testing.assert_equal(run(x), hlite.evaluate(module, x))
