"""From files and text to modules."""

import codecs
import os
import re

from hlite.ir import Module
from hlite.support.errors import ArgumentError, Error, ParseError, within_memory
from hlite.support.files import BYTECODE_MAGIC, SAVED_MAGIC
from hlite.text.choosing import Shapes, with_shapes
from hlite.text.source import ModuleSource


@within_memory()
def parse(
    text: str | bytes | bytearray | memoryview,
    *,
    filename: str = "<text>",
    shapes: Shapes | None = None,
    entry: str | None = None,
) -> Module:
    """Reads and checks a module: HLO or StableHLO text, bytecode, or a serialized `jax.export`.

    Error messages call it `filename`. Symbolic sizes stay open, but for those that `shapes`
    settles. `entry` names the function or computation to run, in place of `@main` or the one
    marked `ENTRY`.
    """
    if isinstance(text, (bytes, bytearray, memoryview)):
        text = _decode(bytes(text), filename)
    elif not isinstance(text, str):
        raise ArgumentError(
            f"parse takes text or bytes, but got {type(text).__name__}",
            fix="use hlite.load for a file",
        )
    if entry is not None and not isinstance(entry, str):
        raise ArgumentError(f"entry must be a function's name, but is {entry!r:.80}")
    data = _as_printed(text) if isinstance(text, str) else text
    module = ModuleSource(data, filename, entry).read()
    try:
        return module if shapes is None else with_shapes(module, shapes)
    except Error as error:
        raise error.at(filename) from None


def _as_printed(text: str) -> str:
    """Undoes what editors and web pages do to a dump. Strings keep their no-break spaces."""
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\xa0" in text:
        # An unclosed string ends with its line, so that no character is scanned twice.
        text = re.sub(r'("(?:[^"\\\n]++|\\.)*+"?)|\xa0', lambda found: found[1] or " ", text)
    return text


@within_memory()
def load(
    path: str | os.PathLike[str], *, shapes: Shapes | None = None, entry: str | None = None
) -> Module:
    """Reads and checks the module in a file, whatever its extension. See `parse`."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise ArgumentError(f"load takes a path, but got {type(path).__name__}")
    filename = os.fsdecode(path)
    try:
        with open(path, "rb") as file:
            data = file.read()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        fix = "use hlite.parse for text" if "\n" in filename else None
        place = filename.partition("\n")[0]
        raise ParseError(f"cannot read the file: {cause}", fix=fix, place=place) from None
    return parse(data, filename=filename, shapes=shapes, entry=entry)


def _decode(data: bytes, filename: str) -> str | bytes:
    """Bytecode, and what holds it, stays bytes."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    if data.startswith(SAVED_MAGIC):
        raise ParseError("this is a saved executable", fix="use hlite.open", place=filename)
    is_binary = b"\0" in data[:4096]
    if data.startswith(BYTECODE_MAGIC) or (is_binary and BYTECODE_MAGIC in data):
        return data
    if is_binary:
        raise ParseError(
            "this is a binary file that holds no module",
            fix="give hlite HLO or StableHLO text, StableHLO bytecode, or a serialized jax.export",
            place=filename,
        )
    return data.decode(errors="replace")
