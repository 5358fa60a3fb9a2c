"""Decodes the types of the vhlo and builtin dialects into those that text gives."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from hlite.ir import Shape
from hlite.ir.types import TOKEN, TUPLE
from hlite.text.bytecode.stream import Stream, damaged
from hlite.text.stablehlo.types import (
    ForeignType,
    FunctionType,
    OpenType,
    Type,
    tensor_type,
    tuple_type,
)

if TYPE_CHECKING:
    from hlite.text.bytecode.entries import Entries

# By code. A name with a capital has parts; any other is the whole of a scalar type's spelling.
KINDS = {
    "vhlo": """i1 Complex bf16 f16 f32 f64 f8E4M3FN f8E5M2 Function index i4 i8 i16 i32 i64 ui4 ui8
        ui16 ui32 ui64 Tensor EncodedTensor Token Tuple Quantized Unranked witness f8E4M3FNUZ
        f8E5M2FNUZ f8E4M3B11FNUZ QuantizedByAxis i2 ui2 none tf32 f8E4M3 f8E3M4 f4E2M1FN f6E2M3FN
        f6E3M2FN f8E8M0FNU Tensor Future f8E5M3FNU""".split(),
    "builtin": """Integer index Function bf16 f16 f32 f64 f80 f128 Complex Tensor memref none Tensor
        EncodedTensor Tuple memref memref Unranked vector vector""".split(),
}


class Bounds(tuple[int, ...]):
    """A tensor's encoding. An axis that has no bound has a negative one."""


def read_type(kind: str, stream: Stream, entries: Entries) -> Type | FunctionType:
    def value_type() -> Type:
        return entries.value_type(stream.number())

    def scalar() -> str:
        return entries.spelling(stream.number())

    match kind:
        case "Tensor" | "EncodedTensor":
            bounds = entries.attribute(stream.number()) if kind == "EncodedTensor" else Bounds()
            sizes = "".join([f"{_size(size)}x" for size in stream.list(stream.signed)])
            if type(bounds) is not Bounds:
                return ForeignType(f"tensor<{sizes}{scalar()}, ...>")
            return tensor_type(sizes, scalar(), tuple(map(_size, bounds)))
        case "Unranked":
            return tensor_type("*x", scalar())
        case "Function":
            return FunctionType(stream.list(value_type), stream.list(value_type))
        case "Tuple":
            return tuple_type(stream.list(value_type))
        case "Token":
            return Shape(TOKEN)
        case "Future":
            return OpenType(TUPLE, None)
        case "Complex":
            return ForeignType(f"complex<{scalar()[:20]}>")
        case "Integer":
            width, signedness = divmod(stream.number(), 4)
            return ForeignType(f"{('', 's', 'u')[signedness]}i{width}")
        case "Quantized" | "QuantizedByAxis":
            entries.has_quantized_types = True
            is_signed, storage, expressed = stream.number() & 1, scalar(), scalar()[:20]
            storage = f"{'i' if is_signed else 'u'}{storage.lstrip('sui')[:20]}"
            return ForeignType(_quantized(stream, storage, expressed, kind != "Quantized"))
    return ForeignType(kind)


def _size(size: int) -> str:
    return "?" if size < 0 else str(size)


def _quantized(stream: Stream, storage: str, expressed: str, has_axis: bool) -> str:
    def scale() -> float:
        return struct.unpack("<d", struct.pack("<q", stream.signed()))[0]

    if not has_axis:
        parameters, limits = f"{scale()!r}:{stream.signed()}", (stream.signed(), stream.signed())
    else:
        expressed, limits = f"{expressed}:{stream.number()}", (stream.signed(), stream.signed())
        scales, zeros = stream.list(scale), stream.list(stream.signed)
        if len(scales) != len(zeros):
            raise damaged("a quantized type's scales and zero points differ in number")
        parameters = f"{{{', '.join(map('{!r}:{}'.format, scales, zeros))}}}"
    return f"!quant.uniform<{storage}<{limits[0]}:{limits[1]}>:{expressed}, {parameters}>"
