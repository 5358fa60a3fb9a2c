"""The attributes that dialects define, each with a syntax of its own."""

from collections.abc import Callable
from typing import Any

from hlite.ir.ops import ConvolutionAxes
from hlite.support.errors import ParseError
from hlite.text.stablehlo.attributes import Attributes, Mesh, convolution_axes, number
from hlite.text.stablehlo.scanner import Scanner, match, unexpected

_COMPLEX_PART = r"(-?+)\s*+(0x[0-9A-Fa-f]{1,32}|\d{1,400})((?:\.\d*+(?:[eE][-+]?\d+)?)?)"


def read_dialect_attribute(scanner: Scanner) -> Any:
    """One that is of no use to us becomes text."""
    if not (name := scanner.dialect_name()):
        raise _expected(scanner, "an attribute")
    if read := _READERS.get(name.replace("#mhlo.", "#stablehlo.")):
        return read(scanner)
    return name + scanner.bracketed() if scanner.sees("<") else name


def _expected(scanner: Scanner, wanted: str) -> ParseError:
    return unexpected(scanner.text, scanner.position, wanted)


def _read_fields(scanner: Scanner) -> Attributes:
    return scanner.dictionary("<")


def _read_nested_fields(scanner: Scanner) -> Attributes:
    """`<lhs = <name = value, ...>, ...>`."""

    def side() -> tuple[str, Attributes]:
        name = scanner.word()
        scanner.expect("=")
        scanner.dialect_name()
        return name, _read_fields(scanner)

    return Attributes(scanner.items("<", side))


def _read_enumerator(scanner: Scanner) -> str:
    return scanner.bracketed()[1:-1].strip()


def _read_complex(scanner: Scanner) -> complex:
    """`<:f32 1.0, 2.0>`. Whatever the type, hexadecimal parts are the bits of an f64."""

    def part() -> float:
        if not (found := match(scanner, _COMPLEX_PART)):
            raise _expected(scanner, "the parts of a complex number")
        sign, whole, fraction = found.groups()
        return number(sign, whole, fraction if "x" in whole else fraction or ".", "f64")

    scanner.expect("<")
    scanner.expect(":")
    scanner.type()
    real = part()
    scanner.expect(",")
    value = complex(real, part())
    scanner.expect(">")
    return value


def _read_axis_reference(scanner: Scanner) -> Attributes:
    """`<name = "x", sub_axis_info = (2)4>`."""

    def field() -> tuple[str, Any]:
        name = scanner.word()
        scanner.expect("=")
        if name != "sub_axis_info":
            return name, scanner.attribute()
        return name, (*scanner.items("(", scanner.integer), scanner.integer())

    return Attributes(scanner.items("<", field))


def read_mesh(scanner: Scanner) -> Mesh:
    """Shardy's `<["x"=2], device_ids=[1, 0]>`, or StableHLO's `<axes = [<name = "x", ...>]>`."""

    def axis() -> tuple[str, int]:
        if not scanner.sees('"'):
            scanner.dialect_name()
            fields = _read_fields(scanner)
            return fields.text("name"), fields.integer("size")
        name = scanner.string()
        scanner.expect("=")
        return name, scanner.integer()

    scanner.expect("<")
    if scanner.accept("axes"):
        scanner.expect("=")
    sizes, others = dict(scanner.items("[", axis)), Attributes()
    scanner.accept(",")
    scanner.items_until(">", lambda: scanner.entry(others))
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
            raise _expected(scanner, "axis labels such as [b, 0, f]x[0, i, o]->[b, 0, f]")
        labels = scanner.items("[", scanner.label)
        spatial = [str(axis) for axis in range(len(labels) - 2)]
        if sorted(labels) != sorted([first, second, *spatial]):
            listed = ", ".join(labels)[:80]
            raise ParseError(f"[{listed}] must list {first}, {second} and spatial axes from 0")
        fields += [labels.index(first), labels.index(second), tuple(map(labels.index, spatial))]
    return ConvolutionAxes(*fields)


def _read_raw_axes(scanner: Scanner) -> ConvolutionAxes:
    given = Attributes()
    while not scanner.sees(">"):
        scanner.entry(given)
        scanner.accept(",")
    return convolution_axes(given)


_READERS: dict[str, Callable[[Scanner], Any]] = {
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
