"""Every failure in hlite is an `Error`: a place, a cause and, where one is known, a fix."""

import functools
from collections.abc import Callable
from typing import ParamSpec, Self, TypeVar

from hlite.support.terminal import printable

_P = ParamSpec("_P")
_R = TypeVar("_R")


class Error(Exception):
    """Base of all hlite errors. Prints as `place: message`, then `fix: ...` on its own line."""

    def __init__(self, message: str, *, fix: str | None = None, place: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.place = place

    def __str__(self) -> str:
        text = f"{self.place}: {self.message}" if self.place else self.message
        return printable(f"{text}\nfix: {self.fix}" if self.fix else text)

    def at(self, place: str) -> Self:
        """Records where the error happened, unless that is known already."""
        self.place = self.place or place
        return self


class ParseError(Error):
    """The text is not a module, or its file cannot be read."""


class ShapeError(Error):
    """An op's operands or attributes break its shape rule."""


class ArgumentError(Error):
    """A call got the wrong number, shape or type of arguments."""


class UnsupportedError(Error):
    """The module is valid, but hlite cannot run it."""


class LimitError(Error):
    """The input is past one of the bounds in `hlite.support.limits`, or time or memory ran out."""


class ExecutionError(Error):
    """A run failed. If a custom-call handler raised, its exception is the `__cause__`."""


def out_of_memory(error: MemoryError) -> LimitError:
    """NumPy's own message says how much it asked for."""
    return LimitError(f"out of memory: {error}" if str(error) else "out of memory")


def within_memory() -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Turns `MemoryError` into `LimitError`. It decorates public functions that allocate much."""

    def decorate(function: Callable[_P, _R]) -> Callable[_P, _R]:
        @functools.wraps(function)
        def guarded(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
            try:
                return function(*arguments, **keywords)
            except MemoryError as error:
                raise out_of_memory(error) from None

        return guarded

    return decorate
