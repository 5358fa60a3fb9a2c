"""Symbolic sizes, quantized weights and .hlite files on the GPU."""

import jax
import numpy as np

import hlite
import hlite.jax
from cuda_cases import needs_device
from hlite.cuda import DeviceArray, program
from hlite.testing import assert_near

pytestmark = needs_device

W = np.random.default_rng(0).standard_normal((128, 64), np.float32)


def test_a_file_runs_any_shape_on_one_copy_of_its_decoded_weights(tmp_path, monkeypatch):
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 128"), np.float32)
    module = hlite.parse(hlite.jax.export(lambda w, x: x @ w, W, rows))
    for device in ("cpu", "cuda"):
        run = hlite.compile(module, device=device).bind({"w": W}, quantize="int4")
        run.save(tmp_path / device, shapes=[{"rows": 2}])
    assert (tmp_path / "cpu").read_bytes() == (tmp_path / "cuda").read_bytes()

    uploaded, upload = [], program.upload
    monkeypatch.setattr(program, "upload", lambda x: uploaded.append(x.nbytes) or upload(x))
    on_cpu, on_gpu = hlite.open(tmp_path / "cpu"), hlite.open(tmp_path / "cpu", device="cuda")
    for count in (2, 5):
        x = W.T[:count]
        assert_near(on_gpu(x=x), on_cpu(x), atol=1e-3)
    there = on_gpu.on_device(x)
    assert type(there) is DeviceArray and uploaded.count(W.nbytes) == 1
    assert_near(np.asarray(there), on_cpu(x), atol=1e-3)
