"""Writes GPT-2 and its weights as one file, for every prompt length and context size."""

import jax
import numpy as np
from common import HEAD_WIDTH, HEADS, LAYERS, MOST_TOKENS, load_weights
from model import step

import hlite.jax

length, context = jax.export.symbolic_shape(
    "length, context", constraints=["context >= length", f"length <= {MOST_TOKENS}"]
)
cache = [jax.ShapeDtypeStruct((HEADS, context, HEAD_WIDTH), np.float32)] * (2 * LAYERS)
tokens = jax.ShapeDtypeStruct((length,), np.int32)
weights = load_weights()
module = hlite.parse(hlite.jax.export(step, weights, cache, tokens, np.int32(0)))
hlite.compile(module, donate="cache").bind(weights).save("gpt2.hlite")
