"""An op of the flat form that runs a region on each block of its operands."""

from typing import ClassVar

from hlite.ir import Op
from hlite.ir.flat import Region

Axes = tuple[int | None, ...]
"""For each axis of a grid, the axis of an array that it cuts, if any."""


class Blocks(Op):
    """A block has one index of each of the grid's `lengths`, but `run` indices of the last.

    The body uses nothing outside itself. It takes a block of each operand, and gives one of each
    result, with its axes in `stored_order`. Blocks may overlap, and run in any order.
    """

    opcode: ClassVar[str] = "blocks"

    body: Region
    lengths: tuple[int, ...]
    run: int
    operand_axes: tuple[Axes, ...]
    result_axes: tuple[tuple[int, ...], ...]

    @staticmethod
    def block_dims(dims: tuple[int, ...], axes: Axes, run: int) -> tuple[int, ...]:
        return tuple(
            [run if axis == axes[-1] else 1 if axis in axes else n for axis, n in enumerate(dims)]
        )

    @staticmethod
    def stored_order(axes: tuple[int, ...], rank: int) -> tuple[int, ...]:
        return (*axes, *[axis for axis in range(rank) if axis not in axes])
