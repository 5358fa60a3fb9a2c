"""Rounds weights to integer codes, with one scale for each block."""

from math import prod
from typing import NamedTuple

import numpy as np

from hlite.ir import BF16

_ELEMENTS_AT_ONCE = 1 << 16  # So that the work stays in the cache.
# What a block's largest weight may become, with the sign that has the one extra code. With few
# bits it pays to try several.
_LARGEST_CODES = {8: (-127.0,), 4: (-8.0, -7.0, -7.5, -8.5)}

# Here f16 holds a scale with at least the eight bits of bf16. It is preferred because NumPy has
# it, while importing ml_dtypes can take longer than compiling a model.
_LEAST_IN_F16, _MOST_IN_F16 = 2.0**-17, 2.0**15


class Quantized(NamedTuple):
    """The codes and the scales, and the relative root mean square of the error."""

    arrays: list[np.ndarray]
    error: float


def quantize(weights: np.ndarray, axis: int, bits: int) -> Quantized | None:
    """Blocks lie along `axis`. None if some weight is not finite, or would not stay so."""
    before, after = weights.shape[:axis], weights.shape[axis + 1 :]
    blocks = weights.reshape(prod(before), weights.shape[axis], prod(after))
    codes = np.empty(blocks.shape, np.int8)
    step = max(1, _ELEMENTS_AT_ONCE // blocks[0].size)
    parts = [slice(first, first + step) for first in range(0, len(blocks), step)]

    def exact_part(own: slice) -> np.ndarray:
        return np.ascontiguousarray(blocks[own].transpose(1, 0, 2), np.float32)

    error = total = 0.0
    with np.errstate(all="ignore"):
        scales = _narrowed(np.concatenate([_best_scales(exact_part(own), bits) for own in parts]))
        for own in parts:
            exact, scale = exact_part(own), scales[own].astype(np.float32)
            found = _codes(np.divide(exact, scale, np.zeros_like(exact), where=scale != 0), bits)
            codes[own] = found.transpose(1, 0, 2)
            rounded = (found * scale).astype(weights.dtype)
            error += np.square(rounded - exact, dtype=np.float64).sum()
            total += np.square(exact, dtype=np.float64).sum()
    if not np.isfinite(error):
        return None
    stored = codes.reshape(weights.shape)
    if bits == 4:
        unsigned = stored.view(np.uint8)
        stored = unsigned[..., ::2] & 15 | unsigned[..., 1::2] << 4
    relative = float(np.sqrt(error / total)) if total else 0.0
    return Quantized([stored, scales.reshape(*before, 1, *after)], relative)


def _narrowed(scales: np.ndarray) -> np.ndarray:
    sizes = np.abs(scales[scales != 0])
    suit_f16 = np.all((sizes >= _LEAST_IN_F16) & (sizes <= _MOST_IN_F16))
    return scales.astype(np.float16 if suit_f16 else BF16.numpy)


def _best_scales(weights: np.ndarray, bits: int) -> np.ndarray:
    """For blocks along the first axis. Each scale is the least-squares one, of the best trial."""
    low, high = weights.min(0), weights.max(0)
    largest = np.where(-low > high, low, high)
    unit = np.nan_to_num(weights / largest, posinf=0, neginf=0)  # So that no square overflows.
    best_fit, ratio = np.zeros_like(largest), np.zeros_like(largest)
    for code in _LARGEST_CODES[bits]:
        codes = _codes(unit * np.float32(code), bits)
        product, square = (codes * unit).sum(0), np.maximum((codes * codes).sum(0), 1)
        is_better = product * product / square > best_fit
        best_fit = np.where(is_better, product * product / square, best_fit)
        ratio = np.where(is_better, product / square, ratio)
    return largest * ratio


def _codes(values: np.ndarray, bits: int) -> np.ndarray:
    return np.clip(np.rint(values, out=values), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1, out=values)
