"""Computes constant expressions ahead: in batches, since each call of the evaluator costs."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from hlite.ir import Instruction, post_order
from hlite.ir.copying import copy_graph, copy_of
from hlite.ir.flat import Region
from hlite.ir.ops import (
    Concatenate,
    Constant,
    DynamicSlice,
    Iota,
    Pad,
)

# Runs a region that has no parameters, and returns its results.
Evaluator = Callable[[Region], Sequence[np.ndarray]]

LARGEST_PRECOMPUTED = 1024
"""Elements. Larger values are cheaper to compute when the program runs than to keep."""


class Precomputer:
    __slots__ = ("_evaluate", "_values", "computable")

    def __init__(self, evaluate: Evaluator) -> None:
        self._evaluate = evaluate
        self.computable: set[Instruction] = set()
        self._values: dict[Instruction, np.ndarray] = {}

    def note_constant(self, instruction: Instruction, value: np.ndarray) -> None:
        self._values[instruction] = value
        self.computable.add(instruction)

    def note(self, instruction: Instruction) -> None:
        """Takes each new instruction whose operands are all `computable`."""
        op = instruction.op
        if instruction.shape.size <= LARGEST_PRECOMPUTED and (
            op.is_elementwise or op.is_view or type(op) in (Concatenate, DynamicSlice, Iota, Pad)
        ):
            self.computable.add(instruction)

    def value_of(self, instruction: Instruction) -> np.ndarray | None:
        if instruction not in self.computable:
            return None
        if instruction not in self._values:
            needed = self._unknown_inputs([instruction])
            self._compute(needed, needed)
        return self._values[instruction]

    def precompute(self, instructions: Iterable[Instruction]) -> bool:
        """Turns into constants those of `instructions` that take work, and says if any did."""
        if not self.computable:
            return False
        chosen = [
            each
            for each in instructions
            if each in self.computable and type(each.op) is not Constant and not each.op.is_view
        ]
        if unknown := [each for each in chosen if each not in self._values]:
            self._compute(self._unknown_inputs(unknown), unknown)
        for each in chosen:
            each.op, each.operands = Constant(self._values[each], each.shape), ()
        return bool(chosen)

    def _unknown_inputs(self, roots: Iterable[Instruction]) -> list[Instruction]:
        return post_order(roots, lambda each: [x for x in each.operands if x not in self._values])

    def _compute(self, needed: list[Instruction], wanted: list[Instruction]) -> None:
        known = {
            x: Instruction(Constant(self._values[x], x.shape), (), x.shape)
            for each in needed
            for x in each.operands
            if x in self._values
        }
        copies = copy_graph(needed, known.items(), copy_of)
        region = Region([], list(copies.values()), [copies[each] for each in wanted])
        self._values.update(zip(wanted, self._evaluate(region)))
