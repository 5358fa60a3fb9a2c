"""Instructions, the computations they form, and modules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from hlite.ir.calling import Calling
from hlite.ir.layout import Layout
from hlite.ir.metadata import Metadata, Source
from hlite.ir.names import ParameterNames
from hlite.ir.shape import Shape
from hlite.support import limits
from hlite.support.compiler import post_order as post_order
from hlite.support.errors import ArgumentError, LimitError
from hlite.support.terminal import printable_line

if TYPE_CHECKING:
    from hlite.ir.ops.base import Op
    from hlite.ir.symbolic import SymbolicShape


class Instruction:
    """An op applied to operands. `origin` is the source instruction that a pass made it from."""

    __slots__ = ("layout", "metadata", "name", "op", "operands", "origin", "shape")

    def __init__(
        self,
        op: Op,
        operands: tuple[Instruction, ...],
        shape: Shape,
        name: str = "",
        layout: Layout = None,
        metadata: Metadata | None = None,
        origin: Instruction | None = None,
    ) -> None:
        self.op = op
        self.operands = operands
        self.shape = shape
        self.name = name
        self.layout = layout
        self.metadata = metadata
        self.origin = origin

    @property
    def opcode(self) -> str:
        return self.op.opcode

    @property
    def source(self) -> Source:
        """The op name, file and line that this instruction's metadata gives."""
        return self.metadata.decode() if self.metadata else Source()

    def __repr__(self) -> str:
        operands = ", ".join(f"%{operand.name}" for operand in self.operands)
        return printable_line(f"%{self.name} = {self.shape} {self.op.opcode}({operands})")


class Computation:
    """A function. `instructions` includes the parameters, and lists operands before users."""

    __slots__ = ("__weakref__", "callees", "depth", "instructions", "name", "parameters", "root")

    def __init__(
        self,
        name: str,
        instructions: Sequence[Instruction],
        parameters: Sequence[Instruction],
        root: Instruction,
    ) -> None:
        self.name = name
        self.instructions = instructions
        self.parameters = tuple(parameters)
        self.root = root
        self.callees: tuple[Computation, ...] = ()
        self.depth = 1
        for each in instructions:
            if each.op.computations:
                self._note_callees()
                break

    def _note_callees(self) -> None:
        called = [callee for each in self.instructions for callee in each.op.computations]
        self.callees = tuple(dict.fromkeys(called))
        self.depth += max([callee.depth for callee in self.callees])
        if self.depth > limits.MAX_CALL_DEPTH:
            raise LimitError(f"computations nest deeper than the limit of {limits.MAX_CALL_DEPTH}")

    @staticmethod
    def from_root(name: str, parameters: Sequence[Instruction], root: Instruction) -> Computation:
        """The computation of `parameters` and whatever `root` depends on."""
        instructions = post_order([*parameters, root], attrgetter("operands"))
        return Computation(name, instructions, parameters, root)

    @property
    def parameter_shapes(self) -> tuple[Shape, ...]:
        return tuple([parameter.shape for parameter in self.parameters])

    def with_callees(self) -> list[Computation]:
        """Every computation that it reaches, each after those it calls, and then itself."""
        return post_order([self], attrgetter("callees")) if self.callees else [self]

    def __getitem__(self, name: str) -> Instruction:
        """The instruction called `name`."""
        for instruction in self.instructions:
            if instruction.name == name.removeprefix("%"):
                return instruction
        raise ArgumentError(f"computation {self.name} has no instruction named {name!r}")

    def __repr__(self) -> str:
        shapes = ", ".join(map(str, self.parameter_shapes))
        return printable_line(f"%{self.name}({shapes}) -> {self.root.shape}")


class DynamicBinding(NamedTuple):
    """Says that the scalar parameter `size` holds the true size of an axis of `parameter`."""

    size: int
    parameter: int
    axis: int


DISPLAYS: dict[str, Callable[..., Any]] = {}
"""How a program shows itself, or its NaNs. Higher layers know, so the package fills this in."""


class Module:
    """A program: an entry computation and everything that it calls. `str` gives its HLO text."""

    result_names: tuple[str, ...] = ()  # Their paths, where the text gives them.
    calling: Calling | None = None
    layers: frozenset[Computation] = frozenset()  # Those that are worth compiling only once.

    def __init__(
        self,
        name: str,
        entry: Computation,
        *,
        replica_count: int = 1,
        partition_count: int = 1,
        needs_partitioning: bool = False,
        parameter_names: Sequence[str] | None = None,
        dynamic_bindings: Sequence[DynamicBinding] = (),
    ) -> None:
        self.name = name
        self.entry = entry
        self.replica_count = replica_count
        self.partition_count = partition_count
        self.needs_partitioning = needs_partitioning  # It describes a mesh, not one device.
        self.parameter_names = tuple(parameter_names or [p.name for p in entry.parameters])
        self.dynamic_bindings = tuple(dynamic_bindings)

    @property
    def is_symbolic(self) -> bool:
        """Whether some sizes are still open. Such a module has no `entry`."""
        return False

    @property
    def parameter_types(self) -> tuple[Shape | SymbolicShape, ...]:
        return self.entry.parameter_shapes

    @property
    def result_types(self) -> tuple[Shape | SymbolicShape, ...]:
        shape = self.entry.root.shape
        return shape.elements if shape.is_tuple else (shape,)

    @property
    def op_names(self) -> tuple[str, ...]:
        """What the framework called each parameter, or else an empty text."""
        return tuple(parameter.source.op_name for parameter in self.entry.parameters)

    @property
    def computations(self) -> list[Computation]:
        """Every computation, each after those it calls; the entry is last."""
        return self.entry.with_callees()

    def with_entry(self, entry: Computation) -> Module:
        """This module around another entry computation that takes the same parameters."""
        return Module(
            self.name,
            entry,
            replica_count=self.replica_count,
            partition_count=self.partition_count,
            needs_partitioning=self.needs_partitioning,
            parameter_names=self.parameter_names,
            dynamic_bindings=self.dynamic_bindings,
        )

    def bind_dynamic_size(self, size: int, parameter: int, axis: int) -> None:
        """Declares that one parameter, an integer scalar, is the true size of another's axis."""
        shapes = dict(enumerate(self.entry.parameter_shapes))
        scalar, array = shapes.get(size), shapes.get(parameter)
        if not scalar or scalar.rank or not scalar.dtype.is_integer:
            raise ArgumentError(f"parameter {size} of {self.name} is not an integer scalar")
        if not array or axis not in range(array.rank):
            raise ArgumentError(f"parameter {parameter} of {self.name} has no axis {axis}")
        self.dynamic_bindings += (DynamicBinding(size, parameter, axis),)

    def parameter_index(self, name: str) -> int:
        """The position of a parameter, by any name that `ParameterNames` knows it by."""
        return self.names.index(name)

    @cached_property
    def names(self) -> ParameterNames:
        return ParameterNames(self.parameter_names, self.op_names)

    def __getitem__(self, name: str) -> Computation:
        """The computation called `name`."""
        for computation in self.computations:
            if computation.name == name.removeprefix("%"):
                return computation
        raise ArgumentError(f"module {self.name} has no computation named {name!r}")

    def __str__(self) -> str:
        return DISPLAYS["text"](self)

    def _repr_svg_(self) -> str | None:
        """What a notebook shows."""
        return DISPLAYS["svg"](self)

    def __repr__(self) -> str:
        takes, gives = (", ".join(map(str, x)) for x in (self.parameter_types, self.result_types))
        return printable_line(f"<Module {self.name}({takes}) -> {gives}>")
