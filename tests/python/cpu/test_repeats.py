"""Steps that repeat an earlier one are encoded once, and those that nearly do are told apart."""

import numpy as np
import pytest

import hlite
from hlite.cpu import plan
from hlite.cpu.repeats import FEWEST_STEPS
from modules import traced

LAYERS, WIDTH = FEWEST_STEPS, 40
RANDOM = np.random.default_rng(0)
SHUFFLES = [np.eye(WIDTH, dtype=np.int32)[RANDOM.permutation(WIDTH)] for _ in range(LAYERS)]
BIASES = RANDOM.integers(-9, 9, (LAYERS, WIDTH), np.int32)
TABLE = RANDOM.integers(2, 9, 2000, np.int32)


def add_bias(b, x, layer):
    return x + b.broadcast(BIASES[layer].astype("f"), x.dims, [1])


def spread(b, x, at):
    """One element of a large constant, for every element of x."""
    return b.broadcast(b.reshape(b.slice(b.constant(TABLE), [at], [at + 1]), []), x.dims)


# name: (type, a layer's end in hlite, and in NumPy)
ENDINGS = {
    "own_bias": ("f32", add_bias, lambda x, i: x + BIASES[i]),
    "own_bound": ("f32", lambda b, x, i: b.minimum(x, 90 - i), lambda x, i: np.minimum(x, 90 - i)),
    "own_divisor": ("s32", lambda b, x, i: x % (99 - i), lambda x, i: np.fmod(x, 99 - i)),
    "divisor_in_table": (
        "s32",
        lambda b, x, i: x * 7 / spread(b, x, i),
        lambda x, i: np.trunc(x * 7 / TABLE[i]),
    ),
    "own_order": (
        "s32",
        lambda b, x, i: x - 3 if i % 2 else 3 - x,
        lambda x, i: x - 3 if i % 2 else 3 - x,
    ),
    "own_strides": (
        "s32",
        lambda b, x, i: x + (b.transpose(x, [1, 0]) if i % 2 else b.reverse(x, [i % 4 // 2])),
        lambda x, i: x + (x.T if i % 2 else np.flip(x, i % 4 // 2)),
    ),
}


def layers(name):
    dtype, ending, _ = ENDINGS[name]

    def function(b, x):
        for layer, shuffle in enumerate(SHUFFLES):
            x = ending(b, x @ b.constant(shuffle).astype(dtype), layer)
        return x

    return traced(function, f"{dtype}[{WIDTH},{WIDTH}]")


@pytest.mark.parametrize("name", ENDINGS)
def test_each_layer_keeps_what_is_its_own(name):
    dtype, _, ending = ENDINGS[name]
    x = expected = np.random.default_rng(1).integers(0, 100, (WIDTH, WIDTH))
    for layer, shuffle in enumerate(SHUFFLES):
        expected = ending(expected @ shuffle, layer)
    actual = hlite.compile(layers(name))(x.astype({"f32": np.float32, "s32": np.int32}[dtype]))
    np.testing.assert_array_equal(actual, expected)


def test_equal_layers_are_encoded_once(monkeypatch):
    encoded, encode = [], plan.encode_epilogue
    monkeypatch.setattr(plan, "encode_epilogue", lambda x: encoded.append(x) or encode(x))
    hlite.compile(layers("own_bias"))
    assert len(encoded) == 1


@pytest.mark.parametrize("zero_points", [(96,), (), (96, 96)], ids=["columns", "one", "each"])
def test_layers_of_coded_weights_keep_their_own_codes_and_factors(zero_points):
    random = np.random.default_rng(2)
    x = random.integers(-3, 3, (4, 96)).astype("f")
    codes = random.integers(-9, 9, (4, 96, 96), np.int8)
    zeros = random.integers(-5, 5, (4, *zero_points)).astype("f")

    def function(b, x):
        axes = range(2 - len(zero_points), 2)
        return tuple(
            x @ (b.constant(own).astype("f32") - b.broadcast(zero, own.shape, axes))
            for own, zero in zip(codes, zeros)
        )

    for actual, own, zero in zip(hlite.compile(traced(function, x))(x), codes, zeros, strict=True):
        np.testing.assert_array_equal(actual, x @ (own - zero))
