"""`bind(quantize=...)`: which weights it takes, how they are stored, and the error it reports."""

import json
import subprocess
import sys

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest

import hlite
import hlite.jax
import shipped_model
from hlite.cli import main
from hlite.ir import dtype_by_name
from hlite.lower.listing import format_schedule
from hlite.testing import assert_equal, assert_near
from saved_bytes import split_file
from shipped_model import WEIGHTS, arguments, model

RANDOM = np.random.default_rng(1)
# For normal weights, a little over what rounding each block to a uniform grid must cost.
MOST_ERROR = {"int8": 0.007, "int4": 0.09}


def stored_weights(path):
    """Decodes them in NumPy, as docs/file-format.md says."""
    content = path.read_bytes()

    def array(entry):
        name, dims = entry["type"].rstrip("]").split("[")
        dims = [int(size) for size in dims.split(",")]
        flat = np.frombuffer(content, dtype_by_name(name).numpy, np.prod(dims), entry["offset"])
        return flat.reshape(dims)

    weights = []
    for parameter in json.loads(split_file(content)[1])["parameters"]:
        if "arrays" not in parameter:
            continue
        tiles, *scales = map(array, parameter["arrays"])
        if encoding := parameter.get("encoding"):
            if encoding["bits"] == 4:
                nibbles = np.stack([tiles & 15, tiles >> 4], -1).reshape(*tiles.shape[:-1], -1)
                tiles = (nibbles.astype(np.int8) ^ 8) - 8
            if scales:
                tiles = tiles.astype(np.float32) * scales[0].astype(np.float32)
            tiles = tiles.transpose(np.argsort(encoding["order"]))
        weights.append(tiles)
    return weights


def relative_error(rounded, exact):
    return np.linalg.norm(rounded - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize("kind", MOST_ERROR)
def test_a_model_computes_with_the_stored_values_and_reports_their_error(kind, tmp_path):
    run = hlite.compile(hlite.parse(shipped_model.text())).bind(WEIGHTS, quantize=kind)
    run.save(tmp_path / "m.hlite")
    stored = zip(WEIGHTS.items(), stored_weights(tmp_path / "m.hlite"))
    rounded = {name: values.reshape(exact.shape) for (name, exact), values in stored}
    report = run.quantization
    assert list(report.errors) == [
        f"weights['{name}']" for name in ("down", "layers", "table", "up")
    ]
    for name, error in report.errors.items():
        assert error == pytest.approx(
            relative_error(rounded[name[9:-2]], WEIGHTS[name[9:-2]]), 1e-3
        )
        assert 0 < error < MOST_ERROR[kind]
    assert report.errors["weights['table']"] < MOST_ERROR["int8"]
    assert report.bytes_before == sum(x.nbytes for x in WEIGHTS.values())
    assert report.bytes_after < report.bytes_before * {"int8": 0.27, "int4": 0.16}[kind]
    assert hlite.open(tmp_path / "m.hlite").quantization == report
    for length in (1, 50):
        want = model(rounded, arguments(length)[0], jnp.ones(8))["logits"]
        for each in (run, hlite.open(tmp_path / "m.hlite")):
            assert_near(each(*arguments(length))[0], np.asarray(want), atol=1e-4)


def test_no_call_decodes_a_whole_weight():
    module = hlite.parse(shipped_model.text(), shapes={"length": 2})
    schedule = hlite.compile(module).bind(WEIGHTS, quantize="int4").schedule()
    assert schedule.arena_bytes < WEIGHTS["layers"][0].nbytes, format_schedule(schedule)


PRODUCTS = {
    # name: (einsum, the sizes of the weights, their type)
    "odd_sizes": ("mk,kn->mn", (131, 77), np.float32),
    "blocks_of_another_size": ("mk,nk->mn", (96, 100), np.float32),
    "weights_on_the_left": ("mk,nk->nm", (128, 96), np.float32),
    "two_summed_axes": ("mhd,hdn->mn", (4, 32, 80), np.float32),
    "heads": ("mk,khd->mhd", (64, 5, 32), np.float32),
    "experts": ("emk,ekn->emn", (3, 192, 48), np.float32),
    "bf16": ("mk,kn->mn", (128, 64), ml_dtypes.bfloat16),
}


@pytest.mark.parametrize("kind", MOST_ERROR)
@pytest.mark.parametrize("name", PRODUCTS)
def test_products(name, kind, tmp_path):
    spec, dims, dtype = PRODUCTS[name]
    sizes = {"m": 3, **dict(zip(spec.split("->")[0].split(",")[1], dims))}
    w = RANDOM.standard_normal(dims).astype(dtype)
    x = RANDOM.standard_normal([sizes[axis] for axis in spec.split(",")[0]]).astype(dtype)
    text = hlite.jax.export(lambda x, w: jnp.einsum(spec, x, w, preferred_element_type="f"), x, w)
    run = hlite.compile(hlite.parse(text)).bind({"w": w}, quantize=kind)
    run.save(tmp_path / "m.hlite")
    rounded = stored_weights(tmp_path / "m.hlite")[0].reshape(dims).astype(dtype).astype("f")
    assert 0 < relative_error(rounded, w.astype("f")) < 1.3 * MOST_ERROR[kind]
    assert_near(run(x), np.einsum(spec, x.astype("f"), rounded), atol=1e-4)


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_weights_of_any_magnitude(scale):
    w, x = scale * RANDOM.standard_normal((128, 64), np.float32), np.eye(128, dtype=np.float32)
    run = hlite.compile(hlite.parse(hlite.jax.export(jnp.dot, x, w))).bind({1: w}, quantize="int8")
    assert run.quantization and np.abs(run(x) - w).max() <= 0.05 * scale


def test_a_small_column_keeps_its_precision():
    w, x = RANDOM.standard_normal((128, 64), np.float32), np.eye(128, dtype=np.float32)
    w[:, 5] *= 1e-6
    run = hlite.compile(hlite.parse(hlite.jax.export(jnp.dot, x, w))).bind({1: w}, quantize="int8")
    assert relative_error(run(x)[:, 5], w[:, 5]) < 1.3 * MOST_ERROR["int8"]


def test_a_quantized_file_runs_without_the_slow_import_of_ml_dtypes(tmp_path):
    run = hlite.compile(hlite.parse(shipped_model.text())).bind(WEIGHTS, quantize="int4")
    run.save(tmp_path / "m.hlite")
    np.savez(tmp_path / "given.npz", *arguments(3))
    script = (
        "import sys, numpy, hlite; hlite.open('m.hlite')(*numpy.load('given.npz').values()); "
        "assert 'ml_dtypes' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_what_is_left_as_it_is():
    w, x = RANDOM.standard_normal((128, 64), np.float32), np.ones((2, 128), np.float32)
    also_summed = hlite.compile(hlite.parse(hlite.jax.export(lambda x, w: x @ w + w.sum(), x, w)))
    assert also_summed.bind({"w": w}, quantize="int8").quantization is None
    plain = hlite.compile(hlite.parse(hlite.jax.export(jnp.dot, x, w)))
    w[3, 4] = np.inf
    assert plain.bind({1: w}, quantize="int4").quantization is None
    with pytest.raises(hlite.ArgumentError, match="int8"):
        plain.bind({1: w}, quantize="int3")


def test_a_module_s_own_constants_are_its_weights_where_nothing_is_bound(tmp_path):
    w, x = RANDOM.standard_normal((128, 64), np.float32), np.eye(128, dtype=np.float32)
    hlite.jax.export(lambda x: x @ w, x, path=tmp_path / "m.mlir")
    run = hlite.compile(hlite.load(tmp_path / "m.mlir"))
    run.save(tmp_path / "m.hlite")
    assert_equal(hlite.open(tmp_path / "m.hlite")(x), w)
    rounded = run.bind({}, quantize="int8")(x)
    assert 0 < relative_error(rounded, w) < MOST_ERROR["int8"]
    for source in ("m.mlir", "m.hlite"):
        paths = [str(tmp_path / name) for name in (source, "q.hlite")]
        assert main(["pack", paths[0], "--quantize", "int8", "-o", paths[1]]) == 0
        assert_equal(hlite.open(paths[1])(x), rounded)
