"""Serves 200 texts of 50 lengths from a cold start, with ONNX Runtime and with .hlite files.

Each engine runs in fresh processes, which get the texts as tokens. Give the files to race.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TEXTS, LENGTHS, ROUNDS = 200, range(8, 108, 2), 3


def start_onnx(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(path, options)

    def embed(ids, mask):
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        total = session.run(None, {name: x.astype(np.int64) for name, x in given.items()})[0].sum(1)
        return total / np.linalg.norm(total)

    return embed


def start_hlite(path):
    import hlite

    return hlite.open(path)


def serve(path, folder):
    texts = list(np.load(f"{folder}/texts.npz").values())
    began = time.perf_counter()
    embed = start_onnx(path) if path.endswith(".onnx") else start_hlite(path)
    vectors, moments = [], []
    for ids in texts:
        vectors.append(embed(ids, np.ones_like(ids)))
        moments.append(time.perf_counter() - began)
    np.save(f"{folder}/vectors.npy", np.concatenate(vectors))
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3
    print(json.dumps([moments[0], moments[-1], peak]))


def race(paths, folder):
    from pydoc_data.topics import topics

    from common import tokenize
    from huggingface_hub import hf_hub_download

    words = " ".join(topics.values()).split()  # Python's own manual.
    rows = tokenize(" ".join(words[200 * index :][:200]) for index in range(TEXTS))
    lengths = np.random.default_rng(0).permutation(np.resize(LENGTHS, TEXTS))
    cut = [np.c_[row[:, : length - 1], row[:, -1:]] for row, length in zip(rows, lengths)]
    np.savez(f"{folder}/texts.npz", *cut)
    reference = None
    for path in [hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), *paths]:
        command = [sys.executable, __file__, "--serve", path, folder]
        rounds = [json.loads(subprocess.check_output(command)) for _ in range(ROUNDS)]
        first, whole, peak = np.median(rounds, axis=0)
        vectors = np.load(f"{folder}/vectors.npy")
        reference = vectors if reference is None else reference
        print(
            f"{os.path.basename(path):20} first text {first:.2f} s, all {whole:.2f} s, "
            f"peak {peak:.0f} MB, least cosine {(vectors * reference).sum(1).min():.6f}",
            flush=True,
        )


if sys.argv[1:2] == ["--serve"]:
    serve(*sys.argv[2:])
else:
    with tempfile.TemporaryDirectory() as scratch:
        race(sys.argv[1:] or ["minilm.hlite"], scratch)
