"""Workloads from single ops to training steps."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
from jax import lax

from workloads.common import Suite, conv, dense, norm, normal

WORKLOADS = Suite()
workload = WORKLOADS.register


def max_pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


def sgd_step(loss):
    def step(params, *batch):
        value, grads = jax.value_and_grad(loss)(params, *batch)
        return value, jax.tree.map(lambda p, g: p - 0.01 * g, params, grads)

    return step


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


# ---- fuse: elementwise chains and reductions ----


@workload("fuse")
def gelu_bias(rng):
    return lambda x, b: jax.nn.gelu(x + b), (normal(rng, 1024, 2048), normal(rng, 2048))


@workload("fuse")
def adam_update(rng):
    def update(p, g, m, v):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        return p - 1e-3 * m / (jnp.sqrt(v) + 1e-8), m, v

    p, g, m, v = (normal(rng, 1 << 20) for _ in range(4))
    return update, (p, g, m, v * v + 0.1)


@workload("fuse")
def softmax_rows(rng):
    return jax.nn.softmax, (normal(rng, 2048, 1024),)


@workload("fuse")
def layer_norm(rng):
    return lambda x, g: norm(x) * g, (normal(rng, 4096, 768), normal(rng, 768))


@workload("fuse")
def sum_2_25(rng):
    return jnp.sum, (np.ones(1 << 25, np.float32),)


@workload("fuse")
def sum_columns(rng):
    return lambda x: x.sum(0), (normal(rng, 4096, 1024),)


@workload("fuse")
def argmax_rows(rng):
    return lambda x: x.argmax(1), (normal(rng, 128, 32000),)


@workload("fuse")
def nbody_forces(rng):
    def forces(x):
        d = x[:, None] - x[None]
        return (d * ((d * d).sum(-1, keepdims=True) + 0.01) ** -1.5).sum(1)

    return forces, (normal(rng, 1024, 3),)


@workload("fuse")
def random_normal(rng):
    return lambda key: jax.random.normal(key, (1 << 20,)), (np.array([1, 2], np.uint32),)


# ---- dot ----


@workload("dot")
def dot_1024(rng):
    return jnp.matmul, (normal(rng, 1024, 1024), normal(rng, 1024, 1024))


@workload("dot")
def dot_batched_64(rng):
    return jnp.matmul, (normal(rng, 256, 64, 64), normal(rng, 256, 64, 64))


@workload("dot")
def dot_vector(rng):
    return jnp.matmul, (normal(rng, 1, 2048), normal(rng, 2048, 2048))


@workload("dot", rtol=1e-12, x64=True)
def dot_f64_transposed(rng):
    a, b = (normal(rng, 768, 768, dtype=np.float64) for _ in range(2))
    return lambda a, b: a.T @ b, (a, b)


@workload("dot", rtol=1e-2)
def dot_bf16(rng):
    return jnp.matmul, tuple(normal(rng, 1024, 1024, dtype=ml_dtypes.bfloat16) for _ in range(2))


# ---- conv ----


@workload("conv")
def conv_3x3(rng):
    return conv, (normal(rng, 8, 56, 56, 64), dense(rng, 3, 3, 64, 64))


@workload("conv")
def conv_7x7_nchw(rng):
    x, w = normal(rng, 4, 3, 224, 224), normal(rng, 64, 3, 7, 7)
    return lambda x, w: lax.conv(x, w, (2, 2), "SAME"), (x, w)


@workload("conv")
def conv_depthwise(rng):
    return lambda x, w: conv(x, w, groups=96), (normal(rng, 4, 56, 56, 96), dense(rng, 3, 3, 1, 96))


@workload("conv")
def conv_gradient(rng):
    grad = jax.grad(lambda x, w: (conv(x, w, 2) ** 2).sum(), (0, 1))
    return grad, (normal(rng, 8, 32, 32, 64), dense(rng, 3, 3, 64, 128))


@workload("conv")
def max_pool_gradient(rng):
    return jax.grad(lambda x: (max_pool(x) ** 2).sum()), (normal(rng, 8, 56, 56, 64),)


# ---- index: gather, scatter, sort and data movement ----


@workload("index")
def segment_sum(rng):
    ids = rng.integers(0, 10_000, 100_000, np.int32)
    return lambda x, i: jax.ops.segment_sum(x, i, 10_000), (normal(rng, 100_000, 64), ids)


@workload("index")
def histogram(rng):
    ids = rng.integers(0, 4096, 1 << 22, np.int32)
    return lambda i: jnp.zeros(4096, jnp.int32).at[i].add(1), (ids,)


@workload("index")
def embedding_lookup(rng):
    return lambda t, i: t[i], (normal(rng, 30_000, 256), rng.integers(0, 30_000, 8192, np.int32))


@workload("index")
def argsort(rng):
    return jnp.argsort, (normal(rng, 1 << 18),)


@workload("index")
def top_k(rng):
    return lambda x: lax.top_k(x, 40), (normal(rng, 32, 50_000),)


@workload("index")
def cumsum_rows(rng):
    return lambda x: x.cumsum(1), (normal(rng, 256, 8192),)


@workload("index")
def transpose_3d(rng):
    return lambda x: x.transpose(2, 0, 1), (normal(rng, 64, 256, 256),)


# ---- loop ----


@workload("loop")
def while_update_400mb(rng):
    def fill(value):
        def body(i, state):
            return lax.dynamic_update_slice(state, jnp.full((1, 1024, 1024), value), (0, 0, 0))

        return lax.fori_loop(0, 100, body, jnp.zeros((100, 1024, 1024)))

    return fill, (np.float32(1),)


@workload("loop")
def while_scalar(rng):
    def lcg(x, n):
        return lax.fori_loop(0, n, lambda i, x: (x ^ (x >> 7)) * np.uint32(1664525) + 1, x)

    return lcg, (np.uint32(1), np.int32(1_000_000))


@workload("loop", rtol=1e-3)
def scan_rk4(rng):
    def slope(y):
        return jnp.stack([y[1], -jnp.sin(y[0]) - 0.2 * y[1], y[0] * y[1] - y[2]])

    def step(y, _):
        k1 = slope(y)
        k2 = slope(y + 0.005 * k1)
        k3 = slope(y + 0.005 * k2)
        k4 = slope(y + 0.01 * k3)
        return y + (k1 + 2 * k2 + 2 * k3 + k4) / 600, y

    return lambda y: lax.scan(step, y, length=10_000)[1], (np.float32([1, 0, 0]),)


@workload("loop", rtol=1e-3)
def scan_lstm(rng):
    def lstm(w, xs):
        def step(state, x):
            h, c = state
            i, f, g, o = jnp.split(jnp.concatenate([x, h], -1) @ w, 4, -1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(step, (jnp.zeros((8, 128)),) * 2, xs)[1]

    return lstm, (dense(rng, 192, 512), normal(rng, 256, 8, 64))


@workload("loop", rtol=1e-3)
def scan_hmm_gradient(rng):
    def likelihood(transition, emissions):
        def step(alpha, e):
            return jax.nn.logsumexp(alpha[:, None] + transition, 0) + e, None

        return jax.nn.logsumexp(lax.scan(step, jnp.zeros(16), emissions)[0])

    return jax.grad(likelihood), (normal(rng, 16, 16), normal(rng, 2000, 16) - 3.7)


@workload("loop")
def while_heat_stencil(rng):
    def step(_, u):
        inner = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u.at[1:-1, 1:-1].set(0.25 * inner)

    return lambda u: lax.fori_loop(0, 100, step, u), (normal(rng, 512, 512),)


# ---- model: whole programs ----


def transformer_weights(rng, layers, width, vocab):
    shapes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    blocks = [[dense(rng, *shape) for shape in shapes] for _ in range(layers)]
    return normal(rng, vocab, width, scale=0.05), blocks


def transformer(params, tokens):
    table, blocks = params
    x = table[tokens]
    batch, length, width = x.shape
    causal = jnp.tril(jnp.ones((length, length), bool))
    for qkv, out, up, down in blocks:
        q, k, v = (t.reshape(batch, length, -1, 64) for t in jnp.split(norm(x) @ qkv, 3, -1))
        scores = jnp.where(causal, jnp.einsum("bqhd,bkhd->bhqk", q, k) / 8, -1e9)
        mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v)
        x += mixed.reshape(batch, length, width) @ out
        x += jax.nn.gelu(norm(x) @ up) @ down
    return norm(x) @ table.T


def resnet_weights(rng, widths):
    stages = zip([widths[0], *widths], widths, strict=False)
    blocks = [
        [dense(rng, 3, 3, i, o), dense(rng, 3, 3, o, o), dense(rng, 1, 1, i, o)] for i, o in stages
    ]
    return dense(rng, 7, 7, 3, widths[0]), blocks, dense(rng, widths[-1], 100)


def resnet(params, images):
    stem, blocks, head = params
    x = max_pool(jax.nn.relu(conv(images, stem, 2)))
    for first, second, skip in blocks:
        stride = 1 if first.shape[2] == first.shape[3] else 2
        x = jax.nn.relu(conv(jax.nn.relu(conv(x, first, stride)), second) + conv(x, skip, stride))
    return x.mean((1, 2)) @ head


@workload("model", rtol=1e-3)
def mlp_train(rng):
    def loss(weights, x, labels):
        for w in weights[:-1]:
            x = jnp.tanh(x @ w)
        return cross_entropy(x @ weights[-1], labels)

    weights = [dense(rng, 784, 512), dense(rng, 512, 512), dense(rng, 512, 10)]
    return sgd_step(loss), (weights, normal(rng, 128, 784), rng.integers(0, 10, 128, np.int32))


@workload("model", rtol=1e-3)
def resnet_infer(rng):
    widths = [64, 64, 128, 128, 256, 256, 512, 512]
    return resnet, (resnet_weights(rng, widths), normal(rng, 1, 224, 224, 3))


@workload("model", rtol=1e-2)
def resnet_train(rng):
    step = sgd_step(lambda p, x, y: cross_entropy(resnet(p, x), y))
    batch = normal(rng, 16, 64, 64, 3), rng.integers(0, 100, 16, np.int32)
    return step, (resnet_weights(rng, [32, 32, 64, 128]), *batch)


@workload("model", rtol=1e-3)
def gpt_infer(rng):
    return transformer, (
        transformer_weights(rng, 12, 384, 8192),
        rng.integers(0, 8192, (1, 256), np.int32),
    )


@workload("model", rtol=1e-3)
def gpt_train(rng):
    step = sgd_step(lambda p, t: cross_entropy(transformer(p, t[:, :-1]), t[:, 1:]))
    return step, (transformer_weights(rng, 4, 256, 2048), rng.integers(0, 2048, (4, 129), np.int32))
