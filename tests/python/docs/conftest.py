import shutil
import sys

import numpy as np
import pytest

TRAIN = """
import jax


@jax.jit
def step(x):
    return x * x + 1


assert step(2.0) == 5
"""


@pytest.fixture
def folder(tmp_path, monkeypatch, pytestconfig):
    """The working folder, with the examples and the files that the pages take for granted."""
    import planted_faults

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    made = shutil.ignore_patterns("*.hlite", "minilm.mlir", "__pycache__")
    shutil.copytree(pytestconfig.rootpath / "examples", "examples", ignore=made)
    norm, arguments = planted_faults.variance("bfloat16")
    for place in tmp_path, tmp_path / "examples/nan_hunt":
        shutil.copy("examples/digits/model.hlo", place)
        shutil.copy("examples/digits/images.npy", place / "x.npy")
        (place / "norm.hlo").write_text(str(norm))
        np.savez(place / "norm.npz", *arguments)
    (tmp_path / "train.py").write_text(TRAIN)
    yield tmp_path
    for name in [name for name in sys.modules if name.partition(".")[0] == "examples"]:
        del sys.modules[name]  # Or a later test would import this folder's copy.
