"""Writes MiniLM and its weights as one file, for any batch and length."""

import jax
import numpy as np
from common import MOST_TOKENS, REPOSITORY
from huggingface_hub import hf_hub_download
from model import embed
from safetensors.numpy import load_file

import hlite.jax

checkpoint = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
weights = {name: x for name, x in checkpoint.items() if x.dtype == "f" and "pooler" not in name}
sizes = jax.export.symbolic_shape("batch, length", constraints=[f"length <= {MOST_TOKENS}"])
ids = mask = jax.ShapeDtypeStruct(sizes, np.int32)
module = hlite.parse(hlite.jax.export(embed, weights, ids, mask, path="minilm.mlir"))

one_text = [{"batch": 1, "length": length} for length in range(2, MOST_TOKENS + 1)]
hlite.compile(module).bind(checkpoint).save("minilm.hlite", shapes=one_text)
