"""Between the integers of a quantized type and the floats that they stand for."""

from collections.abc import Sequence

import numpy as np

from hlite.ir import S64, Instruction, ops
from hlite.support.errors import ShapeError
from hlite.text.stablehlo.ops.elementwise import filled
from hlite.text.stablehlo.ops.registry import rule
from hlite.text.stablehlo.quantization import Quantization
from hlite.text.stablehlo.site import Site


def _quantization(site: Site) -> Quantization:
    if "quantization" not in site.attributes:
        raise ShapeError(f"{site.name} needs a quantized type")
    return site.attributes.typed("quantization", Quantization)


def _apply(site: Site, opcode: str, x: Instruction, numbers: Sequence[float]) -> Instruction:
    """`x` with the number for each element."""
    shape, axis = x.shape.static, _quantization(site).axis
    if axis is not None and shape.dims[axis : axis + 1] != (len(numbers),):
        raise ShapeError(
            f"axis {axis} of {shape} must have one index for each of {len(numbers)} scales"
        )
    with np.errstate(over="ignore"):
        values = np.array(numbers[0] if axis is None else numbers).astype(shape.dtype.numpy)
    spread = ops.Broadcast(shape.dims, () if axis is None else (axis,))
    return site.emit(
        ops.ELEMENTWISE[opcode], x, site.emit(spread, site.emit(ops.Constant.of(values)))
    )


@rule("uniform_dequantize")
def _dequantize(site: Site) -> Instruction:
    """The zero point is taken away exactly: in floats, where those are wide enough."""
    (x,), how = site.take(1), _quantization(site)
    if any(how.zeros):
        is_exact = x.shape.dtype.bits <= 16 and how.expressed.bits >= 32
        x = site.emit(ops.Convert(how.expressed if is_exact else S64), x)
        x = _apply(site, "subtract", x, how.zeros)
    return _apply(site, "multiply", site.emit(ops.Convert(how.expressed), x), how.scales)


@rule("uniform_quantize")
def _quantize(site: Site) -> Instruction:
    (x,), how = site.take(1), _quantization(site)
    if x.shape.dtype is not how.expressed:
        raise ShapeError(f"{x.shape} cannot be quantized to a type that expresses {how.expressed}")
    x = _apply(site, "add", _apply(site, "divide", x, how.scales), how.zeros)
    low, high = (filled(site, float(limit), x.shape) for limit in (how.low, how.high))
    x = site.emit(ops.ELEMENTWISE["clamp"], low, x, high)
    x = site.emit(ops.ELEMENTWISE["round-nearest-even"], x)
    return site.emit(ops.Convert(site.result_type().dtype), x)
