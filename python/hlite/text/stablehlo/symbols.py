"""The functions that a file's modules define, and the choice of the one to run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hlite.support.errors import ArgumentError, Error, ParseError
from hlite.text.entries import advice, no_such_entry
from hlite.text.scanner import Scanner
from hlite.text.stablehlo.attributes import Attributes
from hlite.text.stablehlo.syntax import Operation


class Symbols(NamedTuple):
    """One module, or the top level of a file. A function sees only the names of its own."""

    attributes: Attributes
    position: int
    depth: int
    functions: dict[str, Operation]
    meshes: dict[str, Any]

    def qualified(self, function: str) -> str:
        return f"{self.attributes.get('sym_name', '')}::{function}"


def read_symbols(operations: Sequence[Operation], source: Scanner) -> list[Symbols]:
    """The top level and every module in it, outer ones first."""
    found = [Symbols(Attributes(), 0, 0, {}, {})]
    bodies = [operations]
    for symbols, body in zip(found, bodies):
        for operation in body:
            kind, attributes = operation.form.name, operation.form.attributes
            try:
                if kind == "builtin.module":
                    found.append(Symbols(attributes, operation.position, symbols.depth + 1, {}, {}))
                    bodies.append([op for each in operation.regions for op in each.operations])
                elif kind == "sdy.mesh":
                    symbols.meshes[attributes.text("sym_name")] = attributes.get("mesh")
                elif kind == "func.func":
                    if (name := attributes.text("sym_name")) in symbols.functions:
                        raise ParseError(f"@{name} is defined twice")
                    if len(operation.regions) > 1:
                        raise ParseError(f"@{name} has more than one region")
                    symbols.functions[name] = operation
            except Error as error:
                raise source.place(error, operation.position) from None
    return found


def has_body(function: Operation | None) -> bool:
    regions = function and function.regions
    return bool(regions and (regions[0].operations or regions[0].refusal))


def choose_entry(modules: Sequence[Symbols], entry: str | None) -> tuple[Symbols, str]:
    """The outermost function called `entry`. By default: @main, the one public one, or the only."""
    wanted = "main" if entry is None else entry.removeprefix("@").replace("::@", "::")
    if "::" in wanted:
        found = [(own, x) for own, x in _defined(modules) if wanted in (x, own.qualified(x))]
    else:
        found = [(own, wanted) for own in modules if has_body(own.functions.get(wanted))]
    if len(found) > 1 and found[0][0].depth == found[1][0].depth:
        fix = advice(own.qualified(name) for own, name in found)
        raise ArgumentError(f"{len(found)} modules define @{wanted}", fix=fix)
    if found:
        return found[0]
    if not (defined := _defined(modules)):
        raise ParseError("the text defines no function with a body")
    if entry is not None:
        raise no_such_entry(entry, [name for _, name in defined])
    public = [
        (own, name)
        for own, name in defined
        if own.functions[name].form.attributes.text("sym_visibility", "public") == "public"
    ]
    if len(found := public or defined) > 1:
        fix = advice(name for _, name in found)
        raise ParseError(f"the text has {len(found)} functions to run, and none is @main", fix=fix)
    return found[0]


def _defined(modules: Sequence[Symbols]) -> list[tuple[Symbols, str]]:
    return [(own, name) for own in modules for name, x in own.functions.items() if has_body(x)]
