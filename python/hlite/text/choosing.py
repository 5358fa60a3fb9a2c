"""The ways in which `shapes=` chooses a module's sizes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hlite.ir import Module, Shape, as_dtype
from hlite.ir.open_module import OpenModule
from hlite.support.errors import ArgumentError, ShapeError
from hlite.text.shapes import parse_shape

Shapes = Sequence[Any] | Mapping[str, Any]
"""For each parameter a text such as "f32[8,784]", a shape or an array. Or else, by name, the values
of some symbolic sizes and the shapes of some parameters."""


def with_shapes(module: Module, shapes: Shapes) -> Module:
    """It stays open if `shapes` leaves some of its sizes so."""
    if isinstance(shapes, Mapping):
        if not isinstance(module, OpenModule):
            return _unchanged(module, shapes)
        narrowed = module.narrowed(*by_kind(module, shapes))
        return narrowed if narrowed.is_symbolic else narrowed.specialize(narrowed.shapes())
    given = as_shapes(shapes)
    if isinstance(module, OpenModule):
        return module.specialize(given)
    if given != (own := [shape.static for shape in module.entry.parameter_shapes]):
        raise ShapeError(f"the module takes {own}, but shapes= gives {given}")
    return module


def by_kind(module: Module, shapes: Mapping[str, Any]) -> tuple[dict[str, int], dict[int, Shape]]:
    """The sizes among `shapes` by name, and the shapes by their parameters' positions."""
    sizes, of_parameters = {}, {}
    for name, value in shapes.items():
        if not isinstance(name, str):
            raise ArgumentError(f"shapes has the key {name!r:.80}, which is no name")
        if isinstance(value, int | np.integer):
            sizes[name] = int(value)
        else:
            of_parameters[module.parameter_index(name)] = as_shape(value)
    return sizes, of_parameters


def _unchanged(module: Module, shapes: Mapping[str, Any]) -> Module:
    sizes, of_parameters = by_kind(module, shapes)
    if sizes:
        raise ArgumentError(f"the module has no symbolic sizes, so none named {min(sizes)!r}")
    own = enumerate(module.entry.parameter_shapes)
    return with_shapes(module, [of_parameters.get(index, shape.static) for index, shape in own])


def as_shapes(specs: Sequence[Any]) -> list[Shape]:
    if not isinstance(specs, list | tuple):
        raise ArgumentError(
            "shapes must be a list or a dictionary",
            fix='write it like shapes=["f32[8,784]"] or shapes={"batch": 8}',
        )
    return [as_shape(spec) for spec in specs]


def as_shape(spec: Any) -> Shape:
    if isinstance(spec, Shape):
        return spec
    if isinstance(spec, str):
        return parse_shape(spec)[0]
    try:
        return Shape(as_dtype(spec.dtype), spec.shape)
    except (AttributeError, TypeError):
        raise ArgumentError(f"{spec!r:.80} is not a shape", fix='write "f32[8,784]"') from None
