"""What the scripts share. It needs no JAX."""

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TOKENS = 256


def tokenize(texts):
    """An array of [1, length] for each text."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    rows = [[each for each in tokenizer.encode(text).ids if each] for text in texts]
    return [np.int32([row[: MOST_TOKENS - 1] + row[MOST_TOKENS - 1 :][-1:]]) for row in rows]
