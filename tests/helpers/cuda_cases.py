"""JAX programs that between them take every path of the CUDA code generator.

Run as a script, it prints the kernels of all the cases as one file, for nvcc.
"""

import sys

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax

import hlite
from hlite.api.executable import schedule_of
from hlite.cuda.core import device
from hlite.cuda.plan import kernel_source

f16, f32, f64, c64, bf16 = np.float16, np.float32, np.float64, np.complex64, ml_dtypes.bfloat16
s8, s32, s64, u8, u32, u64 = np.int8, np.int32, np.int64, np.uint8, np.uint32, np.uint64


def _device_name():
    try:
        return device().name
    except hlite.UnsupportedError:
        return None


_NAME = _device_name()
needs_device = pytest.mark.skipif(not _NAME, reason="no GPU, and no test double")
needs_double = pytest.mark.skipif(not _NAME or "double" not in _NAME, reason="no test double")
needs_gpu = pytest.mark.skipif(not _NAME or "double" in _NAME, reason="no real GPU")


def whole(*dims, dtype=f32, low=-4, high=5):
    """Small whole numbers, which sum exactly in any order and often tie."""
    return lambda rng: rng.integers(low, high, dims).astype(dtype)


def indices(*dims, high):
    """Some are out of range."""
    return whole(*dims, dtype=s32, low=-2, high=high + 2)


def real(*dims, dtype=f32):
    return lambda rng: rng.uniform(0.1, 0.9, dims).astype(dtype)


def complexes(*dims):
    return lambda rng: (rng.normal(size=dims) + 1j * rng.normal(size=dims)).astype(c64)


def given(values, dtype):
    return lambda rng: np.array(values, dtype)


def positive_definite(*dims, dtype=f64):
    def make(rng):
        a = complexes(*dims)(rng) if dtype is c64 else rng.normal(size=dims)
        return (a @ a.conj().swapaxes(-1, -2) + dims[-1] * np.eye(dims[-1])).astype(dtype)

    return make


def convolve(labels, strides, padding, **options):
    return lambda x, w: lax.conv_general_dilated(
        x, w, strides, padding, dimension_numbers=labels, **options
    )


def last_nonzero(a, b):
    """Associative, but not commutative."""
    return lax.select(b != 0, b, a)


def scatter_windows(x, starts, updates):
    numbers = lax.ScatterDimensionNumbers((1, 2), (), (0, 1))
    return lax.scatter_add(x, starts, updates, numbers, mode="drop")


def collatz(n):
    def step(state):
        n, count = state
        return lax.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), count + 1

    return lax.while_loop(lambda state: state[0] != 1, step, (n, 0))


def nested_loops(x, n):
    """Small enough to be one kernel, with a sort, a product and indexed reads and writes inside."""

    def inner(state):
        i, x = state
        return i + 1, lax.cond(i % 2 == 0, jnp.sort, lambda x: x @ x % 7, x.at[i % 5].add(x[n % 5]))

    def outer(x, count):
        x = lax.while_loop(lambda state: state[0] < count, inner, (0, x))[1]
        return x, x.sum(1)

    return lax.scan(outer, x, jnp.arange(6) * n % 4)


def large_loop(x):
    """Too large for one kernel, with a loop inside the condition of a loop."""

    def is_small(x):
        return lax.fori_loop(0, 2, lambda _, x: x + x[::-1], x).max() < 300

    x = lax.while_loop(is_small, lambda x: x * 2 + 1, x)
    return lax.while_loop(lambda x: x.min() < 500, lambda x: jnp.abs(x) + x.max(), x)


def max_pool(x):
    return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3), (1, 2, 2), "SAME")


EDGES = [0.0, -0.0, 1.5, -2.5, 0.5, 3e9, -3e9, 1e30, 65520, np.inf, -np.inf, np.nan]
NHWC, NCHW = ("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW")
UNARY = (lax.exp, lax.expm1, lax.log, lax.log1p, lax.sqrt, lax.rsqrt, lax.sin, lax.cos, lax.tan)
UNARY += (lax.tanh, lax.logistic, lax.sign, lax.abs, lax.neg)

CASES = {
    # name: (function, a maker for each argument)
    "real_functions": (
        lambda x, y: [f(v) for v in (x, y) for f in (*UNARY, lax.cbrt, lax.erf, lambda v: v**v)],
        real(70),
        real(70, dtype=f64),
    ),
    "complex_functions": (
        lambda z, w: [*(f(z) for f in UNARY), z * w, z / w, z**w],
        complexes(40),
        complexes(40),
    ),
    "float_edges": (
        lambda x: [
            *(jnp.maximum(x, x[::-1]), jnp.minimum(x, -x), jnp.round(x), jnp.isfinite(x)),
            *(x.astype(t) for t in (s8, s32, u32, s64, f16, bf16, ml_dtypes.float8_e4m3fn)),
        ],
        given(EDGES, f32),
    ),
    "integer_edges": (
        lambda a, b: [
            f(a.astype(t), b.astype(t))
            for t in (s8, s32, u64)
            for f in (lax.div, lax.rem, lax.mul, lax.shift_left, lax.shift_right_arithmetic)
        ],
        given([7, -7, -(2**31), 5, -1, -128], s32),
        given([0, 2, -1, 33, 64, -1], s32),
    ),
    "in_place_as_another_type": (lambda x: (x.T @ x * 2).astype(s32), whole(20, 20)),
    "narrow_floats": (lambda x, y: (x * x, y + y), real(50, dtype=bf16), real(50, dtype=f16)),
    "special_functions": (  # Where XLA's own are accurate.
        lambda x, y: [
            each
            for v in (x, y)
            for each in (
                *(f(v) for f in (lax.erfc, lax.erf_inv, lax.bessel_i1e)),
                *(lax.lgamma(v + 9), lax.digamma(v + 9), lax.zeta(v + 2, v + 9)),
                lax.polygamma(jnp.ones_like(v), v + 9),
            )
        ],
        real(70),
        real(70, dtype=f64),
    ),
    "batches_in_packs": (
        lambda x, row, h: (x * row + x[:, :1], (x[:, 1:-3] > 0).astype(s8), h + h[::-1]),
        whole(257, 1032),
        whole(1032),
        whole(1 << 18, dtype=bf16),
    ),
    "batches_spread": (lambda x: (x * 3, x[1:, 1:] - x[:-1, :-1]), whole(515, 513, dtype=f64)),
    "threefry": (lambda key: jax.random.bits(key, (300,), u32), given([1, 2], u32)),
    "views": (
        lambda x: jnp.concatenate([x[::2, ::-1].T * 2, jnp.pad(x.T[:, :3], ((0, 0), (1, 2)))], 1),
        whole(9, 70),
    ),
    "transpose_in_tiles": (lambda x: x.transpose(2, 0, 1), whole(3, 45, 70, dtype=u8, low=0)),
    "softmax_in_part_of_a_warp": (jax.nn.softmax, real(37, 20)),
    "softmax_across_warps": (jax.nn.softmax, real(5, 1500)),
    "normalised_columns": (lambda x: (x - x.mean(1, keepdims=True)).max(1), real(3, 200, 37)),
    "split_sum": (lambda x: (x * 2, (x * 2).sum() + 1, x.min()), whole(50_001)),
    "split_columns": (lambda x: x.sum(1), whole(2, 9001, 3, dtype=s32)),
    "sums_in_packs": (lambda x: (x.sum(), x[:, 1:-3].sum(1), (x * x).max(1)), whole(9, 4100)),
    "many_column_sums": (
        lambda x: sum((x * n).sum(0) ** 2 for n in range(2, 32)),
        whole(300, 32, dtype=f64),
    ),
    "product_beside_a_sum": (
        lambda x: x.prod(1, keepdims=True) * (x - x.sum(1, keepdims=True)),
        whole(3, 200, low=1, high=3, dtype=f64),
    ),
    "folds_on_axes_apart": (lambda x: ((x > 3).any((0, 2)), x.sum((0, 2))), whole(4, 5, 6)),
    "argmax": (lambda x: (x.argmax(1), x.argmin(0), x.argmax()), whole(70, 99, high=900)),
    "argmax_of_nan": (lambda x: x.argmax(), given(EDGES * 4, f32)),
    "running_totals": (
        lambda x: (x.cumsum(1), lax.cummax(x, 0, reverse=True), x.ravel().cumsum()),
        whole(150, 41),
    ),
    "pooling": (
        lambda x: lax.reduce_window(
            x, 0.0, lax.add, (2, 3), (1, 2), ((1, 0), (-1, 2)), (2, 1), (1, 2)
        ),
        whole(7, 12),
    ),
    "pooling_gradient": (jax.grad(lambda x: (max_pool(x) ** 2).sum()), whole(2, 9, 10)),
    "gather": (
        lambda x, i: (x.at[i].get(mode="clip"), jax.vmap(lambda r, j: r[j])(x[:5], i)),
        whole(11, 6),
        indices(5, 3, high=11),
    ),
    "gather_in_packs": (
        lambda x, i: (x.at[i].get(mode="clip"), x[:, 1:5].at[i].get(mode="clip")),
        whole(11, 8),
        indices(5, 3, high=11),
    ),
    "scatter_few_rows_of_many": (
        lambda x, i, u: x.at[i * 100].add(u),
        whole(3000, 3),
        indices(2500, high=30),
        whole(2500, 3),
    ),
    "scatter_rows": (
        lambda x, i, u: x.at[i].add(u),
        whole(9, 5),
        indices(40, high=9),
        whole(40, 5),
    ),
    "scatter_keeps_the_last": (
        lambda x, i: x.at[i].set(jnp.arange(3000, dtype=f32)),
        whole(50),
        indices(3000, high=50),
    ),
    "scatter_overlapping": (scatter_windows, whole(8, 9), indices(20, 2, high=7), whole(20, 2, 3)),
    "histogram": (
        lambda i: [jnp.zeros((9, 2), t).at[i].add(i[:, None].astype(t)) for t in (s32, s64)],
        indices(500, high=9),
    ),
    "scatter_unique": (
        lambda x, i: x.at[:, i].multiply(3, unique_indices=True),
        whole(4, 6),
        given([4, 0, 9], s32),
    ),
    "sort_short_rows": (lambda x: (jnp.sort(x, 0), jnp.argsort(x, descending=True)), whole(33, 7)),
    "sort_long_rows": (jnp.argsort, whole(2, 4500, high=500)),
    "sort_long_rows_of_many_types": (
        lambda x: [
            jnp.argsort(x.astype(dtype), descending=dtype is f16) for dtype in (s8, f16, f64, u32)
        ],
        whole(2100, dtype=s32, low=-3000, high=3000),
    ),
    "sort_long_rows_by_two_keys": (
        lambda a, b: lax.sort((a, b), num_keys=2),
        whole(2500, dtype=s8),
        real(2500),
    ),
    "sort_long_complex": (jnp.sort, complexes(4500)),
    "sort_by_two_keys": (lambda a, b: lax.sort((a, b), num_keys=2), whole(99), real(99, dtype=f64)),
    "sort_complex": (jnp.sort, complexes(45)),
    "top_k": (lambda x: lax.top_k(x, 7), whole(2, 4099, high=300)),
    "dot": (
        lambda a, b: (a @ b, b.T @ a.T, a[:, ::2] @ b[::2], a.T @ a, a @ b[:, 0], a[0] @ b),
        whole(30, 40),
        whole(40, 21),
    ),
    "dot_batched": (
        lambda a, b: (jnp.einsum("ibk,bjk->bij", a, b), jnp.einsum("ibk,jbk->ij", a, a)),
        whole(9, 3, 12, dtype=f64),
        whole(3, 10, 12, dtype=f64),
    ),
    "dot_of_16_bits": (
        lambda a, b: [jnp.dot(x[::2], x.T, preferred_element_type=f32) for x in (a, b)],
        whole(30, 40, dtype=bf16),
        whole(30, 40, dtype=f16),
    ),
    "dot_small": (jnp.matmul, whole(50, 3, 3), whole(50, 3, 2)),
    "dot_integers": (jnp.matmul, whole(70, 33, dtype=s32), whole(33, 65, dtype=s32)),
    "dot_integers_deep": (jnp.matmul, whole(2, 3000, dtype=s64), whole(3000, 3, dtype=s64)),
    "dot_of_nothing": (jnp.matmul, whole(3, 0), whole(0, 4)),
    "convolution": (convolve(NHWC, (1, 2), "SAME"), whole(2, 7, 9, 3), whole(3, 3, 3, 17)),
    "convolution_dilated": (
        convolve(NCHW, (1, 1), ((2, -1), (0, 3)), lhs_dilation=(2, 1), rhs_dilation=(1, 2)),
        whole(2, 3, 6, 5),
        whole(4, 3, 2, 3),
    ),
    "convolution_patches_in_packs": (
        lambda x, w: [
            convolve(NHWC, (1, 1), "SAME", preferred_element_type=f32)(x.astype(t), w.astype(t))
            for t in (f32, bf16)
        ],
        whole(2, 6, 5, 16),
        whole(3, 2, 16, 9),
    ),
    "convolution_features_first": (
        jax.grad(lambda x, w: (convolve(NCHW, (2, 1), "SAME")(x, w) ** 2).sum(), (0, 1)),
        whole(2, 8, 7, 6, dtype=f64),
        whole(9, 8, 3, 2, dtype=f64),
    ),
    "convolution_pointwise_in_groups": (
        convolve(NHWC, (1, 1), "VALID", feature_group_count=2),
        whole(2, 9, 9, 24),
        whole(1, 1, 12, 20),
    ),
    "convolution_of_integers": (
        convolve(NHWC, (1, 1), "SAME"),
        whole(2, 7, 9, 3, dtype=s32),
        whole(3, 3, 3, 17, dtype=s32),
    ),
    "convolution_grouped": (
        jax.value_and_grad(
            lambda w, x: (convolve(NHWC, (1, 1), "VALID", feature_group_count=4)(x, w) ** 2).sum()
        ),
        whole(2, 2, 1, 8),
        whole(3, 6, 7, 4),
    ),
    "triangular_solve": (
        lambda a, b: [
            lax.linalg.triangular_solve(a, b, left_side=True, lower=True),
            lax.linalg.triangular_solve(a, b.mT, transpose_a=True, conjugate_a=True),
        ],
        positive_definite(2, 35, 35, dtype=c64),
        complexes(2, 35, 3),
    ),
    "cholesky": (lambda a: [jnp.linalg.cholesky(x) for x in (a, -a)], positive_definite(2, 40, 40)),
    "cholesky_by_blocks": (
        lambda a: [jnp.linalg.cholesky(x) for x in (a, a.at[1, 40, 40].set(-1))],
        positive_definite(2, 100, 100),
    ),
    "triangular_solve_by_blocks": (
        lambda a, b: [
            lax.linalg.triangular_solve(a, b, left_side=True, lower=True),
            lax.linalg.triangular_solve(a, b, left_side=True, lower=False),
            lax.linalg.triangular_solve(a / 999, b.mT, transpose_a=True, unit_diagonal=True),
        ],
        positive_definite(2, 100, 100),
        real(2, 100, 3, dtype=f64),
    ),
    "nested_loops": (nested_loops, whole(5, 5), given(3, s64)),
    "large_loop": (large_loop, whole(5000)),
    "long_large_loop": (
        lambda x: lax.fori_loop(0, 700, lambda i, x: (x[::-1] + i) % 11, x),
        whole(3500, dtype=s32),
    ),
    "scan_over_weights": (
        lambda x, ws: lax.scan(lambda h, w: (h @ w % 5, h[0]), x, ws),
        whole(9, 10),
        whole(20, 10, 10),
    ),
    "while_and_branch": (collatz, given(27, s32)),
    "factors_on_the_host": (
        lambda a: (jnp.linalg.inv(a.mT), *jnp.linalg.qr(a), jnp.linalg.eigvalsh(a)),
        positive_definite(2, 9, 9),
    ),
    "fft_on_the_host": (lambda x: jnp.fft.rfft(x.T) * 2, real(16, 3)),
}


def arguments_of(name):
    rng = np.random.default_rng(0)
    return [make(rng) for make in CASES[name][1:]]


def module_of(function, *arguments):
    """Lowered as for a TPU, whose lowering keeps to XLA's own ops."""
    with jax.enable_x64():
        traced = jax.jit(lambda *xs: jax.tree.leaves(function(*xs)), keep_unused=True)
        return hlite.parse(traced.trace(*arguments).lower(lowering_platforms=("tpu",)).as_text())


def source_of_everything():
    arguments = {name: arguments_of(name) for name in CASES}
    module = module_of(lambda xs: [CASES[name][0](*xs[name]) for name in CASES], arguments)
    b = hlite.Builder("everything")
    result = b.call(module.entry, *map(b.parameter, module.entry.parameter_shapes))
    samples = b.multinomial(b.parameter("bf16[3,1000]"), 5, b.parameter("u64[]"))
    return kernel_source(schedule_of(b.build((result, samples)), "cuda"))


if __name__ == "__main__":
    sys.stdout.write(source_of_everything())
