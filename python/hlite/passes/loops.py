"""What can be known about a while loop: its fixed state, its trip count, whether to unroll it."""

from hlite.ir import Computation, Instruction
from hlite.ir.flat import Region
from hlite.ir.ops import (
    Broadcast,
    Compare,
    GetTupleElement,
    Reshape,
    Slice,
    Tuple,
)
from hlite.passes.emitter import Emitter

_MOST_UNROLLED_TRIPS = 8
_MOST_UNROLLED_INSTRUCTIONS = 1000
_LEAST_UNROLLED_SIZE = 256


def changing_leaves(body: Computation) -> list[bool]:
    """For each array of the loop's state, whether the body does more than pass it on."""
    (state,), root = body.parameters, body.root
    if type(root.op) is not Tuple:
        return [root is not state] * state.shape.leaf_count
    changing = []
    for index, element in enumerate(root.operands):
        op = element.op
        passed_on = (
            type(op) is GetTupleElement and op.index == index and element.operands[0] is state
        )
        changing += [not passed_on] * element.shape.leaf_count
    return changing


def trip_count(
    e: Emitter, condition: Region, body: Region, firsts: list[Instruction]
) -> int | None:
    """Recognises `for (i = first; i < limit; i += step)` with constant integers."""
    (test,) = condition.results
    if type(test.op) is not Compare or test.op.direction != "LT":
        return None
    counter, bound = test.operands
    if counter not in body.parameters or not counter.shape.dtype.is_integer:
        return None
    position = body.parameters.index(counter)
    following = body.results[position]
    if following.op.opcode != "add" or following.operands[0] is not counter:
        return None
    numbers = []
    for value in (firsts[position], bound, following.operands[1]):
        if (known := e.known_value(value)) is None:
            return None
        numbers.append(int(known.item()))
    first, limit, step = numbers
    if step <= 0:
        return None
    count = max(0, -((first - limit) // step))
    wraps = first + count * step > counter.shape.dtype.integer_range[1]
    return None if wraps or count >= 1 << 63 else count


def is_worth_unrolling(body: Region, count: int) -> bool:
    """A few elementwise trips over arrays fuse into one pass, as a random generator's rounds do."""
    return count == 0 or (
        count <= _MOST_UNROLLED_TRIPS
        and count * len(body.instructions) <= _MOST_UNROLLED_INSTRUCTIONS
        and any(each.shape.size >= _LEAST_UNROLLED_SIZE for each in body.parameters)
        and all(
            each.op.is_elementwise or type(each.op) in (Broadcast, Reshape, Slice)
            for each in body.instructions
        )
    )


def unroll(e: Emitter, body: Region, count: int, state: list[Instruction]) -> list[Instruction]:
    for _ in range(count):
        state = e.copy_region(body, state)
    return state
