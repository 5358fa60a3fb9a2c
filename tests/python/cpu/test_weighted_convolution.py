"""Convolutions with narrow and quantized weights, against NumPy on the weights in full."""

import numpy as np
import pytest

import hlite
from hlite.ir import DTYPES
from hlite.lower.listing import format_schedule
from modules import traced

NHWC, NCHW = "b01f_01io->b01f", "bf01_oi01->bf01"

LAYERS = {
    # name: (the image as NHWC, taps, features, stride, padding, labels)
    "pointwise": ((2, 7, 9, 192), 1, 100, 1, 0, NHWC),
    "strided": ((1, 15, 13, 64), 3, 40, 2, 1, NHWC),
    "winograd": ((1, 24, 22, 96), 3, 56, 1, 1, NHWC),
    "one_pixel": ((1, 1, 1, 640), 3, 16, 1, 1, NHWC),
    "channels_first": ((2, 9, 10, 32), 5, 24, 1, 0, NCHW),
    "winograd_channels_first": ((2, 26, 26, 128), 3, 96, 1, 1, NCHW),
}


def convolve(x, kernel, stride, padding):
    x = np.pad(x, [(0, 0), (padding, padding), (padding, padding), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[:2], (1, 2))
    return np.tensordot(windows[:, ::stride, ::stride], kernel, ([4, 5, 3], [0, 1, 2]))


def layer(name, code_type, scaling):
    """The module, its arguments and its result. All sums are exact."""
    image, taps, features, stride, padding, labels = LAYERS[name]
    rng = np.random.default_rng(0)
    x = rng.integers(-2, 3, image).astype(np.float32)
    dims = (taps, taps, image[3], features)
    codes = rng.integers(0, 8, dims).astype(DTYPES[code_type].numpy)
    grid = (taps, taps, image[3] // 32, features) if scaling == "block" else (1, 1, 1, features)
    zeros = rng.integers(2, 6, grid).astype(np.float32)
    scales = (2.0 ** rng.integers(-1, 2, grid)).astype(np.float32)
    weights = codes.astype(np.float32)
    if scaling:
        zero, scale = (np.repeat(each, image[3] // grid[2], 2) for each in (zeros, scales))
        weights = (weights - zero) * scale
    expected = np.maximum(convolve(x, weights, stride, padding), 0)

    def build(b, x, codes, zeros, scales):
        def spread(factors):
            if scaling == "channel":
                return b.broadcast(b.reshape(factors, [features]), codes.dims, [feature_axis])
            blocks = b.broadcast(factors, [*grid[:3], 32, features], [0, 1, 2, 4])
            return b.transpose(b.reshape(blocks, dims), order)

        kernel = codes.astype("f32")
        if scaling:
            kernel = (kernel - spread(zeros)) * spread(scales)
        y = b.convolution(x, kernel, stride, [(padding, padding)] * 2, dim_labels=labels)
        return b.maximum(y, 0.0)

    order, feature_axis = ((3, 2, 0, 1), 0) if labels == NCHW else ((0, 1, 2, 3), 3)
    if labels == NCHW:
        x, expected = x.transpose(0, 3, 1, 2), expected.transpose(0, 3, 1, 2)
    arguments = [np.ascontiguousarray(each) for each in (x, codes.transpose(order), zeros, scales)]
    return traced(build, *arguments), arguments, expected


def check(name, code_type, scaling, threads=3):
    module, arguments, expected = layer(name, code_type, scaling)
    run = hlite.compile(module, threads=threads)
    bound = run.bind(dict(enumerate(arguments[1:], 1)))
    for each, given in (run, arguments), (bound, arguments[:1]):
        schedule = each.schedule()
        assert "weighted-convolution" in format_schedule(schedule)
        assert schedule.arena_bytes < arguments[1].size
        np.testing.assert_array_equal(each(*given), expected, strict=True)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", LAYERS)
def test_layer(name, threads):
    check(name, "s8", "channel", threads)


@pytest.mark.parametrize("name", ["strided", "winograd"])
@pytest.mark.parametrize(
    ("code_type", "scaling"),
    [("bf16", None), ("f16", None), ("f8e4m3fn", "channel"), ("u8", "block"), ("s4", "block")],
)
def test_format(name, code_type, scaling):
    check(name, code_type, scaling)


@pytest.mark.parametrize("name", ["strided", "winograd"])
def test_padding_times_an_infinite_weight_is_nan(name):
    module, arguments, _ = layer(name, "bf16", None)
    x, codes = arguments[:2]
    codes[0, 0, 3, 5] = np.inf
    with np.errstate(invalid="ignore"):
        expected = np.maximum(convolve(x, codes.astype(np.float32), *LAYERS[name][3:5]), 0)
    assert np.isnan(expected[0, 0, :, 5]).all()
    np.testing.assert_array_equal(hlite.compile(module)(*arguments), expected)
