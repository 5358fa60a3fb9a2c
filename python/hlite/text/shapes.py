"""Shapes and their layouts as HLO text, both ways."""

import re
from functools import lru_cache

from hlite.ir import DTYPES, Layout, Shape, minor_to_major
from hlite.ir.layout import TiledLayout, checked_layout
from hlite.support import limits
from hlite.support.errors import Error, LimitError, ParseError, UnsupportedError
from hlite.text.scanner import COMMENT, GAP, Scanner

SHAPE_START = re.compile(rf"b?{GAP}\(|[a-z]\w*+{GAP}\[")
_ARRAY = re.compile(r"([a-z]\w*+)\[([^\[\]/]*+)\](?:\{([0-9, ]*+)(?::([^{}/\s]*+))?\})?")
_MAY_GO_ON = re.compile(r"\s*+(?:/\*|//|\{\s*+[\d:/}])|\{")
# With blanks and comments anywhere. Few texts need these, so they are not compiled ahead.
_LOOSE_SIZES = rf"([a-z]\w*+){GAP}\[((?:[^\[\]/]++|{COMMENT.pattern})*+)\]"
_LOOSE_LAYOUT = (
    rf"\{{((?:[0-9,\s]++|{COMMENT.pattern})*+)(?::((?:[^{{}}/]++|{COMMENT.pattern})*+))?\}}"
)
_SIZE = re.compile(r"\s*+(<=)?\s*+([0-9]{1,40})\s*+")
_are_plain_sizes = re.compile(r"[0-9]{1,40}+(?:,[0-9]{1,40}+)*+").fullmatch
_C_ORDERS = [",".join(map(str, range(rank)[::-1])) for rank in range(limits.MAX_RANK + 1)]
_LONGEST_KEPT = 200


def parse_shape(text: str) -> tuple[Shape, Layout]:
    """The shape and layout that a text such as `f32[2,3]{0,1}` spells."""
    if len(text) < _LONGEST_KEPT and (array := _parse_array(text)):
        return array
    if text.startswith("(") and text.endswith(")"):
        parts = (re.sub(r"/\*index=\d++\*/", "", text) if "/" in text else text)[1:-1].split(", ")
        if max(map(len, parts)) < _LONGEST_KEPT and all(arrays := list(map(_parse_array, parts))):
            return _tuple_shape(arrays)  # type: ignore[arg-type]
    scanner = Scanner(text)
    result = read_shape(scanner)
    if not scanner.at_end():
        raise scanner.expected("the end of the shape")
    return result


@lru_cache(maxsize=1024)
def _parse_array(text: str) -> tuple[Shape, Layout] | None:
    found = _ARRAY.fullmatch(text)
    return _array_shape(*found.groups()) if found else None


def _tuple_shape(elements: list[tuple[Shape, Layout]]) -> tuple[Shape, Layout]:
    shapes, layouts = zip(*elements) if elements else ((), ())
    return Shape.tuple_of(shapes), None if layouts.count(None) == len(layouts) else layouts


def read_shape(scanner: Scanner, depth: int = 0, *, is_spaced: bool = True) -> tuple[Shape, Layout]:
    """Unless `is_spaced`, a layout must touch its shape, since a value in braces may follow."""
    start = scanner.skip()
    try:
        if array := _match_array(scanner, is_spaced):
            return _array_shape(*array.groups())
        is_buffer = scanner.accept("b")
        if not scanner.accept("("):
            scanner.position = start
            raise scanner.expected("a shape such as f32[2,3]")
        if depth == limits.MAX_TUPLE_DEPTH:
            raise LimitError(f"tuples nest deeper than the limit of {limits.MAX_TUPLE_DEPTH}")
        elements: list[tuple[Shape, Layout]] = []
        while not scanner.accept(")"):
            if elements:
                scanner.expect(",")
            elements.append(read_shape(scanner, depth + 1))
        if is_buffer and len(elements) == 1:  # It is used once, so it is a value like any other.
            return elements[0]
        return _tuple_shape(elements)
    except Error as error:
        raise scanner.place(error, start) from None


def _match_array(scanner: Scanner, is_spaced: bool) -> re.Match[str] | None:
    found = _ARRAY.match(scanner.text, scanner.position)
    if found and not _MAY_GO_ON.match(scanner.text, found.end()):
        scanner.position = found.end()
        return found
    if scanner.peek("("):
        return None
    return scanner.match(re.compile(f"{_LOOSE_SIZES}(?:{GAP * is_spaced}{_LOOSE_LAYOUT})?"))


def _array_shape(
    name: str, sizes: str, order: str | None, details: str | None
) -> tuple[Shape, Layout]:
    if name not in DTYPES or name == "tuple":
        raise ParseError(f"unknown element type {name!r}")
    if _are_plain_sizes(sizes):
        shape = Shape(DTYPES[name], map(int, sizes.split(",")))
    else:
        shape = Shape(DTYPES[name], *_loose_sizes(name, COMMENT.sub(" ", sizes)))
    if order is None or (order == _C_ORDERS[shape.rank] and not details):
        return shape, None
    if "/" in order:
        order = COMMENT.sub(" ", order)
    axes = tuple([int(axis[:40]) for axis in order.replace(",", " ").split()])
    layout = checked_layout(shape, axes)
    if details:
        layout = TiledLayout(axes)
        layout.details = "".join(COMMENT.sub("", details).split())
    return shape, layout


def _loose_sizes(name: str, sizes: str) -> tuple[list[int], tuple[int, ...]]:
    """The sizes, and the axes whose size is a bound."""
    dims: list[int] = []
    dynamic = []
    for size in sizes.split(",") if sizes.strip() else ():
        if size.strip() == "?":
            raise UnsupportedError(f"{name}[{sizes}] has an unbounded axis", fix="bound it: <=N")
        if not (found := _SIZE.fullmatch(size)):
            raise ParseError(f"{size.strip()[:40]!r} is not the size of an axis")
        if found[1]:
            dynamic.append(len(dims))
        dims.append(int(found[2]))
    return dims, tuple(dynamic)


def format_shape(shape: Shape, layout: Layout = None) -> str:
    """The shape as HLO text, with its layout spelled out."""
    if shape.is_tuple:
        layouts = layout or [None] * len(shape.elements)
        return f"({', '.join(map(format_shape, shape.elements, layouts))})"
    order = ",".join(map(str, minor_to_major(layout, shape.rank)))
    if isinstance(layout, TiledLayout):
        order += f":{layout.details}"
    return f"{shape}{{{order}}}" if order else str(shape)
