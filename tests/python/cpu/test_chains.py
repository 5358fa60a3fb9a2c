"""A depthwise convolution and its neighbours, run in rows or in slabs, against NumPy."""

import numpy as np
import pytest

import hlite
from hlite.lower.chains import Chain
from modules import traced


class Layer:
    """Without `features` it is depthwise. Its numbers are small integers, so sums are exact."""

    def __init__(self, size, features=None, stride=1, padding=None, ending="clamp"):
        self.size, self.features, self.stride, self.ending = size, features, stride, ending
        self.padding = padding or [(size // 2, size // 2)] * 2

    def weights(self, rng, channels):
        dims = (channels, self.features) if self.features else (1, channels)
        return integers(rng, self.size, self.size, *dims), integers(rng, dims[1])

    def build(self, b, x, kernel, bias):
        groups = 1 if self.features else x.dims[3]
        labels = "b01f_01io->b01f"
        y = b.convolution(
            x, kernel, self.stride, self.padding, dim_labels=labels, feature_group_count=groups
        )
        return self.finish(b, y, b.broadcast(bias, y.dims, [3]))

    def finish(self, b, y, bias):
        if self.ending == "clamp":
            return b.minimum(b.maximum(y + bias, 0.0), 6.0)
        return y if self.ending is None else (z := y + bias) * b.minimum(abs(z), 2.0)

    def compute(self, x, kernel, bias):
        x = np.pad(x, [(0, 0), *self.padding, (0, 0)])
        windows = np.lib.stride_tricks.sliding_window_view(x, (self.size,) * 2, (1, 2))
        windows = windows[:, :: self.stride, :: self.stride]
        formula = "bhwcij,ijcf->bhwf" if self.features else "bhwcij,ijoc->bhwc"
        return self.finish(np, np.einsum(formula, windows, kernel), bias)


def integers(rng, *dims):
    return rng.integers(-2, 3, dims).astype(np.float32)


NETWORKS = {
    # name: (the input's shape, the layers, the length of each chain)
    "residual": (
        (1, 28, 28, 16),
        [Layer(1, 96), Layer(3), Layer(1, 16, ending=None)],
        [3],
    ),
    "odd_sizes": ((3, 29, 31, 5), [Layer(1, 43), Layer(5, stride=2), Layer(1, 21)], [3]),
    "stem": ((2, 57, 61, 3), [Layer(3, 24, 2), Layer(3), Layer(1, 8)], [3]),
    "tails": ((2, 28, 30, 8), [Layer(1, 40, ending="tail"), Layer(3, ending="tail")], [2]),
    "separable": ((1, 30, 250, 9), [Layer(3), Layer(1, 17), Layer(7), Layer(1, 9)], [2, 2]),
    "no_padding": ((2, 33, 34, 16), [Layer(3, padding=[(0, 0)] * 2), Layer(1, 16)], [2]),
    "skipped_rows": (
        (1, 90, 91, 8),
        [Layer(1, 16, ending=None), Layer(2, stride=3, padding=[(0, 4), (3, 0)]), Layer(1, 8, 2)],
        [3],
    ),
    "slabs": ((1, 14, 14, 24), [Layer(1, 144), Layer(3), Layer(1, 24)], [2]),
    "odd_slabs": (
        (3, 13, 17, 5),
        [Layer(1, 67), Layer(5, stride=2), Layer(1, 70), Layer(7)],
        [2, 2],
    ),
    "slab_tails": ((2, 8, 9, 8), [Layer(1, 72, ending="tail"), Layer(3, ending="tail")], [2]),
    "unpadded_slabs": (
        (2, 20, 18, 9),
        [Layer(1, 100, ending="tail"), Layer(3, stride=2, padding=[(0, 0)] * 2)],
        [2],
    ),
    "lone_slabs": (
        (2, 4, 5, 75),
        [Layer(3), Layer(1, 64), Layer(4, padding=[(0, 3), (2, 1)])],
        [1, 1],
    ),
    "strided_before_slabs": ((1, 20, 20, 8), [Layer(1, 64, 2), Layer(5)], [1]),
    "lone_rows": ((2, 30, 37, 20), [Layer(3), Layer(5, stride=2), Layer(7)], []),
}


def network(name):
    shape, layers, _ = NETWORKS[name]
    rng = np.random.default_rng(0)
    arrays, channels = [integers(rng, *shape)], shape[3]
    for layer in layers:
        arrays += layer.weights(rng, channels)
        channels = arrays[-1].size

    def apply(step, x, *weights):
        y = x
        for layer, kernel, bias in zip(layers, weights[::2], weights[1::2]):
            y = step(layer, y, kernel, bias)
        return y + x if name == "residual" else y

    def build(b, *values):
        return apply(lambda layer, *rest: layer.build(b, *rest), *values)

    return traced(build, *arrays), arrays, lambda: apply(Layer.compute, *arrays)


@pytest.mark.parametrize("threads", [1, 3, 70])
@pytest.mark.parametrize("name", NETWORKS)
def test_network(name, threads):
    module, arrays, expected = network(name)
    run = hlite.compile(module, threads=threads)
    steps = run.schedule().steps
    assert [len(x.layers) for x in steps if type(x) is Chain] == NETWORKS[name][2]
    bound = run.bind(dict(list(enumerate(arrays))[1:]))
    for result in run(*arrays), bound(arrays[0]):
        np.testing.assert_array_equal(result, expected(), strict=True)


@pytest.mark.parametrize("name", ["residual", "slabs"])
def test_padding_times_an_infinite_weight_is_nan(name):
    module, arrays, expected = network(name)
    arrays[3][0, 0, 0, 5] = np.inf
    with np.errstate(invalid="ignore"):
        assert np.isnan(expected()[0, 0]).all()
        np.testing.assert_array_equal(hlite.compile(module)(*arrays), expected())


def test_an_image_with_another_use_is_stored():
    rng = np.random.default_rng(0)
    first, second = Layer(1, 16), Layer(3)
    x, *weights = integers(rng, 1, 28, 28, 8), *first.weights(rng, 8), *second.weights(rng, 16)

    def build(b, x, *weights):
        y = first.build(b, x, *weights[:2])
        return second.build(b, y, *weights[2:]) + y

    y = first.compute(x, *weights[:2])
    result = hlite.compile(traced(build, x, *weights))(x, *weights)
    np.testing.assert_array_equal(result, second.compute(y, *weights[2:]) + y)
