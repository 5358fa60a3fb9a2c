"""Takes a .hlite file apart and puts it together, by docs/file-format.md alone."""

import struct
import zlib

HEADER = struct.Struct("<8s4Q3I12x")


def split_file(content):
    """Its data, its manifest and its cache."""
    parts, start = [], HEADER.size
    for length in HEADER.unpack_from(content)[2:5]:
        parts.append(bytearray(content[start : start + length]))
        start += length
    return parts


def join_file(data, manifest, cache=b"", version=1):
    parts = [data, manifest + b" " * (-len(manifest) % 64), cache]
    header = HEADER.pack(b"\x89HLITE\r\n", version, *map(len, parts), *map(zlib.crc32, parts))
    return b"".join([header, *parts])
