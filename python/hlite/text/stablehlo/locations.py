"""MLIR locations, decoded only when someone asks where an instruction came from."""

import re
from functools import cached_property

from hlite.ir import Source
from hlite.text.stablehlo.scanner import STRING, unquote

_ALIAS = re.compile(r"^(#\w+) = loc\((.*)", re.MULTILINE)
_PART = re.compile(rf"({STRING})(?::(\d{{1,9}}))?|#\w+")


class Locations:
    """The location aliases of one file, as text."""

    def __init__(self, aliases: list[str]) -> None:
        self._aliases = aliases

    @cached_property
    def _definitions(self) -> dict[str, str]:
        return dict(_ALIAS.findall("".join(self._aliases)))

    def decode(self, location: str) -> Source:
        """The outermost name and the first file position, which is a call stack's innermost."""
        if not location:
            return Source()
        name, seen = None, set()
        pending = [_PART.finditer(location)]
        while pending:
            part = next(pending[-1], None)
            if part is None:
                pending.pop()
            elif part[2]:
                return Source(name or "", unquote(part[1]), int(part[2]))
            elif part[1]:
                # JAX wraps the op's name in one of the form "primitive:".
                if name is None and not part[1].endswith(':"'):
                    name = unquote(part[1])
            elif part[0] not in seen:
                seen.add(part[0])
                pending.append(_PART.finditer(self._definitions.get(part[0], "")))
        return Source(name or "")
