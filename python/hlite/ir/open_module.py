"""A module that is known by its signature, and gets its instructions once its sizes are chosen."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

from hlite.ir.calling import Calling
from hlite.ir.graph import Computation, DynamicBinding, Module
from hlite.ir.shape import Shape
from hlite.ir.symbolic import UNNAMED, SymbolicShape
from hlite.support.errors import ArgumentError, ShapeError

# Most constraints on a size allow one of these.
_EXAMPLE_SIZES = (8, 1, 2, 16, 32, 64, 3, 4, 12, 128, 224, 256, 512, 1024)


class Template(Protocol):
    """The module as it was written. `str` gives that text."""

    def specialize(self, shapes: Sequence[Shape], in_layers: bool) -> Module: ...


class OpenModule(Module):
    """Its sizes may be symbolic. If none is, it is only a module that has yet to be read."""

    def __init__(
        self,
        name: str,
        template: Template,
        parameter_types: Sequence[Shape | SymbolicShape],
        result_types: Sequence[Shape | SymbolicShape],
        *,
        parameter_names: Sequence[str],
        op_names: Sequence[str] = (),
        result_names: Sequence[str] = (),
        calling: Calling | None = None,
        replica_count: int = 1,
        partition_count: int = 1,
        needs_partitioning: bool = False,
        dynamic_bindings: Sequence[DynamicBinding] = (),
    ) -> None:
        self.name = name
        self.template = template
        self._parameter_types = tuple(parameter_types)
        self._result_types = tuple(result_types)
        self.parameter_names = tuple(parameter_names)
        self._op_names = tuple(op_names or parameter_names)
        self.result_names = tuple(result_names)
        self.calling = calling
        self.replica_count = replica_count
        self.partition_count = partition_count
        self.needs_partitioning = needs_partitioning
        self.dynamic_bindings = tuple(dynamic_bindings)

    @property
    def parameter_types(self) -> tuple[Shape | SymbolicShape, ...]:
        return self._parameter_types

    @property
    def result_types(self) -> tuple[Shape | SymbolicShape, ...]:
        return self._result_types

    @property
    def op_names(self) -> tuple[str, ...]:
        return self._op_names

    @property
    def is_symbolic(self) -> bool:
        return any(isinstance(each, SymbolicShape) for each in self.parameter_types)

    @property
    def variables(self) -> list[str]:
        """The names of its symbolic sizes."""
        symbolic = [each for each in self.parameter_types if isinstance(each, SymbolicShape)]
        return list(dict.fromkeys(name for each in symbolic for name in each.variables))

    @cached_property
    def entry(self) -> Computation:  # type: ignore[override]
        return self.specialize(self.shapes()).entry

    def shapes(self) -> list[Shape]:
        """Those of its parameters, if all are settled."""
        types = self.parameter_types
        for name, each in zip(self.parameter_names, types):
            if isinstance(each, SymbolicShape):
                sizes = dict.fromkeys(self.variables, 8)
                example = sizes if sizes else {name: str(each).replace(UNNAMED, "8")}
                raise ShapeError(
                    f"the module has symbolic shapes: {name} is {each}",
                    fix=f"choose the sizes, as in shapes={example} or with --shape",
                )
        return [each for each in types if isinstance(each, Shape)]

    def specialize(self, shapes: Sequence[Shape], in_layers: bool = False) -> Module:
        """The module for parameters of these shapes.

        `in_layers` lets repeated layers become calls of one, which has the first's source lines.
        """
        module = self.template.specialize(shapes, in_layers)
        for name, own, shape in zip(self.parameter_names, self.parameter_types, shapes):
            _check_fit(name, own, shape)
        module.name, module.parameter_names = self.name, self.parameter_names
        module.result_names, module.calling = self.result_names, self.calling
        module.dynamic_bindings = self.dynamic_bindings
        return module

    def narrowed(self, sizes: Mapping[str, int], shapes: Mapping[int, Shape]) -> "OpenModule":
        """This module with some of its variables settled, and some of its parameters' shapes."""
        if unknown := sizes.keys() - {*self.variables, UNNAMED}:
            raise ArgumentError(
                f"the module has no symbolic size named {min(unknown)!r}",
                fix=f"use {', '.join(self.variables) or 'the shapes of its parameters'}",
            )
        sizes = dict(sizes)
        for position, shape in shapes.items():
            own = self.parameter_types[position]
            _check_fit(self.parameter_names[position], own, shape)
            if isinstance(own, SymbolicShape):
                for name, size in zip(own.dims or (), shape.dims):
                    if isinstance(name, str) and name.isidentifier():
                        sizes.setdefault(name, size)
        types = [
            each.with_sizes(sizes) if isinstance(each, SymbolicShape) else each
            for each in self.parameter_types
        ]
        for position, shape in shapes.items():
            _check_fit(self.parameter_names[position], types[position], shape)
            types[position] = shape
        narrowed = copy.copy(self)
        narrowed._parameter_types = tuple(types)
        return narrowed

    def example(self) -> Module:
        """The module for some sizes that it admits, to look at where none were chosen."""
        failures: list[ShapeError] = []
        for size in _EXAMPLE_SIZES if self.is_symbolic else (0,):
            try:
                sizes = dict.fromkeys([*self.variables, UNNAMED], size)
                return self.specialize(self.narrowed(sizes, {}).shapes())
            except ShapeError as error:
                failures.append(error)
        if self.is_symbolic:
            failures[0].fix = "hlite made these sizes up; choose some with shapes= or --shape"
        raise failures[0]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "entry"}

    def __str__(self) -> str:
        return str(self.template) if self.is_symbolic else super().__str__()

    def _repr_svg_(self) -> str | None:
        return None if self.is_symbolic else super()._repr_svg_()


def _check_fit(name: str, own: Shape | SymbolicShape, shape: Shape) -> None:
    fits = own.static is shape.static if isinstance(own, Shape) else own.admits(shape.dims)
    if own.dtype is not shape.dtype or not fits:
        raise ShapeError(f"{name} is {own}, so it cannot be {shape}")
