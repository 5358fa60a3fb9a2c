"""A cursor over HLO text, which also turns positions into error messages."""

import re
from typing import Any, TypeVar

from hlite.support.errors import Error, ParseError

NAME = r"[\w.\-]++"
STRING = r'"(?:[^"\\\n]++|\\.)*+"'
"""A string as XLA prints it. People also break lines inside, and use single quotes."""
ANY_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'"""
_COMMENT = r"//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/|\Z)"
GAP = rf"(?:\s++|{_COMMENT})*+"

COMMENT = re.compile(_COMMENT)
_skip_blanks: Any = re.compile(GAP).match  # It always matches.
_NAME = re.compile(rf"%?({NAME})")
_FLAT = r"""[^{}()\[\]"'/]*+"""
_INNER = rf"{_FLAT}(?:(?:\[{_FLAT}\]|\{{{_FLAT}\}}|/\*index=\d++\*/){_FLAT})*+"
_PLAIN_GROUP = re.compile(rf"\{{{_INNER}(?:\({_INNER}\){_INNER})*+\}}|\({_INNER}\)")
_BRACKET = re.compile(rf'[{{}}()\[\]]|{ANY_STRING}|{_COMMENT}|"')
_PARENTHESIS = re.compile(rf"[()]|{_COMMENT}")
_CLOSERS = {"{": "}", "(": ")", "[": "]"}
_EXCERPT_WIDTH = 120

_E = TypeVar("_E", bound=Error)


class Scanner:
    """Reads `text` from `position` on. Every method first skips blanks and comments."""

    def __init__(self, text: str, filename: str = "") -> None:
        self.text = text
        self.filename = filename
        self.position = 0

    def skip(self) -> int:
        """Moves to the next token, and returns its position."""
        self.position = position = _skip_blanks(self.text, self.position).end()
        return position

    def at_end(self) -> bool:
        return self.skip() == len(self.text)

    def peek(self, token: str | tuple[str, ...]) -> bool:
        return self.text.startswith(token, self.skip())

    def accept(self, token: str) -> bool:
        position = _skip_blanks(self.text, self.position).end()
        found = self.text.startswith(token, position)
        self.position = position + len(token) if found else position
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(repr(token))

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.skip()):
            self.position = found.end()
        return found

    def name(self, what: str) -> str:
        """Reads a name, with or without its `%`."""
        if found := self.match(_NAME):
            return found[1]
        raise self.expected(what)

    def group(self) -> str:
        """Reads from an opening bracket to its partner, and returns what lies between."""
        return self._enclosed(_BRACKET)

    def parenthesized(self) -> str:
        """Like `group` for text without strings, but quicker as it heeds only parentheses."""
        return self._enclosed(_PARENTHESIS)

    def _enclosed(self, tokens: re.Pattern[str]) -> str:
        start = self.skip()
        if flat := _PLAIN_GROUP.match(self.text, start):
            self.position = flat.end()
            return flat[0][1:-1]
        closers: list[str] = []
        for found in tokens.finditer(self.text, start):
            token = found[0]
            if token in _CLOSERS:
                closers.append(_CLOSERS[token])
            elif token == '"':
                raise self.error("this string has no closing quote", found.start())
            elif len(token) == 1 and token != (wanted := closers.pop()):
                raise self.error(f"expected {wanted!r}, but found {token!r}", found.start())
            if not closers:
                self.position = found.end()
                return self.text[start + 1 : found.start()]
        raise self.error(f"this {self.text[start]!r} is never closed", start)

    def expected(self, what: str) -> ParseError:
        rest = self.text[self.skip() : self.position + 24].split()
        found = repr(rest[0]) if rest else "the end of the text"
        return self.error(f"expected {what}, but found {found}", self.position)

    def error(self, message: str, position: int, fix: str | None = None) -> ParseError:
        return self.place(ParseError(message, fix=fix), position)

    def place(self, error: _E, position: int) -> _E:
        """Adds the file, line and column to `error`, and an excerpt with a caret."""
        if error.place or not self.filename:
            return error
        start = self.text.rfind("\n", 0, position) + 1
        line = self.text.count("\n", 0, start) + 1
        first = max(start, position - _EXCERPT_WIDTH * 2 // 3)
        excerpt = self.text[first : first + _EXCERPT_WIDTH].partition("\n")[0]
        excerpt = "".join(c if c.isprintable() else " " for c in excerpt).rstrip()
        if excerpt:
            error.message += f"\n  {excerpt}\n  {' ' * (position - first)}^"
        return error.at(f"{self.filename}:{line}:{position - start + 1}")

    def blaming(self, position: int) -> "_Blame":
        """A context that places any error that has no place yet at `position`."""
        return _Blame(self, position)


class _Blame:
    __slots__ = ("position", "scanner")

    def __init__(self, scanner: Scanner, position: int) -> None:
        self.scanner = scanner
        self.position = position

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Error):
            self.scanner.place(error, self.position)
