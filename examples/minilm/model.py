"""all-MiniLM-L6-v2 in JAX. Weights have the names they have in the published checkpoint."""

import jax
import jax.numpy as jnp

LAYERS, HEADS = 6, 12


def layer_norm(weights, name, x):
    centered = x - x.mean(-1, keepdims=True)
    scale = jax.lax.rsqrt((centered * centered).mean(-1, keepdims=True) + 1e-12)
    return centered * scale * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def linear(weights, name, x):
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def attention(weights, name, x, mask):
    q, k, v = (
        linear(weights, f"{name}.self.{part}", x).reshape(*mask.shape, HEADS, -1)
        for part in ("query", "key", "value")
    )
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[-1] ** -0.5
    shares = jax.nn.softmax(jnp.where(mask[:, None, None, :] > 0, scores, -1e30))
    mixed = jnp.einsum("bhqk,bkhd->bqhd", shares, v).reshape(x.shape)
    return linear(weights, f"{name}.output.dense", mixed)


def embed(weights, ids, mask):
    """A unit vector for each row of `ids`, from the tokens where `mask` is not zero."""
    x = weights["embeddings.word_embeddings.weight"][ids]
    x += weights["embeddings.token_type_embeddings.weight"][0]
    x += weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
    x = layer_norm(weights, "embeddings.LayerNorm", x)
    for layer in range(LAYERS):
        name = f"encoder.layer.{layer}"
        x += attention(weights, f"{name}.attention", x, mask)
        x = layer_norm(weights, f"{name}.attention.output.LayerNorm", x)
        hidden = linear(weights, f"{name}.intermediate.dense", x)
        x += linear(
            weights, f"{name}.output.dense", hidden * (1 + jax.lax.erf(hidden * 0.5**0.5)) / 2
        )
        x = layer_norm(weights, f"{name}.output.LayerNorm", x)
    total = jnp.where(mask[..., None] > 0, x, 0).sum(1)
    return total / jnp.linalg.norm(total, axis=-1, keepdims=True)
