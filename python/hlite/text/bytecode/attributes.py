"""Decodes the attributes of the vhlo, builtin and sdy dialects into those that text gives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hlite.ir import PRED, Shape
from hlite.support.errors import UnsupportedError
from hlite.text.bytecode import shardy
from hlite.text.bytecode.stream import Stream, damaged
from hlite.text.bytecode.types import Bounds
from hlite.text.stablehlo.attributes import Attributes, Mesh
from hlite.text.stablehlo.dense import Dense, from_bytes
from hlite.text.stablehlo.types import Type, element_type, tensor_type

if TYPE_CHECKING:
    from hlite.text.bytecode.entries import Entries

# By code. Nothing reads those that are "other".
KINDS = {
    "vhlo": """other list boolean direction comparison api_version dictionary fft number number
        other other algorithm distribution string dense transpose type bounds other other sub_axis
        axis_reference mesh_groups mesh_axis mesh""".split(),
    "builtin": """list dictionary string string symbol other type unit number number call_site line
        fused fused name other other array dense other other other lines""".split(),
    "sdy": shardy.KINDS,
}
_ENUMERATORS = {
    "boolean": (False, True),
    "direction": ("EQ", "NE", "GE", "GT", "LE", "LT"),
    "comparison": ("NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED", "WEAKORDER"),
    "api_version": (0, 1, 2, 3, 4),
    "fft": ("FFT", "IFFT", "RFFT", "IRFFT"),
    "algorithm": ("DEFAULT", "THREE_FRY", "PHILOX"),
    "distribution": ("INVALID", "UNIFORM", "NORMAL"),
    "transpose": ("TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"),
}


def read_attribute(kind: str, stream: Stream, entries: Entries) -> Any:
    def inner(wanted: Any = object) -> Any:
        if not isinstance(value := entries.attribute(stream.number()), wanted):
            raise damaged(f"an attribute of the kind {kind} has a wrong part")
        return value

    if (choices := _ENUMERATORS.get(kind)) is not None:
        if (code := stream.number()) >= len(choices):
            raise entries.file.too_new(f"choice {code} of {kind}")
        return choices[code]
    match kind:
        case "string":
            return entries.file.strings[stream.number()]
        case "dense":
            return _read_dense(stream, entries.value_type(stream.number()))
        case "array":
            element, length = entries.spelling(stream.number()), stream.number()
            found = _read_dense(stream, tensor_type(f"{length}x", element))
            return tuple(found.elements.ravel().tolist()) if isinstance(found, Dense) else found
        case "number":
            return _read_number(stream, entries.spelling(stream.number()))
        case "list":
            return tuple(stream.list(inner))
        case "dictionary":
            return Attributes(stream.list(lambda: entries.named(inner(str), stream.number())))
        case "symbol":
            return inner(str)
        case "type":
            return entries.type(stream.number())
        case "unit":
            return True
        case "bounds":
            return Bounds(stream.list(stream.signed))
        case "sub_axis":
            return stream.signed(), stream.signed()
        case "axis_reference":
            name = Attributes(name=inner(str))
            return Attributes(name, sub_axis_info=inner(tuple)) if stream.number() else name
        case "mesh_groups":
            return Attributes(mesh=inner(), axes=inner())
        case "mesh_axis":
            return Mesh({inner(str): stream.signed()})
        case "mesh":
            axes, (ids, has_ids) = inner(tuple), stream.flagged()
            return _mesh(axes, entries.attribute(ids) if has_ids else None)
        case "sdy_mesh_axis":
            return Mesh({entries.file.strings[stream.number()]: stream.signed()})
        case "sdy_mesh":
            return _mesh(stream.list(inner), tuple(stream.list(stream.signed)))
    return shardy.spell(kind, stream, entries) if kind in shardy.KINDS else kind


def _mesh(axes: Any, device_ids: Any) -> Mesh:
    if not all(type(axis) is Mesh for axis in axes):
        raise damaged("a mesh has a wrong axis")
    return Mesh({name: size for axis in axes for name, size in axis.sizes.items()}, device_ids)


def _read_number(stream: Stream, spelling: str) -> int | float:
    dtype = element_type(spelling)
    if dtype is None or dtype.is_complex:
        raise UnsupportedError(f"attributes of type {spelling[:80]} are not supported")
    bits = (stream.byte() if dtype.bits <= 8 else stream.signed()) % (1 << dtype.bits)
    if dtype is PRED:
        return bool(bits)
    if dtype.is_integer:
        return bits - (1 << dtype.bits) if bits > dtype.integer_range[1] else bits
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        return float(np.array(bits, f"u{dtype.itemsize}").view(dtype.numpy))


def _read_dense(stream: Stream, shape: Type) -> Dense | str:
    if not isinstance(shape, Shape) or not shape.dtype.bits:
        return "other"  # It is an error only in a function that is to run.
    elements = from_bytes(np.frombuffer(stream.blob(), np.uint8), shape.static).elements
    return Dense(elements if elements.flags.aligned else elements.copy(), shape.static)
