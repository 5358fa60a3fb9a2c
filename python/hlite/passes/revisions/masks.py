"""select(iota == i, y, x) -> update(x) of row i, where a loop carries x from trip to trip."""

from collections.abc import Iterator
from itertools import islice
from math import prod

import numpy as np

from hlite.ir import S64, Instruction, ops
from hlite.ir.flat import Loop, Region, every_region
from hlite.passes.graphs import converted
from hlite.passes.revisions import LEAST_SIZE_WORTH_UPDATING
from hlite.passes.revisions.drafts import computed, filled, replace, reshaped
from hlite.passes.revisions.windows import Block, as_update

_SELECT, _AND = ops.ELEMENTWISE["select"], ops.ELEMENTWISE["and"]
_MOST_UPDATES, _MOST_TESTS = 64, 8

# A select, its operand that is mostly kept, and the block outside which all of that is.
_Masked = tuple[Instruction, Instruction, Block]


def update_masked_rows(top: Region) -> bool:
    loops = [x.op for each in every_region(top) for x in each.instructions if type(x.op) is Loop]
    found: dict[Instruction, _Masked] = {}
    for body in [loop.body for loop in loops]:
        for state, result in zip(body.parameters, body.results):
            if state.shape.size >= LEAST_SIZE_WORTH_UPDATING:
                found.update({each[0]: each for each in _selects_between(state, result)})
    for select, array, block in found.values():
        values = computed("select", *map(block.read, select.operands))
        replace(select, block.write(array, values))
    return bool(found)


def _selects_between(state: Instruction, value: Instruction) -> list[_Masked]:
    """None, unless such selects and updates are all that makes `value` from `state`."""
    selects: list[_Masked] = []
    for _ in range(_MOST_UPDATES):
        if value is state:
            return selects
        if value.op is _SELECT and (masked := _as_masked(value)):
            selects.append(masked)
            value = masked[1]
        elif (update := as_update(value)) is not None:
            value = update.array
        else:
            break
    return []


def _as_masked(select: Instruction) -> _Masked | None:
    choice, if_true, if_false = select.operands
    dims = select.shape.dims
    for direction, array in (("EQ", if_false), ("NE", if_true)):
        indices = dict(_single_indices(choice, direction))
        sizes = tuple([1 if axis in indices else size for axis, size in enumerate(dims)])
        if 4 * prod(sizes) <= select.shape.size:
            starts = [indices.get(axis) or filled(0, S64) for axis in range(len(dims))]
            return select, array, Block(sizes, starts)
    return None


def _single_indices(mask: Instruction, direction: str) -> Iterator[tuple[int, Instruction]]:
    """Axes, each with the only index along it where the mask may be true, or for "NE" false."""
    tests = [(mask, _long_axes(mask))]
    for each in islice(tests, _MOST_TESTS):
        test, axes = _source(*each)
        if test.op is _AND and direction == "EQ":
            tests += [(x, axes) for x in test.operands]
        elif type(test.op) is ops.Compare and test.op.direction == direction:
            sides = [_source(x, axes) for x in test.operands]
            for (counter, along), (index, repeated_along) in (sides, sides[::-1]):
                if not repeated_along and len(along) == 1 and _counts_up(counter):
                    yield along[0], converted(reshaped(index, ()), S64)


def _long_axes(value: Instruction) -> list[int]:
    return [axis for axis, size in enumerate(value.shape.dims) if size > 1]


def _source(value: Instruction, axes: list[int]) -> tuple[Instruction, list[int]]:
    """What the value repeats. `axes` says where its long axes lie in some larger array."""
    while True:
        op = value.op
        if type(op) is ops.Broadcast:
            placed = dict(zip(_long_axes(value), axes))
            axes = [placed[op.axes[axis]] for axis in _long_axes(*value.operands)]
        elif type(op) is not ops.Reshape or max(len(axes), len(_long_axes(*value.operands))) > 1:
            return value, axes
        value = value.operands[0]


def _counts_up(line: Instruction) -> bool:
    """Whether each element is its own index."""
    op, dtype, size = line.op, line.shape.dtype, line.shape.size
    if not dtype.is_integer or size > dtype.integer_range[1]:
        return False
    if type(op) is ops.Constant:
        return np.array_equal(op.value.ravel(), np.arange(size))
    return type(op) is ops.Iota
