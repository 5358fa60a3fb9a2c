"""MLIR types as shapes. A type with `?` in it stays open until shape rules give its sizes."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from hlite.ir import C64, C128, DTYPES, PRED, S64, DType, Shape
from hlite.ir.types import TOKEN, TUPLE
from hlite.support.errors import ParseError, ShapeError, UnsupportedError
from hlite.text.stablehlo.quantization import UNIFORM, Quantization, read_quantization


class OpenType(NamedTuple):
    """A type with symbolic sizes, shown as None. `dims` is None if the rank is unknown too."""

    dtype: DType
    dims: tuple[int | None, ...] | None

    def __str__(self) -> str:
        sizes = ("?" if size is None else str(size) for size in self.dims or ())
        return f"{self.dtype}[{'*' if self.dims is None else ','.join(sizes)}]"


class ForeignType(NamedTuple):
    """A type that no array of hlite has. It is an error only in a function that is to run."""

    spelling: str

    @property
    def dtype(self) -> DType:
        raise self.refusal()

    def refusal(self) -> UnsupportedError:
        return UnsupportedError(
            f"values of type {self.spelling[:120]} are not supported",
            fix="use tensors, with no encoding but #stablehlo.bounds",
        )

    def __str__(self) -> str:
        return self.spelling[:120]


class QuantizedType(NamedTuple):
    """Only the syntax tree has these. See `with_storage_types`."""

    storage: Shape | OpenType
    quantization: Quantization

    @property
    def dtype(self) -> DType:
        return self.storage.dtype


Type = Shape | OpenType | ForeignType | QuantizedType


class FunctionType(NamedTuple):
    operands: Sequence[Type]
    results: Sequence[Type]


TOKEN_TYPE, FUTURE_TYPE = Shape(TOKEN), OpenType(TUPLE, None)

_SPELLINGS = {"i1": PRED, "index": S64, "complex<f32>": C64, "complex<f64>": C128}
_ONLY_SHAPE = frozenset([Shape])


def are_shapes(types: Sequence[Type]) -> bool:
    return _ONLY_SHAPE.issuperset(map(type, types))


def check_types(shapes: Sequence[Shape], declared: Sequence[Type], role: str) -> None:
    """Checks that values of these shapes may have the types that the text gives them."""
    if shapes == declared:
        return
    if len(shapes) != len(declared):
        raise ShapeError(f"{role}s number {len(shapes)}, but {len(declared)} are declared")
    for index, (shape, own) in enumerate(zip(shapes, declared)):
        if shape is not own and not _fits(shape, own):
            raise ShapeError(f"{role} {index} is {shape}, but is declared as {own}")


@lru_cache(maxsize=1024, typed=True)
def _fits(shape: Shape, declared: Type) -> bool:
    if isinstance(declared, Shape):
        return shape.static is declared.static
    if isinstance(declared, ForeignType):
        raise declared.refusal()
    assert isinstance(declared, OpenType)
    if declared.dtype is not shape.dtype or declared.dims is None:
        return declared.dtype is shape.dtype
    sizes = zip(declared.dims, shape.dims)
    return len(declared.dims) == shape.rank and all(a is None or a == b for a, b in sizes)


@lru_cache(maxsize=256)
def element_type(spelling: str) -> DType | None:
    name = f"s{spelling}" if spelling.startswith("i") else spelling
    name = name.replace("si", "s").replace("ui", "u").lower()
    dtype = _SPELLINGS.get(spelling) or DTYPES.get(name)
    return dtype if dtype and dtype.bits else None


@lru_cache(maxsize=1024)
def tensor_type(sizes: str, element: str, bounds: tuple[str, ...] = ()) -> Type:
    """`sizes` is as in text, such as "2x?x"."""
    if (dtype := element_type(element)) is None:
        if quantized := _quantized(sizes, element, bounds):
            return quantized
        if element.startswith(("!", "complex<", "vector<")) or re.fullmatch(
            r"[su]?i\d+|tf32", element
        ):
            return ForeignType(f"tensor<{sizes}{element}>")
        raise ParseError(f"unknown element type {element[:80]!r}")
    if not (bounds or "?" in sizes or "*" in sizes):
        return Shape(dtype, map(int, sizes.split("x")[:-1]))
    if sizes == "*x":
        return OpenType(dtype, None)
    if "*" in sizes:
        raise ParseError("'*' stands for all of a tensor's axes, so it must be alone")
    dims = [None if size == "?" else int(size) for size in sizes.split("x")[:-1]]
    bounded = []
    for axis, bound in zip(range(len(dims)), bounds):
        if bound != "?":
            dims[axis] = int(bound)
            bounded.append(axis)
    known = [size for size in dims if size is not None]
    if len(known) < len(dims):
        return OpenType(dtype, tuple(dims))
    return Shape(dtype, known, tuple(bounded))


def _quantized(sizes: str, element: str, bounds: tuple[str, ...]) -> QuantizedType | None:
    if not (found := UNIFORM.fullmatch("".join(element.split()))):
        return None
    storage = tensor_type(sizes, f"{'ui' if 'u' in found['sign'] else 'i'}{found['bits']}", bounds)
    expressed = element_type(found["expressed"])
    if not (isinstance(storage, Shape | OpenType) and storage.dtype.is_integer):
        return None
    if not (expressed and expressed.is_float):
        return None
    return QuantizedType(storage, read_quantization(found, storage.dtype, expressed))


def tuple_type(elements: list[Type]) -> Type:
    elements = [each.storage if isinstance(each, QuantizedType) else each for each in elements]
    shapes = [element for element in elements if isinstance(element, Shape)]
    if len(shapes) == len(elements):
        return Shape.tuple_of(shapes)
    return next((each for each in elements if isinstance(each, ForeignType)), OpenType(TUPLE, None))
