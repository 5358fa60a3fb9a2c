"""The examples of docs/cuda.md run, but for the exchange with PyTorch."""

import re
import shutil

from cuda_cases import needs_device
from manual import Reader

pytestmark = needs_device

PREAMBLE = """
import numpy as np
import hlite

b = hlite.Builder()
module = b.build(b.parameter("f32[2,3]") @ b.parameter("f32[3,3]"))
x, w = logits, _ = hlite.random_arguments(module)
"""


def test_examples_run(tmp_path, monkeypatch, pytestconfig):
    root = pytestconfig.rootpath
    monkeypatch.chdir(tmp_path)
    shutil.copy(root / "examples/digits/model.hlo", tmp_path)
    page = (root / "docs/cuda.md").read_text()
    # This process has chosen its libraries already.
    Reader(PREAMBLE, root).follow(re.sub(r"(?m)^(y = torch\.|HLITE_CUDA_LIBRARIES=).*\n", "", page))
