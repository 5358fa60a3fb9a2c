"""The numbers, lists and sections that MLIR's bytecode is made of."""

from collections.abc import Callable
from typing import TypeVar

from hlite.support.errors import ParseError

_Item = TypeVar("_Item")


def damaged(cause: str) -> ParseError:
    return ParseError(
        f"the file is damaged: {cause}", fix="is it cut short? Copy or export it again"
    )


class Stream:
    """Reads the part of a file that lies at `start`. Reading past it may raise IndexError."""

    __slots__ = ("data", "position", "start")

    def __init__(self, data: memoryview, start: int = 0) -> None:
        self.data, self.start, self.position = data, start, 0

    def at_end(self) -> bool:
        return self.position == len(self.data)

    def byte(self) -> int:
        self.position += 1
        return self.data[self.position - 1]

    def take(self, count: int) -> memoryview:
        if count > len(self.data) - self.position:
            raise damaged(f"byte {self.start + self.position} starts a part that has no end")
        self.position += count
        return self.data[self.position - count : self.position]

    def part(self, count: int) -> "Stream":
        start = self.start + self.position
        return Stream(self.take(count), start)

    def number(self) -> int:
        """The trailing zeros of the first byte count the bytes that follow it."""
        first = self.data[self.position]
        if first & 1:
            self.position += 1
            return first >> 1
        length = (first & -first).bit_length()
        return int.from_bytes(self.take(length or 9), "little") >> (length or 8)

    def signed(self) -> int:
        number = self.number()
        return (number >> 1) ^ -(number & 1)

    def flagged(self) -> tuple[int, int]:
        return divmod(self.number(), 2)

    def blob(self) -> memoryview:
        return self.take(self.number())

    def remaining_numbers(self) -> list[int]:
        numbers = []
        while not self.at_end():
            numbers.append(self.number())
        return numbers

    def list(self, read: Callable[[], _Item]) -> list[_Item]:
        """Each item takes a byte at least, so a false count soon meets the end."""
        return [read() for _ in range(self.number())]

    def section(self) -> tuple[int, "Stream"]:
        is_aligned, kind = divmod(self.byte(), 128)
        length = self.number()
        if is_aligned:
            alignment = max(self.number(), 1)
            self.take(-(self.start + self.position) % alignment)
        return kind, self.part(length)
