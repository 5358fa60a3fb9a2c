"""What the scripts share: the checkpoint, the command line and greedy decoding. It needs no JAX."""

import argparse
import sys
import time

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

REPOSITORY = "openai-community/gpt2"
LAYERS, HEADS, HEAD_WIDTH, MOST_TOKENS = 12, 12, 64, 1024


def load_weights():
    tensors = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    # `attn.bias` is a stored causal mask, which the model computes instead.
    return {name: tensors[name] for name in sorted(tensors) if not name.endswith(".attn.bias")}


def empty_cache(context):
    return [np.zeros((HEADS, context, HEAD_WIDTH), np.float32) for _ in range(2 * LAYERS)]


def parse_request(description):
    """The options, the tokenizer and the prompt's tokens."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("prompt", nargs="?", default="Alan Turing theorized that computers would")
    parser.add_argument("--tokens", type=int, default=40, help="how many to generate")
    parser.add_argument("--model", default="gpt2.hlite", help="the file that export.py wrote")
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    prompt = np.array(tokenizer.encode(options.prompt).ids, np.int32)
    if not len(prompt) or not 0 < options.tokens <= MOST_TOKENS - len(prompt):
        parser.error(f"give a prompt, and with it at most {MOST_TOKENS} tokens in all")
    return options, tokenizer, prompt


def generate(make_step, prompt, count):
    """Returns the logits of `count` greedy steps, and reports the time they took.

    `make_step()` gives a function of (cache, tokens, position) that returns (logits, cache).
    """
    context = len(prompt) + count
    moments, rows = [time.perf_counter()], []
    step, cache, tokens, position = make_step(), empty_cache(context), prompt, 0
    for _ in range(count):
        logits, cache = step(cache, tokens, position)
        rows.append(np.asarray(logits))
        tokens, position = np.int32([rows[-1].argmax()]), position + len(tokens)
        moments.append(time.perf_counter())
    seconds = np.diff(moments)
    if count > 2:  # The first two calls compile, since each has new shapes.
        print(
            f"first token {seconds[0]:.2f} s, second {seconds[1]:.2f} s, "
            f"then {1 / seconds[2:].mean():.1f} tokens/s",
            file=sys.stderr,
        )
    return np.stack(rows)
