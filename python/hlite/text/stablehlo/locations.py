"""MLIR locations, decoded only when someone asks where an instruction came from."""

import re
from functools import cached_property

from hlite.ir.metadata import MOST_FRAMES, Frame, Source, source_with_stack
from hlite.text.stablehlo.scanner import STRING, unquote

_ALIAS = r"(?m)^(#\w+) = loc\((.*)"
_PART = rf"({STRING})(?::(\d{{1,9}}))?|#\w+|\bat\b"

_Decoded = tuple[str | None, tuple[Frame, ...]]
"""A location's outermost name, and its call stack."""


class Locations:
    """The location aliases of one file, as text."""

    def __init__(self, aliases: list[str]) -> None:
        self._aliases = aliases
        self._decoded: dict[str, _Decoded] = {}

    @cached_property
    def _definitions(self) -> dict[str, str]:
        return dict(re.findall(_ALIAS, "".join(self._aliases)))

    def decode(self, location: str) -> Source:
        name, stack = self._read(location, 0) if location else (None, ())
        return source_with_stack(name or "", stack)

    def _read(self, location: str, depth: int) -> _Decoded:
        """Of fused locations only the first counts, but a call site goes on after its `at`."""
        outermost, latest = None, ""
        stack: tuple[Frame, ...] = ()
        goes_on = True
        for part in re.finditer(_PART, location):
            if part[0] == "at":
                goes_on = len(stack) < MOST_FRAMES
            elif goes_on:
                name, frames = self._read_part(part, depth)
                if outermost is None and not stack:
                    outermost = name
                latest = latest if name is None else name
                if frames:
                    if name is None and not frames[0].function:  # A name around a line.
                        frames = (frames[0]._replace(function=latest), *frames[1:])
                    stack, latest, goes_on = stack + frames, "", False
        return outermost, stack[:MOST_FRAMES]

    def _read_part(self, part: re.Match[str], depth: int) -> _Decoded:
        if part[2]:
            return None, (Frame("", unquote(part[1]), int(part[2])),)
        if part[1]:  # JAX wraps the op's name in one of the form "primitive:".
            return (None if part[1].endswith(':"') else unquote(part[1])), ()
        if (alias := part[0]) not in self._decoded:
            if depth > MOST_FRAMES:
                return None, ()
            self._decoded[alias] = self._read(self._definitions.get(alias, ""), depth + 1)
        return self._decoded[alias]
