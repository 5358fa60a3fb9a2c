"""Regions of the flat form as statements."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

from hlite.ir import Computation, Instruction, Op, Shape, ops
from hlite.ir.flat import Loop, Region, Switch
from hlite.ir.ops.internal import FindExtreme
from hlite.kernel.body import Body, Shortcut
from hlite.kernel.primitives import Primitive
from hlite.kernel.scalar import control, indexing, reductions
from hlite.kernel.scalar.arrays import Array, Memory, NotScalar
from hlite.kernel.scalar.unroll import UNROLLERS, elementwise
from hlite.lower.views import Buffer
from hlite.passes.flatten import flatten

_LARGEST_IN_REGISTERS = 16  # Of constants. A larger one is likely a table to index.
_MOST_VALUES = 1 << 16

Add = Callable[[list[int], list[int]], list[int]]


class Machine(NamedTuple):
    """What differs between those that run scalar programs.

    An array of more than `most_elements` stays in memory, and is read and written in small windows.
    `add_up(add, start, terms, itemsize, inner)` sums floats in the order of the device's folds, for
    elements of `itemsize` that lie `inner` apart. Without it they are summed from first to last.
    """

    most_elements: int
    shortcuts: Mapping[Primitive, Shortcut] | None = None
    add_up: Callable[[Add, list[int], Sequence[list[int]], int, int], list[int]] | None = None


class Translator:
    """Raises `NotScalar`."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.body = Body(machine.shortcuts)
        self.memory = Memory(self.body, machine.most_elements)
        self.values: dict[Instruction, Any] = {}  # An `Array`, or a list of them.

    @classmethod
    def supports(cls, op: Op) -> bool:
        return op.is_elementwise or op.is_view or type(op) in UNROLLERS or type(op) in cls._HANDLERS

    def region(self, region: Region, arguments: Sequence[Array] = ()) -> list[Array]:
        values, body = self.values, self.body
        values.update(zip(region.parameters, arguments))
        for instruction in region.instructions:
            operands = [values[operand] for operand in instruction.operands]
            if handler := self._HANDLERS.get(type(instruction.op)):
                values[instruction] = handler(self, instruction.op, instruction.shape, operands)
            elif instruction.op.is_view:
                values[instruction] = self.memory.view(
                    instruction.op, operands[0], instruction.shape
                )
            else:
                values[instruction] = self._unroll(instruction, operands)
            if len(body.dtypes) - len(body.constants) > _MOST_VALUES:
                raise NotScalar(f"it computes more than {_MOST_VALUES} elements")
        return [values[result] for result in region.results]

    def variable(self, shape: Shape) -> Array:
        self.memory.check_size(shape)
        return Array(shape, self.body.new_values(shape.dtype, shape.size))

    def assign(self, variables: Sequence[Array], values: Sequence[Array]) -> None:
        """Sets variables, in registers or in memory, all at once."""
        memory = self.memory
        targets: list[int] = []
        sources: list[int] = []
        stores = []
        for variable, value in zip(variables, values):
            if variable.elements is not None:
                targets += variable.elements
                sources += memory.elements(value)
            elif not memory.is_writable(value) or memory.place_of(value) != variable.place:
                stores.append((variable, memory.elements(value)))
        for variable, elements in stores:
            memory.write(memory.latest(variable), elements, variable.shape.dims, ())
        self.body.assign(targets, sources)

    def inline(self, region: Region, arguments: Sequence[int]) -> list[int]:
        """Writes out a region from scalars to scalars."""
        scalars = [Array(each.shape, [x]) for each, x in zip(region.parameters, arguments)]
        return [self.memory.elements(result)[0] for result in self.region(region, scalars)]

    def inliner(self, combiner: Computation) -> Callable[[Sequence[int]], list[int]]:
        return partial(self.inline, flatten(combiner))

    def _unroll(self, instruction: Instruction, operands: list[Array]) -> Array:
        op = instruction.op
        unroll = elementwise if op.is_elementwise else UNROLLERS.get(type(op))
        if unroll is None:
            raise NotScalar(f"it has the op {op.opcode}")
        self.memory.check_size(instruction.shape)
        elements = map(self.memory.elements, operands)
        return Array(instruction.shape, unroll(self, op, instruction, *elements))

    def _constant(self, op: ops.Constant, shape: Shape, _: list[Array]) -> Array:
        if shape.size > _LARGEST_IN_REGISTERS:
            return self.memory.add_input(shape, Buffer(shape.nbytes, constant=op.value))
        return Array(shape, self.body.constant_array(op.value))

    def _element(self, op: ops.GetTupleElement, _: Shape, operands: list[list[Array]]) -> Array:
        return operands[0][op.index]

    _HANDLERS: ClassVar[dict[type[Op], Callable[..., Any]]] = {
        ops.Constant: _constant,
        ops.DynamicSlice: indexing.dynamic_slice,
        ops.DynamicUpdateSlice: indexing.dynamic_update_slice,
        ops.Gather: indexing.gather,
        ops.GetTupleElement: _element,
        ops.Reduce: reductions.reduce,
        ops.Scatter: indexing.scatter,
        FindExtreme: reductions.find_extreme,
        Loop: control.loop,
        Switch: control.switch,
    }
