"""MLIR's tokens, as far as Python has to do with them. `Scanner` itself is in cpp/compiler/mlir."""

import re

from hlite.support.compiler import Scanner
from hlite.support.errors import ParseError

__all__ = ["STRING", "Scanner", "match", "quote", "unexpected", "unquote"]

STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'

_ESCAPE = rb"\\([0-9A-Fa-f]{2}|.)"
_NEEDS_ESCAPE = rb'[^ -~]|["\\]'
_ESCAPED = {b"n": b"\n", b"t": b"\t"}
_NEXT = r"[\w%@#!.$-]{1,40}|."


def match(scanner: Scanner, pattern: str) -> re.Match[str] | None:
    """Takes a token that `Scanner` has no method for."""
    if found := re.compile(pattern, re.ASCII).match(scanner.text, scanner.position):
        scanner.position = found.end()
    return found


def unexpected(text: str, position: int, wanted: str) -> ParseError:
    if not (found := re.compile(_NEXT).match(text, position)):
        return ParseError(f"expected {wanted}, but the text ends", fix="is the file cut short?")
    return ParseError(f"expected {wanted}, but found {found[0]!r}")


def unquote(quoted: str) -> str:
    """The value of a string literal, in which `\\XX` is one byte of UTF-8."""
    if "\\" not in quoted:
        return quoted[1:-1]

    def unescape(found: re.Match[bytes]) -> bytes:
        code = found[1]
        return bytes([int(code, 16)]) if len(code) == 2 else _ESCAPED.get(code, code)

    return re.sub(_ESCAPE, unescape, quoted[1:-1].encode(errors="replace")).decode(errors="replace")


def quote(text: str) -> str:
    escaped = re.sub(_NEEDS_ESCAPE, lambda found: b"\\%02X" % found[0][0], text.encode())
    return f'"{escaped.decode()}"'
