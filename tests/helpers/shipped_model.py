"""A small language model with a symbolic length, whose weights are used in every way we encode."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np

import hlite.jax

_RANDOM = np.random.default_rng(0)
WORDS, WIDTH = 150, 96


def _normal(*dims):
    return (_RANDOM.standard_normal(dims) / 8).astype(np.float32)


WEIGHTS = {
    "bias": _normal(WIDTH),
    "down": _normal(WIDTH, 128),  # Transposed, as PyTorch keeps it.
    "layers": _normal(9, WIDTH, WIDTH),
    "table": _normal(WORDS, WIDTH),
    "up": _normal(WIDTH, 128),
}
CLOSED_OVER = _normal(WORDS, 8)


def model(weights, ids, total):
    x = weights["table"][ids]
    x += jnp.tanh(x @ weights["up"]) @ weights["down"].T + weights["bias"]
    x, _ = jax.lax.scan(lambda x, w: (x + jnp.tanh(x @ w) / 8, None), x, weights["layers"])
    logits = x @ weights["table"].T
    total = jax.lax.dynamic_update_slice(total, (logits.sum(0) @ CLOSED_OVER)[:4], [ids[0]])
    return {"logits": logits, "total": total}


def arguments(length):
    return (np.arange(length, dtype=np.int32) * 37) % WORDS, np.ones(8, np.float32)


@cache
def expected(length):
    return tuple(map(np.asarray, jax.tree.leaves(jax.jit(model)(WEIGHTS, *arguments(length)))))


@cache
def text():
    ids = jax.ShapeDtypeStruct(jax.export.symbolic_shape("length"), np.int32)
    return hlite.jax.export(model, WEIGHTS, ids, arguments(1)[1])
