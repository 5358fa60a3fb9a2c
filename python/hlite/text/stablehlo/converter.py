"""Turns parsed functions and regions into computations, one operation at a time."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence

import numpy as np

from hlite.ir import Computation, Instruction, Metadata, Shape, ops
from hlite.support import limits
from hlite.support.compiler import bind_arguments, convert_operations
from hlite.support.errors import Error, LimitError, ParseError, ShapeError
from hlite.text.scanner import Scanner
from hlite.text.stablehlo.locations import Locations
from hlite.text.stablehlo.ops import find_rule
from hlite.text.stablehlo.scope import Scope
from hlite.text.stablehlo.site import Site, shape_of
from hlite.text.stablehlo.static_values import StaticValues, could_be_size
from hlite.text.stablehlo.symbols import Symbols, has_body
from hlite.text.stablehlo.syntax import Chain, Form, Operation, Region, type_of
from hlite.text.stablehlo.types import FunctionType, are_shapes, check_types

_RETURNS = ("func.return", "stablehlo.return", "sdy.return")
_DIMENSION_SIZE = "stablehlo.get_dimension_size"
_SIZE_ARITHMETIC = frozenset(
    f"stablehlo.{name}" for name in "add concatenate convert multiply reshape subtract".split()
)
# What these emit follows from the shape of one operand, and the value of the other.
_SIZED = frozenset(["stablehlo.dynamic_broadcast_in_dim", "stablehlo.dynamic_reshape"])


class Converter:
    """Converts a function when it is first called, and again for each set of symbolic sizes."""

    def __init__(
        self,
        symbols: Symbols,
        resources: Mapping[str, np.ndarray],
        locations: Locations,
        source: Scanner,
        is_symbolic: bool,
    ) -> None:
        self.resources = resources
        self.static_values = StaticValues()
        self.shared: dict[tuple, Computation] = {}
        """Computations that the reader made, by what they compute."""
        self.meshes = symbols.meshes
        self._functions = symbols.functions
        self._decode_location = locations.decode
        self._source = source
        self._is_symbolic = is_symbolic
        self._names: dict[str, int] = {}
        self._active: list[int] = []  # The ids of the regions that are being converted.
        self._specializations: dict[tuple, Computation] = {}
        self._is_shared: dict[Form, bool] = {}
        self._chains: dict[tuple, Chain] = {}

    def unique_name(self, name: str) -> str:
        unique = name
        while unique in self._names:
            self._names[name] += 1
            unique = f"{name}.{self._names[name]}"
        self._names[unique] = 0
        return unique

    def sizes_among(self, operands: Sequence[Instruction]) -> dict[int, np.ndarray]:
        """The known values among a call's operands, since the callee's shapes may need them."""
        if not self._is_symbolic:
            return {}
        values = enumerate(map(self.static_values.size_of, operands))
        return {index: value for index, value in values if value is not None}

    def converted(self, names: Container[str]) -> frozenset[Computation]:
        """What those functions have become so far."""
        return frozenset([each for key, each in self._specializations.items() if key[0] in names])

    def is_only_declared(self, name: str) -> bool:
        return name in self._functions and not has_body(self._functions[name])

    def function(
        self,
        name: str,
        shapes: Sequence[Shape] | None = None,
        sizes: dict[int, np.ndarray] | None = None,
    ) -> Computation:
        """The function on arguments of `shapes`, of which those in `sizes` have known values."""
        key: tuple = (name, *(shapes or ()))
        if sizes:
            key += tuple([(index, size.tobytes()) for index, size in sizes.items()])
        if computation := self._specializations.get(key):
            return computation
        if not ((function := self._functions.get(name)) and has_body(function)):
            raise ParseError(f"no function with a body is called @{name}")
        if len(self._specializations) > len(self._functions) + limits.MAX_SPECIALIZATIONS:
            raise LimitError(
                f"functions are called with over {limits.MAX_SPECIALIZATIONS} sets of sizes"
            )
        (body,) = function.regions
        if body.refusal:
            raise self._source.place(*body.refusal)
        if id(body) in self._active:
            raise LimitError(f"@{name} calls itself", fix="write recursion as a while loop")
        scope = self.region(body, None, shapes, sizes)
        try:
            declared = function.form.attributes.typed("function_type", FunctionType).results
            check_types(list(map(shape_of, scope.results)), declared, "returned value")
        except Error as error:
            raise self._source.place(error, body.operations[-1].position) from None
        computation = self._specializations[key] = scope.computation(self.unique_name(name))
        return computation

    def region(
        self,
        region: Region,
        outer: Scope | None,
        shapes: Sequence[Shape] | None = None,
        sizes: dict[int, np.ndarray] | None = None,
    ) -> Scope:
        """Converts a region. Without `shapes`, its arguments have the types they declare."""
        if len(self._active) >= limits.MAX_CALL_DEPTH:
            raise LimitError(f"computations nest deeper than the limit of {limits.MAX_CALL_DEPTH}")
        if not region.operations or region.operations[-1].form.name not in _RETURNS:
            raise ParseError("a function or region must end with a return")
        scope = Scope(outer, self.static_values if self._is_symbolic else None)
        self._bind_arguments(region, scope, shapes, sizes)
        self._active.append(id(region))
        *body, last = region.operations
        operations = self._unrepeated(body, scope) if self._is_symbolic else body
        convert_operations(scope, operations, self._decode_location, self._convert, self._source)
        self._active.pop()
        try:
            scope.results = results = list(map(scope.__getitem__, last.operands))
            declared = last.form.operand_types or ()
            check_types(list(map(shape_of, results)), declared, "returned value")
        except Error as error:
            raise self._source.place(error, last.position) from None
        return scope

    def _bind_arguments(
        self,
        region: Region,
        scope: Scope,
        shapes: Sequence[Shape] | None,
        sizes: dict[int, np.ndarray] | None,
    ) -> None:
        declared = list(map(type_of, region.arguments))
        if shapes is None:
            if not are_shapes(declared):
                raise ShapeError("the arguments of this op's region must have static shapes")
            shapes = declared
        check_types(shapes, declared, "argument")
        scope.inputs = bind_arguments(scope, region.arguments, shapes, self._decode_location)
        for index, size in sizes.items() if sizes else ():
            constant, label = ops.Constant.of(size), f"{scope.inputs[index].name}.size"
            scope[region.arguments[index].name] = scope.add(constant, (), shapes[index], label)

    def _convert(
        self,
        scope: Scope,
        operation: Operation,
        operands: tuple[Instruction, ...],
        metadata: Metadata | None,
    ) -> tuple[Chain, tuple[Instruction, ...]] | None:
        """Converts it by its rule, or else gives the chain of a like operation, and its inputs."""
        form, inputs = operation.form, operands
        shapes = list(map(shape_of, operands))
        key: tuple = (form, *shapes)
        if form.name in _SIZED and operands:
            inputs, key = operands[:1], (form, shapes[0], *operands[1:])
        if chain := self._chains.get(key):
            return chain, inputs
        site = Site(self, scope, operation, operands, metadata)
        site.define(find_rule(form.name)(site))
        if (site.is_repeatable or inputs is not operands) and (chain := site.chain(inputs)):
            self._chains[key] = chain
            if site.fits_any_module:
                form.converted = shapes, chain
        return None

    def _unrepeated(self, operations: Sequence[Operation], scope: Scope) -> Iterator[Operation]:
        """Most of an export works out sizes, again before each op that needs them.

        Such a repeat only gets the earlier value. The caller converts each of the other operations
        before it takes the next.
        """
        earlier: dict[tuple, Instruction] = {}
        are_shared, find = self._is_shared, scope.get
        for operation in operations:
            form = operation.form
            if (is_shared := are_shared.get(form)) is None:
                is_shared = are_shared[form] = _is_about_sizes(form)
            if not is_shared:
                yield operation
                continue
            names, name = operation.operands, operation.results[0]
            key: tuple
            if len(names) != 1:
                key = (form, *map(find, names))
            elif (only := find(names[0])) and form.name == _DIMENSION_SIZE:
                key = (form, only if only.shape.dynamic else only.shape)
            else:
                key = (form, only)
            if (value := earlier.get(key)) and name not in scope:
                scope[name] = value
                continue
            yield operation
            if None not in key:
                earlier[key] = scope[name]


def _is_about_sizes(form: Form) -> bool:
    if list(form.groups) != [1] or len(form.result_types) != 1:
        return False
    (result,) = form.result_types
    is_size = isinstance(result, Shape) and could_be_size(result)
    return form.name in _SIZED or (is_size and form.name in (_DIMENSION_SIZE, *_SIZE_ARITHMETIC))
