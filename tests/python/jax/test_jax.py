"""`hlite.jax.jit` and `hlite.jax.export`."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from safetensors.numpy import save_file

import hlite
from hlite.cli import main
from hlite.jax import export, jit

X = np.float32([1, 2, 3])


def test_pytrees_keywords_and_closed_over_constants():
    table = np.arange(300, dtype=np.float32)

    @jit
    def function(pair, unused, *, scale):
        return {"sum": (pair["a"] + pair["b"][0]) * scale, "more": [None, jnp.sum(table * scale)]}

    result = function({"a": X, "b": (jnp.asarray(X),)}, X, scale=2)
    assert result["more"] == [None, 2 * table.sum()]
    np.testing.assert_array_equal(result["sum"], 4 * X, strict=True)


@pytest.mark.parametrize("result", [None, (), (1.0,), 1.0])
def test_few_results(result):
    assert jit(lambda: result)() == result


def test_types_are_promoted_as_in_jax():
    add = jit(lambda x, y: x + y)
    assert add(X.astype(np.float16), 1.0).dtype == np.float16
    assert add(X.astype(np.float16), np.float32(1)).dtype == np.float32
    assert add(X.astype(np.float64), 1).dtype == np.float32
    with jax.enable_x64():
        assert add(X.astype(np.float64), 1).dtype == np.float64


def test_it_traces_once_for_each_shape_and_static_value():
    traces = []

    @jit(static_argnames="count")
    def repeat(x, count):
        traces.append((x.shape, count))
        return jnp.tile(x, count)

    sizes = [
        repeat(X, 2).size,
        repeat(X + 1, 2).size,
        repeat(X[:1], 2).size,
        repeat(X, count=3).size,
    ]
    assert sizes == [6, 6, 2, 9]
    assert traces == [((3,), 2), ((1,), 2), ((3,), 3)]


@pytest.mark.parametrize("implementation", ["threefry2x32", "rbg"])
def test_keys_go_in_and_out(implementation):
    def draw(key):
        key, other = jax.random.split(key)
        return key, jax.random.uniform(other, (5,))

    key = jax.random.key(7, impl=implementation)
    (new_key, values), (expected_key, expected) = jit(draw)(key), jax.jit(draw)(key)
    assert new_key == expected_key
    np.testing.assert_array_equal(values, expected)


def test_gradient_of_an_integer():
    gradients = jit(jax.grad(lambda x, n: x * n, (0, 1), allow_int=True))(2.0, 3)
    assert (gradients[0], gradients[1].dtype) == (3, jax.dtypes.float0)


def test_xla_compiles_nothing(caplog):
    key = jax.random.key(0)
    with jax.log_compiles():
        jit(lambda key, x: (jax.random.fold_in(key, 1), jnp.cos(x)))(key, X)
        assert "XLA compilation" not in caplog.text
        jax.jit(lambda x: jnp.cos(x) + 1)(X)
        assert "XLA compilation" in caplog.text


@pytest.mark.parametrize("transform", [jax.grad, jax.jit, lambda f: lambda x: jax.vmap(f)(x[None])])
def test_it_becomes_a_part_of_an_outer_trace(transform):
    def inner(x, power):
        return (x**power).sum()

    expected = transform(lambda x: inner(x, 2))(X)
    passed = transform(lambda x: jit(inner, static_argnames="power")(x, 2))(X)
    closed_over = transform(lambda x: jit(lambda: inner(x, 2))())(X)
    np.testing.assert_array_equal([passed, closed_over], [expected] * 2)


def test_callbacks(capsys):
    @jit
    def function(x):
        jax.debug.print("first {}", x[0], ordered=True)
        x = jax.pure_callback(lambda x: x[::-1], x, x)
        jax.debug.print("then {}", x[0], ordered=True)
        return x

    np.testing.assert_array_equal(function(X), X[::-1])
    assert capsys.readouterr().out == "first 1.0\nthen 3.0\n"
    with pytest.raises(hlite.ExecutionError) as raised:
        jit(lambda x: jax.pure_callback(lambda x: {}["absent"], x, x))(X)
    assert isinstance(raised.value.__cause__, KeyError)


def test_donation():
    @jit(donate_argnames="state")
    def step(change, state):
        jax.debug.callback(lambda: None, ordered=True)
        return {"w": state["w"] + change}

    change, first, second = np.ones((3, 1000), np.float32)
    assert np.shares_memory(step(change, {"w": first})["w"], first)
    assert np.shares_memory(step(change=change, state={"w": second})["w"], second)
    assert (change == 1).all() and (first == 2).all() and (second == 2).all()


def test_an_error_names_the_line():
    def function(x):
        return jax.ffi.ffi_call("my_kernel", x)(x)

    with pytest.raises(hlite.UnsupportedError, match="my_kernel") as raised:
        jit(function)(X)
    assert raised.value.place == f"{__file__}:{function.__code__.co_firstlineno + 1}"


def test_bad_arguments():
    with pytest.raises(hlite.ArgumentError, match="static_argnums"):
        jit(lambda name: 1)("text")
    with pytest.raises(hlite.ArgumentError, match="hashed"):
        jit(lambda items: 1, static_argnums=0)([1])


def test_export_keeps_and_names_every_argument(tmp_path):
    path = tmp_path / "model.mlir"
    export(lambda params, x: params["w"][1] * x, {"w": [X, X], "b": X}, X, path=path)
    assert hlite.load(path).parameter_names == (
        "params['b']",
        "params['w'][0]",
        "params['w'][1]",
        "x",
    )
    script = f"""
import sys
sys.modules["jax"] = sys.modules["jaxlib"] = None
import hlite, numpy
print(hlite.compile(hlite.load({str(path)!r}))(*[numpy.float32([1, 2, 3])] * 4))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[1. 4. 9.]\n"


@pytest.mark.parametrize("name", ["params['w'][1]", "params.w.1", "params/w/1", "w.1"])
def test_a_path_may_be_spelled_many_ways(name):
    assert hlite.parse(export(lambda params: 0, {"w": [X, X], "b": X})).parameter_index(name) == 2


def test_a_whole_path_wins_over_a_partial_one_and_a_tie_is_an_error():
    module = hlite.parse(export(lambda a, b, x: 0, {"x": X, "w": X}, {"w": X}, X))
    assert module.parameter_index("x") == 3
    with pytest.raises(hlite.ArgumentError, match="several parameters"):
        module.parameter_index("w")


def test_the_command_binds_by_name_and_takes_shapes_from_its_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weights = {"dense.bias": X.astype(jnp.bfloat16), "dense.scale": (2 * X).astype(jnp.bfloat16)}
    x = np.ones((5, 3), jnp.bfloat16)
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 3"), x.dtype)

    def model(params, x):
        return (x * params["dense.scale"] - params["dense.bias"]).astype(np.float32)

    export(model, weights, batch, path="model.mlir")
    save_file(weights | {"step": np.zeros(1)}, "weights.safetensors")
    np.savez("x.npz", x=x)
    assert main(["run", "model.mlir", "x.npz", "weights.safetensors", "-o", "out.npy"]) == 0
    np.testing.assert_array_equal(np.load("out.npy"), np.tile(X, (5, 1)))


def _mixed(x):
    return x.astype(np.int32) + x


SETTINGS = {
    # name: (value, function)
    "jax_random_seed_offset": (3, lambda x: jax.random.uniform(jax.random.key(x.size), (2,))),
    "jax_threefry_partitionable": (False, lambda x: jax.random.bits(jax.random.key(1), (3,))),
    "jax_numpy_rank_promotion": ("raise", lambda x: x[None] + x),
    "jax_numpy_dtype_promotion": ("strict", _mixed),
    "jax_debug_nans": (True, lambda x: jnp.log(-x)),
    "jax_debug_infs": (True, lambda x: x + np.inf),
    "jax_no_execution": (True, lambda x: x + 1),
    "jax_disable_jit": (True, lambda x: isinstance(x, jax.core.Tracer)),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_that_changes_later_is_followed(name):
    def outcome(function):
        try:
            return str(np.asarray(function(X)))
        except (ValueError, FloatingPointError, RuntimeError):
            return "raises"

    value, function = SETTINGS[name]
    ours, original = jit(function), getattr(jax.config, name)
    before = outcome(ours)
    jax.config.update(name, value)
    try:
        assert outcome(ours) == outcome(jax.jit(function)) != before
    finally:
        jax.config.update(name, original)


@pytest.mark.parametrize("write", [export, hlite.jax.partition])
@pytest.mark.parametrize("folder, expected", [("", "módels/net.py"), ("/", "net.py")])
def test_text_holds_no_absolute_path(tmp_path, monkeypatch, write, folder, expected):
    monkeypatch.chdir(tmp_path / folder)
    scope, file = {"jnp": jnp}, str(tmp_path / "módels" / "net.py")
    exec(compile("\ndef net(x): return jnp.cos(x)", file, "exec"), scope)
    text = write(scope["net"], X)
    assert '"/' not in text
    sources = {x.source[1:] for each in hlite.parse(text).computations for x in each.instructions}
    assert (expected, 2) in sources


@pytest.mark.parametrize("write", [export, hlite.jax.partition])
def test_text_holds_a_large_array_that_was_closed_over(write):
    table = np.random.default_rng(0).random((2000, 3), np.float32)
    module = hlite.parse(write(lambda x: x * jnp.asarray(table), X[None]))
    np.testing.assert_array_equal(hlite.evaluate(module, X[None]), X * table)


def test_a_value_kept_alive_for_nothing():
    def function(x):
        jax.lax.dce_sink(jnp.cos(x), prevent_mlir_dce=True)
        return -x

    assert "dce_sink" in export(function, X)
    np.testing.assert_array_equal(jit(function)(X), -X)
