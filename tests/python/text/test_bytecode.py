"""StableHLO's bytecode and serialized exports, as jaxlib writes them."""

import contextlib
import dataclasses
import io
import pickle
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hlite
from serializing import BUSY_ARGUMENTS, REFUSALS, VERSIONS, busy_function, exported, serialized
from stablehlo_texts import OPS, QUANTIZED, function, op_text
from subprocesses import run_python

X = BUSY_ARGUMENTS[0]


def assert_same_trees(actual, expected):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for each in zip(jax.tree.leaves(actual), jax.tree.leaves(expected)):
        np.testing.assert_allclose(*each, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("version", VERSIONS)
def test_written_ops_give_their_values_in_every_encoding(version):
    count = 0
    for name, (_, arguments, expected) in OPS.items():
        try:
            data = serialized(op_text(name), version)
        except REFUSALS:
            continue
        np.testing.assert_allclose(hlite.evaluate(hlite.parse(data), *arguments), expected, 1e-6)
        count += 1
    assert count > len(OPS) // 2


@pytest.mark.parametrize("version", VERSIONS[4:])
def test_a_whole_program_agrees_with_jax(version):
    text = busy_function.lower(*BUSY_ARGUMENTS).as_text()
    results = hlite.compile(hlite.parse(serialized(text, version)))(*BUSY_ARGUMENTS)
    assert_same_trees(list(results), jax.tree.leaves(busy_function(*BUSY_ARGUMENTS)))


def test_an_export_runs_from_its_file_with_no_jax(tmp_path):
    (tmp_path / "busy").write_bytes(exported(busy_function, *BUSY_ARGUMENTS))
    (tmp_path / "in").write_bytes(pickle.dumps(BUSY_ARGUMENTS))
    run_python(f"""
        import os, pickle, sys
        sys.modules["jax"] = sys.modules["jaxlib"] = None
        import hlite
        os.chdir({str(tmp_path)!r})
        results = hlite.compile(hlite.load("busy"))(*pickle.load(open("in", "rb")))
        pickle.dump(results, open("out", "wb"))
    """)
    expected = busy_function(*BUSY_ARGUMENTS)
    assert_same_trees(pickle.loads((tmp_path / "out").read_bytes()), expected)


def test_an_export_keeps_its_trees_its_keywords_and_its_symbolic_sizes():
    def model(weights, x, *, scale):
        return {"y": [x @ weights["w"] * scale, None]}

    weights = {"unused": X[0], "w": X.T}
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2*b, 4"), np.float32)
    module = hlite.parse(exported(model, weights, rows, scale=np.float32(0)))
    run = hlite.compile(pickle.loads(pickle.dumps(module)))
    for x in X[:2], np.tile(X, (2, 1)):
        assert_same_trees(run(weights, x, scale=np.float32(3)), model(weights, x, scale=3))
    with pytest.raises(hlite.Error, match="2\\*b"):
        run(weights, X, scale=np.float32(3))


def test_arguments_that_an_export_dropped_are_still_taken():
    run = hlite.compile(hlite.parse(exported(lambda unused, x: x[1] * 2, X, [X[0], X[1]])))
    np.testing.assert_array_equal(run(X, [X[0], X[1]]), 2 * X[1])


def test_an_export_for_several_platforms_takes_the_branch_of_the_cpu():
    def which(x):
        return jax.lax.platform_dependent(x, cpu=lambda x: x + 1, default=lambda x: x - 1)

    data = exported(which, X, platforms=["tpu", "cpu", "cuda"])
    np.testing.assert_array_equal(hlite.compile(hlite.parse(data))(X), X + 1)


@pytest.mark.parametrize("arguments", [(), (X,)])
def test_several_platforms_need_a_module_that_chooses(arguments):
    export = jax.export.export(jax.jit(lambda *xs: sum(xs, 1.0)), platforms=["cpu"])(*arguments)
    data = dataclasses.replace(export, platforms=("cpu", "tpu")).serialize()
    with pytest.raises(hlite.ParseError, match=r"damaged.*number of a platform"):
        hlite.parse(data)


def test_wrapped_chlo_ops_run_as_themselves():
    module = hlite.parse(exported(lambda x: jax.lax.top_k(jnp.arcsinh(x), 2), X))
    opcodes = {each.opcode for c in module.computations for each in c.instructions}
    assert "topk" in opcodes
    assert not opcodes & {"sort", "log"}


@pytest.mark.parametrize("size", [1, 7, 8, 9, 17])
@pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])
def test_packed_booleans(size, version):
    for mask in np.ones(size, bool), np.zeros(size, bool), np.arange(size) % 3 == 0:
        body = f"%r = stablehlo.constant dense<{str(mask.tolist()).lower()}> : $R"
        data = serialized(function(body, f"tensor<{size}xi1>"), version)
        np.testing.assert_array_equal(hlite.evaluate(hlite.parse(data)), mask)


def test_quantized_types_are_those_of_the_text():
    arguments = np.array([[1, -2, 0.3], [0.1, 9, -0.6]], np.float32)
    expected = hlite.evaluate(hlite.parse(QUANTIZED), arguments)
    assert_same_trees(hlite.evaluate(hlite.parse(serialized(QUANTIZED)), arguments), expected)


def test_a_sharded_export_has_the_shardings_of_its_text():
    mesh, halves = jax.sharding.AbstractMesh((2, 2), ("i", "j")), jax.P("j", "i")
    x = np.arange(16, dtype=np.float32).reshape(4, 4)
    sums = jax.shard_map(
        lambda x: jax.lax.psum(x, "j"), mesh=mesh, in_specs=halves, out_specs=jax.P(None, "i")
    )
    given = jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=jax.NamedSharding(mesh, halves))
    export = jax.export.export(jax.jit(sums), platforms=["cpu"])(given)
    from_text, from_bytes = hlite.parse(export.mlir_module()), hlite.parse(export.serialize())
    calls = [
        [
            (x.op.target, x.op.backend_config)
            for c in m.computations
            for x in c.instructions
            if x.opcode == "custom-call"
        ]
        for m in (from_text, from_bytes)
    ]
    assert calls[0] == calls[1] != []
    assert from_bytes.needs_partitioning


@pytest.mark.skipif(int(VERSIONS[-1].split(".")[1]) < 27, reason="this jaxlib lacks these ops")
def test_the_ops_of_the_newest_versions():
    numbers = "#stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>"
    body = f"""%0 = stablehlo.exp2 %a : $A
    %1 = stablehlo.log2 %0 : $A
    %2 = stablehlo.fma %0, %1, %a : $A
    %less = stablehlo.compare LT, %a, %2, WEAKORDER : ($A, $A) -> tensor<3x4xi1>
    %3 = stablehlo.select %less, %2, %0 : tensor<3x4xi1>, $A
    %r = "stablehlo.dot_general"(%3, %a, %b) {{dot_dimension_numbers = {numbers},
      block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2>>}}
      : ($A, $A, $B) -> $R"""
    text = function(body, "tensor<3x3xf32>", "tensor<3x4xf32>", "tensor<3x1xf32>")
    chosen = np.where(X < 2**X * X + X, 2**X * X + X, 2**X)
    actual = hlite.evaluate(hlite.parse(serialized(text)), X, X[:, :1])
    np.testing.assert_allclose(actual, chosen * X[:, :1] @ X.T, rtol=1e-5)


def test_a_handler_gets_its_configuration_as_text():
    config = '{a = -3 : i8, "b c" = ["x\\0A", true], d = 2.5e+00 : f32, e = {f = 255 : ui8}}'
    attributes = f"{{backend_config = {config}, api_version = 4 : i32}}"
    body = f"%r = stablehlo.custom_call @f(%a) {attributes} : ($A) -> $R"
    module = hlite.parse(serialized(function(body, "tensor<f32>", "tensor<f32>")))
    assert module.entry.root.op.backend_config == config


def test_instructions_and_errors_name_the_line_that_made_them():
    body = '%r = stablehlo.einsum %a, %a, config = "aa,aa->" : ($A, $A) -> $R loc("model.py":7:1)'
    with pytest.raises(hlite.UnsupportedError, match=r"from model\.py:7"):
        hlite.parse(serialized(function(body, "tensor<f32>", "tensor<2x2xf32>")))
    root = hlite.parse(exported(lambda x: jax.lax.sin(x), X)).entry.root
    assert (root.source.file, root.source.op_name[-4:]) == (__file__, "/sin")


def test_what_is_newer_or_not_portable_is_refused():
    data = serialized(op_text("broadcast"))
    for changed, message in [
        (data.replace(b"broadcast_v1", b"broadcast_v7"), r"(?s)vhlo\.broadcast_v7.*upgrade hlite"),
        (data[:4] + bytes([7 * 2 + 1]) + data[5:], "version 7 of MLIR's bytecode"),
    ]:
        with pytest.raises(hlite.UnsupportedError, match=message):
            hlite.parse(changed)
    plain = io.BytesIO()
    jax.jit(jnp.sin).lower(X).compiler_ir().operation.write_bytecode(plain)
    with pytest.raises(hlite.UnsupportedError, match=r"(?s)not portable.*jax\.export"):
        hlite.parse(plain.getvalue())


def test_a_file_that_is_cut_short_is_refused_and_a_changed_one_fails_properly():
    export = bytes(exported(lambda x: {"y": jnp.cumsum(x)}, X))
    for data in serialized(QUANTIZED), export:
        for length in range(4, len(data) - 40, 7):
            with pytest.raises(hlite.Error, match=r"^f\.bin"):
                hlite.parse(data[:length], filename="f.bin")
        choose = random.Random(0)
        for _ in range(300):
            changed = bytearray(data)
            changed[choose.randrange(len(data))] = choose.randrange(256)
            with contextlib.suppress(hlite.Error):
                assert isinstance(hlite.parse(changed), hlite.Module)
