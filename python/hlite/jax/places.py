"""Finds the line of the user's code that an error in a lowered module is about."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from hlite.ir import Module, Source
from hlite.support.errors import Error
from hlite.text import parse
from hlite.text.stablehlo.locations import Locations

_Compiled = TypeVar("_Compiled")


def compile_with_places(mlir: Any, compile: Callable[[Module], _Compiled]) -> _Compiled:
    # In the generic form, no two values of a module have one name.
    text = mlir.operation.get_asm(enable_debug_info=True, print_generic_op_form=True)
    module = None
    try:
        module = parse(text, filename="<jax>")
        return compile(module)
    except Error as error:
        place = error.place or ""
        source = _source_named(module, place) if module else _source_on_line(text, place)
        if source.file:
            error.place = f"{source.file}:{source.line}"
            error.message = error.message.partition("\n")[0]  # The rest quotes the module's text.
        raise


def _source_named(module: Module, place: str) -> Source:
    instructions = (x for each in module.computations for x in each.instructions)
    return next((x.source for x in instructions if f"%{x.name}" == place), Source())


def _source_on_line(text: str, place: str) -> Source:
    if not (number := re.match(r"<jax>:(\d+)", place)):
        return Source()
    rest = text.split("\n", int(number[1]) - 1)[-1]
    location = re.search(r" loc\((#\w+)\)$", rest, re.MULTILINE)
    return Locations([text]).decode(location[1]) if location else Source()
