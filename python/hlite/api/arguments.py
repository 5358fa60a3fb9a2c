"""Checks a caller's arguments against the parameters, and makes them arrays that a plan can use."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hlite.api.interface import count_message
from hlite.ir import DType, Instruction, Shape, as_dtype, dtype_from_numpy, minor_to_major
from hlite.ir.symbolic import SymbolicShape
from hlite.support.core import require_room
from hlite.support.errors import ArgumentError, ShapeError


def check_count(expected: int, given: int) -> None:
    if given != expected:
        raise ArgumentError(count_message(expected, given))


def as_arrays(
    value: Any, parameter: Instruction, position: int, kept: type | None = None
) -> list[np.ndarray]:
    """The dense arrays of one argument. They share memory with it where they can.

    Arrays of the type `kept` are checked, and returned as they are.
    """
    try:
        return _leaves(value, parameter.shape, kept)
    except _Mismatch as mismatch:
        expected = str(parameter.shape)
        if parameter.shape.rank:
            order = minor_to_major(parameter.layout, parameter.shape.rank)
            expected += f"{{{','.join(map(str, order))}}}"
        raise _mismatch_error(position, expected, value, mismatch.fix) from None


def shape_for(value: Any, declared: Shape | SymbolicShape, position: int) -> Shape:
    """The shape that `value` gives to a parameter whose sizes may be symbolic."""
    if isinstance(declared, Shape):
        return declared
    try:
        shape = _own_shape(value, declared.dtype)
    except (_Mismatch, ShapeError):
        raise _mismatch_error(position, str(declared), value, "pass a NumPy array") from None
    if not declared.admits(shape.dims):
        raise _mismatch_error(position, str(declared), value, None)
    return shape


def _own_shape(value: Any, dtype: DType) -> Shape:
    """An array takes `dtype`, so that a wrong one is found where all are."""
    if not dtype.bits:
        if (elements := _elements(value)) is not None:
            return Shape.tuple_of([_own_shape(element, dtype) for element in elements])
        dtype = dtype_from_numpy(_as_numpy(value).dtype)
    if not (hasattr(value, "shape") or isinstance(value, int | float | complex)):
        raise _Mismatch
    dims = getattr(value, "shape", ())
    return Shape(dtype, dims.dims if isinstance(dims, Shape) else dims)


def _mismatch_error(position: int, expected: str, value: Any, fix: str | None) -> ArgumentError:
    return ArgumentError(
        f"Shape mismatch at parameter {position}. Computation expected {expected}, "
        f"but arg was {_describe(value)}.",
        fix=fix,
    )


def _as_numpy(value: Any) -> np.ndarray:
    """NumPy alone cannot read a PyTorch tensor that has a gradient, or a type that it lacks."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return np.asarray(value)
    name = str(value.dtype).removeprefix("torch.")
    try:
        if hasattr(np, name):
            return value.numpy(force=True)
        bits = value.detach().view(getattr(torch, f"int{8 * value.element_size()}"))
        return bits.numpy(force=True).view(as_dtype(name).numpy)
    except (RuntimeError, TypeError, ShapeError) as error:
        raise ArgumentError(f"cannot read a PyTorch tensor of type {name}: {error}") from None


def build_result(shape: Shape, arrays: Iterator[np.ndarray]) -> Any:
    """Takes a value of `shape` from a plan's results, cutting dynamic axes to their true size."""
    if shape.is_tuple:
        return tuple([build_result(element, arrays) for element in shape.elements])
    array = next(arrays)
    if not shape.dynamic:
        return array
    sizes = {axis: int(next(arrays)) for axis in shape.dynamic}
    return array[tuple(slice(sizes.get(axis)) for axis in range(shape.rank))].copy()


class _Mismatch(Exception):
    def __init__(self, fix: str | None = None) -> None:
        self.fix = fix


def _elements(value: Any) -> Sequence[Any] | None:
    if isinstance(value, tuple | list):
        return value
    return value.elements if getattr(getattr(value, "shape", None), "is_tuple", False) else None


def _leaves(value: Any, shape: Shape, kept: type | None) -> list[Any]:
    if shape.is_tuple:
        elements = _elements(value)
        if elements is None or len(elements) != len(shape.elements):
            raise _Mismatch(f"pass a tuple of {len(shape.elements)}")
        return [leaf for pair in zip(elements, shape.elements) for leaf in _leaves(*pair, kept)]
    if not shape.is_array:
        return [np.empty(0, bool)]
    if isinstance(value, bool | int | float | complex) and not isinstance(value, np.generic):
        array: Any = _from_number(value, shape.dtype)
    elif hasattr(value, "__array__") and _elements(value) is None:
        array = value if type(value) is kept else _as_numpy(value)
    else:
        raise _Mismatch(f"pass a NumPy array of type {shape.dtype.numpy}")
    if array.shape != shape.dims and not _is_within_bounds(array, shape):
        raise _Mismatch
    if array.dtype != shape.dtype.numpy and array.dtype.name != shape.dtype.numpy.name:
        raise _Mismatch(f"convert it with .astype({shape.dtype.numpy.name!r}); hlite never casts")
    if shape.dynamic or not (type(array) is kept or _is_dense(array)):
        require_room(shape.nbytes, "a copy of an argument")
    if shape.dynamic:  # The padded array, then its true sizes.
        padded = np.zeros(shape.dims, shape.dtype.numpy)
        padded[tuple(map(slice, array.shape))] = array
        return [padded, *(np.array(array.shape[axis], np.int32) for axis in shape.dynamic)]
    if type(array) is not kept:
        array = np.require(array, shape.dtype.numpy, ["C", "A"])
    return [array]


def _is_dense(array: np.ndarray) -> bool:
    return array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative


def _is_within_bounds(array: np.ndarray, shape: Shape) -> bool:
    return array.ndim == shape.rank and all(
        size <= bound if axis in shape.dynamic else size == bound
        for axis, (size, bound) in enumerate(zip(array.shape, shape.dims))
    )


def _from_number(number: complex, dtype: DType) -> np.ndarray:
    """A float may round, but nothing overflows, and nothing loses a fraction or imaginary part."""
    refusal = _Mismatch(f"pass a number that {dtype} can hold")
    if isinstance(number, complex) and not dtype.is_complex:
        raise refusal
    if not (dtype.is_float or dtype.is_complex):
        lowest, highest = dtype.integer_range
        if not (lowest <= number.real <= highest and number == int(number.real)):
            raise refusal
        return np.array(int(number.real), dtype.numpy)
    try:
        exact = np.array(number, np.complex128 if dtype.is_complex else np.float64)
    except OverflowError:
        raise refusal from None
    with np.errstate(all="ignore"):
        array = exact.astype(dtype.numpy)
        if np.isfinite(exact) != np.isfinite(array):
            raise refusal
    return array


def _describe(value: Any) -> str:
    if (elements := _elements(value)) is not None and not isinstance(value, list):
        return f"({', '.join(map(_describe, elements))})"
    if not hasattr(value, "__array__"):
        return (
            repr(value) if isinstance(value, int | float | complex) else f"a {type(value).__name__}"
        )
    array = _as_numpy(value)
    try:
        return str(Shape(dtype_from_numpy(array.dtype), array.shape))
    except ShapeError:
        return f"{array.dtype}{list(array.shape)}"
