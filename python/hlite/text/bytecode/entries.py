"""A file's attributes and types by number, each decoded once, when it is first needed."""

from typing import Any

from hlite.support.errors import LimitError
from hlite.text.bytecode import attributes, types
from hlite.text.bytecode.configurations import spell_configuration
from hlite.text.bytecode.container import Container, Entry
from hlite.text.bytecode.stream import Stream, damaged
from hlite.text.stablehlo.scanner import Scanner, quote
from hlite.text.stablehlo.types import ForeignType, FunctionType, Type

_LONGEST_NAME = 1000
_LEAST_TEXT, _TEXT_PER_BYTE = 1 << 20, 32


class Entries:
    def __init__(self, file: Container) -> None:
        self.file = file
        self.has_quantized_types = False
        self._room_for_text = _LEAST_TEXT + _TEXT_PER_BYTE * file.size
        self._attributes: dict[int, Any] = {}
        self._types: dict[int, Type | FunctionType] = {}

    def attribute(self, index: int) -> Any:
        if index not in self._attributes:
            entry = self.file.attributes[index]
            self._attributes[index] = (
                attributes.read_attribute(*self.open_attribute(index), self)
                if entry.is_encoded
                else _text_of(entry).attribute()
            )
        return self._attributes[index]

    def named(self, name: str, index: int) -> tuple[str, Any]:
        """Handlers get their configuration as text."""
        value = self.attribute(index)
        is_text = name.endswith("backend_config") and not isinstance(value, str)
        return name, spell_configuration(index, self) if is_text else value

    def type(self, index: int) -> Type | FunctionType:
        if index not in self._types:
            entry = self.file.types[index]
            if entry.is_encoded:
                self._types[index] = types.read_type(*self.open_type(index), self)
            else:
                self.has_quantized_types |= entry.dialect == "quant"
                self._types[index] = _text_of(entry).type()
        return self._types[index]

    def value_type(self, index: int) -> Type:
        found = self.type(index)
        return ForeignType("a function") if isinstance(found, FunctionType) else found

    def spelling(self, index: int) -> str:
        """That of the type of a number, or of a tensor's elements."""
        if not isinstance(found := self.type(index), ForeignType):
            raise damaged("a number or an element has the type of an array")
        return found.spelling

    def counted(self, text: str) -> str:
        """A file may name one part many times over, so the text that is made of it has a limit."""
        self._room_for_text -= len(text) + 1
        if self._room_for_text < 0:
            raise LimitError("its attributes repeat each other, and are far too long as text")
        return text

    def open_attribute(self, index: int) -> tuple[str, Stream]:
        """Its kind, and the rest of its bytes."""
        return self._open(self.file.attributes[index], attributes.KINDS, "attribute")

    def open_type(self, index: int) -> tuple[str, Stream]:
        return self._open(self.file.types[index], types.KINDS, "type")

    def _open(self, entry: Entry, kinds: dict[str, list[str]], what: str) -> tuple[str, Stream]:
        stream, known = Stream(entry.data), kinds.get(entry.dialect, ())
        if not entry.is_encoded:
            return "other", stream
        if (code := stream.number()) < len(known):
            return known[code], stream
        if entry.dialect == "vhlo":
            raise self.file.too_new(f"{what} code {code}")
        return "other", stream

    def _string(self, index: int) -> str:
        if not isinstance(value := self.attribute(index), str):
            raise damaged("a location has a wrong name")
        return value

    def location_aliases(self) -> list[str]:
        """Each location as the line that text would have for it. Number n is called `#n`."""
        lines, quoted = [], {}
        for index, entry in enumerate(self.file.attributes):
            if entry.dialect != "builtin":
                continue
            kind, stream = self.open_attribute(index)
            if kind == "call_site":
                parts = f"#{stream.number()} at #{stream.number()}"
            elif kind == "fused":
                parts = ", ".join([f"#{each}" for each in stream.list(stream.number)])
            elif kind in ("name", "line", "lines"):
                if (name := stream.number()) not in quoted:
                    quoted[name] = quote(self._string(name)[:_LONGEST_NAME])
                if kind == "name":
                    parts = f"{quoted[name]}(#{stream.number()})"
                else:
                    line = stream.number() if kind == "line" or stream.number() else 0
                    parts = f"{quoted[name]}:{line}"
            else:
                continue
            lines.append(f"#{index} = loc({parts})\n")
        return lines


def _text_of(entry: Entry) -> Scanner:
    return Scanner(str(entry.data[:-1], "utf-8", "replace"))
