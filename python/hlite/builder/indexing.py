"""NumPy-style indexing.

An axis may turn out to be bounded after it is indexed, in a loop or by `bind_dynamic_size`. So what
counts from the end of an axis is always taken from the front of its reversal, which costs nothing.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from hlite.ir import Shape

if TYPE_CHECKING:
    from hlite.builder.value import Value

Item = int | slice | None


def resolve_index(key: Any, dims: tuple[int, ...]) -> list[Item]:
    """An item for each axis, and None for each new one. Raises as a sequence would."""
    key = key if isinstance(key, tuple) else (key,)
    missing = len(dims) - sum(item is not None and item is not ... for item in key)
    gap = next((position for position, item in enumerate(key) if item is ...), len(key))
    items = [*key[:gap], *[slice(None)] * missing, *key[gap + 1 :]]
    for size, item in zip(dims, [item for item in items if item is not None], strict=True):
        range(size)[item]
    return [
        item if item is None or isinstance(item, slice) else operator.index(item) for item in items
    ]


def take(x: Value, items: list[Item]) -> Value:
    b, parts = x.builder, [item for item in items if item is not None]
    fronts = {}
    for axis, part in enumerate(parts):
        x, fronts[axis] = _from_front(x, axis, part)
    x = _cut(x, fronts)

    kept = [axis for axis, part in enumerate(parts) if isinstance(part, slice)]
    if dropped := [axis for axis in range(x.rank) if axis not in kept]:
        dims = [x.dims[axis] for axis in kept]
        # Of neighbouring axes of size 1, a reshape drops the last.
        x = b.reshape(b.transpose(x, kept + dropped) if 1 in dims else x, dims)
    if len(items) == len(parts):
        return x
    is_old = [item is not None for item in items if not isinstance(item, int)]
    sizes = iter(x.dims)
    axes = [axis for axis, old in enumerate(is_old) if old]
    return b.broadcast(x, [next(sizes) if old else 1 for old in is_old], axes)


def _from_front(x: Value, axis: int, part: int | slice) -> tuple[Value, slice]:
    """An array, and a slice of it with no negative number, that hold the same as `part` of `x`."""
    b, size = x.builder, x.dims[axis]
    if isinstance(part, int):
        return (
            (x, slice(part, part + 1)) if part >= 0 else (b.reverse(x, axis), slice(~part, -part))
        )
    start, stop, step = (
        None if each is None else operator.index(each)
        for each in (part.start, part.stop, part.step)
    )
    if step is not None and step < 0:
        x, step = b.reverse(x, axis), -step
        start, stop = (None if each is None else ~each for each in (start, stop))
    start = 0 if start is None or start <= -size else start
    stop = size if stop is None else min(stop, size)
    if start < 0 <= stop < size:
        if not b.may_be_bounded(x):
            return x, slice(size + start, stop, step)
        return _overlap_of_ends(x, axis, stop, -start), slice(0, None, step)
    if start < 0 or stop < 0:
        from_end = slice(max(-stop, 0), -start if start < 0 else None)
        trimmed = b.reverse(_cut(b.reverse(x, axis), {axis: from_end}), axis)
        return trimmed, slice(max(start, 0), None, step)
    return x, slice(start, stop, step)


def _overlap_of_ends(x: Value, axis: int, first: int, last: int) -> Value:
    """The elements that are among both the `first` and the `last` so many."""
    b, axes = x.builder, range(x.rank)
    size, most = b.get_dimension_size(x, axis), min(first, last)
    start = b.maximum(size - last, 0)
    roomy = b.pad(x, b.blank(Shape(x.dtype)), [0] * x.rank, [most * (a == axis) for a in axes])
    block = b.dynamic_slice(
        roomy,
        [start if a == axis else 0 for a in axes],
        [most if a == axis else x.dims[a] for a in axes],
    )
    return b.set_dimension_size(block, b.minimum(size, first) - start, axis)


def _cut(x: Value, parts: dict[int, slice]) -> Value:
    ranges = [range(size)[parts.get(axis, slice(None))] for axis, size in enumerate(x.dims)]
    starts = [each[0] if each else 0 for each in ranges]
    limits = [each[-1] + 1 if each else 0 for each in ranges]
    return x.builder.slice(x, starts, limits, [each.step for each in ranges])
