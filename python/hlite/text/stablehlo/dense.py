"""The elements of constants: decimal lists, hexadecimal bytes and resource blobs."""

import binascii
import math
import re
from typing import NamedTuple

import numpy as np

from hlite.ir import F32, PRED, DType, Shape
from hlite.support.errors import ParseError, UnsupportedError
from hlite.text.stablehlo.scanner import Scanner, unexpected

_HEX_CHUNK = 1 << 20  # Digits decoded at once, so that a large constant's text is never copied.
_PUNCTUATION = str.maketrans("[](),", "     ")
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False, "-1": True}


class Dense(NamedTuple):
    """A constant. `elements` has the shape's sizes, or rank 0 if one value fills it."""

    elements: np.ndarray
    shape: Shape


class Resource(NamedTuple):
    """A constant whose bytes follow the module, under `name`."""

    name: str
    shape: Shape


def as_constant(value: object) -> Dense | Resource:
    if not isinstance(value, Dense | Resource):
        raise UnsupportedError("a constant's value must be dense<...> or dense_resource<...>")
    return value


def read_dense(scanner: Scanner) -> Dense:
    """`<elements> : type`, after the word `dense`."""
    start = scanner.position
    scanner.expect("<")
    if scanner.sees('"'):
        if not scanner.sees('"0x'):
            raise UnsupportedError("constants of strings are not supported")
        data = read_hex(scanner)
        scanner.expect(">")
        return from_bytes(data, _read_shape(scanner))
    end = scanner.text.find(">", start)
    if end < 0:
        raise ParseError("this constant is never closed", fix="is the file cut short?")
    text = scanner.text[start + 1 : end]
    if "/" in text:  # Comments, which may hold a '>' too.
        scanner.position = start
        text = re.sub(r"//.*", "", scanner.bracketed())[1:-1]
    else:
        scanner.position = end + 1
    shape = _read_shape(scanner)
    after, scanner.position = scanner.position, start
    dense = from_list(text.strip(), shape)
    scanner.position = after
    return dense


def read_resource(scanner: Scanner) -> Resource:
    """`<name> : type`, after the word `dense_resource`."""
    scanner.expect("<")
    name = scanner.name()
    scanner.expect(">")
    return Resource(name, _read_shape(scanner))


def _read_shape(scanner: Scanner) -> Shape:
    scanner.expect(":")
    shape = scanner.type()
    if not shape.dtype.bits or not isinstance(shape, Shape):
        raise ParseError(f"a constant needs a tensor type of known size, not {shape}")
    return shape.static


def read_hex(scanner: Scanner, header_bytes: int = 0) -> np.ndarray:
    """The bytes of a string `"0x..."`, less those of its header."""
    text, start = scanner.text, scanner.position + len('"0x') + 2 * header_bytes
    end = text.find('"', scanner.position + 1)
    if not scanner.sees('"0x') or end < start:
        raise unexpected(text, scanner.position, 'a whole hexadecimal string "0x..."')
    data = np.empty((end - start) // 2, np.uint8)
    try:
        for first in range(start, end, _HEX_CHUNK):
            chunk = binascii.unhexlify(text[first : min(first + _HEX_CHUNK, end)])
            offset = (first - start) // 2
            data[offset : offset + len(chunk)] = np.frombuffer(chunk, np.uint8)
    except ValueError:
        raise ParseError("this string does not consist of pairs of hexadecimal digits") from None
    scanner.position = end + 1
    return data


def from_bytes(data: np.ndarray, shape: Shape) -> Dense:
    """The constant with these little-endian bytes: those of every element, or of one."""
    dtype = shape.dtype
    if dtype is PRED:
        if shape.size != data.size == (shape.size + 7) // 8:  # Older MLIR packs eight to a byte.
            data = np.unpackbits(data, count=shape.size, bitorder="little")
        data = data != 0
    elif dtype.bits < 8:
        data = data & ((1 << dtype.bits) - 1)
    if data.size not in (shape.nbytes, dtype.itemsize):
        raise ParseError(f"{shape} takes {shape.nbytes} bytes, but the constant has {data.size}")
    dims = shape.dims if data.size == shape.nbytes else ()
    return Dense(data.view(dtype.numpy).reshape(dims), shape)


def from_list(text: str, shape: Shape) -> Dense:
    words = text.translate(_PUNCTUATION).split()
    if "-" in words:  # A sign is a token of its own.
        words = " ".join(words).replace("- ", "-").split()
    is_splat = bool(words) and not text.startswith("[")
    dims = () if is_splat else shape.dims
    count = math.prod(dims) * (2 if shape.dtype.is_complex else 1)
    lists = sum(math.prod(dims[:axis]) for axis in range(len(dims))) if dims else 0
    if len(words) != count or (count and not text.count("[") == text.count("]") == lists):
        raise ParseError(f"the constant's {len(words)} numbers are not arranged as {shape}")
    try:
        elements = _numbers(words, shape.dtype.real)
    except (ValueError, OverflowError, KeyError) as error:
        raise ParseError(f"an element is not a value of type {shape.dtype}: {error}") from None
    elements.flags.writeable = False  # Modules share the constants of like lines.
    return Dense(elements.view(shape.dtype.numpy).reshape(dims), shape)


def _numbers(words: list[str], dtype: DType) -> np.ndarray:
    if dtype is PRED:
        return np.array([_BOOLEANS[word] for word in words], bool)
    storage = f"u{dtype.itemsize}"
    if dtype.is_integer:
        values = [int(word, 16 if "x" in word else 10) for word in words]
        mask = (1 << dtype.bits) - 1  # A signless integer may be written signed or unsigned.
        if values and not dtype.integer_range[0] <= min(values) <= max(values) <= mask:
            raise OverflowError(f"they range from {min(values)} to {max(values)}")
        return np.array([value & mask for value in values], storage)
    if dtype is F32 and len(words) == 1 and "x" not in words[0] and abs(float(words[0])) < 1e38:
        return np.array([float(words[0])], np.float32)  # Most constants; they cannot overflow.
    with np.errstate(all="ignore"):
        decimals = np.array([0.0 if "x" in word else float(word) for word in words])
        bits = decimals.astype(dtype.numpy).view(storage)
    for index, word in enumerate(words):
        if "x" in word:  # Infinities and NaNs are written as their bits.
            bits[index] = int(word, 16)
    return bits
