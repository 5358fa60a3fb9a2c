"""One operation as its conversion rule sees it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

from hlite.ir import Computation, Instruction, Metadata, Op, Shape, infer_shape
from hlite.support.errors import ParseError, ShapeError, UnsupportedError
from hlite.text.stablehlo.scope import Scope, element_op
from hlite.text.stablehlo.syntax import Chain, Operation, Region
from hlite.text.stablehlo.types import ForeignType, Type, check_types

if TYPE_CHECKING:
    from hlite.text.stablehlo.converter import Converter

Results = Instruction | Sequence[Instruction]
"""A rule's results. One tuple may stand for any number of them but one."""

shape_of = attrgetter("shape")


class Site:
    """A rule reads the operands and attributes here, and emits the instructions they mean.

    What it emits is reused for like operations, unless it clears `is_repeatable`: it must if it
    looked at more of an operand than its shape. Unless it asks for `converter`, that goes for the
    operations of other modules too.
    """

    def __init__(
        self,
        converter: Converter,
        scope: Scope,
        operation: Operation,
        operands: tuple[Instruction, ...],
        metadata: Metadata | None,
    ) -> None:
        form = operation.form
        self.name = form.name
        self.attributes = form.attributes
        self.result_types = form.result_types
        self.operands = operands
        self.is_repeatable = self.fits_any_module = True
        self._converter = converter
        self._scope = scope
        self._operation = operation
        self._metadata = metadata
        self._emitted: list[Instruction] = []
        for result in form.result_types:
            if type(result) is ForeignType:
                raise result.refusal()
        if form.operand_types is not None:
            check_types(list(map(shape_of, operands)), form.operand_types, "operand")

    @property
    def converter(self) -> Converter:
        self.fits_any_module = False
        return self._converter

    def take(self, count: int) -> tuple[Instruction, ...]:
        """The operands, of which there must be `count`."""
        if len(self.operands) != count:
            raise ShapeError(f"{self.name} takes {count} operand(s), but got {len(self.operands)}")
        return self.operands

    def result_type(self, index: int = 0) -> Type:
        if index >= len(self.result_types):
            raise ShapeError(f"{self.name} has too few results")
        return self.result_types[index]

    def result_shape(self, index: int = 0) -> Shape:
        declared = self.result_type(index)
        if not isinstance(declared, Shape):
            raise ShapeError(f"{self.name} needs a static result type, not {declared}")
        return declared.static

    def known(self, operand: Instruction) -> tuple[int, ...] | None:
        """The elements of a small integer operand, if they are settled before the module runs."""
        self.is_repeatable = False
        value = self.converter.static_values.size_of(operand)
        return None if value is None else tuple(map(int, value.flat))

    def sizes(self, operand: Instruction) -> tuple[int, ...]:
        """Like `known`, for an operand that decides a shape."""
        if (values := self.known(operand)) is None:
            raise UnsupportedError(
                f"{self.name}: a size depends on the contents of an argument, through "
                f"%{operand.name}",
                fix="compute sizes from constants and the sizes of arguments only",
            )
        return values

    def result_dims(self, sizes: Instruction) -> tuple[int, ...]:
        """The result's sizes, which an operand lists. A static result type is enough too."""
        declared = self.result_type()
        if isinstance(declared, Shape) and not declared.dynamic and self.known(sizes) is None:
            return declared.dims
        return self.sizes(sizes)

    def emit(self, op: Op, *operands: Instruction) -> Instruction:
        shape, names = infer_shape(op, list(map(shape_of, operands))), self._operation.results
        name = f"{op.opcode}.{names[0] if names else self._operation.position}.{len(self._emitted)}"
        value = Instruction(op, operands, shape, name, None, self._metadata)
        self._scope.instructions.append(value)
        self._emitted.append(value)
        return value

    def apply(self, op: Op) -> Instruction:
        """Emits `op` on the operation's own operands."""
        return self.emit(op, *self.operands)

    def unpack(self, value: Instruction, count: int) -> list[Instruction]:
        """The first `count` elements of a tuple."""
        name, metadata, operands = value.name, self._metadata, (value,)
        elements = [  # `emit` would take time for each element.
            Instruction(element_op(index), operands, shape, f"{name}.{index}", None, metadata)
            for index, shape in enumerate(value.shape.elements[:count])
        ]
        self._scope.instructions += elements
        self._emitted += elements
        return elements

    def regions(self, count: int | None = None) -> Sequence[Region]:
        regions = self._operation.regions
        if count is not None and len(regions) != count:
            raise ParseError(f"{self.name} takes {count} region(s), but has {len(regions)}")
        return regions

    def open_region(self, region: Region, shapes: Sequence[Shape]) -> Scope:
        """Converts a region that may capture values."""
        return self.converter.region(region, self._scope, shapes)

    def closed_region(self, region: Region, shapes: Sequence[Shape] | None = None) -> Computation:
        """Converts a region that can use no outer values but constants."""
        scope = self.converter.region(region, self._scope, shapes)
        for outer in scope.captures:
            raise UnsupportedError(
                f"the region of {self.name} uses %{outer.name}, which is computed outside it",
                fix="pass the value as an operand",
            )
        return scope.computation(self.computation_name("region"))

    def computation_name(self, role: str) -> str:
        return self.converter.unique_name(f"{self.name.partition('.')[2]}_{role}")

    def shared(self, key: tuple, make: Callable[[str], Computation]) -> Computation:
        """The computation that `make(name)` gives, once for each key. `key[0]` is its name."""
        shared = self.converter.shared
        if key not in shared:
            shared[key] = make(self.converter.unique_name(key[0]))
        return shared[key]

    def define(self, results: Results) -> None:
        """Checks the rule's results against their declared types, and gives them their names."""
        declared, operation = self.result_types, self._operation
        groups = operation.form.groups
        if isinstance(results, Instruction):
            if groups == [1] and len(declared) == 1 and results.shape is declared[0]:
                self._name(operation.results[0], results, declared[0], results in self._emitted)
                return
            is_packed = len(declared) != 1 and results.shape.is_tuple
            results = self.unpack(results, len(results.shape.elements)) if is_packed else [results]
        check_types(list(map(shape_of, results)), declared, f"{self.name}: result")
        if groups and sum(groups) != len(results):
            raise ParseError(f"{self.name} has {len(results)} result(s), not {sum(groups)}")
        emitted = set(self._emitted)
        names = [
            f"{name}#{index}" if index else name
            for name, count in zip(operation.results, groups)
            for index in range(count)
        ]
        for name, result, own in zip(names, results, declared):
            self._name(name, result, own, result in emitted)

    def _name(self, name: str, result: Instruction, declared: Type, is_new: bool) -> None:
        if name in self._scope:
            raise ParseError(f"%{name} is defined twice")
        self._scope[name] = result
        if is_new:
            label = name.replace("#", "_")
            result.name = label if name[0].isalpha() else f"{result.op.opcode}.{label}"
            if isinstance(declared, Shape):
                result.shape = declared  # It may mark axes as bounded.

    def chain(self, operands: tuple[Instruction, ...]) -> Chain | None:
        """The emitted ops and shapes, if they lead in one line from `operands` to the result."""
        operation, chain = self._operation, []
        if operation.regions or operation.form.groups != [1]:
            return None
        for value in self._emitted:
            if value.operands != operands:
                return None
            chain.append((value.op, value.shape))
            operands = (value,)
        return chain if operands == (self._scope[operation.results[0]],) else None
