"""Generates with JAX and with hlite, and compares their logits."""

from functools import partial

import jax
import numpy as np
from common import generate, load_weights, parse_request
from generate import open_step
from model import step

options, tokenizer, prompt = parse_request(__doc__)
weights = jax.block_until_ready(jax.device_put(load_weights()))
makers = {
    "JAX": lambda: partial(jax.jit(step, donate_argnums=1), weights),
    "hlite": partial(open_step, options.model),
}
logits = {}
for name, maker in makers.items():
    logits[name] = generate(maker, prompt, options.tokens)
    print(
        f"{name}: {tokenizer.decode(np.append(prompt, logits[name].argmax(1)).tolist())!r}",
        flush=True,
    )
print(f"largest difference between logits: {np.abs(logits['hlite'] - logits['JAX']).max():.1e}")
np.testing.assert_array_equal(logits["hlite"].argmax(1), logits["JAX"].argmax(1))
np.testing.assert_allclose(logits["hlite"], logits["JAX"], rtol=1e-4, atol=1e-3)
