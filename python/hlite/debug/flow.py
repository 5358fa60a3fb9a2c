"""Follows values through the tuples, calls, loops and branches of an expanded module."""

from collections.abc import Iterator
from typing import NamedTuple

from hlite.debug.expansion import is_entered
from hlite.ir import Computation, Instruction, Module, Shape, ops

_Part = tuple[Instruction, tuple[int, ...], bool]
"""A value, the indices of an array in it, and whether it is that of an earlier iteration."""


class Edge(NamedTuple):
    """`user` reads what `maker` computed, as its operand at `position`."""

    maker: Instruction
    user: Instruction
    position: int
    is_carried: bool


class Flow:
    """Its `nodes` are the arguments and the instructions that compute, each with its loops.

    A loop or a conditional is a node that reads only what steers it.
    """

    def __init__(self, module: Module) -> None:
        self._entry = module.entry
        self._given: dict[Instruction, list[tuple[Instruction, bool]]] = {}
        self.nodes: dict[Instruction, tuple[Instruction, ...]] = {}
        self._enter(module.entry, ())
        self.edges = [
            Edge(maker, user, position, is_carried)
            for user in self.nodes
            for position, operand in enumerate(_inputs(user))
            for maker, is_carried in self.makers(operand).items()
        ]

    def _enter(self, computation: Computation, around: tuple[Instruction, ...]) -> None:
        for each in computation.instructions:
            op = each.op
            if not (_passes_on(op) or each in self._given):
                self.nodes[each] = around
            for position, callee in enumerate(op.computations if is_entered(op) else ()):
                operands = each.operands[1 + position :] if type(op) is ops.Conditional else None
                for parameter, operand in zip(callee.parameters, operands or each.operands):
                    self._given[parameter] = [(operand, False)]
                    if isinstance(op, ops.While):
                        self._given[parameter].append((op.body.root, True))
                self._enter(callee, around if op.is_call else (*around, each))

    def results(self) -> Iterator[tuple[int, Instruction]]:
        """What computes each of the flattened results."""
        root = self._entry.root
        for position, indices in enumerate(_leaf_indices(root.shape)):
            yield from ((position, maker) for maker in self._makers([(root, indices, False)]))

    def makers(self, value: Instruction) -> dict[Instruction, bool]:
        """The nodes that may have computed it, and whether only on an earlier iteration."""
        return self._makers([(value, indices, False) for indices in _leaf_indices(value.shape)])

    def _makers(self, pending: list[_Part]) -> dict[Instruction, bool]:
        makers: dict[Instruction, bool] = {}
        seen = set(pending)
        while pending:
            value, _, is_carried = part = pending.pop()
            if (earlier := self._earlier(*part)) is None:
                makers[value] = is_carried and makers.get(value, True)
            else:
                pending += [each for each in earlier if each not in seen]
                seen.update(earlier)
        return makers

    def _earlier(
        self, value: Instruction, indices: tuple[int, ...], is_carried: bool
    ) -> list[_Part] | None:
        """Where the array came from, unless `value` computes it."""
        op = value.op
        if value in self._given:
            return [(each, indices, is_carried or again) for each, again in self._given[value]]
        if isinstance(op, ops.GetTupleElement):
            return [(value.operands[0], (op.index, *indices), is_carried)]
        if isinstance(op, ops.Tuple):
            return [(value.operands[indices[0]], indices[1:], is_carried)]
        if op.is_identity:
            return [(value.operands[0], indices, is_carried)]
        if is_entered(op):
            callees = [op.body] if isinstance(op, ops.While) else op.computations
            return [(callee.root, indices, is_carried) for callee in callees]
        return None


def _passes_on(op: ops.Op) -> bool:
    is_call = op.is_call and is_entered(op)
    return is_call or op.is_identity or isinstance(op, ops.Tuple | ops.GetTupleElement)


def _inputs(node: Instruction) -> tuple[Instruction, ...]:
    if isinstance(node.op, ops.While):
        return (node.op.condition.root,)
    return node.operands[:1] if isinstance(node.op, ops.Conditional) else node.operands


def _leaf_indices(shape: Shape) -> list[tuple[int, ...]]:
    if not shape.is_tuple:
        return [()]
    return [(at, *rest) for at, each in enumerate(shape.elements) for rest in _leaf_indices(each)]
