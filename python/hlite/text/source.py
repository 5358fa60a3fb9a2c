"""A module as it was written, which is parsed once and then specialized for any shapes."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from hlite.ir import Module, Shape
from hlite.support.errors import ShapeError
from hlite.support.gc_pause import gc_paused

if TYPE_CHECKING:
    from hlite.text.stablehlo.module import EntryFunction

_SPACE = r"\s*+(?://[^\n]*+\s*+)*+"
_MLIR_START = (
    rf'{_SPACE}(?:[#!][\w$.-]++{_SPACE}=|\{{-#|"\w++\.[\w.]++"|builtin\.module\b'
    rf"|[a-z][\w.]*+{_SPACE}(?:(?:public|private|nested){_SPACE})?@"
    # In HLO, this could be a computation called "module", whose instructions start with `name =`.
    rf"|module{_SPACE}(?:attributes\b|\{{{_SPACE}(?!/\*|(?:ROOT\s++)?%?[\w.-]++\s*+=)))"
)


def _is_mlir(text: str) -> bool:
    if text.startswith(("module @", "HloModule ")):  # As they are printed.
        return text[0] == "m"
    return re.match(_MLIR_START, text) is not None


@cache
def _reader(name: str) -> ModuleType:
    """Few programs read both HLO and StableHLO, so each is imported when it is first met."""
    return import_module(f"hlite.text.{name}")


class ModuleSource:
    """`data` is text, or the bytes of a binary form. `resources` adds to a StableHLO file's own."""

    def __init__(
        self,
        data: str | bytes | memoryview,
        filename: str,
        entry: str | None,
        resources: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.data = data
        self.filename = filename
        self.entry = entry
        self.resources = resources or {}
        self._function: EntryFunction | None = None

    def read(self) -> Module:
        """The module, which stays open if it has symbolic sizes."""
        with gc_paused():
            if isinstance(self.data, str) and not _is_mlir(self.data):
                return _reader("reader").read_hlo(self.data, self.filename, self.entry)
            return self._entry_function().module(self)

    def specialize(self, shapes: Sequence[Shape], in_layers: bool) -> Module:
        with gc_paused():
            function = self._entry_function()
            return function.in_layers(shapes) if in_layers else function.specialize(shapes)

    def _entry_function(self) -> "EntryFunction":
        if self._function is None:
            stablehlo = _reader("stablehlo.module")
            if isinstance(self.data, str):
                syntax = stablehlo.read_syntax(self.data, self.filename)
            else:
                from hlite.text.bytecode import read_binary

                syntax = read_binary(memoryview(self.data), self.filename)
            if self.resources:
                syntax = syntax._replace(resources={**syntax.resources, **self.resources})
            self._function = stablehlo.EntryFunction(syntax, self.entry)
        return self._function

    def __reduce__(self) -> tuple[Any, ...]:
        data = self.data if isinstance(self.data, str) else bytes(self.data)
        return ModuleSource, (data, self.filename, self.entry, self.resources)

    def __str__(self) -> str:
        if not isinstance(self.data, str):
            raise ShapeError(
                "a module with symbolic sizes that was read from bytecode has no text",
                fix="choose its sizes with shapes=",
            )
        return self.data
