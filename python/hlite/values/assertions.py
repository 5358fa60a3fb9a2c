"""Assertions on arrays, literals and trees of them. A failure lists the worst elements."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hlite.ir import Shape, dtype_from_numpy
from hlite.values.literal import Literal

_SHOWN = 5


def assert_equal(actual: Any, expected: Any) -> None:
    """Shapes, types and values agree. NaN equals NaN, and the two zeros differ.

    Python numbers and lists in `expected` take the type of `actual`. Layouts are ignored.
    """
    for place, got, wanted in _pairs(actual, expected, ""):
        wrong = ~_identical(got, wanted)
        if got.dtype.kind == "c":
            wrong |= ~_identical(got.imag, wanted.imag)
        _report(place, got, wanted, wrong, "differ")


def assert_near(actual: Any, expected: Any, *, atol: float = 1e-6, rtol: float = 1e-5) -> None:
    """Like `assert_equal`, but a float may be off by `atol + rtol * abs(expected)`."""
    for place, got, wanted in _pairs(actual, expected, ""):
        dtype = dtype_from_numpy(got.dtype)
        if dtype.is_float or dtype.is_complex:
            with np.errstate(all="ignore"):
                close = np.isclose(_wide(got), _wide(wanted), rtol, atol, equal_nan=True)
        else:
            close = got == wanted
        _report(place, got, wanted, ~close, f"differ by more than atol={atol:g}, rtol={rtol:g}")


def _pairs(actual: Any, expected: Any, place: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The arrays of both sides, once their structure, shapes and types are seen to agree."""
    actual, expected = (x.to_numpy() if isinstance(x, Literal) else x for x in (actual, expected))
    are_lists = isinstance(actual, list) and isinstance(expected, list) and _is_node(actual)
    if are_lists or any(isinstance(x, tuple | Mapping | None) for x in (actual, expected)):
        if _keys(actual) != _keys(expected):
            raise AssertionError(f"{place}got {_kind(actual)}, but expected {_kind(expected)}")
        for key in actual if isinstance(actual, Mapping) else range(len(actual or ())):
            yield from _pairs(actual[key], expected[key], f"{place}element {key!r}: ")
        return
    got = np.asarray(actual)
    is_typed = hasattr(expected, "__array__")
    wanted = np.asarray(expected if is_typed else Literal(expected, dtype=got.dtype))
    if (got.dtype.name, got.shape) != (wanted.dtype.name, wanted.shape):  # In any byte order.
        raise AssertionError(f"{place}got {_kind(got)}, but expected {_kind(wanted)}")
    yield place, got, wanted


def _is_node(value: Any) -> bool:
    """Whether it is a node of a tree of results. A list of Python numbers is an array."""
    if isinstance(value, list):
        return any(_is_node(each) or hasattr(each, "__array__") for each in value)
    return isinstance(value, tuple | Mapping | None)


def _keys(value: Any) -> object:
    """Equal for two nodes whose children pair up."""
    if isinstance(value, Mapping):
        return set(value)
    return len(value) if isinstance(value, tuple | list) else type(value)


def _kind(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"the keys {list(value)}"
    if _is_node(value):
        return "None" if value is None else f"a {type(value).__name__} of {len(value)}"
    array = np.asarray(value)
    return str(Shape(dtype_from_numpy(array.dtype), array.shape))


def _wide(array: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _identical(got: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Compares integers, floats, or the real parts of complex numbers."""
    if got.dtype.kind in "biu":
        return got == wanted
    x, y = _wide(got).real, _wide(wanted).real
    return (x == y) & (np.signbit(x) == np.signbit(y)) | np.isnan(x) & np.isnan(y)


def _report(place: str, got: np.ndarray, wanted: np.ndarray, wrong: Any, fault: str) -> None:
    positions = np.flatnonzero(wrong)
    if not positions.size:
        return
    with np.errstate(all="ignore"):
        errors = np.abs(_wide(got.ravel()[positions]) - _wide(wanted.ravel()[positions]))
    lines = [f"{place}{positions.size} of {got.size} elements of {_kind(got)} {fault}; the worst:"]
    for rank in np.argsort(-np.where(np.isnan(errors), np.inf, errors), kind="stable")[:_SHOWN]:
        index = np.unravel_index(positions[rank], got.shape)
        lines.append(
            f"  {list(map(int, index))}: got {got[index]!s}, expected {wanted[index]!s}, "
            f"off by {errors[rank]:.3g}"
        )
    raise AssertionError("\n".join(lines))
