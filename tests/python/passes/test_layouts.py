"""Networks that are written with channels first run with them last, and agree with XLA."""

import numpy as np
import pytest

import hlite
from hlite.ir.ops import Convolution
from hlite.lower.chains import Chain
from hlite.lower.steps import Kernel

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax


def conv(x, w, stride=1, groups=1):
    strides = (stride,) * (x.ndim - 2)
    return lax.conv_general_dilated(x, w, strides, "SAME", feature_group_count=groups)


def pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), "SAME")


def separable(x, expand, bias, depthwise, project):
    y = jax.nn.relu6(conv(x, expand) + bias[:, None, None])
    return x + conv(jax.nn.relu6(conv(y, depthwise, groups=24)), project)


def excited(x, first, second):
    y = pool(jnp.abs(conv(x, first)))
    y = y * y.max((2, 3), keepdims=True) - y.sum(1, keepdims=True)
    wide = jnp.pad(jnp.concatenate([y, y[:, 3:7]], 1), [(0, 0), (0, 0), (1, 2), (0, 1)])
    return y, conv(wide, second, 2).sum((2, 3))


def one_image(x, first, second):
    return conv(jnp.maximum(conv(x[None], first)[0] + 1, 0)[None], second)[0]


def gradients(x, *weights):
    def loss(x, first, second, third):
        return conv(pool(jax.nn.relu(conv(conv(x, first, groups=9), second))), third, 2).sum()

    return jax.grad(loss, (0, 1, 2, 3))(x, *weights)


def in_a_loop(x, w):
    return lax.fori_loop(0, 2, lambda _, x: jnp.sign(conv(jnp.sign(conv(x, w)), w)), x)


NETWORKS = {
    separable: [(2, 8, 15, 17), (24, 8, 1, 1), (24,), (24, 1, 3, 3), (8, 24, 1, 1)],
    excited: [(2, 3, 13, 12), (10, 3, 3, 3), (9, 14, 3, 3)],
    jax.vmap(one_image, (0, None, None)): [(3, 5, 40), (12, 5, 3), (16, 12, 5)],
    gradients: [(2, 9, 10, 11), (9, 1, 3, 3), (12, 9, 3, 3), (10, 12, 1, 1)],
    in_a_loop: [(1, 8, 12, 12), (8, 8, 3, 3)],
}


def prepared(function):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-2, 3, dims).astype(np.float32) for dims in NETWORKS[function]]
    return hlite.compile(hlite.parse(jax.jit(function).lower(*arrays).as_text())), arrays


def convolutions(steps):
    for step in steps:
        if isinstance(step, Kernel) and type(step.op) is Convolution:
            yield step.op
        for block in step.blocks:
            yield from convolutions(block)


@pytest.mark.parametrize("function", NETWORKS, ids=lambda function: function.__name__)
def test_network(function):
    run, arrays = prepared(function)
    first = next(convolutions(run.schedule().steps))
    assert first.axes.output_feature == len(first.window) + 1
    expected = jax.tree.leaves(jax.jit(function)(*arrays))
    for results in run(*arrays), run.bind(dict(list(enumerate(arrays))[1:]))(arrays[0]):
        for actual, wanted in zip(jax.tree.leaves(results), expected, strict=True):
            np.testing.assert_array_equal(actual, np.asarray(wanted), strict=True)


def test_a_separable_block_becomes_a_chain():
    run, _ = prepared(separable)
    assert Chain in map(type, run.schedule().steps)
