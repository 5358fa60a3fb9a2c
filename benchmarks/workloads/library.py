"""The functions of JAX's own library, one at a time."""

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
from jax import lax, random

from workloads.common import Suite, Workload


def normal(*shape, dtype=np.float32):
    return lambda rng: rng.standard_normal(shape).astype(dtype)


def uniform(*shape, low=0.5, high=4.0, dtype=np.float32):
    return lambda rng: rng.uniform(low, high, shape).astype(dtype)


def integers(high, *shape, dtype=np.int32):
    return lambda rng: rng.integers(0, high, shape).astype(dtype)


def waves(*shape, dtype=np.complex64):
    return lambda rng: (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(dtype)


def definite(*shape, dtype=np.float32):
    def make(rng):
        a = rng.standard_normal(shape) * shape[-1] ** -0.5
        return (a @ a.mT + np.eye(shape[-1])).astype(dtype)

    return make


f64, bf16, million = np.float64, jnp.bfloat16, 1 << 20
key = lambda seed: random.key(seed[0])
seed = integers(100, 1)
affine = lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1])

# {group: {name: (function, *makers of its arguments)}}
GROUPS = {
    "math": {
        "polynomial": (
            lambda x: jnp.polyval(jnp.arange(1.0, 13.0), x),
            uniform(million, low=-1, high=1),
        ),
        "softplus_gradient": (jax.grad(lambda x: jax.nn.softplus(x).sum()), normal(million)),
        "power": (jnp.power, uniform(million), normal(million)),
        "gammaln": (jsp.special.gammaln, uniform(million // 4)),
        "gammainc": (jsp.special.gammainc, uniform(20_000), uniform(20_000)),
        "ndtri_f64": (jsp.special.ndtri, uniform(million // 4, low=0.01, high=0.99, dtype=f64)),
        "complex_multiply_add": (
            lambda a, b: a * b + jnp.conj(a),
            waves(million // 2),
            waves(million // 2),
        ),
        "complex_exp": (jnp.exp, waves(million // 4)),
        "integer_division": (lambda a: a // 7 + a % 1000, integers(1 << 30, million)),
        "bytes_to_floats": (
            lambda x: (x / 255 - jnp.array([0.4, 0.5, 0.6])) * 4,
            integers(256, 720, 1280, 3, dtype=np.uint8),
        ),
        "silu_f16": (jax.nn.silu, normal(million, dtype=np.float16)),
        "strided_slice_of_result": (lambda x: jnp.tanh(x)[::16, ::16], normal(2048, 1024)),
    },
    "reduce": {
        "sum_of_pairs": (lambda x: x.sum(1), normal(million, 2)),
        "outer_and_inner_axes": (lambda x: x.max((0, 2)), normal(300, 50, 130)),
        "pairwise_l1": (
            lambda a, b: jnp.abs(a[:, None] - b).sum(-1),
            normal(500, 24),
            normal(400, 24),
        ),
        "all_close": (jnp.allclose, normal(2 * million), normal(2 * million)),
        "custom_reduce": (lambda x: lax.reduce(x, 0.0, jnp.hypot, (1,)), normal(1000, 1000)),
        "cumulative_logsumexp": (lambda x: lax.cumlogsumexp(x, 1), normal(200, 1000)),
        "associative_scan": (
            lambda a, b: lax.associative_scan(affine, (a, b)),
            uniform(4096, 64, high=1),
            normal(4096, 64),
        ),
        "median_rows": (lambda x: jnp.median(x, 1), normal(200, 1001)),
    },
    "move": {
        "element_gather": (lambda x, i: x[i], normal(100_000), integers(100_000, million)),
        "gather_2d": (
            lambda x, i, j: x[i, j],
            normal(700, 700),
            *[integers(700, million // 2)] * 2,
        ),
        "search_sorted": (
            lambda a, v: jnp.searchsorted(jnp.cumsum(a), v),
            integers(9, 10_000),
            integers(40_000, 100_000),
        ),
        "unique": (lambda x: jnp.unique(x, size=1000), integers(1000, 200_000)),
        "nonzero": (lambda x: jnp.nonzero(x > 1, size=100_000), normal(million // 2)),
        "lexsort": (
            lambda a, b: jnp.lexsort((a, b)),
            integers(100, 100_000),
            integers(100, 100_000),
        ),
        "interleave": (
            lambda a, b: jnp.stack([a, b, a], -1),
            normal(million // 2),
            normal(million // 2),
        ),
        "upsample_nearest": (lambda x: x.repeat(2, 1).repeat(2, 2), normal(4, 96, 96, 16)),
        "reflect_pad": (lambda x: jnp.pad(x, 5, "reflect"), normal(1000, 1000)),
        "transpose_square": (jnp.transpose, normal(2048, 2048)),
        "batched_windows": (
            jax.vmap(lambda x, i: lax.dynamic_slice(x, (i,), (32,))),
            normal(8000, 100),
            integers(68, 8000),
        ),
        "stencil_3d_f64": (
            lambda u: sum(jnp.roll(u, s, a) for s in (1, -1) for a in range(3)) - 6 * u,
            normal(80, 80, 80, dtype=f64),
        ),
        "bilinear_sample": (
            lambda x, p: jsp.ndimage.map_coordinates(x, list(p), 1),
            normal(512, 512),
            uniform(2, 200_000, high=510),
        ),
    },
    "product": {
        "complex_matmul": (jnp.matmul, waves(384, 384), waves(384, 384)),
        "int8_matmul": (
            lambda a, b: jnp.matmul(a, b, preferred_element_type=jnp.int32),
            *[integers(100, 512, 512, dtype=np.int8)] * 2,
        ),
        "vector_matrix_bf16": (
            jnp.matmul,
            normal(1, 2048, dtype=bf16),
            normal(2048, 4096, dtype=bf16),
        ),
        "tensor_contraction": (
            lambda a, b: jnp.einsum("aibj,jcid->abcd", a, b),
            *[normal(24, 24, 24, 24)] * 2,
        ),
        "causal_attention": (
            lambda *qkv: jax.nn.dot_product_attention(*qkv, is_causal=True),
            *[normal(1, 1024, 4, 64)] * 3,
        ),
        "ragged_dot": (
            lambda x, w: lax.ragged_dot(x, w, jnp.full(16, 64)),
            normal(1024, 256),
            normal(16, 256, 256),
        ),
        "transposed_convolution": (
            lambda x, w: lax.conv_transpose(x, w, (2, 2), "SAME"),
            normal(2, 32, 32, 64),
            normal(4, 4, 64, 32),
        ),
        "long_filter": (jnp.convolve, normal(100_000), normal(129)),
        "resize_cubic": (
            lambda x: jax.image.resize(x, (224, 224, 3), "cubic"),
            normal(480, 640, 3),
        ),
    },
    "spectral": {
        "fft_rows": (jnp.fft.fft, waves(512, 1024)),
        "rfft2_round_trip": (lambda x: jnp.fft.irfft2(jnp.fft.rfft2(x) * 0.5), normal(512, 512)),
        "fft_3d_f64": (jnp.fft.fftn, waves(48, 48, 48, dtype=np.complex128)),
        "fft_prime_length": (jnp.fft.fft, waves(16, 10_007)),
    },
    "linalg": {
        "solve_many_4x4": (jnp.linalg.solve, definite(10_000, 4, 4), normal(10_000, 4, 1)),
        "eigvalsh_many_3x3": (jnp.linalg.eigvalsh, definite(10_000, 3, 3)),
        "svd_many_6x6": (lambda a: jnp.linalg.svd(a, compute_uv=False), definite(3000, 6, 6)),
        "cholesky_large_f64": (jnp.linalg.cholesky, definite(1200, 1200, dtype=f64)),
        "inverse_large": (jnp.linalg.inv, definite(700, 700)),
        "expm_f64": (jsp.linalg.expm, definite(40, 40, dtype=f64)),
    },
    "random": {
        "random_bits": (lambda s: random.bits(key(s), (million,)), seed),
        "random_categorical": (
            lambda s, x: random.categorical(key(s), x),
            seed,
            normal(32, 20_000),
        ),
        "random_permutation": (lambda s: random.permutation(key(s), 100_000), seed),
        "random_gamma": (lambda s: random.gamma(key(s), 2.5, (10_000,)).mean(), seed),
        "random_poisson": (lambda s: random.poisson(key(s), 7.0, (20_000,)).mean(), seed),
    },
}


def as_workload(name, group, function, *makers):
    def make(rng):
        return function, tuple(maker(rng) for maker in makers)

    return Workload(name, group, make, 3e-2 if "16" in name else 2e-3, x64=name.endswith("64"))


WORKLOADS = Suite(
    (name, as_workload(name, group, *row))
    for group, rows in GROUPS.items()
    for name, row in rows.items()
)
