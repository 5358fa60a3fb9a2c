"""Follows the axes of a dot's operand back through transposes, reshapes and broadcasts."""

from collections.abc import Iterable
from typing import NamedTuple

from hlite.ir import Instruction
from hlite.ir.ops import Broadcast, Reshape, Transpose


class Axis:
    """One loop of a dot. A reshape may cut it in two, for every array that lies along it."""

    __slots__ = ("length", "parts")

    def __init__(self, length: int) -> None:
        self.length = length
        self.parts: tuple[Axis, ...] = ()


def uncut(axes: Iterable[Axis]) -> list[Axis]:
    """The finest parts of `axes`, in order, but for those of length 1."""
    found = []
    for axis in axes:
        if axis.parts:
            found += uncut(axis.parts)
        elif axis.length != 1:
            found.append(axis)
    return found


def regroup(axes: Iterable[Axis], dims: Iterable[int]) -> list[list[Axis]] | None:
    """The loops along each of `dims`, which hold the same elements in the same order."""
    remaining = uncut(axes)[::-1]
    groups = []
    for length in dims:
        group = []
        while length > 1:
            axis = remaining.pop()
            if length % axis.length:
                if axis.length % length:
                    return None
                axis.parts = Axis(length), Axis(axis.length // length)
                remaining.append(axis.parts[1])
                axis = axis.parts[0]
            group.append(axis)
            length //= axis.length
        groups.append(group)
    return groups


class Placed(NamedTuple):
    """An array, with the loops that run along each of its axes."""

    value: Instruction
    axes: list[list[Axis]]

    @property
    def loops(self) -> list[Axis]:
        return uncut([axis for group in self.axes for axis in group])

    def operand(self, position: int = 0) -> "Placed":
        """Of an elementwise op."""
        return Placed(self.value.operands[position], self.axes)

    def source(self) -> "Placed":
        """The array whose elements these are, as far back as the loops can be followed."""
        value, axes = self
        while True:
            op = value.op
            if type(op) is Transpose:
                axes = [axes[op.permutation.index(axis)] for axis in range(len(axes))]
            elif type(op) is Broadcast:
                dims = value.operands[0].shape.dims
                axes = [axes[axis] if length > 1 else [] for axis, length in zip(op.axes, dims)]
            elif type(op) is Reshape:
                regrouped = regroup(Placed(value, axes).loops, value.operands[0].shape.dims)
                if regrouped is None:
                    break
                axes = regrouped
            else:
                break
            value = value.operands[0]
        return Placed(value, axes)
