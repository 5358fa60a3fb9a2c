"""Realistic JAX programs, each with a fault on the line that is marked with its name."""

from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import hlite


def line_of(fault, file=__file__):
    lines = Path(file).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"# {fault}")]
    return number


def lowered(function, *arguments, dialect="hlo"):
    flat, tree = jax.tree.flatten(arguments)
    jitted = jax.jit(lambda *xs: jax.tree.leaves(function(*tree.unflatten(xs))), keep_unused=True)
    return hlite.parse(jitted.lower(*flat).as_text(dialect=dialect, debug_info=True)), flat


@cache
def scan(dialect="hlo"):
    """Element 2 of the budget is 36.5 - i on iteration i."""

    def step(state, _):
        budget, total = state
        rate = jnp.sqrt(budget)  # scan
        return (budget - 1, total + jnp.tanh(rate).mean()), rate

    def run(budget):
        return jax.lax.scan(step, (budget, 0.0), length=60)

    return lowered(run, np.float32([90, 80, 36.5, 50, 70]), dialect=dialect)


@cache
def where(gradient, dialect="hlo"):
    """The forward pass masks the root of -4, but the gradient divides by it."""

    def loss(w, x):
        y = x @ w
        root = jnp.where(y > 0, jnp.sqrt(y), 0)  # where
        return jnp.sum(root * root)

    w, x = np.float32([[1, 0], [0, 1]]), np.float32([[1, 2], [3, -4], [5, 6]])
    return lowered(jax.grad(loss) if gradient else loss, w, x, dialect=dialect)


@cache
def variance(dtype, dialect="hlo"):
    def normalized(x, w):
        h = (x @ w + 20).astype(dtype)
        mean = h.mean(-1, keepdims=True)
        squares = (h * h).mean(-1, keepdims=True)
        spread = squares - mean * mean  # variance
        return jax.nn.gelu((h - mean) * jax.lax.rsqrt(jnp.abs(spread) + 0.1))

    random = np.random.default_rng(0)
    x, w = (
        random.standard_normal((32, 16), np.float32),
        random.standard_normal((16, 64), np.float32),
    )
    return lowered(normalized, x, w / 4, dialect=dialect)


@cache
def training_step(layers=24):
    """A residual network under Adam. One layer in the middle takes the log of a signed value."""

    def loss(weights, x, y):
        for depth, (w, gain) in enumerate(weights):
            h = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
            h = jax.nn.gelu(h * gain @ w)
            if depth == layers // 2:
                h = jnp.log(h + 0.16)  # training
            x = x + h
        return jnp.mean((x - y) ** 2)

    def step(weights, first, second, x, y):
        gradients = jax.grad(loss)(weights, x, y)
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradients)
        second = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, second, gradients)
        update = jax.tree.map(lambda m, v: m / (jnp.sqrt(v) + 1e-8), first, second)
        return jax.tree.map(lambda w, u: w - 1e-3 * u, weights, update), first, second

    random = np.random.default_rng(0)

    def normal(*dims):
        return random.standard_normal(dims, np.float32)

    weights = [(normal(32, 32) / 6, 1 + normal(32) / 9) for _ in range(layers)]
    zeros = jax.tree.map(np.zeros_like, weights)
    return lowered(step, weights, zeros, zeros, normal(16, 32), normal(16, 32))
