"""Arguments by keyword and in pytrees, checkpoints for `bind`, and results in their structure."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np
import pytest

import hlite
import hlite.jax
from hlite.ir.calling import DROPPED, Calling
from hlite.testing import assert_equal


class Layer(NamedTuple):
    w: Any
    b: Any


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class State:
    steps: Any


A, B, C, D, X, Y = (np.float32([1, 2]) * 10**power for power in range(6))
PARAMS = {"layers": [Layer(A, B), Layer(C, D)]}
CACHE = [X, Y]
STATE = State(np.int32(3))
FLAT = (A, B, C, D, X, Y, STATE.steps)
CHECKPOINT = {"layers.0.w": A, "layers.0.b": B, "layers/1/w": C, "layers.1.b": D, "unused": A}


def step(params, cache, nothing, state):
    first, second = params["layers"]
    total = first.w + 2 * first.b + 3 * second.w + 4 * second.b + 5 * cache[0] + 6 * cache[1]
    return {"total": total, "cache": [cache[0] + 1, cache[1] + 1], "state": State(state.steps + 1)}


EXPECTED = step(PARAMS, CACHE, None, STATE)


@pytest.fixture(scope="module")
def module():
    return hlite.parse(hlite.jax.export(step, PARAMS, CACHE, None, STATE))


CALLS = {
    "flat": (FLAT, {}),
    "as_exported": ((PARAMS, CACHE, None, STATE), {}),
    "by_keyword": ((), {"state": STATE, "cache": CACHE, "params": PARAMS, "nothing": None}),
    "mixed": ((A, B, C, D, CACHE), {"state": {"steps": 3}}),
    "checkpoint": ((CHECKPOINT, X, Y, 3), {}),
    "one_dictionary": (({"params": PARAMS, "cache": CACHE, "state": STATE},), {}),
}


@pytest.mark.parametrize("name", CALLS)
def test_calls(module, name):
    arguments, keywords = CALLS[name]
    results = hlite.compile(module)(*arguments, **keywords)
    assert_equal(results, tuple(map(np.asarray, jax.tree.leaves(EXPECTED))))


WRONG_CALLS = {
    "missing_leaf": (({"layers": [Layer(A, B)]}, CACHE, STATE), {}, r"Missing: .*\[1\]\.w, "),
    "missing_argument": ((PARAMS, CACHE), {}, "Missing: state.steps"),
    "too_many": ((PARAMS, CACHE, STATE, A), {}, "Expected 7 arguments, but got 8"),
    "twice": ((PARAMS, CACHE, STATE), {"cache": CACHE}, r"cache\[0\] is given twice"),
    "unknown": ((PARAMS, CACHE), {"sate": STATE}, "no parameter named 'sate'"),
    "leaf_shape": ((PARAMS, [X, Y[:1]], STATE), {}, r"parameter 5 is cache\[1\]"),
}


@pytest.mark.parametrize("name", WRONG_CALLS)
def test_wrong_calls(module, name):
    arguments, keywords, message = WRONG_CALLS[name]
    with pytest.raises(hlite.ArgumentError, match=message) as caught:
        hlite.compile(module)(*arguments, **keywords)
    assert "jit_step(params: 4 arrays, cache[0]: f32[2], " in str(caught.value)


def test_keys_that_differ_only_in_punctuation_are_not_mixed_up():
    state = {"y": A, "y'": B, "z": C}

    def compiled(function):
        return hlite.compile(hlite.parse(jax.jit(function).lower(state).as_text(debug_info=True)))

    both = compiled(lambda state: state["y"] - state["y'"])
    one = compiled(lambda state: -state["y"])
    for run, given in (both, state), (both, {"y": A, "z": C}), (one, state):
        with pytest.raises(hlite.ArgumentError, match="differ only in punctuation"):
            run(given)
    assert_equal(one(A), -A)
    assert_equal(one({"y": A, "z": C, "z'": D}), -A)


@pytest.mark.parametrize(
    "weights", [CHECKPOINT, PARAMS, {"params": PARAMS}, {"params.layers": PARAMS["layers"]}]
)
def test_bind_takes_checkpoints_and_subtrees(module, weights):
    run = hlite.compile(module).bind(weights)
    assert_equal(run(CACHE, state=STATE)[-1], EXPECTED["total"])


def test_bind_refuses_what_would_be_lost(module):
    run = hlite.compile(module)
    with pytest.raises(hlite.ArgumentError, match="no parameter named 'weights'"):
        run.bind({"weights": PARAMS})
    with pytest.raises(hlite.ArgumentError, match="given twice"):
        run.bind({"params": PARAMS, "layers.0.w": B})
    with pytest.raises(hlite.ArgumentError, match="bound already"):
        run.bind({"layers.0.w": A})(PARAMS, CACHE, STATE)


def test_donate_takes_a_subtree():
    def clear_first(x, cache):
        return [each.at[0].set(0) for each in (x, *cache)]

    module = hlite.parse(hlite.jax.export(clear_first, A, CACHE))
    x, *cache = arrays = [A.copy(), X.copy(), Y.copy()]
    results = hlite.compile(module, donate="cache")(x, cache)
    assert list(map(np.shares_memory, arrays, results)) == [False, True, True]


def test_results_come_in_their_structure_when_asked(module):
    result = hlite.compile(module, structured=True)(*FLAT)
    assert list(result) == ["cache", "state", "total"]
    assert_equal(result["cache"], (X + 1, Y + 1))
    assert_equal(result["state"], (np.int32(4),))
    with pytest.raises(hlite.UnsupportedError, match="structure"):
        hlite.compile(hlite.parse("ENTRY e { x = f32[] parameter(0) }"), structured=True)


def test_an_export_takes_the_arguments_that_it_dropped():
    module = hlite.parse(hlite.jax.export(lambda x, y: x - y, X, Y))
    module.calling = Calling((DROPPED, 0), {"y": 1, "extra": DROPPED}, {"difference": [0, None]})
    for result in (hlite.compile(module)(A, X, y=Y, extra=B), hlite.compile(module)(X, Y)):
        assert result["difference"][1] is None
        assert_equal(result["difference"][0], X - Y)


def test_a_list_is_never_taken_apart_for_a_name_that_xla_numbered():
    run = hlite.compile(hlite.parse("ENTRY e { x.1 = f32[] parameter(0) }"))
    with pytest.raises(hlite.ArgumentError, match="a list"):
        run([1.0, 2.0])
