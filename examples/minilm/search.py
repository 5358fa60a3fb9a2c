"""Ranks sentences by how near they are in meaning to the first. JAX need not be installed."""

import sys

import numpy as np
from common import tokenize

import hlite

EXAMPLE = [
    "How do I keep bread from going stale?",
    "The central bank left interest rates as they were.",
    "A loaf stays fresh for longer in a cloth bag, or sliced in the freezer.",
    "Knead the dough for ten minutes.",
]

texts = sys.argv[1:] or EXAMPLE
embed = hlite.open("minilm.hlite")
vectors = np.concatenate([embed(ids, mask=np.ones_like(ids)) for ids in tokenize(texts)])
for nearness, text in sorted(zip(vectors[1:] @ vectors[0], texts[1:]), reverse=True):
    print(f"{nearness:5.2f}  {text}")
