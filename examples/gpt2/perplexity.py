"""Measures how well each .hlite file that is given predicts a page of Python's manual."""

import sys
from pydoc_data.topics import topics

import numpy as np
from common import REPOSITORY, empty_cache
from generate import open_step
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
tokens = np.int32(tokenizer.encode(" ".join(topics["objects"].split())).ids[:256])
for path in sys.argv[1:]:
    step, cache, losses = open_step(path), empty_cache(len(tokens)), []
    for position, following in enumerate(tokens[1:]):
        logits, cache = step(cache, tokens[position : position + 1], position)
        losses.append(np.logaddexp.reduce(logits.astype(float)) - logits[following])
    print(f"{path}: perplexity {np.exp(np.mean(losses)):.1f}")
