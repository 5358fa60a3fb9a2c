"""The values of constants as HLO text, both ways. Arrays are converted in bulk."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from hlite.ir import F32, F64, PRED, U64, DType, Layout, Shape
from hlite.support import limits
from hlite.support.errors import LimitError, ParseError
from hlite.text.scanner import COMMENT, Scanner
from hlite.text.shapes import read_shape

_SHAPE_PREFIX = re.compile(r"[a-z]\w*+\[")
_ELIDED = re.compile(r"\{\s*+\.\.\.\s*+\}")
_SCALAR = re.compile(r"[^\s,(){}]++(?:\(\w++\))?")
_is_one_word = re.compile(r"[\w.+-]++").fullmatch
_PAYLOAD = r"\s*(-?)nan\((0x[0-9a-fA-F]{1,16})\)"
_ELEMENT = r"\((?:[^()]++|\(\w++\))*+\)|[^\s,{}]++"
_COMPLEX_BRACKETS = r"(-?nan\(\w++\))|[()]"
_SEPARATORS = str.maketrans("{},", "   ")
_NOT_SEPARATORS = bytes(set(range(256)) - set(b"{},"))
_CHUNK_LENGTH = 1 << 16
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def parse_value(text: str, shape: Shape) -> Any:
    """The value of a `Constant` of the given shape."""
    if "/" in text:
        text = COMMENT.sub(" ", text)
    text = text.strip()
    if shape.is_array and not _SHAPE_PREFIX.match(text):
        return _parse_array(text, shape)
    scanner = Scanner(text)
    value = _read_value(scanner, shape)
    if not scanner.at_end():
        raise scanner.expected("the end of the constant")
    return value


def read_typed_value(scanner: Scanner, depth: int = 0) -> tuple[Any, Layout]:
    """Reads a value in which each array follows its shape, and gives its layout too."""
    start = scanner.skip()
    if scanner.peek("("):
        scanner.group()
        has_own_shape = scanner.peek("(")
        scanner.position = start
        if not has_own_shape:
            return _read_typed_elements(scanner, depth)
    shape, layout = read_shape(scanner, is_spaced=False)
    value = _read_value(scanner, shape.static)
    if value is None:
        raise ParseError(f"the value of {shape} is missing")
    return value, layout


def _read_typed_elements(scanner: Scanner, depth: int) -> tuple[Any, Layout]:
    if depth == limits.MAX_TUPLE_DEPTH:
        raise LimitError(f"tuples nest deeper than the limit of {limits.MAX_TUPLE_DEPTH}")
    elements = []
    scanner.expect("(")
    while not scanner.accept(")"):
        elements.append(read_typed_value(scanner, depth + 1))
        scanner.accept(",")
    return tuple(value for value, _ in elements), tuple(layout for _, layout in elements)


def _read_value(scanner: Scanner, shape: Shape) -> Any:
    """Reads a value in which, as in old dumps, any part may follow its own shape."""
    start = scanner.skip()
    if shape.is_tuple:
        if scanner.match(_ELIDED):
            return None
        scanner.expect("(")
        scanner.position = start
        scanner.group()
        if not scanner.peek("("):  # One group is the value; of two, the first is the shape.
            scanner.position = start
        scanner.expect("(")
        values = []
        for element in shape.elements:
            values.append(_read_value(scanner, element))
            scanner.accept(",")
        scanner.expect(")")
        return tuple(values)
    has_prefix = _SHAPE_PREFIX.match(scanner.text, start)
    if has_prefix and read_shape(scanner, is_spaced=False)[0].static is not shape:
        raise ParseError(f"the value is not marked as {shape}")
    start = scanner.skip()
    if scanner.peek(("{", "(")):
        scanner.group()
    else:
        scanner.match(_SCALAR)
    return _parse_array(scanner.text[start : scanner.position], shape) if shape.is_array else None


def _parse_array(text: str, shape: Shape) -> np.ndarray | None:
    if _ELIDED.fullmatch(text):
        return None
    dtype = shape.dtype
    try:
        if not (shape.rank or dtype.is_complex) and _is_one_word(text):
            scalar = _parse_elements([text], dtype)
            scalar.flags.writeable = False
            return scalar.reshape(())
        chunks = [_parse_elements(chunk, dtype.real) for chunk in _chunks(text, dtype)]
    except (ValueError, KeyError) as error:
        word = str(error).rpartition(": ")[2][:40]
        raise ParseError(f"{word} is not a value of type {dtype}") from None
    flat = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
    needed = shape.size * (2 if dtype.is_complex else 1)
    if shape.rank and "{" not in text and flat.size == (2 if dtype.is_complex else 1):
        return _from_one_element(flat.view(dtype.numpy), shape)
    if flat.size != needed:
        raise ParseError(f"{shape} needs {needed} number(s), but the constant has {flat.size}")
    if shape.size and not _nests_as(text, shape.dims):
        raise ParseError(f"the braces of the constant do not nest as {shape}")
    flat.flags.writeable = False
    return flat.view(dtype.numpy).reshape(shape.dims)


def _from_one_element(element: np.ndarray, shape: Shape) -> np.ndarray:
    """XLA reads a value without braces as the first element, and leaves the others zero."""
    if shape.size > 1 and any(element.tobytes()):
        raise ParseError(
            f"one number could be every element of {shape}, but to XLA it is only the first",
            fix="list the elements in braces, or broadcast a scalar",
        )
    value = np.zeros(shape.dims, element.dtype)
    value.flat[:1] = element[: shape.size]
    value.flags.writeable = False
    return value


def _chunks(text: str, dtype: DType) -> Iterator[list[str]]:
    """The numbers in the text, a part at a time: as strings they take ten times the memory."""
    start = 0
    while start <= len(text):
        end = text.find(",", start + _CHUNK_LENGTH)
        end = len(text) if end < 0 else end
        part = text[start:end]
        if dtype.is_complex:
            part = re.sub(_COMPLEX_BRACKETS, r" \1 ", part)
        yield part.translate(_SEPARATORS).split()
        start = end + 1


def _parse_elements(words: list[str], dtype: DType) -> np.ndarray:
    if dtype is PRED:
        return np.array([_BOOLEANS[word] for word in words], bool)
    return _parse_integers(words, dtype) if dtype.is_integer else _parse_floats(words, dtype)


def _nests_as(text: str, dims: tuple[int, ...]) -> bool:
    if text.encode(errors="replace").translate(None, _NOT_SEPARATORS).decode() == _outline(dims):
        return True
    # Complex numbers hold commas, and XLA lets any comma be left out.
    return "".join(re.sub(_ELEMENT, "x", text).replace(",", " ").split()) == _outline(dims, "x", "")


def _outline(dims: tuple[int, ...], element: str = "", separator: str = ",") -> str:
    for size in reversed(dims):
        element = "{" + separator.join([element] * size) + "}"
    return element


def _parse_integers(words: list[str], dtype: DType) -> np.ndarray:
    values = list(map(int, words))
    low, high = dtype.integer_range
    if dtype is U64:  # XLA reads integers as s64, so these wrap.
        values = [value + (1 << 64) if -(1 << 63) <= value < 0 else value for value in values]
    for extreme in (min(values, default=0), max(values, default=0)):
        if not low <= extreme <= high:
            raise ParseError(f"{str(extreme)[:40]} is out of range for {dtype}")
    return np.array(values, dtype.numpy)


def _parse_floats(words: list[str], dtype: DType) -> np.ndarray:
    payloads = {}
    try:
        exact = np.array(list(map(float, words)))
    except ValueError:
        payloads = {
            i: found for i, word in enumerate(words) if (found := re.fullmatch(_PAYLOAD, word))
        }
        for index, found in payloads.items():
            words[index] = f"{found[1]}nan"
        exact = np.array(list(map(float, words)))
    if dtype is F32 and len(words) == 1 and abs(exact[0]) < 1e38:
        return exact.astype(np.float32)  # Most constants; they need no check of their range.
    with np.errstate(all="ignore"):
        rounded = exact.astype(dtype.numpy)
        overflowed = np.isfinite(exact) & ~np.isfinite(rounded)
    if overflowed.any():
        raise ParseError(f"{exact[overflowed][0]} is out of range for {dtype}")
    for index, found in payloads.items():
        bits, mask = rounded.view(f"u{dtype.itemsize}"), _payload_mask(dtype)
        if mask and not 0 < int(found[2], 16) <= mask:
            raise ParseError(f"{found[2]} is not a NaN payload of type {dtype}")
        bits[index] = int(bits[index]) & ~mask | int(found[2], 16) & mask
    return rounded


def _payload_mask(dtype: DType) -> int:
    """The mantissa bits of a float type, or 0 if it has at most one NaN of each sign."""
    widths = {"f64": 52, "f32": 23, "f16": 10, "bf16": 7, "f8e3m4": 4, "f8e4m3": 3, "f8e5m2": 2}
    return (1 << widths.get(dtype.name, 0)) - 1


def format_value(value: Any, shape: Shape) -> str:
    """The text that `parse_value` reads back to the same bits."""
    if value is None:
        return "token" if shape.dtype.kind == "token" else "{...}"
    if shape.is_tuple:
        return f"( {', '.join(map(format_value, value, shape.elements))} )"
    dims, words = shape.dims, _format_elements(np.ravel(value), shape.dtype)
    if not shape.size:
        dims = dims[: dims.index(0)]
        count = shape.with_dims(dims).size
        if count > limits.MAX_TUPLE_LEAVES:
            raise LimitError(f"the empty constant {shape} has too many rows to print")
        words = ["{}"] * count
    for size in reversed(dims):
        words = ["{" + ", ".join(words[i : i + size]) + "}" for i in range(0, len(words), size)]
    return words[0]


def _format_elements(flat: np.ndarray, dtype: DType) -> list[str]:
    if dtype is PRED:
        return ["true" if element else "false" for element in flat.tolist()]
    if dtype.is_integer:
        return list(map(str, flat.tolist()))
    if dtype.is_complex:
        parts = _format_elements(flat.view(dtype.real.numpy), dtype.real)
        return [f"({real}, {imag})" for real, imag in zip(parts[::2], parts[1::2])]
    with np.errstate(all="ignore"):
        wide = flat if dtype is F64 else flat.astype(np.float32)
        words = [word.removesuffix(".0") for word in wide.astype(str).tolist()]
        nans = np.flatnonzero(np.isnan(wide))
    bits, mask = flat.view(f"u{dtype.itemsize}"), _payload_mask(dtype)
    for index in nans:
        payload = int(bits[index]) & mask
        sign = "-" if np.signbit(wide[index]) else ""
        words[index] = f"{sign}nan" if payload == (mask + 1) // 2 else f"{sign}nan({payload:#x})"
    return words
