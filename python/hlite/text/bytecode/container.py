"""A bytecode file's header, and its tables of strings, op names, attributes and types."""

import re
from enum import IntEnum
from typing import NamedTuple

from hlite.support.errors import UnsupportedError
from hlite.support.files import BYTECODE_MAGIC
from hlite.text.bytecode.stream import Stream, damaged

_PRODUCER = re.compile(rb"StableHLO_v(\d{1,6}\.\d{1,6}\.\d{1,6})")


class Feature(IntEnum):
    """The version of MLIR's encoding that first had each."""

    DIALECT_VERSIONS = 1
    REGION_SECTIONS = 2
    USE_ORDERS = 3
    OPTIONAL_ARGUMENT_LOCATIONS = 4
    PROPERTIES = 5
    NEWEST = 6


_STRINGS, _DIALECTS, _ENTRIES, _ENTRY_SIZES, _OPERATIONS, _PROPERTIES = 0, 1, 2, 3, 4, 8


class Entry(NamedTuple):
    """An attribute or a type: in its dialect's own encoding, or as text that ends in a zero."""

    dialect: str
    is_encoded: int
    data: memoryview


class Container:
    """`op_names` has each one's dialect, its name, and whether the writer knew the op."""

    def __init__(self, data: memoryview) -> None:
        stream = Stream(data)
        stream.take(len(BYTECODE_MAGIC))
        self.size = len(data)
        self.version = stream.number()
        self.release = _read_release(stream)
        if self.version > Feature.NEWEST:
            raise self.too_new(f"version {self.version} of MLIR's bytecode")
        sections = {}
        while not stream.at_end():
            kind, section = stream.section()
            sections[kind] = section
        if not sections.keys() >= {_STRINGS, _DIALECTS, _ENTRIES, _ENTRY_SIZES, _OPERATIONS}:
            raise damaged("a section is missing")
        self.strings = _read_strings(sections[_STRINGS])
        self._read_dialects(sections[_DIALECTS])
        self._read_entries(sections[_ENTRY_SIZES], sections[_ENTRIES])
        self.operations = sections[_OPERATIONS]
        table = sections.get(_PROPERTIES)
        self.properties = table.list(table.blob) if table and not table.at_end() else []

    def too_new(self, what: str) -> UnsupportedError:
        return UnsupportedError(
            f"this file of StableHLO {self.release} has {what}, which hlite does not know",
            fix="upgrade hlite, or serialize the module for an earlier version of StableHLO",
        )

    def _read_dialects(self, stream: Stream) -> None:
        def dialect() -> str:
            has_flag = self.version >= Feature.DIALECT_VERSIONS
            name, has_version = stream.flagged() if has_flag else (stream.number(), 0)
            if has_version:
                stream.section()
            return self.strings[name]

        self._dialects = stream.list(dialect)
        if self.version >= Feature.OPTIONAL_ARGUMENT_LOCATIONS:
            stream.number()  # How many names follow.
        self.op_names: list[tuple[str, str, int]] = []
        while not stream.at_end():
            owner = self._dialects[stream.number()]
            for each in stream.list(stream.number):
                name, is_known = (
                    divmod(each, 2) if self.version >= Feature.PROPERTIES else (each, 1)
                )
                self.op_names.append((owner, self.strings[name], is_known))

    def _read_entries(self, sizes: Stream, contents: Stream) -> None:
        attribute_count, _ = sizes.number(), sizes.number()
        entries = []
        while not sizes.at_end():
            dialect = self._dialects[sizes.number()]
            for size, is_encoded in sizes.list(sizes.flagged):
                entries.append(Entry(dialect, is_encoded, contents.take(size)))
        self.attributes, self.types = entries[:attribute_count], entries[attribute_count:]


def _read_release(stream: Stream) -> str:
    producer, has_end, _ = bytes(stream.data[stream.position :][:200]).partition(b"\0")
    if not has_end:
        raise damaged("its header has no end")
    if not (found := _PRODUCER.fullmatch(producer)):
        raise UnsupportedError(
            f"this MLIR bytecode, from {producer.decode(errors='replace')!r}, is not portable, so "
            "only the program that wrote it can be sure to read it",
            fix="save it as text, with jax.export, or with `stablehlo-translate --serialize`",
        )
    stream.take(len(producer) + 1)
    return found[1].decode()


def _read_strings(stream: Stream) -> list[str]:
    sizes = stream.list(stream.number)
    return [str(stream.take(size)[:-1], "utf-8", "replace") for size in reversed(sizes)]
