"""Turns parsed functions and regions into computations, one operation at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hlite.ir import Computation, Instruction, Metadata, Op, Shape, ops
from hlite.support import limits
from hlite.support.errors import Error, LimitError, ParseError, ShapeError
from hlite.text.scanner import Scanner
from hlite.text.stablehlo.locations import Locations
from hlite.text.stablehlo.ops import find_rule
from hlite.text.stablehlo.scope import Scope
from hlite.text.stablehlo.site import Site
from hlite.text.stablehlo.static_values import StaticValues, could_be_size
from hlite.text.stablehlo.symbols import Symbols, has_body
from hlite.text.stablehlo.syntax import Form, Operation, Region
from hlite.text.stablehlo.types import FunctionType, check_types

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
        self._active: list[Region] = []
        self._specializations: dict[tuple, Computation] = {}
        self._is_shared: dict[Form, bool] = {}
        self._chains: dict[tuple, list[tuple[Op, Shape]]] = {}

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

    def is_only_declared(self, name: str) -> bool:
        return name in self._functions and not has_body(self._functions[name])

    def function(
        self,
        name: str,
        shapes: Sequence[Shape] | None = None,
        sizes: dict[int, np.ndarray] | None = None,
    ) -> Computation:
        """The function on arguments of `shapes`, of which those in `sizes` have known values."""
        if name not in self._functions or self.is_only_declared(name):
            raise ParseError(f"no function with a body is called @{name}")
        function, sizes = self._functions[name], sizes or {}
        key = (name, tuple(shapes or ()), *[(i, size.tobytes()) for i, size in sizes.items()])
        if key not in self._specializations:
            if len(self._specializations) > len(self._functions) + limits.MAX_SPECIALIZATIONS:
                raise LimitError(
                    f"functions are called with over {limits.MAX_SPECIALIZATIONS} sets of sizes"
                )
            (body,) = function.regions
            if body.refusal:
                raise self._source.place(*body.refusal)
            if any(body is each for each in self._active):
                raise LimitError(f"@{name} calls itself", fix="write recursion as a while loop")
            scope = self.region(body, None, shapes, sizes)
            with self._source.blaming(body.operations[-1].position):
                declared = function.form.attributes.typed("function_type", FunctionType).results
                check_types([each.shape for each in scope.results], declared, "returned value")
            self._specializations[key] = scope.computation(self.unique_name(name))
        return self._specializations[key]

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
        self._bind_arguments(region, scope, shapes, sizes or {})
        self._active.append(region)
        *body, last = region.operations
        self._convert(body, scope)
        self._active.pop()
        with self._source.blaming(last.position):
            scope.results = [scope[name] for name in last.operands]
            declared = last.form.operand_types or ()
            check_types([each.shape for each in scope.results], declared, "returned value")
        return scope

    def _bind_arguments(
        self,
        region: Region,
        scope: Scope,
        shapes: Sequence[Shape] | None,
        sizes: dict[int, np.ndarray],
    ) -> None:
        declared = [argument.type for argument in region.arguments]
        if shapes is None:
            shapes = [each for each in declared if isinstance(each, Shape)]
            if len(shapes) < len(declared):
                raise ShapeError("the arguments of this op's region must have static shapes")
        check_types(shapes, declared, "argument")
        for index, ((name, own, location), shape) in enumerate(zip(region.arguments, shapes)):
            if not name:
                raise ParseError(f"argument {index} needs a name, as in %x: tensor<f32>")
            if name in scope:
                raise ParseError(f"%{name} is defined twice")
            label = name if name[0].isalpha() else f"parameter.{name}"
            value = scope.add_input(label, own if isinstance(own, Shape) else shape)
            value.metadata = Metadata(location, self._decode_location) if location else None
            if index in sizes:
                value = scope.add(ops.Constant.of(sizes[index]), (), shape, f"{label}.size")
            scope[name] = value

    def _convert(self, operations: Sequence[Operation], scope: Scope) -> None:
        """An operation that became a chain of ops is replayed where its form and shapes recur."""
        chains, decode, append = self._chains, self._decode_location, scope.instructions.append
        try:
            for operation in (
                self._unrepeated(operations, scope) if self._is_symbolic else operations
            ):
                form = operation.form
                operands = inputs = tuple([scope[name] for name in operation.operands])
                metadata = Metadata(operation.location, decode) if operation.location else None
                if form.name in _SIZED and operands:
                    inputs, key = operands[:1], (form, operands[0].shape, *operands[1:])
                else:
                    key = (form, *[operand.shape for operand in operands])
                chain = chains.get(key)
                if chain is None or (name := operation.results[0]) in scope:
                    site = Site(self, scope, operation, operands, metadata)
                    site.define(find_rule(form.name)(site))
                    if (site.is_repeatable or inputs is not operands) and (
                        chain := site.chain(inputs)
                    ):
                        chains[key] = chain
                    continue
                for op, shape in chain:
                    value = Instruction(op, inputs, shape, f"{op.opcode}.{name}", None, metadata)
                    append(value)
                    inputs = (value,)
                if name[0].isalpha():
                    value.name = name
                scope[name] = value
        except Error as error:
            raise self._source.place(error, operation.position) from None

    def _unrepeated(self, operations: Sequence[Operation], scope: Scope) -> Iterator[Operation]:
        """Most of an export works out sizes, again before each op that needs them.

        Such a repeat only gets the earlier value. The caller converts each of the other operations
        before it takes the next.
        """
        earlier: dict[tuple, Instruction] = {}
        for operation in operations:
            form = operation.form
            if (is_shared := self._is_shared.get(form)) is None:
                is_shared = self._is_shared[form] = _is_about_sizes(form)
            if not is_shared:
                yield operation
                continue
            operands = [scope.get(name) for name in operation.operands]
            key: tuple = (form, *operands)
            (name,) = operation.results
            if form.name == _DIMENSION_SIZE and len(operands) == 1 and operands[0]:
                key = key if operands[0].shape.dynamic else (form, operands[0].shape)
            if (value := earlier.get(key)) and name not in scope:
                scope[name] = value
                continue
            yield operation
            if None not in operands:
                earlier[key] = scope[name]


def _is_about_sizes(form: Form) -> bool:
    if list(form.groups) != [1] or len(form.result_types) != 1:
        return False
    (result,) = form.result_types
    is_size = isinstance(result, Shape) and could_be_size(result)
    return form.name in _SIZED or (is_size and form.name in (_DIMENSION_SIZE, *_SIZE_ARITHMETIC))
