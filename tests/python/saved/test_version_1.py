"""Files of version 1, which every release must open. They are never written again.

`expected.npz` is what JAX and NumPy computed, from the weights as the files store them.
"""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import hlite
from hlite.testing import assert_equal, assert_near

FOLDER = Path(__file__).parent / "version1"
with np.load(FOLDER / "expected.npz") as archive:
    EXPECTED = dict(archive)


@pytest.fixture(params=["as_it_is", "packed_again"])
def opened(request, tmp_path):
    def open_file(name):
        if request.param == "as_it_is":
            return hlite.open(FOLDER / name)
        hlite.open(FOLDER / name).save(tmp_path / name)
        return hlite.open(tmp_path / name)

    return open_file


def test_stablehlo_with_symbolic_sizes_and_every_encoding(opened):
    run = opened("stablehlo.hlite")
    result = run(EXPECTED["x"], state=1.0)
    assert_near(result["y"], EXPECTED["stablehlo_y"], atol=1e-5)
    assert_near(result["state"], EXPECTED["stablehlo_state"], atol=1e-4)
    assert_near(run(EXPECTED["x"][:2], 1.0)["y"], EXPECTED["stablehlo_y"][:2], atol=1e-5)
    assert list(run.quantization.errors) == ["weights['a']", "weights['b']"]
    assert str(run.saved_shapes) == "[{'x': f32[2,64]}]"


def test_a_serialized_export_with_its_trees(opened):
    result = opened("export.hlite")(0, EXPECTED["x"], scale=3.0)
    assert result["count"] == (6,) and result["rows"][1] is None
    assert_near(result["rows"][0], EXPECTED["export_rows"], atol=1e-5)


def test_hlo_with_a_tuple_a_bound_and_a_stored_constant(opened):
    pair = np.array([1.5, -2], ml_dtypes.bfloat16), np.array([-8, 0, 7], ml_dtypes.int4)
    expected = pair, np.float32([2, 4, 6]), np.float32([[21, 22, 23]])
    assert_equal(opened("hlo.hlite")(row=7), expected)


def test_four_bit_parameters_in_tiles(opened):
    """Its two weights are the numbers below modulo 16, less 8 where they are signed."""
    numbers = np.arange(128 * 64, dtype=np.float32).reshape(128, 64) // 3 % 16
    assert_equal(opened("nibbles.hlite")(np.eye(128, dtype=np.float32)), (numbers - 8, numbers))
