"""The examples of docs/cuda.md run, those of 0.1.0 too, but for the exchange with PyTorch."""

import re
import shutil

import pytest

from cuda_cases import needs_device
from manual import ROOT, Reader, pages_of_0_1_0

pytestmark = needs_device

PREAMBLE = """
import numpy as np
import hlite

b = hlite.Builder()
module = b.build(b.parameter("f32[2,3]") @ b.parameter("f32[3,3]"))
x, w = logits, _ = hlite.random_arguments(module)
"""


PAGES = {"today": (ROOT / "docs/cuda.md").read_text(), "0.1.0": pages_of_0_1_0()["cuda.md"]}


@pytest.mark.parametrize("release", PAGES)
def test_examples_run(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/digits/model.hlo", tmp_path)
    # This process has chosen its libraries already.
    page = re.sub(r"(?m)^(y = torch\.|HLITE_CUDA_LIBRARIES=).*\n", "", PAGES[release])
    Reader(PREAMBLE, ROOT).follow(page)
