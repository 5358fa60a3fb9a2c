"""A region while it is converted: its values by name, and those it takes from outside."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from hlite.ir import Computation, Instruction, Op, Shape, ops
from hlite.ir.ops.sources import parameter_op
from hlite.support.errors import ParseError
from hlite.text.stablehlo.static_values import StaticValues

_TUPLE = ops.Tuple()
UNBOUND = _TUPLE  # Stands in for an input's op until the region's parameters are settled.
_COPIED_LENGTH = 4  # A constant and this many ops on it are repeated in a region, not captured.

element_op = lru_cache(maxsize=1024)(ops.GetTupleElement)


class Scope(dict[str, Instruction]):
    """HLO computations see nothing outside themselves, so looking up an outer value captures it.

    `inputs` stand for the region's arguments, and `captures` maps outer values to their stand-ins.
    With `static_values`, an outer size that it knows becomes a constant instead.
    """

    def __init__(self, outer: Scope | None, static_values: StaticValues | None) -> None:
        self._outer = outer
        self._static_values = static_values
        self.inputs: list[Instruction] = []
        self.captures: dict[Instruction, Instruction] = {}
        self.instructions: list[Instruction] = []
        self.results: Sequence[Instruction] = ()

    def __missing__(self, name: str) -> Instruction:
        if name.endswith("#0"):
            value = self[name[:-2]]
        elif self._outer is None:
            raise ParseError(f"%{name} is not defined before this use")
        else:
            value = self._import(self._outer[name])
        self[name] = value
        return value

    def _import(self, outer: Instruction) -> Instruction:
        if self._static_values and (known := self._static_values.size_of(outer)) is not None:
            return self.add(ops.Constant.of(known), (), outer.shape, outer.name)
        chain = [outer]
        while len(chain[-1].operands) == 1 and len(chain) <= _COPIED_LENGTH:
            chain.append(chain[-1].operands[0])
        if not isinstance(chain[-1].op, ops.Constant) or not all(map(_is_free, chain[:-1])):
            return self.capture(outer)
        operands: tuple[Instruction, ...] = ()
        for each in reversed(chain):
            operands = (self.add(each.op, operands, each.shape, f"{each.name}.{len(self)}"),)
        return operands[0]

    def capture(self, outer: Instruction) -> Instruction:
        if outer not in self.captures:
            self.captures[outer] = Instruction(UNBOUND, (), outer.shape, outer.name)
        return self.captures[outer]

    def add(self, op: Op, operands: Sequence[Instruction], shape: Shape, name: str) -> Instruction:
        self.instructions.append(Instruction(op, tuple(operands), shape, name))
        return self.instructions[-1]

    def add_tuple(self, elements: Sequence[Instruction]) -> Instruction:
        shape = Shape.tuple_of([element.shape for element in elements])
        return self.add(_TUPLE, elements, shape, "tuple.results")

    def root(self) -> Instruction:
        """The region's one result, or a tuple of any other number."""
        return self.results[0] if len(self.results) == 1 else self.add_tuple(self.results)

    def computation(self, name: str) -> Computation:
        """The region with a parameter for each input. It must have captured nothing."""
        for index, each in enumerate(self.inputs):
            each.op = parameter_op(index, each.shape)
        root = self.root()
        return Computation(name, self.inputs + self.instructions, self.inputs, root)

    def computation_on_tuple(
        self, name: str, captured: Sequence[Instruction], root: Instruction
    ) -> Computation:
        """The region with one parameter: a tuple of its inputs, then of the `captured` values."""
        elements = self.inputs + [self.capture(outer) for outer in captured]
        shape = Shape.tuple_of([element.shape for element in elements])
        state = Instruction(parameter_op(0, shape), (), shape, "parameter.state")
        for index, element in enumerate(elements):
            element.op, element.operands = element_op(index), (state,)
        return Computation(name, [state, *elements, *self.instructions], [state], root)


def _is_free(instruction: Instruction) -> bool:
    if isinstance(instruction.op, ops.Convert):
        return instruction.shape.size == 1
    return isinstance(instruction.op, ops.Broadcast | ops.Reshape)
