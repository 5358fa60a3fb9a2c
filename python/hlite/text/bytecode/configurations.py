"""Gives a custom call's configuration as the text that its handler would get from a text file."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hlite.text.stablehlo.dense import Dense
from hlite.text.stablehlo.scanner import quote

if TYPE_CHECKING:
    from hlite.text.bytecode.entries import Entries


def spell_configuration(index: int, entries: Entries) -> str:
    value, (kind, stream) = entries.attribute(index), entries.open_attribute(index)

    def inner() -> str:
        return spell_configuration(stream.number(), entries)

    def entry() -> str:
        name = inner()
        return f"{name[1:-1] if name[1:-1].isidentifier() else name} = {inner()}"

    match kind, value:
        case _, bool():
            text = "true" if value else "false"
        case "number", _:
            text = _number(value, entries.spelling(stream.number()))
        case "list", _:
            text = f"[{', '.join(stream.list(inner))}]"
        case "dictionary", _:
            text = f"{{{', '.join(stream.list(entry))}}}"
        case "array", tuple():
            items = f": {', '.join(map(str, value)).lower()}" if value else ""
            text = f"array<{entries.spelling(stream.number())}{items}>"
        case "dense", Dense(elements, shape):
            tensor_kind, tensor = entries.open_type(stream.number())
            sizes = "".join([f"{size}x" for size in shape.dims])
            if tensor_kind != "Tensor":
                return quote(kind)
            tensor.list(tensor.signed)
            digits, element = elements.tobytes().hex().upper(), entries.spelling(tensor.number())
            text = f'dense<"0x{digits}"> : tensor<{sizes}{element}>'
        case _:
            text = quote(value if isinstance(value, str) else kind)
    return entries.counted(text)


def _number(value: int | float, spelling: str) -> str:
    if isinstance(value, int):
        return f"{value} : {spelling}"
    if np.isfinite(value):
        return f"{np.format_float_scientific(value, trim='0')} : {spelling}"
    return f"0x{np.float64(value).view(np.uint64):X} : f64"
