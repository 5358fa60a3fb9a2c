"""Fourier transforms, against NumPy's in long double."""

import numpy as np
import pytest

import hlite
from modules import run, traced

KINDS = "FFT", "IFFT", "RFFT", "IRFFT"
# The sizes of the signal, and how many axes are transformed.
SHAPES = [
    *[((n,), 1) for n in (1, 2, 9, 17, 18, 34, 64, 127, 131, 254, 1000, 4096, 10_007, 3 << 15)],
    *[((11, n), 1) for n in (1, 2, 3, 8, 15, 77, 128, 257, 400, 2 * 1009)],
    *[(dims, 2) for dims in ((1, 6), (6, 1), (3, 12, 10), (149, 3), (64, 70), (2000, 2))],
    ((2, 5, 16, 9), 3),
]


def operand(kind, dims, real):
    if kind == "IRFFT":
        dims = (*dims[:-1], dims[-1] // 2 + 1)
    x, y = np.random.default_rng(0).standard_normal((2, *dims), real)
    return x if kind == "RFFT" else x + 1j * y


def transform(kind, x, lengths, **options):
    return run(lambda b, x: b.fft(x, kind, lengths), x, **options)


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize(("dims", "axes"), SHAPES, ids=str)
def test_the_error_is_a_few_roundings(dims, axes, real):
    lengths = dims[-axes:]
    for kind in KINDS:
        x = operand(kind, dims, real)
        wide = x.astype(np.result_type(x, np.longdouble))
        exact = getattr(np.fft, f"{kind.lower()}n")(wide, lengths, range(-axes, 0))
        error = np.linalg.norm(transform(kind, x, lengths) - exact) / np.linalg.norm(exact)
        # Where long double is double, the reference has an error like ours.
        assert error < 3 * (np.finfo(real).eps + np.finfo(np.longdouble).eps), kind


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("dims", "axes"), [((1 << 17,), 1), ((2, 20_011), 1), ((90, 300), 2)])
def test_the_thread_count_changes_no_bit(kind, dims, axes):
    x = operand(kind, dims, np.float32)
    results = {transform(kind, x, dims[-axes:], threads=n).tobytes() for n in (1, 2, 3)}
    assert len(results) == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", [15, 16, 262])
def test_a_bad_row_spoils_no_other(kind, length):
    x = operand(kind, (20, length), np.float32)
    clean = transform(kind, x, [length])
    x[4, 1] = np.nan
    spoiled = transform(kind, x, [length])
    assert np.isnan(spoiled[4]).any()
    np.testing.assert_array_equal(np.delete(spoiled, 4, 0), np.delete(clean, 4, 0))


@pytest.mark.parametrize("dims", [(40, 24), (300, 37), (3, 5)])
def test_operands_with_any_strides(dims):
    x = operand("FFT", dims, np.float64)
    n = dims[0]
    module = traced(
        lambda b, x: (
            b.fft(x.T, "FFT", [n]),
            b.fft(x.T, "IFFT", [n]).T,
            b.fft(b.real(x).T, "RFFT", [n]),
            b.fft(b.reverse(x, [0]).T[::2], "IFFT", [n]),
        ),
        x,
    )
    fft = np.fft
    expected = fft.fft(x.T), fft.ifft(x, axis=0), fft.rfft(x.real.T), fft.ifft(x[::-1].T[::2])
    for got, wanted in zip(hlite.compile(module)(x), expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-12)
