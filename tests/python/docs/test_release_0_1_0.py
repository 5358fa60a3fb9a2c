"""A program that follows the first release's manual still works."""

import re
import shutil

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from safetensors.numpy import save_file

import hlite
from manual import RELEASE_0_1_0, Reader, pages_of_0_1_0

PAGES = pages_of_0_1_0()
# These leave more to their reader. tests/python/cuda follows cuda.md.
OTHERS = {"collectives.md", "cuda.md", "debugging.md", "jax.md"}


@pytest.mark.parametrize("page", sorted(PAGES.keys() - OTHERS))
def test_examples_run(page, folder):
    reader = Reader()
    reader.follow(PAGES[page])
    assert reader.ran


def test_debugging(folder):
    for name in "tanks.hlo", "levels.npy":
        shutil.copy(RELEASE_0_1_0 / name, "examples/nan_hunt")
    reader = Reader()
    reader.names |= {"hlite": hlite, "module": hlite.load(RELEASE_0_1_0 / "tanks.hlo")}
    reader.names["arguments"] = [np.load(RELEASE_0_1_0 / "levels.npy")]
    reader.follow(PAGES["debugging.md"])
    assert reader.names["findings"] and len(reader.names["small"].arguments) == 1


def test_jax(folder):
    weights = {"w": np.ones((3, 2), np.float32), "b": np.ones(2, np.float32)}
    save_file(weights, "weights.safetensors")
    np.save("x.npy", np.zeros((8, 3), np.float32))
    # Today's manual has XLA write a dump. The number in its name depends on the script.
    dump = folder / "dump/module_0007.jit_step.before_optimizations.txt"
    dump.parent.mkdir()
    shutil.copy("model.hlo", dump)
    Reader().follow(re.sub(r"XLA_FLAGS=.*\n", "", PAGES["jax.md"]))
    np.testing.assert_allclose(np.load("out.npz")["arr_0"], np.full((8, 2), np.tanh(1)), 1e-6)


def test_collectives(folder):
    reader = Reader("import numpy as np\nimport hlite\n")
    sharding = NamedSharding(Mesh(jax.devices()[:1], "i"), PartitionSpec("i"))
    sharded = jax.device_put(np.float32([1, 2]), sharding)
    reader.names |= {"jax": jax, "f": lambda x: x.sum(), "sharded_arguments": [sharded]}
    reader.follow(PAGES["collectives.md"].replace("run(x)", "run(np.float32([1, 2]))"))
    assert np.array_equal(reader.names["results"], [[2, 3], [2, 3]])
    assert hlite.run_replicas(hlite.parse(reader.names["text"]), [[np.float32([1, 2])]]) == [3]
