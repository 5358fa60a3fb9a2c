"""Results have the same bits on any number of threads, at sizes that are really split."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import hlite

THREADS = Path("/proc/self/task")
IMAGES, FILTERS, FEATURES = (4, 31, 33, 17), (3, 3, 17, 35), (4, 16, 17, 35)


def convolve(x, w):
    return lax.conv_general_dilated(
        x, w, (2, 2), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "VALID")


def scatter_add(indices, rows):
    axes = lax.ScatterDimensionNumbers(tuple(range(1, rows.ndim)), (0,), (0,))
    return lax.scatter_add(jnp.zeros((30, *rows.shape[1:]), rows.dtype), indices, rows, axes)


class Indices(tuple):
    """The sizes of an argument of integers below 30."""


PROGRAMS = {
    "sum": (jnp.sum, [(1_000_003,)]),
    "column_sums": (lambda x: x.sum(0), [(3001, 301)]),
    "wide_column_sums": (lambda x: x.sum(0), [(3001, 1301)]),
    "softmax": (jax.nn.softmax, [(501, 777)]),
    "running_row_sums": (lambda x: x.cumsum(1), [(301, 1001)]),
    "running_column_sums": (lambda x: x.cumsum(0), [(301, 1001)]),
    "dot": (jnp.matmul, [(211, 1301), (1301, 199)]),
    "long_dot": (jnp.matmul, [(3, 200_001), (200_001, 5)]),
    "vector_dot": (jnp.matmul, [(1501,), (1501, 703)]),
    "convolution": (convolve, [IMAGES, FILTERS]),
    "image_gradient": (
        lambda x, w, g: jax.vjp(convolve, x, w)[1](g)[0],
        [IMAGES, FILTERS, FEATURES],
    ),
    "filter_gradient": (
        lambda x, w, g: jax.vjp(convolve, x, w)[1](g)[1],
        [IMAGES, FILTERS, FEATURES],
    ),
    "pool": (pool, [(4, 41, 43, 19)]),
    "pool_gradient": (lambda x, g: jax.vjp(pool, x)[1](g), [(4, 41, 43, 19), (4, 20, 21, 19)]),
    "scatter_rows": (scatter_add, [Indices((2001, 1)), (2001, 201)]),
    "batched_scatter": (jax.vmap(scatter_add), [Indices((9, 40_001, 1)), (9, 40_001)]),
    "integer_scatter": (scatter_add, [Indices((400_001, 1)), Indices((400_001,))]),
    "sort_with_ties": (lambda k, x: lax.sort((k, x))[1], [Indices((200_001,)), (200_001,)]),
}


def run_and_count_helpers(run, arguments):
    """A thread starts helpers of its own, and only once it has a loop to deal out to them."""

    def call():
        before = set(THREADS.glob("*"))
        return run(*arguments), len(set(THREADS.glob("*")) - before)

    with ThreadPoolExecutor(1) as new_thread:
        return new_thread.submit(call).result()


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_thread_count_changes_no_bit(name, dtype):
    function, shapes = PROGRAMS[name]
    rng = np.random.default_rng(0)
    arguments = [
        rng.integers(30, size=dims, dtype=np.int32)
        if isinstance(dims, Indices)
        else rng.standard_normal(dims, dtype)
        for dims in shapes
    ]
    with jax.enable_x64(dtype is np.float64):
        module = hlite.parse(
            jax.jit(function, keep_unused=True).lower(*arguments).as_text(dialect="hlo")
        )
    outcomes, teams = set(), []
    for threads in (1, 2, 3, 8):
        run = hlite.compile(module, threads=threads)
        result, helpers = run_and_count_helpers(run, arguments)
        outcomes.add(b"".join(each.tobytes() for each in jax.tree.leaves(result)))
        teams.append(1 + helpers)
    assert len(outcomes) == 1
    # Only the step under test is large, so it is the one that was split.
    sizes = [max(view.size for view in step.inputs) for step in run.schedule().steps]
    assert sum(size > 10_000 for size in sizes) == 1
    if THREADS.exists():
        assert teams[:3] == [1, 2, 3] and teams[3] > 3
