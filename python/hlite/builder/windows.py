"""From the builder's keyword arguments to a window."""

from collections.abc import Sequence
from typing import TypeAlias

from hlite.builder.core import Ints, are_many, ints
from hlite.ir.ops import WindowAxis
from hlite.ir.ops.checks import check_choice
from hlite.support.errors import ShapeError

Padding: TypeAlias = str | Sequence[tuple[int, int]]
"""A (low, high) pair for each axis, "VALID" for none, or "SAME" to keep size / stride positions."""


class SameWindowAxis(WindowAxis):
    """An axis whose "SAME" padding is for the bound, and would be another for a smaller size."""

    __slots__ = ()


def make_window(
    dims: Sequence[int],
    sizes: Ints,
    strides: Ints,
    padding: Padding,
    base_dilation: Ints = 1,
    window_dilation: Ints = 1,
    reversal: Ints = 0,
) -> tuple[WindowAxis, ...]:
    """The window over axes of size `dims`. A single number serves every axis."""
    settings = (sizes, strides, base_dilation, window_dilation, reversal)
    columns = [ints(each) * (1 if are_many(each) else len(dims)) for each in settings]
    if isinstance(padding, str):
        check_choice(padding, ("SAME", "VALID"), "padding")
        edges = [(0, 0)] * len(dims)
    else:
        edges = [(pair[0], pair[1]) for pair in map(ints, padding) if len(pair) == 2]
    if any(len(column) != len(dims) for column in (*columns, edges)):
        raise ShapeError(
            f"the window needs a size, a stride, dilations and a (low, high) padding for each of "
            f"{len(dims)} axes"
        )
    window = [
        WindowAxis(size, stride, low, high, base, spread, bool(flip))
        for size, stride, base, spread, flip, (low, high) in zip(*columns, edges)
    ]
    is_same = isinstance(padding, str) and padding == "SAME"
    return tuple(map(_padded_same, window, dims) if is_same else window)


def _padded_same(axis: WindowAxis, size: int) -> WindowAxis:
    size = (size - 1) * axis.base_dilation + 1
    last_start = (size - 1) // max(axis.stride, 1) * axis.stride
    total = max(last_start + (axis.size - 1) * axis.window_dilation + 1 - size, 0)
    axis = axis._replace(low=total // 2, high=total - total // 2)
    return SameWindowAxis(*axis) if axis.stride > 1 else axis
