"""Spells Shardy's shardings as text does, since that is how the converter takes them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hlite.text.bytecode.stream import Stream, damaged
from hlite.text.stablehlo.attributes import Mesh
from hlite.text.stablehlo.scanner import quote

if TYPE_CHECKING:
    from hlite.text.bytecode.entries import Entries

# By code.
KINDS = """manual_axes sdy_mesh_axis sdy_mesh axis_part mesh_part cuts sharding shardings other
    other other other other other other unreduced_sharding shardings""".split()


def spell(kind: str, stream: Stream, entries: Entries) -> str:
    def text(index: int) -> str:
        if not isinstance(value := entries.attribute(index), str):
            raise damaged("a sharding has a wrong part")
        return entries.counted(value)

    def texts() -> list[str]:
        return list(map(text, stream.list(stream.number)))

    match kind:
        case "manual_axes":
            return f"{{{', '.join(map(quote, texts()))}}}"
        case "axis_part":
            return f":({stream.signed()}){stream.signed()}"
        case "mesh_part":
            name, (part, has_part) = entries.file.strings[stream.number()], stream.flagged()
            return entries.counted(quote(name)) + (text(part) if has_part else "")
        case "cuts":
            return f"{{{', '.join(texts() + ['?'] * (not stream.byte()))}}}"
        case "sharding" | "unreduced_sharding":
            index = stream.number()
            mesh = entries.attribute(index)
            name = entries.counted(_mesh(mesh)) if type(mesh) is Mesh else f"@{quote(text(index))}"
            cuts, _ = texts(), texts()
            rest = "" if kind == "sharding" else f", unreduced={{{', '.join(texts())}}}"
            return f"<{name}, [{', '.join(cuts)}]{rest}>"
        case "shardings":
            return f"[{', '.join(texts())}]"
    return kind


def _mesh(mesh: Mesh) -> str:
    axes = ", ".join([f"{quote(name)}={size}" for name, size in mesh.sizes.items()])
    ids = mesh.device_ids if isinstance(mesh.device_ids, tuple) else ()
    return f"mesh<[{axes}], device_ids=[{', '.join([str(x) for x in ids if type(x) is int])}]>"
