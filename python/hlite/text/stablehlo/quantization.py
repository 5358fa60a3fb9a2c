"""The parameters of a quantized element type, `!quant.uniform<i8:f32:0, {0.1:-3, 0.5}>`."""

import math
import re
from typing import NamedTuple

from hlite.ir import DType
from hlite.support.errors import ParseError

_INTEGER = r"-?\d{1,20}"
UNIFORM = re.compile(
    r"!quant\.uniform<(?P<sign>[su]?i|u)(?P<bits>\d{1,2})"
    rf"(?:<(?P<low>{_INTEGER}):(?P<high>{_INTEGER})>)?"
    r":(?P<expressed>\w+)(?::(?P<axis>\d{1,20}))?,(?P<brace>\{)?(?P<pairs>[^{}]+)(?(brace)\})>"
)
"""It matches a spelling that has no blanks."""


class Quantization(NamedTuple):
    """An integer i stands for (i - zero) * scale. With an `axis`, each index on it has a pair."""

    expressed: DType
    low: int
    high: int
    axis: int | None
    scales: tuple[float, ...]
    zeros: tuple[int, ...]


def read_quantization(found: re.Match[str], storage: DType, expressed: DType) -> Quantization:
    least, most = storage.integer_range
    low, high = int(found["low"] or least), int(found["high"] or most)
    pairs = [pair.partition(":") for pair in found["pairs"].split(",")]
    try:
        scales = tuple([float(scale) for scale, _, _ in pairs])
        zeros = tuple([int(zero or 0) for _, _, zero in pairs])
    except ValueError:
        raise ParseError("a quantized type needs pairs such as 0.5:-3") from None
    if not least <= low < high <= most or not least <= min(zeros) <= max(zeros) <= most:
        raise ParseError(f"a quantized type's limits and zero points must fit in {storage}")
    if not all(0 < scale < math.inf for scale in scales):
        raise ParseError("a quantized type's scales must be positive and finite")
    axis = None if found["axis"] is None else int(found["axis"])
    if axis is None and len(scales) > 1:
        raise ParseError("a quantized type with several scales needs an axis")
    return Quantization(expressed, low, high, axis, scales, zeros)
