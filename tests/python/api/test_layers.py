"""A module with symbolic sizes compiles its repeated layers once, and keeps its bits."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hlite
import hlite.jax
from hlite.api import pipeline
from hlite.ir.flat import Layer
from hlite.testing import assert_equal, assert_near

WIDTH, HEADS, DEPTH = 96, 4, 4
RANDOM = np.random.default_rng(0)
ROWS = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("batch, length"), WIDTH), np.float32)


def normal(*dims):
    return RANDOM.standard_normal(dims, np.float32) * np.float32(dims[0] ** -0.5)


def new_weights(depth=DEPTH):
    return [
        {name: normal(WIDTH, WIDTH) for name in "qkvo"}
        | {"gain": normal(WIDTH), "bias": normal(WIDTH)}
        | {"codes": RANDOM.integers(-99, 99, (WIDTH, WIDTH), np.int8)}
        | {"zeros": RANDOM.integers(-9, 9, WIDTH, np.int8)}
        for _ in range(depth)
    ]


WEIGHTS = new_weights()


def normed(w, x):
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * (1 + w["gain"])


def attended(w, x, mask=True):
    q, k, v = ((normed(w, x) @ w[name]).reshape(*x.shape[:2], HEADS, -1) for name in "qkv")
    shares = jax.nn.softmax(jnp.where(mask, jnp.einsum("bqhd,bkhd->bhqk", q, k), -1e9))
    mixed = jnp.einsum("bhqk,bkhd->bqhd", shares, v).reshape(x.shape)
    return x + jax.nn.gelu(mixed @ w["o"].T + w["bias"], approximate=False)


def dense(w, x):
    return jnp.tanh(x @ w["q"] + w["bias"])


def stacked(layer):
    def model(weights, x):
        for w in weights:
            x = layer(w, x)
        return x

    return model


def causal(weights, x):
    mask = jnp.arange(x.shape[1]) <= jnp.arange(x.shape[1])[:, None]
    return stacked(lambda w, x: attended(w, x, mask))(weights, x)


def with_every_state(weights, x):
    states = [x[:, ::-1]]
    for w in weights:
        states.append(attended(w, states[-1]))
    return states[2], states[-1], jnp.stack(states)


def with_a_shared_matrix(weights, x):
    shared = weights[0]["k"].T * 2
    return stacked(lambda w, x: dense(w, x @ shared))(weights, x)


def with_a_moving_slice(weights, x):
    start = (x[0, 0, 0] > 0).astype(np.int32) * 7

    def layer(w, x):
        return dense(w, x) * jax.lax.dynamic_slice_in_dim(w["v"].ravel(), start, WIDTH)

    return stacked(layer)(weights, x)


def in_bf16(weights, x):
    narrow = jax.tree.map(lambda each: each.astype(jnp.bfloat16), (weights, x))
    return stacked(attended)(*narrow).astype(np.float32)


def with_codes(w, x):
    zeros, scales = w["zeros"].astype(jnp.bfloat16), w["gain"].astype(jnp.bfloat16)
    return jnp.tanh(x @ ((w["codes"].astype(jnp.bfloat16) - zeros) * scales / 64))


def encoder_and_decoder(weights, x):
    return stacked(dense)(weights, jnp.sin(stacked(attended)(weights, x)))


def with_other_numbers(weights, x):
    for w, zero in zip(weights, (0.0, -0.0, 0.0, -0.0)):
        x = jnp.copysign(dense(w, x) + 2, zero) * 0.5 - 1
    return x


def with_other_wiring(weights, x):
    for index, w in enumerate(weights):
        a, b = dense(w, x), jnp.cos(x @ w["k"])
        x = a - b if index % 2 else b - a
    return x


def with_other_callees(weights, x):
    for index, w in enumerate(weights):
        x = jax.jit(lambda x, index=index: jnp.where(x > 0, x, x * index))(dense(w, x))
    return x


# With the number of calls that run steps which were compiled once.
MODELS = {
    "attention": (stacked(attended), DEPTH),
    "dense": (stacked(dense), DEPTH),
    "jitted": (stacked(jax.jit(attended)), DEPTH),
    "causal": (causal, DEPTH),
    "every state": (with_every_state, DEPTH),
    "shared matrix": (with_a_shared_matrix, DEPTH),
    "moving slice": (with_a_moving_slice, DEPTH),
    "bf16": (in_bf16, DEPTH),
    "codes": (stacked(with_codes), DEPTH),
    "two stacks": (encoder_and_decoder, 2 * DEPTH),
    "other numbers": (with_other_numbers, 0),
    "other wiring": (with_other_wiring, 0),
    "other callees": (with_other_callees, 0),
    "update": (stacked(lambda w, x: dense(w, jnp.asarray(x).at[:, :, 0].set(1.0))), 0),
}


@pytest.fixture
def layers(monkeypatch):
    """The ops of the latest plan's calls."""
    found, make_schedule = [], pipeline.make_schedule

    def noting(region, *options):
        found[:] = [each.op for each in region.instructions if type(each.op) is Layer]
        return make_schedule(region, *options)

    monkeypatch.setattr(pipeline, "make_schedule", noting)
    return found


def fixed(data, x):
    return hlite.compile(hlite.parse(data, shapes=dict(zip(("batch", "length"), x.shape))))


@pytest.mark.parametrize("name", MODELS)
def test_layers_give_the_bits_of_a_fixed_module(name, layers):
    model, calls = MODELS[name]
    text = hlite.jax.export(model, WEIGHTS, ROWS)
    free = hlite.compile(hlite.parse(text))
    bound = free.bind({"weights": WEIGHTS})
    for dims in [(1, 1), (2, 9), (1, 200)]:
        x = RANDOM.standard_normal((*dims, WIDTH), np.float32)
        result = bound(x)
        assert len(layers) == calls
        assert_equal(result, fixed(text, x).bind({"weights": WEIGHTS})(x))
        assert_equal(free(WEIGHTS, x), fixed(text, x)(WEIGHTS, x))
        if name not in ("bf16", "codes"):
            assert_near(result, jax.tree.map(np.asarray, model(WEIGHTS, x)), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("quantize", [None, "int8", "int4"])
def test_a_saved_export_compiles_one_layer(quantize, layers, tmp_path):
    data = jax.export.export(jax.jit(causal))(WEIGHTS, ROWS).serialize()
    bound = hlite.compile(hlite.parse(data)).bind({"weights": WEIGHTS}, quantize=quantize)
    x = RANDOM.standard_normal((1, 5, WIDTH), np.float32)
    bound.save(tmp_path / "model.hlite", shapes=[[x]])
    result = bound(x)
    assert len(layers) == DEPTH and len(set(layers)) == 1
    assert_equal(result, hlite.open(tmp_path / "model.hlite")(x))


def test_weights_in_the_text_are_each_layer_s_own(layers):
    text = hlite.jax.export(lambda x: causal(WEIGHTS, x), ROWS)
    x = RANDOM.standard_normal((2, 5, WIDTH), np.float32)
    result = hlite.compile(hlite.parse(text))(x)
    assert len(layers) == DEPTH
    assert_equal(result, fixed(text, x)(x))


def test_a_donated_argument_is_read_before_it_is_overwritten():
    def model(weights, x):
        return stacked(lambda w, y: dense(w, y) + x)(weights, x * 2)

    run = hlite.compile(hlite.parse(hlite.jax.export(model, WEIGHTS, ROWS)), donate=["x"])
    x = RANDOM.standard_normal((2, 40, WIDTH), np.float32)
    assert_near(run(WEIGHTS, x.copy()), np.asarray(model(WEIGHTS, x)), rtol=1e-4, atol=1e-4)


def test_large_activations_are_compiled_whole(layers):
    run = hlite.compile(hlite.parse(hlite.jax.export(stacked(dense), WEIGHTS, ROWS)))
    run(WEIGHTS, np.ones((4, 1000, WIDTH), np.float32))
    assert len(layers) <= 1


def test_an_error_in_a_later_layer_has_its_own_line():
    text = hlite.jax.export(stacked(dense), WEIGHTS, ROWS)
    lines = text.splitlines()
    last = max(index for index, line in enumerate(lines) if "stablehlo.tanh" in line)
    lines[last] = lines[last].replace("stablehlo.tanh %", "stablehlo.tanh %missing")
    run = hlite.compile(hlite.parse("\n".join(lines)))
    with pytest.raises(hlite.ParseError, match=f":{last + 1}:.*missing"):
        run(WEIGHTS, np.ones((1, 1, WIDTH), np.float32))


STEPS = [
    lambda w, a, b: a @ w["q"],
    lambda w, a, b: a @ w["k"].T + b,
    lambda w, a, b: jnp.tanh(a) - b,
    lambda w, a, b: a * w["gain"],
    lambda w, a, b: a - b.mean(-1, keepdims=True),
    lambda w, a, b: jnp.maximum(a, b[:, ::-1]),
]
RECIPES = st.lists(
    st.tuples(st.sampled_from(STEPS), st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=6
)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(RECIPES, st.integers(0, 40), st.integers(1, 20))
def test_any_repeated_steps_give_the_bits_of_a_fixed_module(recipe, odd_one, length):
    """Steps may read values of earlier layers, and one step may take its operands swapped."""

    def model(weights, x):
        values = [x] * 9
        for w in weights:
            for step, first, second in [(STEPS[0], 1, 1), *recipe]:
                operands = values[-first], values[-second]
                values.append(step(w, *(operands[::-1] if len(values) == odd_one else operands)))
        return values[-1], values[len(values) // 2]

    weights = new_weights(5)
    text = hlite.jax.export(model, weights, ROWS)
    x = RANDOM.standard_normal((1, length, WIDTH), np.float32)
    run = hlite.compile(hlite.parse(text)).bind({"weights": weights})
    assert_equal(run(x), fixed(text, x).bind({"weights": weights})(x))


def outcome(run):
    try:
        return run()
    except hlite.Error as error:
        return f"{error.place}: {error.message.splitlines()[0]}"


def test_a_changed_text_gives_what_a_fixed_module_does():
    """A line is dropped or repeated, or one of its names or numbers is taken from another line."""
    lines = hlite.jax.export(stacked(dense), WEIGHTS, ROWS).splitlines()
    inside = [at for at, line in enumerate(lines) if line.startswith("    %")]
    random, x = np.random.default_rng(1), np.ones((2, 3, WIDTH), np.float32)
    arguments, results = jax.tree.leaves(WEIGHTS), 0
    for _ in range(800):
        changed, (at, other) = list(lines), random.choice(inside, 2)
        words = list(re.finditer(r"%\w+|\b\d+\b", lines[at]))
        old = words[random.integers(len(words))]
        new = random.choice(re.findall(r"%\w+" if old[0][0] == "%" else r"\d+", lines[other]))
        edited = lines[at][: old.start()] + new + lines[at][old.end() :]
        changed[at] = random.choice(["", lines[other], edited, edited, edited])
        text = "\n".join(changed)
        result = outcome(lambda text=text: hlite.compile(hlite.parse(text))(*arguments, x))
        expected = outcome(lambda text=text: fixed(text, x)(*arguments, x))
        assert np.array_equal(result, expected), changed[at]
        results += not isinstance(result, str)
    assert results > 10
