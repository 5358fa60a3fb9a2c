"""The bytes of a .hlite file: a header, the data, the manifest and the cache."""

import bisect
import mmap
import os
import stat
import struct
import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from hlite.support.core import core
from hlite.support.errors import Error, ParseError
from hlite.support.files import SAVED_MAGIC, replacing
from hlite.support.process import import_extension

VERSION = 1
ALIGNMENT = 64
_HEADER = struct.Struct("<8s4Q3I12x")


@cache
def reader() -> Any:
    core()
    return import_extension("hlite._cpu.saved")


def bytes_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


class Part:
    """Collects blocks without copying them. Each starts at an aligned offset in the file."""

    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.blocks: list[Any] = []
        self.checksum = 0
        self._places: list[tuple[int, int, int]] = []  # Addresses, lengths and offsets, in order.

    def add(self, block: Any, padding: bytes = b"\0") -> int:
        """Returns its offset. `block` is bytes, or an array of them."""
        offset = self.end
        for each in (block, padding * (-len(block) % ALIGNMENT)):
            self.blocks.append(each)
            self.checksum = zlib.crc32(each, self.checksum)
            self.end += len(each)
        return offset

    def add_array(self, array: np.ndarray) -> int:
        """An array that lies inside one that is here already takes no more room."""
        if (offset := self.find(array)) is None:
            offset = self.add(bytes_of(array))
            bisect.insort(self._places, (array.ctypes.data, array.nbytes, offset))
        return offset

    def find(self, array: np.ndarray) -> int | None:
        address = array.ctypes.data
        before = bisect.bisect(self._places, (address + 1,))
        start, length, offset = self._places[before - 1] if before else (0, -1, 0)
        offset += address - start
        is_inside = address + array.nbytes <= start + length
        return offset if is_inside and offset % array.dtype.alignment == 0 else None


def first_part() -> Part:
    return Part(_HEADER.size)


def write_file(path: str, parts: Sequence[Part]) -> None:
    lengths = [part.end - part.start for part in parts]
    with replacing(path) as file:
        file.write(_HEADER.pack(SAVED_MAGIC, VERSION, *lengths, *[x.checksum for x in parts]))
        for part in parts:
            file.writelines(part.blocks)
        file.flush()
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            os.fsync(file.fileno())  # Or a crash could leave the name on an empty file.


class MappedFile:
    """The file stays mapped for as long as any view of `bytes` is in use."""

    def __init__(self, data: Any, name: str) -> None:
        self.name = name
        self.bytes = np.frombuffer(data, np.uint8)
        try:
            self.parts = reader().SavedFile(self.bytes)
        except Error as error:
            raise error.at(name) from None

    @staticmethod
    def at(path: str) -> "MappedFile":
        try:
            with open(path, "rb") as file:
                facts = os.fstat(file.fileno())
                if not (stat.S_ISREG(facts.st_mode) and facts.st_size):
                    return MappedFile(file.read(), path)
                return MappedFile(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ParseError(f"cannot read the file: {cause}", place=path) from None

    def extent(self, offset: int, length: int) -> np.ndarray:
        return self.bytes[offset : offset + length]

    def verify(self) -> None:
        """Reads all of it."""
        try:
            self.parts.verify()
        except Error as error:
            raise error.at(self.name) from None


def damaged(cause: str, filename: str) -> ParseError:
    return ParseError(f"the file is damaged: {cause}", place=filename)
