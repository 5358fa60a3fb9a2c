"""Continues a prompt with the exported GPT-2. JAX need not be installed."""

from functools import partial

import numpy as np
from common import generate, parse_request

import hlite


def open_step(path):
    run = hlite.open(path)

    def step(cache, tokens, position):
        logits, *cache = run(cache, tokens, position)
        return logits, cache

    return step


if __name__ == "__main__":
    options, tokenizer, prompt = parse_request(__doc__)
    logits = generate(partial(open_step, options.model), prompt, options.tokens)
    print(tokenizer.decode(np.append(prompt, logits.argmax(1)).tolist()))
