"""One operation as its conversion rule sees it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from hlite.ir import Computation, Instruction, Metadata, Op, Shape, infer_shape, ops
from hlite.support.errors import ParseError, ShapeError, UnsupportedError
from hlite.text.stablehlo.scope import Scope
from hlite.text.stablehlo.syntax import Operation, Region
from hlite.text.stablehlo.types import ForeignType, Type, check_types

if TYPE_CHECKING:
    from hlite.text.stablehlo.converter import Converter

Results = Instruction | Sequence[Instruction]
"""A rule's results. One tuple may stand for any number of them but one."""


class Site:
    """A rule reads the operands and attributes here, and emits the instructions they mean.

    What it emits is reused for like operations, unless it clears `is_repeatable`: it must if it
    looked at more of an operand than its shape.
    """

    def __init__(
        self,
        converter: Converter,
        scope: Scope,
        operation: Operation,
        operands: tuple[Instruction, ...],
        metadata: Metadata | None,
    ) -> None:
        self.converter = converter
        self.name = operation.form.name
        self.attributes = operation.form.attributes
        self.result_types = operation.form.result_types
        self.operands = operands
        self.is_repeatable = True
        self._scope = scope
        self._operation = operation
        self._metadata = metadata
        self._emitted: list[Instruction] = []
        for result in self.result_types:
            if type(result) is ForeignType:
                raise result.refusal()
        if (declared := operation.form.operand_types) is not None:
            check_types([operand.shape for operand in operands], declared, "operand")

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
        shape = infer_shape(op, [operand.shape for operand in operands])
        label = (self._operation.results or [str(self._operation.position)])[0]
        value = self._scope.add(op, operands, shape, f"{op.opcode}.{label}.{len(self._emitted)}")
        value.metadata = self._metadata
        self._emitted.append(value)
        return value

    def apply(self, op: Op) -> Instruction:
        """Emits `op` on the operation's own operands."""
        return self.emit(op, *self.operands)

    def unpack(self, value: Instruction, count: int) -> list[Instruction]:
        """The first `count` elements of a tuple."""
        shapes = value.shape.elements[:count]
        elements = []
        for index, shape in enumerate(shapes):  # `emit` would take time for each element.
            name = f"{value.name}.{index}"
            elements.append(self._scope.add(ops.GetTupleElement(index), (value,), shape, name))
            elements[-1].metadata = self._metadata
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
        declared, groups = self.result_types, self._operation.form.groups
        if isinstance(results, Instruction):
            is_packed = len(declared) != 1 and results.shape.is_tuple
            results = self.unpack(results, len(results.shape.elements)) if is_packed else [results]
        check_types([result.shape for result in results], declared, f"{self.name}: result")
        if groups and sum(groups) != len(results):
            raise ParseError(f"{self.name} has {len(results)} result(s), not {sum(groups)}")
        emitted = set(self._emitted)
        names = [
            f"{name}#{index}" if index else name
            for name, count in zip(self._operation.results, groups)
            for index in range(count)
        ]
        for name, result, own in zip(names, results, declared):
            if name in self._scope:
                raise ParseError(f"%{name} is defined twice")
            self._scope[name] = result
            if result in emitted:
                label = name.replace("#", "_")
                result.name = label if name[0].isalpha() else f"{result.opcode}.{label}"
                if isinstance(own, Shape):
                    result.shape = own  # It may mark axes as bounded.

    def chain(self, operands: tuple[Instruction, ...]) -> list[tuple[Op, Shape]] | None:
        """The emitted ops and shapes, if they lead in one line from `operands` to the result."""
        if self._operation.regions or list(self._operation.form.groups) != [1]:
            return None
        for value in self._emitted:
            if value.operands != operands:
                return None
            operands = (value,)
        if operands != (self._scope[self._operation.results[0]],):
            return None
        return [(value.op, value.shape) for value in self._emitted]
