"""Models on the GPU: symbolic sizes, narrow weights, .hlite files, and what runs on the host."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hlite
import hlite.jax
import shipped_model
from cuda_cases import needs_device
from hlite.cuda import DeviceArray, program
from hlite.testing import assert_equal, assert_near
from modules import traced
from products import small_integers
from stablehlo_texts import QUANTIZED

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


def test_a_model_with_bound_weights_and_a_donated_state():
    run = hlite.compile(hlite.parse(shipped_model.text()), device="cuda", donate="total")
    results = run.bind(shipped_model.WEIGHTS)(*shipped_model.arguments(3))
    assert_near(results, shipped_model.expected(3), atol=1e-4)


def test_each_shape_draws_its_own_random_numbers():
    module = hlite.parse("""func.func @main(%x: tensor<?xf32>) -> tensor<4xf32> {
        %low = stablehlo.constant dense<0.0> : tensor<f32>
        %high = stablehlo.constant dense<1.0> : tensor<f32>
        %dims = stablehlo.constant dense<4> : tensor<1xi64>
        %r = stablehlo.rng %low, %high, %dims, distribution = UNIFORM
            : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<4xf32>
        return %r : tensor<4xf32> }""")
    draw = hlite.compile(module, device="cuda")
    assert len(np.unique([draw(np.zeros(size, np.float32)) for size in (1, 2)])) == 8


def test_narrow_weights_bound_and_passed():
    rng = np.random.default_rng(0)
    types = ["bf16", "f8e4m3fn", "f4e2m1fn", "s8", "s4", "u2"]
    weights = [small_integers(rng, (128, 64), each) for each in types]
    x, scales = small_integers(rng, (3, 128)), small_integers(rng, (64,)) / 4

    def layers(b, x, scales, *weights):
        return [x @ (w.astype("f32") * b.broadcast(scales, w.dims)) for w in weights]

    run = hlite.compile(traced(layers, x, scales, *weights), device="cuda")
    expected = tuple(x @ (w.astype(np.float32) * scales) for w in weights)
    assert_near(run(x, scales, *weights), expected, atol=0, rtol=0)
    assert_near(run.bind(dict(enumerate([scales, *weights], 1)))(x), expected, atol=0, rtol=0)


def test_integer_and_ragged_dots():
    rng = np.random.default_rng(0)
    x, w = small_integers(rng, (20, 96), "s8"), small_integers(rng, (2, 96, 48), "s4")
    sizes = np.int32([7, 11])

    def products(b, x, w, sizes):
        ragged = b.ragged_dot(x.astype("bf16"), w.astype("bf16"), sizes, dtype="f32")
        return b.dot(x, w[0].astype("s8"), dtype="s32"), ragged

    dense = x.astype(np.int32) @ w.astype(np.int32)
    grouped = np.concatenate([dense[0, :7], dense[1, 7:18], np.zeros((2, 48))], dtype=np.float32)
    run = hlite.compile(traced(products, x, w, sizes), device="cuda")
    assert_near(run(x, w, sizes), (dense[0], grouped), atol=0, rtol=0)


def test_quantized_types():
    module, x = hlite.parse(QUANTIZED), np.float32([[1.1, -2, 3], [-30, 0.3, 50]])
    assert_equal(hlite.compile(module, device="cuda")(x), hlite.evaluate(module, x))


def test_the_linear_algebra_of_an_export_for_the_cpu():
    def routines(a):
        return (
            jnp.linalg.solve(a.T, a[0]),
            jnp.linalg.cholesky(a @ a.T),
            jnp.linalg.qr(a[:, ::2])[1],
            jnp.linalg.svdvals(a),
            jnp.abs(jnp.linalg.eigh(a)[1]),
            jax.lax.linalg.tridiagonal_solve(a[1], a.diagonal(), a[2], a),
        )

    a = W[:9, :9] + 9 * np.eye(9, dtype=np.float32)
    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.jit(routines)(a)
    text = jax.export.export(jax.jit(routines), platforms=["cpu"])(a).mlir_module()
    assert_near(hlite.compile(hlite.parse(text), device="cuda")(a), expected, atol=1e-4)


def test_what_cannot_run_is_refused_by_name():
    calling = jax.jit(lambda x: jax.pure_callback(np.sin, x, x)).lower(W).as_text()
    with pytest.raises(hlite.UnsupportedError, match="calls back into the Python process"):
        hlite.compile(hlite.parse(calling), device="cuda")
    solving = jax.export.export(jax.jit(jnp.linalg.inv), platforms=["cuda"])(W[:4, :4])
    with pytest.raises(hlite.UnsupportedError, match=r"cusolver_getrf.*\nfix: export with"):
        hlite.compile(hlite.parse(solving.mlir_module()), device="cuda")
    with pytest.raises(hlite.UnsupportedError, match="replicas run only on the CPU"):
        hlite.run_replicas(traced(lambda b, x: b.all_reduce(x, b.add), W), [[W]] * 2, device="cuda")
