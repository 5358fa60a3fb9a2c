"""Builds the flat form one instruction at a time, rewriting and deduplicating as it goes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from hlite.ir import DType, Instruction, Op, Shape
from hlite.ir.copying import copy_graph
from hlite.ir.flat import Region
from hlite.ir.ops import ELEMENTWISE, Broadcast, Constant, Convert, GetTupleElement, Reshape
from hlite.passes.constants import Precomputer
from hlite.support.compiler import emit_shaped

# Given the op, its result's shape and its operands, gives an equal value or None.
Rule = Callable[["Emitter", Any, Shape, tuple[Instruction, ...]], Instruction | None]

_LARGEST_INTERNED_BYTES = 256

# Finding an op again is several times as quick as making it.
_fill, _reshape = lru_cache(256)(Broadcast), lru_cache(256)(Reshape)
_element = lru_cache(256)(GetTupleElement)


class _Scope:
    """A region that is being built, with the values that are visible only inside it."""

    __slots__ = ("keys", "lowest_depth", "region")

    def __init__(self, region: Region, lowest_depth: int) -> None:
        self.region = region
        self.lowest_depth = lowest_depth  # How far out an instruction may move.
        self.keys: list[tuple] = []


class Emitter:
    """Operands are emitted before their users, so one pass reaches a fixed point of the rules.

    With a `precomputer`, equal instructions are shared, and one that does not depend on a loop's
    state is placed before the loop. `origin` is stamped on each new instruction. The `rules` are
    listed by opcode.
    """

    __slots__ = ("_depths", "_known", "_rules", "_scopes", "origin", "precomputer", "top")

    def __init__(self, rules: dict[str, list[Rule]], precomputer: Precomputer | None) -> None:
        self.top = Region()
        self.precomputer = precomputer
        self.origin: Instruction | None = None
        self._rules = rules
        self._scopes = [_Scope(self.top, 0)]
        self._depths: dict[Instruction, int] = {}  # Absent at the top level.
        self._known: dict[tuple, Instruction] = {}

    @property
    def is_at_top(self) -> bool:
        return len(self._scopes) == 1

    def emit(self, op: Op, *operands: Instruction) -> Instruction:
        return emit_shaped(self, op, op.infer(*[each.shape for each in operands]), operands)

    def emit_shaped(self, op: Op, shape: Shape, operands: tuple[Instruction, ...]) -> Instruction:
        """Gives an equal instruction if one is known, or a rule's, or else a new one."""
        return emit_shaped(self, op, shape, operands)

    def empty(self, shape: Shape) -> Instruction:
        return self.constant(np.empty(shape.dims, shape.dtype.numpy), shape)

    def append(self, op: Op, shape: Shape, operands: tuple[Instruction, ...]) -> Instruction:
        """Adds an instruction exactly here: it is neither rewritten, shared nor moved."""
        instruction = Instruction(op, operands, shape, "", None, None, self.origin)
        self._scopes[-1].region.instructions.append(instruction)
        if depth := len(self._scopes) - 1:
            self._depths[instruction] = depth
        return instruction

    def constant(self, value: np.ndarray, shape: Shape) -> Instruction:
        key = (shape, value.tobytes() if value.nbytes <= _LARGEST_INTERNED_BYTES else id(value))
        if (known := self._known.get(key)) is None:
            known = Instruction(Constant(value, shape), (), shape, "", None, None, self.origin)
            self._known[key] = known
            self.top.instructions.append(known)
            if self.precomputer is not None:
                self.precomputer.note_constant(known, value)
        return known

    @contextmanager
    def inside(self, region: Region, is_loop: bool) -> Iterator[None]:
        """Emits into `region`. Nothing leaves a branch, since the branch might not be taken."""
        depth = len(self._scopes)
        self._depths.update(dict.fromkeys(region.parameters, depth))
        self._scopes.append(_Scope(region, self._scopes[-1].lowest_depth if is_loop else depth))
        origin = self.origin
        yield
        self.origin = origin
        for key in self._scopes.pop().keys:
            del self._known[key]

    def copy_region(self, region: Region, arguments: Sequence[Instruction]) -> list[Instruction]:
        """Emits the plain ops of a finished region here, and gives its results."""

        def copy(each: Instruction, operands: list[Instruction]) -> Instruction:
            self.origin = each.origin
            return self.emit_shaped(each.op, each.shape, tuple(operands))

        copies = copy_graph(region.instructions, zip(region.parameters, arguments), copy)
        return [copies.get(result, result) for result in region.results]

    def known_value(self, instruction: Instruction) -> np.ndarray | None:
        """The instruction's value, if it is small and follows from constants alone."""
        return None if self.precomputer is None else self.precomputer.value_of(instruction)

    def scalar(self, value: Any, dtype: DType) -> Instruction:
        return self.constant(np.array(value, dtype.numpy), Shape(dtype))

    def elementwise(self, opcode: str, *operands: Instruction) -> Instruction:
        return self.emit(ELEMENTWISE[opcode], *operands)

    def fill(self, scalar: Instruction, dims: tuple[int, ...]) -> Instruction:
        if not dims:
            return scalar
        return self.emit_shaped(_fill(dims, ()), scalar.shape.with_dims(dims), (scalar,))

    def reshape(self, operand: Instruction, dims: tuple[int, ...]) -> Instruction:
        if operand.shape.dims == dims:
            return operand
        return self.emit_shaped(_reshape(dims), operand.shape.with_dims(dims), (operand,))

    def convert(self, operand: Instruction, dtype: DType) -> Instruction:
        return operand if operand.shape.dtype is dtype else self.emit(Convert(dtype), operand)

    def elements(self, several: Instruction) -> list[Instruction]:
        """The arrays of an instruction whose result is a flat tuple."""
        return [
            self.emit_shaped(_element(index), shape, (several,))
            for index, shape in enumerate(several.shape.elements)
        ]
