"""Where an instruction came from. Few are ever asked, so the answer is decoded on demand."""

import os
import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, NamedTuple

MOST_FRAMES = 200


class Frame(NamedTuple):
    """A line of a call stack, and the function that it is in."""

    function: str
    file: str
    line: int


class Source(NamedTuple):
    """The framework's name for an op and the line that made it; empty where unknown."""

    op_name: str = ""
    file: str = ""
    line: int = 0

    @property
    def stack(self) -> tuple[Frame, ...]:
        """The calls that were under way, as far as they are known, the innermost first."""
        return (Frame("", self.file, self.line),) if self.file else ()


class _StackedSource(Source):
    stack: tuple[Frame, ...] = ()


def source_with_stack(op_name: str, stack: tuple[Frame, ...], line: Frame | None = None) -> Source:
    """Its line is the innermost, unless another is given."""
    if not stack:
        return Source(op_name)
    source = _StackedSource(op_name, *(line or stack[0])[1:])
    source.stack = stack
    return source


def portable_path(path: str) -> str:
    """A source file's path that tells nothing of this machine, for text that will be passed on.

    It starts from the working folder or from where the file was imported, whichever is nearer.
    A file that lies in neither keeps only its name.
    """
    file = PurePath(path)
    if not file.is_absolute():
        return path
    # Below a folder such as "/" or "/home", the rest would still name the user.
    home = PurePath(os.path.expanduser("~"))
    folders = {PurePath(os.path.abspath(each)) for each in (os.curdir, *map(str, sys.path))}
    starts = [each for each in file.parents[:-1] if each in folders and each not in home.parents]
    return file.relative_to(starts[0]).as_posix() if starts else file.name


class Metadata:
    """Whatever a reader or the builder recorded, with the function that makes sense of it."""

    __slots__ = ("decoder", "raw")

    def __init__(self, raw: Any, decoder: Callable[[Any], Source]) -> None:
        self.raw = raw
        self.decoder = decoder

    def decode(self) -> Source:
        return self.decoder(self.raw)
