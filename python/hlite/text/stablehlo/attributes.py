"""MLIR attributes as Python values, and checked access to those of an op."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hlite.ir import PRED
from hlite.ir.ops import ConvolutionAxes
from hlite.support import limits
from hlite.support.errors import ParseError
from hlite.text.stablehlo.dense import Dense, read_dense, read_resource
from hlite.text.stablehlo.scanner import SPACE, Scanner, token
from hlite.text.stablehlo.types import SCALAR_TYPE, element_type, read_function_type, read_type

_Value = TypeVar("_Value")

_INTEGERS = r"(?:-?\d{1,30}(?:, ?-?\d{1,30})*+)?"
_INTEGER_LIST = token(rf"\[({_INTEGERS})\]|array<i64(?:: )?({_INTEGERS})>")
_NUMBER = token(
    rf"(-?+){SPACE}(0x[0-9A-Fa-f]{{1,32}}|\d{{1,400}})(\.\d*+(?:[eE][-+]?\d+)?)?"
    rf"(?:{SPACE}:{SPACE}({SCALAR_TYPE}))?"
)
_ENUM = token(rf'#\w+<{SPACE}"?\w++{SPACE}(\w++)"?{SPACE},?{SPACE}>')
_DIALECT_NAME = token(r"[#!][\w$.-]+")
_TYPE_START = re.compile(r"(?:tensor|memref|tuple)\b|!")
_LABEL = token(r"\w+|\?")
_are_integers = frozenset([int]).issuperset
_KEYWORDS = {"true": True, "false": False, "unit": True}
_BRACKETED_KEYWORDS = ("affine_map", "affine_set", "complex", "loc", "sparse", "strided", "vector")


class Mesh(NamedTuple):
    """The size of each named axis. `device_ids` is a list or a `Dense`, if it is given."""

    sizes: dict[str, int]
    device_ids: Any = None


class Attributes(dict[str, Any]):
    """Named attributes. Each getter checks the kind of value, and needs one if given no default."""

    def typed(self, name: str, kind: type[_Value], default: _Value | None = None) -> _Value:
        value = self.get(name, default)
        if value is None:
            raise ParseError(f"the attribute {name} is missing")
        if type(value) is not kind:
            raise ParseError(f"the attribute {name} must be of kind {kind.__name__}")
        return value

    def integer(self, name: str, default: int | None = None) -> int:
        return self.typed(name, int, default)

    def flag(self, name: str) -> bool:
        return self.typed(name, bool, False)

    def text(self, name: str, default: str | None = None) -> str:
        """A string, a symbol's name or an enumerator."""
        return self.typed(name, str, default)

    def nested(self, name: str) -> "Attributes":
        return self.typed(name, Attributes)

    def integers(self, name: str, default: tuple[int, ...] | None = None) -> tuple[int, ...]:
        """A list of integers or booleans, or a matrix of them row by row."""
        value = self.get(name, default)
        if type(value) is tuple and _are_integers(map(type, value)):
            return value
        if isinstance(value, Dense) and value.shape.size <= 2 * limits.MAX_RANK:
            items = np.broadcast_to(value.elements, value.shape.dims).ravel().tolist()
        else:
            rows = self.typed(name, tuple, default)
            items = [item for row in rows for item in (row if type(row) is tuple else (row,))]
        if not all(isinstance(item, int) for item in items):
            raise ParseError(f"the attribute {name} must be a list of integers")
        return tuple(items)


def read_dictionary(scanner: Scanner, opener: str = "{") -> Attributes:
    """`{name = value, ...}`. A name without a value is true."""
    return Attributes(scanner.items(opener, lambda: _read_entry(scanner)))


def _read_entry(scanner: Scanner) -> tuple[str, Any]:
    name = scanner.name()
    if not scanner.accept("="):
        return name, True
    if name.endswith("backend_config"):  # Handlers get it as text, as they do from HLO.
        return name, _read_as_text(scanner)
    return name, read_typed_attribute(scanner)


def read_typed_attribute(scanner: Scanner) -> Any:
    """Where no other ':' can follow, a string or a dialect's attribute may have a type."""
    value = read_attribute(scanner)
    if scanner.accept(":"):
        read_type(scanner)
    return value


def _read_as_text(scanner: Scanner) -> str:
    if scanner.sees("{"):
        return scanner.bracketed()
    start = scanner.position
    value, start, end = scanner.alias() or (read_attribute(scanner), start, scanner.position)
    return value if isinstance(value, str) else scanner.text[start:end].strip()


def read_attribute(scanner: Scanner) -> Any:
    """Lists become tuples. Symbols, enumerators and attributes of no use to us become text."""
    if found := scanner.match(_INTEGER_LIST):
        items = found[2] or found[3]
        return tuple(map(int, items.split(","))) if items else ()
    if found := scanner.match(_NUMBER):
        return _number(*found.group(2, 3, 4, 5))
    match scanner.peek():
        case "[":
            return tuple(scanner.items("[", lambda: read_typed_attribute(scanner)))
        case "{":
            return read_dictionary(scanner)
        case '"':
            return scanner.string()
        case "@":
            return _read_symbol(scanner)
        case "<":
            return scanner.bracketed()
        case "(":
            return read_function_type(scanner)
        case "#" | "!" if alias := scanner.alias():
            return alias.value
        case "#":
            return _read_dialect_attribute(scanner)
    return _read_keyword_attribute(scanner)


def _number(sign: str, whole: str, fraction: str | None, type_name: str | None) -> int | float:
    """A hexadecimal float is its bits, and a signless integer may be written as unsigned."""
    if fraction and "x" in whole:
        raise ParseError(f"{whole}{fraction[:20]} is not a number")
    if fraction:
        return float(sign + whole + fraction)
    value = int(sign + whole, 16 if "x" in whole else 10)
    dtype = element_type(type_name) if type_name and type_name != "i64" else None
    if dtype is PRED:
        return bool(value)
    if dtype and dtype.is_float and "x" in whole:
        if not 0 <= value < 1 << dtype.bits:
            raise ParseError(f"{sign}{whole} is not the bits of a value of type {dtype}")
        with np.errstate(invalid="ignore"):  # A signalling NaN.
            return float(np.array(value, f"u{dtype.itemsize}").view(dtype.numpy))
    width = dtype.bits if dtype else 64
    is_signless = type_name is not None and type_name[0] == "i"
    return value - (1 << width) if is_signless and value >> (width - 1) == 1 else value


def _read_symbol(scanner: Scanner) -> str:
    names: list[str] = []
    while not names or scanner.accept("::"):
        scanner.expect("@")
        names.append(scanner.name())
    return "::".join(names)


def _read_keyword_attribute(scanner: Scanner) -> Any:
    if _TYPE_START.match(scanner.text, scanner.position):
        return read_type(scanner)
    word = scanner.word()
    if word == "dense":
        return read_dense(scanner)
    if word == "dense_resource":
        return read_resource(scanner)
    if word == "array":
        scanner.expect("<")
        scanner.word()
        scanner.accept(":")
        return tuple(scanner.items_until(">", lambda: read_attribute(scanner)))
    if word == "distinct":
        return word + scanner.bracketed() + scanner.bracketed()
    if word in _BRACKETED_KEYWORDS:
        return word + scanner.bracketed()
    return _KEYWORDS.get(word, word)


def _read_dialect_attribute(scanner: Scanner) -> Any:
    if found := scanner.match(_ENUM):
        return found[2]
    name = scanner.take(_DIALECT_NAME, "an attribute")
    if read := _DIALECT_ATTRIBUTES.get(name.replace("#mhlo.", "#stablehlo.")):
        return read(scanner)
    return name + scanner.bracketed() if scanner.sees("<") else name


def _read_fields(scanner: Scanner) -> Attributes:
    return read_dictionary(scanner, "<")


def _read_nested_fields(scanner: Scanner) -> Attributes:
    """`<lhs = <name = value, ...>, ...>`."""

    def side() -> tuple[str, Attributes]:
        name = scanner.word()
        scanner.expect("=")
        scanner.match(_DIALECT_NAME)
        return name, _read_fields(scanner)

    return Attributes(scanner.items("<", side))


def _read_enumerator(scanner: Scanner) -> str:
    return scanner.bracketed()[1:-1].strip()


def _read_complex(scanner: Scanner) -> complex:
    """`<:f32 1.0, 2.0>`. Whatever the type, hexadecimal parts are the bits of an f64."""

    def part() -> float:
        if not (found := scanner.match(_NUMBER)):
            raise scanner.expected("the parts of a complex number")
        sign, whole, fraction = found.group(2, 3, 4)
        return _number(sign, whole, fraction, "f64") if "x" in whole else float(found[1])

    scanner.expect("<")
    scanner.expect(":")
    read_type(scanner)
    real = part()
    scanner.expect(",")
    number = complex(real, part())
    scanner.expect(">")
    return number


def _read_axis_reference(scanner: Scanner) -> Attributes:
    """`<name = "x", sub_axis_info = (2)4>`."""

    def field() -> tuple[str, Any]:
        name = scanner.word()
        scanner.expect("=")
        if name != "sub_axis_info":
            return name, read_attribute(scanner)
        return name, (*scanner.items("(", scanner.integer), scanner.integer())

    return Attributes(scanner.items("<", field))


def read_mesh(scanner: Scanner) -> Mesh:
    """Shardy's `<["x"=2], device_ids=[1, 0]>`, or StableHLO's `<axes = [<name = "x", ...>]>`."""

    def axis() -> tuple[str, int]:
        if not scanner.sees('"'):
            scanner.match(_DIALECT_NAME)
            fields = _read_fields(scanner)
            return fields.text("name"), fields.integer("size")
        name = scanner.string()
        scanner.expect("=")
        return name, scanner.integer()

    scanner.expect("<")
    if scanner.accept("axes"):
        scanner.expect("=")
    sizes = dict(scanner.items("[", axis))
    scanner.accept(",")
    others = dict(scanner.items_until(">", lambda: _read_entry(scanner)))
    return Mesh(sizes, others.get("device_ids"))


def _read_convolution_attribute(scanner: Scanner) -> ConvolutionAxes:
    scanner.expect("<")
    axes = read_convolution_axes(scanner)
    scanner.expect(">")
    return axes


def read_convolution_axes(scanner: Scanner) -> ConvolutionAxes:
    """`[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`, or `raw` and then each field by name."""
    if scanner.accept("raw"):
        return _read_raw_axes(scanner)
    fields: list[Any] = []
    for before, first, second in [("", "b", "f"), ("x", "i", "o"), ("->", "b", "f")]:
        if not (scanner.accept(before) and scanner.sees("[")):
            raise scanner.expected("axis labels such as [b, 0, f]x[0, i, o]->[b, 0, f]")
        labels = scanner.items("[", lambda: scanner.take(_LABEL, "an axis label"))
        spatial = [str(number) for number in range(len(labels) - 2)]
        if sorted(labels) != sorted([first, second, *spatial]):
            listed = ", ".join(labels)[:80]
            raise ParseError(f"[{listed}] must list {first}, {second} and spatial axes from 0")
        fields += [labels.index(first), labels.index(second), tuple(map(labels.index, spatial))]
    return ConvolutionAxes(*fields)


def _read_raw_axes(scanner: Scanner) -> ConvolutionAxes:
    given = Attributes()
    while not scanner.sees(">"):
        given.update([_read_entry(scanner)])
        scanner.accept(",")
    return convolution_axes(given)


def convolution_axes(given: Attributes) -> ConvolutionAxes:
    fields: list[Any] = [
        given.integers(f"{name}_dimensions", ())
        if name.endswith("spatial")
        else given.integer(f"{name}_dimension", 0)
        for name in ConvolutionAxes._fields
    ]
    return ConvolutionAxes(*fields)


_DIALECT_ATTRIBUTES: dict[str, Callable[[Scanner], Any]] = {
    "#chlo.ragged_dot": _read_fields,
    "#complex.number": _read_complex,
    "#sdy.mesh": read_mesh,
    "#stablehlo.axis_ref": _read_axis_reference,
    "#stablehlo.block_scaling_config": _read_nested_fields,
    "#stablehlo.conv": _read_convolution_attribute,
    "#stablehlo.dot": _read_fields,
    "#stablehlo.gather": _read_fields,
    "#stablehlo.mesh": read_mesh,
    "#stablehlo.ragged_dot": _read_fields,
    "#stablehlo.replica_group_mesh_axes": _read_fields,
    "#stablehlo.rng_algorithm": _read_enumerator,
    "#stablehlo.rng_distribution": _read_enumerator,
    "#stablehlo.scatter": _read_fields,
    "#stablehlo.sparsity_config": _read_nested_fields,
}
