"""What the GPU race adds to the CPU's, whose workloads mostly time a GPU's cost of a call."""

import jax
import jax.numpy as jnp
import numpy as np
from ml_dtypes import bfloat16

from workloads.common import Suite, conv, dense, norm, normal

WORKLOADS = Suite()


def large(rtol=1e-3):
    return WORKLOADS.register("large", rtol)


def positive_definite(rng, size):
    a = normal(rng, size, size)
    return a @ a.T + size * np.eye(size, dtype=np.float32)


@large(rtol=2e-2)
def gate_bf16(rng):
    x, y = (normal(rng, 8192, 4096, dtype=bfloat16) for _ in range(2))
    return lambda x, y: jax.nn.silu(x) * y + x, (x, y)


@large(rtol=2e-2)
def layer_norm_f16(rng):
    x = normal(rng, 16384, 2048, dtype=np.float16)
    return lambda x: norm(x.astype(np.float32)).astype(np.float16), (x,)


@large()
def softmax_vocabulary(rng):
    return jax.nn.softmax, (normal(rng, 512, 50257),)


@large()
def sort_2_24(rng):
    return jnp.sort, (normal(rng, 1 << 24),)


@large()
def sort_rows(rng):
    return jnp.sort, (normal(rng, 4096, 500),)


@large()
def cumsum_2_24(rng):
    return jnp.cumsum, (np.abs(normal(rng, 1 << 24)),)


@large()
def conv_256(rng):
    return conv, (normal(rng, 32, 28, 28, 256), dense(rng, 3, 3, 256, 256))


@large(rtol=2e-2)
def conv_256_bf16(rng):
    x, w = normal(rng, 32, 28, 28, 256), dense(rng, 3, 3, 256, 256)
    return conv, (x.astype(bfloat16), w.astype(bfloat16))


@large()
def cholesky_2048(rng):
    return jnp.linalg.cholesky, (positive_definite(rng, 2048),)


@large()
def solve_2048(rng):
    a, b = positive_definite(rng, 2048), normal(rng, 2048, 256)
    return lambda a, b: jax.scipy.linalg.solve_triangular(a, b, lower=True), (a, b)


@large()
def conjugate_gradient(rng):
    a, b = positive_definite(rng, 1024), normal(rng, 1024)
    return lambda a, b: jax.scipy.sparse.linalg.cg(a, b, tol=0, maxiter=12)[0], (a, b)
