"""One executable serves every shape of a module whose sizes are symbolic."""

import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hlite
import hlite.jax
from hlite.api import pipeline
from hlite.support import limits
from hlite.testing import assert_equal, assert_near
from subprocesses import run_python

RANDOM = np.random.default_rng(0)
PARAMS = {"b": RANDOM.random(5, np.float32), "w": RANDOM.random((3, 5), np.float32)}


def pooled(params, x, mask):
    return (jnp.tanh(x @ params["w"] + params["b"]) * mask[..., None]).sum(1) / x.shape[1]


def expected(x, mask):
    return (np.tanh(x @ PARAMS["w"] + PARAMS["b"]) * mask[..., None]).mean(1)


def inputs(batch, length):
    return RANDOM.random((batch, length, 3), np.float32), RANDOM.random((batch, length), np.float32)


@pytest.fixture(scope="module")
def text():
    batch, length = jax.export.symbolic_shape("batch, length", constraints=["length <= 40"])
    x = jax.ShapeDtypeStruct((batch, length, 3), np.float32)
    return hlite.jax.export(pooled, PARAMS, x, jax.ShapeDtypeStruct((batch, length), np.float32))


@pytest.fixture
def compiled_shapes(monkeypatch):
    shapes, compile_program = [], pipeline.compile_program

    def noting(module, settings):
        shapes.append(module.parameter_types[-1].dims)
        return compile_program(module, settings)

    monkeypatch.setattr(pipeline, "compile_program", noting)
    return shapes


def test_each_shape_is_compiled_once_and_gives_the_bits_of_a_fixed_module(text, compiled_shapes):
    run = hlite.compile(hlite.parse(text)).bind(PARAMS)
    for batch, length in [(1, 1), (2, 7), (1, 1), (3, 40), (2, 7)]:
        x, mask = inputs(batch, length)
        assert_near(run(x, mask=mask), expected(x, mask))
    assert compiled_shapes == [(1, 1), (2, 7), (3, 40)]
    fixed = hlite.parse(text, shapes={"batch": batch, "length": length})
    assert_equal(run(x, mask), hlite.compile(fixed).bind(PARAMS)(x, mask))


def test_the_plan_that_was_used_longest_ago_goes(text, compiled_shapes, monkeypatch):
    monkeypatch.setattr(limits, "MAX_KEPT_PLANS", 2)
    run = hlite.compile(hlite.parse(text))
    for length in (1, 2, 1, 3, 1, 2):
        run(PARAMS, *inputs(1, length))
    assert compiled_shapes == [(1, 1), (1, 2), (1, 3), (1, 2)]


def test_threads_may_meet_new_shapes_together(text):
    run = hlite.compile(hlite.parse(text)).bind(PARAMS)
    cases = [inputs(2, 1 + index % 5) for index in range(20)]
    with ThreadPoolExecutor(4) as pool:
        for case, result in zip(cases, pool.map(lambda case: run(*case), cases)):
            assert_near(result, expected(*case))


def test_some_sizes_may_be_settled_and_others_stay_open(text):
    module = hlite.parse(text, shapes={"batch": 2})
    assert str(module.parameter_types[2]) == "f32[2,length,3]"
    assert hlite.compile(module)(PARAMS, *inputs(2, 6)).shape == (2, 5)
    with pytest.raises(hlite.ArgumentError, match=r"expected f32\[2,length,3\]"):
        hlite.compile(module)(PARAMS, *inputs(3, 6))
    assert hlite.parse(text, shapes={"mask": "f32[4,9]"}).entry.root.shape.dims == (4, 5)
    with pytest.raises(hlite.ArgumentError, match=r"(?s)'rows'.*batch, length"):
        hlite.parse(text, shapes={"rows": 2})


def test_a_size_may_be_an_expression():
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 2*n + 1, floordiv(n, 2)"), np.float32)
    module = hlite.parse(hlite.jax.export(jnp.sin, x), shapes={"n": 5})
    assert module.entry.root.shape.dims == (5, 11, 2)


WRONG_CALLS = {
    "constraint": (inputs(1, 41), hlite.ShapeError, "length <= 40"),
    "disagreement": ((inputs(1, 4)[0], inputs(1, 5)[1]), hlite.ShapeError, r"mask is f32\[1,4\]"),
    "rank": (inputs(1, 4)[::-1], hlite.ArgumentError, "parameter 2 is x"),
    "type": ((inputs(1, 4)[0], np.ones((1, 4))), hlite.ArgumentError, "astype"),
    "no_array": ((inputs(1, 4)[0], "mask"), hlite.ArgumentError, "parameter 3 is mask"),
}


@pytest.mark.parametrize("name", WRONG_CALLS)
def test_wrong_calls(text, name):
    arguments, kind, message = WRONG_CALLS[name]
    with pytest.raises(kind, match=message) as caught:
        hlite.compile(hlite.parse(text)).bind(PARAMS)(*arguments)
    assert "the signature is jit_pooled(x: f32[" in str(caught.value)


def test_binding_an_open_parameter_settles_its_sizes(text):
    x, mask = inputs(2, 3)
    run = hlite.compile(hlite.parse(text)).bind({"params": PARAMS, "mask": mask})
    assert "x: f32[2,3,3]" in repr(run)
    assert_near(run(x), expected(x, mask))


def test_it_pickles_and_evaluates_and_says_what_needs_sizes(text):
    module, (x, mask) = hlite.parse(text), inputs(2, 3)
    run = pickle.loads(pickle.dumps(hlite.compile(module).bind(PARAMS)))
    assert_near(run(x, mask), expected(x, mask))
    assert_near(hlite.evaluate(module, PARAMS, x, mask), expected(x, mask))
    assert str(module) == text
    with pytest.raises(hlite.ShapeError, match=r"shapes=\{'batch': 8, 'length': 8\}"):
        hlite.random_arguments(module)


def test_the_weights_go_with_the_executable(text):
    run = hlite.compile(hlite.parse(text)).bind(PARAMS)
    run(*inputs(1, 2))
    weights = weakref.ref(run._settings.weights[1].arrays[0].base)
    del run
    assert weights() is None


def test_shapes_do_not_repeat_each_other_s_random_numbers():
    run = hlite.compile(
        hlite.parse("""
        func.func @main(%x: tensor<?xf32>) -> tensor<4xf32> {
          %a = stablehlo.constant dense<0.0> : tensor<f32>
          %b = stablehlo.constant dense<1.0> : tensor<f32>
          %n = stablehlo.constant dense<4> : tensor<1xi64>
          %r = stablehlo.rng %a, %b, %n, distribution = UNIFORM
              : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<4xf32>
          return %r : tensor<4xf32>
        }""")
    )
    assert len({run(np.zeros(size, np.float32)).tobytes() for size in (1, 2, 1)}) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_ten_shapes_take_the_memory_of_one(tmp_path):
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 1000"), np.float32)
    aligned, ragged = (jax.ShapeDtypeStruct((1000, n), np.float32) for n in (2048, 2001))
    hlite.jax.export(lambda x, v, w: (x @ v, x @ w), x, aligned, ragged, path=tmp_path / "m.mlir")
    script = f"""
        import os, numpy as np, hlite
        def held():
            pages = int(open("/proc/self/statm").read().split()[1])
            return pages * os.sysconf("SC_PAGESIZE") // 10**6
        run = hlite.compile(hlite.load({str(tmp_path / "m.mlir")!r}))
        v, w = np.ones((1000, 2048), "f"), np.ones((1000, 2001), "f")
        run(np.ones((1, 1000), "f"), v, w)
        before, run = held(), run.bind({{"v": v, "w": w}})
        for rows in (1, 2, 3, 8, 16, 31, 33, 50, 64, 100):
            assert run(np.ones((rows, 1000), "f"))[1][-1, -1] == 1000
        print(held() - before)
    """
    # Each weight takes 8 MB. Only the one that does not fill its panels has a second copy.
    assert int(run_python(script)) < 3 * 8 + 7
