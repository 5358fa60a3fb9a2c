"""Output files, which appear whole or not at all, and never in place of an input."""

import errno
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from hlite.support.errors import ArgumentError

SAVED_MAGIC = b"\x89HLITE\r\n"
"""How a .hlite file starts."""

BYTECODE_MAGIC = b"ML\xefR"
"""How MLIR's bytecode starts."""


def check_apart(output: str, inputs: Iterable[str | int]) -> None:
    """Refuses an output that is one of `inputs`, which are paths or descriptors, by any name."""
    for each in inputs:
        with suppress(OSError, ValueError):
            target = os.stat(os.path.realpath(output))
            if stat.S_ISREG(target.st_mode) and os.path.samestat(target, os.stat(each)):
                name = "the standard input" if isinstance(each, int) else f"the input {each}"
                raise ArgumentError(
                    f"the output would replace {name}", fix="give it another name", place=output
                )


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends without an error."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe.
            with open(path, "wb") as file:
                yield file
            return
        target = os.path.realpath(path)
        if os.path.exists(target) and not os.access(target, os.W_OK):  # Renaming would not ask.
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        draft = os.path.join(os.path.dirname(target), f".hlite-{os.urandom(6).hex()}")
        try:
            with open(draft, "xb") as file:
                yield file
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.remove(draft)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ArgumentError(f"cannot write the file: {cause}", place=path) from None
