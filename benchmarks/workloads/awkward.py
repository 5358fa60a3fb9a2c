"""Workloads that stray from the shapes and types for which kernels are usually tuned."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from ml_dtypes import bfloat16

from workloads.common import Suite, Workload, dense, norm, normal

WORKLOADS = Suite()


def add(name, group, function, arguments, rtol=1e-4, x64=False):
    """`arguments` makes them from a random generator, or lists the shapes of normal ones."""
    dtype = np.float64 if x64 else np.float32

    def make(rng):
        if callable(arguments):
            return function, arguments(rng)
        return function, tuple(normal(rng, *dims, dtype=dtype) for dims in arguments)

    WORKLOADS.add(Workload(name, group, make, rtol, x64))


def batch_norm(x, axes):
    return (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + 1e-5)


def rotary(x, angles):
    even, odd = x[..., ::2], x[..., 1::2]
    cos, sin = jnp.cos(angles)[:, None], jnp.sin(angles)[:, None]
    return jnp.stack([even * cos - odd * sin, even * sin + odd * cos], -1).reshape(x.shape)


def option_price(spot, strike):
    d = jnp.log(jnp.abs(spot / strike) + 0.5) / 0.3
    cdf = jax.scipy.stats.norm.cdf
    return spot * cdf(d) - strike * jnp.exp(-0.05 * spot) * cdf(d - 0.3)


def dropout(key, x):
    return jnp.where(jax.random.bernoulli(key, 0.9, x.shape), x / 0.9, 0)


add("silu_gate_f64", "fuse", lambda x, y: jax.nn.silu(x) * y, [(999, 1001)] * 2, x64=True)
add("option_price", "fuse", option_price, [(1_000_003,)] * 2)
add("softmax_columns", "fuse", lambda x: jax.nn.softmax(x, 0), [(1001, 1503)])
add("softmax_short_rows", "fuse", jax.nn.softmax, [(200_000, 10)])
add("log_softmax_vocabulary", "fuse", jax.nn.log_softmax, [(32, 50_257)])
add("batch_norm_nchw", "fuse", lambda x: batch_norm(x, (0, 2, 3)), [(16, 64, 47, 47)])
add("batch_norm_nhwc", "fuse", lambda x: batch_norm(x, (0, 1, 2)), [(16, 47, 47, 48)])
add(
    "layer_norm_gradient",
    "fuse",
    jax.grad(lambda x, g: (norm(x) * g * x).sum(), (0, 1)),
    [(2001, 500), (500,)],
)
add("norm_bf16", "fuse", norm, lambda rng: (normal(rng, 2048, 1000, dtype=bfloat16),), rtol=3e-2)
add("max_middle_axis", "fuse", lambda x: x.max(1), [(101, 333, 77)])
add("variance_f64", "fuse", lambda x: x.var(0), [(100_001, 13)], x64=True)
add("argmin_columns", "fuse", lambda x: x.argmin(0), [(3001, 1001)])
add("distances", "fuse", lambda x, y: ((x[:, None] - y) ** 2).sum(-1), [(700, 17), (900, 17)])
add("rotary", "fuse", rotary, [(512, 16, 128), (512, 64)])
add("add_transposed", "fuse", lambda x: x + x.T, [(1501, 1501)])
add("colour_scale", "fuse", lambda x, s: jnp.clip(x * s + 0.5, 0, 1), [(720, 1280, 3), (3,)])
add("dropout", "fuse", dropout, lambda rng: (np.uint32([1, 2]), normal(rng, 1001, 999)))

add("dot_odd", "dot", jnp.matmul, [(509, 1021), (1021, 387)])
add("dot_tall", "dot", jnp.matmul, [(50_000, 24), (24, 12)])
add("dot_gram", "dot", lambda x: x.T @ x, [(60_000, 20)])
add("dot_matrix_vector_f64", "dot", jnp.matmul, [(1777, 1501), (1501,)], x64=True)
add("dot_batched_4", "dot", jnp.matmul, [(30_000, 4, 4)] * 2)
add("dot_heads", "dot", lambda q, k: jnp.einsum("bqhd,bkhd->bhqk", q, k), [(2, 197, 12, 64)] * 2)


def convolve(x, w, stride=1, **options):
    return lax.conv_general_dilated(x, w, (stride,) * (x.ndim - 2), "SAME", **options)


def average_pool(x):
    return lax.reduce_window(x, 0.0, lax.add, (1, 1, 2, 2), (1, 1, 2, 2), "VALID") / 4


add("conv_3x3_nchw", "conv", convolve, [(4, 48, 45, 45), (72, 48, 3, 3)])
add(
    "conv_1d_dilated",
    "conv",
    lambda x, w: convolve(x, w, rhs_dilation=(4,)),
    [(4, 32, 4001), (32, 32, 5)],
)
add("conv_3d", "conv", convolve, [(1, 8, 24, 24, 24), (16, 8, 3, 3, 3)])
add(
    "conv_grouped",
    "conv",
    lambda x, w: convolve(x, w, feature_group_count=8),
    [(4, 64, 28, 28), (64, 8, 3, 3)],
)
add("conv_blur_f64", "conv", convolve, [(1, 1, 700, 700), (1, 1, 5, 5)], x64=True)
add(
    "average_pool_gradient",
    "conv",
    jax.grad(lambda x: (average_pool(x) ** 2).sum()),
    [(8, 32, 62, 62)],
)


def with_indices(dims, limit, *index_dims):
    return lambda rng: (normal(rng, *dims), rng.integers(0, limit, index_dims, np.int32))


add("sort_columns", "index", lambda x: jnp.sort(x, 0), [(1001, 301)])
add("sort_short_rows_f64", "index", jnp.sort, [(20_000, 17)], x64=True)
add("cumsum_columns", "index", lambda x: x.cumsum(0), [(3001, 501)])
add(
    "take_along_rows",
    "index",
    lambda x, i: jnp.take_along_axis(x, i, 1),
    with_indices((999, 999), 999, 999, 500),
)
add("take_columns", "index", lambda x, i: x[:, i], with_indices((999, 2001), 2001, 700))
add(
    "scatter_max",
    "index",
    lambda x, i: jnp.zeros(50_000).at[i].max(x),
    with_indices((999_999,), 50_000, 999_999),
)
add("to_channels_last", "index", lambda x: x.transpose(0, 2, 3, 1), [(16, 3, 223, 223)])
add("pad_and_roll", "index", lambda x: jnp.roll(jnp.pad(x, 3), (5, 7), (0, 1)) * 2, [(1201, 1301)])


def collatz_steps(n):
    def step(s):
        return lax.cond(s[0] % 2 == 0, lambda x: x // 2, lambda x: 3 * x + 1, s[0]), s[1] + 1

    return lax.fori_loop(
        1, n, lambda i, total: lax.while_loop(lambda s: s[0] != 1, step, (i, total))[1], 0
    )


def logistic_map(x):
    return lax.scan(lambda x, _: (2.9 * x * (1 - x), x), jnp.tanh(x) ** 2, length=200_000)[1]


def kalman(transition, observations):
    def step(state, y):
        mean, cov = transition @ state[0], transition @ state[1] @ transition.T + jnp.eye(4)
        gain = cov[0] / (cov[0, 0] + 1)
        return (mean + gain * (y - mean[0]), cov - jnp.outer(gain, cov[0])), mean

    return lax.scan(step, (jnp.zeros(4), jnp.eye(4)), observations)[1]


def small_rnn(w, xs):
    return lax.scan(lambda h, x: (jnp.tanh(h @ w * 0.1 + x),) * 2, jnp.zeros(32), xs)[1]


def viterbi(transition, emissions):
    def step(best, e):
        scores = best[:, None] + transition
        return scores.max(0) + e, scores.argmax(0)

    return lax.scan(step, jnp.zeros(24), emissions)


def oscillators(x):
    def step(_, s):
        velocity = s[1] + 0.01 * (jnp.roll(s[0], 1) - 2 * s[0] + jnp.roll(s[0], -1))
        return s[0] + 0.01 * velocity, velocity

    return lax.fori_loop(0, 5000, step, (x, 0 * x))


def power_iteration(a, x):
    return lax.fori_loop(
        0, 300, lambda _, x: (y := jnp.abs(a) @ x) / jnp.linalg.norm(y), jnp.abs(x)
    )


add("while_collatz", "loop", collatz_steps, lambda rng: (np.int32(3000),))
add("scan_logistic_f64", "loop", logistic_map, [()], x64=True)
add("scan_kalman", "loop", kalman, lambda rng: (dense(rng, 4, 4) / 2, normal(rng, 3000)), 1e-3)
add("scan_small_rnn", "loop", small_rnn, [(32, 32), (5000, 32)], 1e-3)
add("scan_viterbi", "loop", viterbi, [(24, 24), (2000, 24)])
add("while_oscillators", "loop", oscillators, [(200,)], 1e-3)
add("while_power_iteration", "loop", power_iteration, [(301, 301), (301,)], 1e-3)
