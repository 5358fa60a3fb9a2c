"""Quantized layers as JAX programs write them: each reads its weights as they are stored."""

import pickle
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import hlite
from hlite.lower.listing import format_schedule

K, N = 128, 96


def scaled(w, s):
    return (w.astype(s.dtype).reshape(-1, 32, N) * s[:, None]).reshape(K, N)


def layers(x, w, s):
    def layer(x, each):
        return jnp.pad(jnp.floor(x @ scaled(*each)) % 3, ((0, 0), (0, K - N))), None

    return lax.scan(layer, x, (w, s))[0]


def gptq(x, w, s):
    codes = w[:, None] >> jnp.arange(0, 32, 4)[:, None] & 15
    return x @ scaled(codes.reshape(K, N) - 8, s)


BLOCKS = ("float32", (K // 32, N))

LAYERS = {
    # name: the function, the type and shape of its codes, and of its scales
    "blocks": (lambda x, w, s: x @ scaled(w, s), ("int4", (K, N)), BLOCKS),
    "repeat": (lambda x, w, s: x @ (w * jnp.repeat(s, 32, 0)), ("int8", (K, N)), BLOCKS),
    "scale_after": (lambda x, w, s: x @ w * s, ("int8", (K, N)), ("float32", (N,))),
    "torch_layout": (
        lambda x, w, s: x @ (w.reshape(N, -1, 32) * s[..., None]).reshape(N, K).T,
        ("uint8", (N, K)),
        ("float32", (N, K // 32)),
    ),
    "weights_first": (
        lambda x, w, s: (w * s[:, None]) @ x.T,
        ("int8", (N, K)),
        ("float32", (N,)),
    ),
    "square_blocks": (
        lambda x, w, s: x @ (w.astype("f4") * s.repeat(64, 0).repeat(32, 1)),
        ("float8_e4m3fn", (K, N)),
        ("float32", (2, 3)),
    ),
    "mx_blocks": (
        lambda x, w, s: x @ scaled(w, s.astype("f4")),
        ("float4_e2m1fn", (K, N)),
        ("float8_e8m0fnu", BLOCKS[1]),
    ),
    "heads": (
        lambda x, w, s: jnp.einsum("td,hdk->thk", x, w * s),
        ("int8", (4, K, 24)),
        ("float32", (4, 1, 24)),
    ),
    "two_summed_axes": (
        lambda x, w, s: jnp.einsum("thk,khd->td", x.reshape(-1, 4, 32), w * s),
        ("int8", (32, 4, N)),
        ("float32", (32, 1, N)),
    ),
    "experts": (
        lambda x, w, s: jnp.einsum("ted,edk->etk", x.reshape(-1, 2, 64), w * s),
        ("int8", (2, 64, N)),
        ("float32", (2, 1, N)),
    ),
    "all_in_bf16": (
        lambda x, w, s: jnp.dot(x.astype(s.dtype), scaled(w, s), preferred_element_type="f4"),
        ("int4", (K, N)),
        ("bfloat16", BLOCKS[1]),
    ),
    "mixed_types": (
        lambda x, w, s: jnp.dot(x, w, preferred_element_type="f4") * s,
        ("bfloat16", (K, N)),
        ("float32", ()),
    ),
    "scanned": (layers, ("int4", (9, K, N)), ("float32", (9, *BLOCKS[1]))),
    "bitcast": (
        lambda x, w, s: x @ scaled(lax.bitcast_convert_type(w, jnp.int4), s),
        ("uint8", (K, N // 2)),
        BLOCKS,
    ),
    "stored_in_panels": (
        lambda x, w, s: x @ scaled(lax.bitcast_convert_type(w, jnp.uint4).swapaxes(0, 1), s),
        ("uint8", (N // 16, K, 8)),
        BLOCKS,
    ),
    "stacked_nibbles": (
        lambda x, w, s: x @ scaled(jnp.stack([w & 15, w >> 4], -1).astype("i1") - 8, s),
        ("uint8", (K, N // 2)),
        BLOCKS,
    ),
    "signed_nibbles": (
        lambda x, w, s: x @ scaled(jnp.stack([w << 4 >> 4, w >> 4], -1), s),
        ("int8", (K, N // 2)),
        BLOCKS,
    ),
    "joined_nibbles": (
        lambda x, w, s: x @ scaled(jnp.concatenate([w & 15, w >> 4], 1), s),
        ("uint8", (K // 32, 16, N)),
        BLOCKS,
    ),
    "gptq": (gptq, ("int32", (K // 8, N)), BLOCKS),
}

# Passed as arguments, these are first unpacked to a byte or more each.
UNPACKED_UNLESS_BOUND = {"joined_nibbles", "gptq"}


@pytest.mark.parametrize(
    "name, rows", [*[(name, 1) for name in LAYERS], *[(name, 35) for name in [*LAYERS][::3]]]
)
def test_layer(name, rows):
    function, (code_type, code_dims), (scale_type, scale_dims) = LAYERS[name]
    rng = np.random.default_rng(0)
    x = rng.integers(-2, 3, (rows, K)).astype(np.float32)
    codes = rng.integers(-(2**31), 2**31, code_dims) if "int" in code_type else x[0, : code_dims[1]]
    codes = rng.permuted(np.broadcast_to(codes, code_dims), axis=1).astype(jnp.dtype(code_type))
    scales = np.asarray(2.0 ** rng.integers(-2, 3, scale_dims)).astype(jnp.dtype(scale_type))
    jitted = jax.jit(function).lower(x, codes, scales)
    expected = jitted.compile()(x, codes, scales)

    passed = hlite.compile(hlite.parse(jitted.as_text()))
    bound = passed.bind({1: codes, 2: scales})
    np.testing.assert_array_equal(passed(x, codes, scales), expected)
    np.testing.assert_array_equal(bound(x), expected)
    for run in [bound] if name in UNPACKED_UNLESS_BOUND else [bound, passed]:
        schedule = run.schedule()
        assert "weighted-dot" in format_schedule(schedule)
        assert rows > 1 or schedule.arena_bytes < K * N / 2


@pytest.mark.parametrize("name", ["blocks", "scanned"])
def test_bound_int4_weights_take_half_a_byte(name, tmp_path):
    function, (_, code_dims), (_, scale_dims) = LAYERS[name]
    rng = np.random.default_rng(0)
    x, scales = np.ones((1, K), np.float32), np.ones(scale_dims, np.float32)
    codes = rng.integers(-8, 8, code_dims).astype(jnp.int4)
    text = jax.jit(function).lower(x, codes, scales).as_text()
    bound = hlite.compile(hlite.parse(text)).bind({1: codes, 2: scales})
    constants = re.findall(r"([\d,]+) bytes, constant", format_schedule(bound.schedule()))
    assert max(int(size.replace(",", "")) for size in constants) == codes.size // 2
    bound.save(tmp_path / "model.hlite")
    for run in (hlite.open(tmp_path / "model.hlite"), pickle.loads(pickle.dumps(bound))):
        np.testing.assert_array_equal(run(x), function(x, codes, scales))
