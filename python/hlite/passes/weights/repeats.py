"""Decides once for dots that differ only in their activations and in which weights they read."""

from collections.abc import Hashable

from hlite.ir import Instruction, Op
from hlite.ir.flat import CONSTANT_OPS
from hlite.ir.ops import Convert, Dot
from hlite.passes.constants import LARGEST_PRECOMPUTED
from hlite.passes.weights.dots import weighted_form

_MOST_INSTRUCTIONS = 32


class WeightedForms:
    """For each kind of dot, keeps its new op, and where its operands lie behind the weights."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[Op, list[int]]] = {}

    def rewrite(self, dot: Instruction, op: Dot) -> list[Instruction] | None:
        """As `weighted_form`."""
        activations, weights = dot.operands
        is_widened = type(activations.op) is Convert
        if is_widened or (found := _constant_expression(weights)) is None:
            return weighted_form(dot, op)
        behind, structure = found
        key = op.lookup_key, activations.shape, structure
        if key in self._known:
            dot.op, positions = self._known[key]
            dot.operands = (activations, *[behind[position] for position in positions])
            return []
        added = weighted_form(dot, op)
        first, *stored = dot.operands
        reads_weights = first is activations and first not in behind and {*stored} <= {*behind}
        if added == [] and reads_weights:
            self._known[key] = dot.op, [*map(behind.index, stored)]
        return added


def _constant_expression(value: Instruction) -> tuple[list[Instruction], Hashable] | None:
    """If a few ops make it of constants: those, and a key that leaves out only large values."""
    behind = [value]
    structure: list[Hashable] = []
    for each in behind:
        op = each.op
        if type(op) in CONSTANT_OPS:
            structure.append(each.shape if each.shape.size > LARGEST_PRECOMPUTED else each)
        elif len(behind) < _MOST_INSTRUCTIONS and (op.is_view or op.is_elementwise):
            structure.append((op.lookup_key, each.shape))
            behind += each.operands
        else:
            return None
    # Where one value is used twice, that is part of the structure too.
    return behind, (*structure, *map(behind.index, behind))
