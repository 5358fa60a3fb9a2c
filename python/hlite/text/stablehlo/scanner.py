"""A position in MLIR text, which always rests on the start of a token."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from hlite.support.errors import ParseError

_Item = TypeVar("_Item")

SPACE = r"\s*+(?://[^\n]*+\s*+)*+"
STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'

_skip_space: Any = re.compile(SPACE).match  # It always matches.
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_NEEDS_ESCAPE = rb'[^ -~]|["\\]'
_ESCAPED = {b"n": b"\n", b"t": b"\t"}
_BRACKET = re.compile(rf'{STRING}|//[^\n]*+|->|>=|[][(){{}}<>"]')
_CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}
_NEXT = re.compile(r"[\w%@#!.$-]{1,40}|.")


def token(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern for `Scanner.match`, whose first group is the token."""
    return re.compile(f"({pattern}){SPACE}", re.ASCII)


_WORD = token(r"[A-Za-z_][\w$.]*+")
_STRING = token(STRING)
_INTEGER = token(r"-?\d{1,30}+")
ALIAS_USE = token(r"[#!][\w$-]++(?![.<])")


def unquote(quoted: str) -> str:
    """The value of a string literal, in which `\\XX` is one byte of UTF-8."""
    if "\\" not in quoted:
        return quoted[1:-1]

    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes([int(code, 16)]) if len(code) == 2 else _ESCAPED.get(code, code)

    return _ESCAPE.sub(unescape, quoted[1:-1].encode(errors="replace")).decode(errors="replace")


def quote(text: str) -> str:
    escaped = re.sub(_NEEDS_ESCAPE, lambda found: b"\\%02X" % found[0][0], text.encode())
    return f'"{escaped.decode()}"'


class Alias(NamedTuple):
    """What `#name = ...` or `!name = ...` stands for, and where its text lies."""

    value: Any
    start: int
    end: int


class Scanner:
    """Takes tokens from the text. The reader adds `position` to any error raised meanwhile."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.aliases: dict[str, Alias] = {}
        self.position = _skip_space(text).end()

    def move_to(self, position: int) -> None:
        self.position = _skip_space(self.text, position).end()

    def peek(self) -> str:
        """The next character, or "" at the end."""
        return self.text[self.position : self.position + 1]

    def sees(self, literal: str | tuple[str, ...]) -> bool:
        return self.text.startswith(literal, self.position)

    def accept(self, literal: str) -> bool:
        if not self.text.startswith(literal, self.position):
            return False
        self.position = _skip_space(self.text, self.position + len(literal)).end()
        return True

    def expect(self, literal: str) -> None:
        if not self.accept(literal):
            raise self.expected(repr(literal))

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.position):
            self.position = found.end()
        return found

    def take(self, pattern: re.Pattern[str], what: str) -> str:
        if found := self.match(pattern):
            return found[1]
        raise self.expected(what)

    def word(self) -> str:
        return self.take(_WORD, "a name")

    def string(self) -> str:
        return unquote(self.take(_STRING, "a string"))

    def integer(self) -> int:
        return int(self.take(_INTEGER, "an integer"))

    def name(self) -> str:
        """A bare or quoted name."""
        return self.string() if self.sees('"') else self.word()

    def alias(self) -> Alias | None:
        """Takes the name here if it is one of `aliases`."""
        found = ALIAS_USE.match(self.text, self.position)
        if not found or found[1] not in self.aliases:
            return None
        self.position = found.end()
        return self.aliases[found[1]]

    def items(self, opener: str, read: Callable[[], _Item]) -> list[_Item]:
        """Items between brackets, with commas between them and perhaps after the last."""
        self.expect(opener)
        return self.items_until(_CLOSER[opener], read)

    def items_until(self, closer: str, read: Callable[[], _Item]) -> list[_Item]:
        found = []
        while not self.accept(closer):
            found.append(read())
            if self.accept(closer):
                break
            if not self.accept(","):
                raise self.expected(f"',' or {closer!r}")
        return found

    def separated(self, read: Callable[[], _Item]) -> list[_Item]:
        found = [read()]
        while self.accept(","):
            found.append(read())
        return found

    def bracketed(self) -> str:
        """Takes everything from the bracket here to its partner, without reading it."""
        start, closers = self.position, []
        if self.peek() not in _CLOSER:
            raise self.expected("an opening bracket")
        for found in _BRACKET.finditer(self.text, start):
            mark = found[0]
            if mark in _CLOSER:
                closers.append(_CLOSER[mark])
            elif len(mark) == 1 or (mark == ">=" and closers[-1] == ">"):
                if mark[0] != closers.pop():
                    break
                if not closers:
                    self.move_to(found.start() + 1)
                    return self.text[start : found.start() + 1]
        raise ParseError(f"this {self.peek()!r} is never closed")

    def expected(self, what: str) -> ParseError:
        found = _NEXT.match(self.text, self.position)
        if not found:
            return ParseError(f"expected {what}, but the text ends", fix="is the file cut short?")
        return ParseError(f"expected {what}, but found {found[0]!r}")
