"""Loops and switches as control statements. Arrays that they update stay where they are."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hlite.ir import PRED, S32, S64, U8, Instruction, Shape, ops
from hlite.ir.flat import Loop, Region, Switch, nested_regions
from hlite.kernel.body import Block, Repeat
from hlite.kernel.primitives import primitive
from hlite.kernel.scalar.arrays import Array, Index
from hlite.lower.runs import repeats_inside
from hlite.lower.updates import counts_up, filled_by

if TYPE_CHECKING:
    from hlite.kernel.scalar.translator import Translator

_ADD = ops.ELEMENTWISE["add"]
_MOST_UNROLLED_TRIPS = 5
_MOST_UNROLLED_INSTRUCTIONS = 400
_LEAST_REPEATS_WORTH_UNROLLING = 256
_LONGEST_TEST_WRITTEN_TWICE = 24


def loop(t: Translator, op: Loop, each: Instruction) -> list[Array]:
    in_memory = t.updates.sources(each)
    filled = filled_by(each)
    firsts = [
        t.target(each, position, position in filled) if position in in_memory else t.values[first]
        for position, first in enumerate(each.operands[: len(op.body.parameters)])
    ]
    if not in_memory and _is_worth_unrolling(op, t.repeats):
        state = firsts
        for _ in range(op.trip_count or 0):
            state = t.region(op.body, _as_values(t, state), t.updates.lent(each, op.body))
        return _as_values(t, state)
    state = [x if at in in_memory else t.variable(x.shape) for at, x in enumerate(firsts)]
    t.assign(state, firsts)
    outer, t.repeats = t.repeats, repeats_inside(each, t.repeats)
    if op.condition is not None:
        _loop_while(t, op, each, op.condition, state)
    elif op.trip_count:
        _loop_counted(t, op, each, firsts, state)
    t.repeats = outer
    return state


def _is_worth_unrolling(op: Loop, repeats: int) -> bool:
    """What a few trips pass round, such as a random generator's rotations, becomes constants."""
    trips, instructions = op.trip_count, op.body.instructions
    return (
        trips is not None
        and trips <= _MOST_UNROLLED_TRIPS
        and trips * len(instructions) <= _MOST_UNROLLED_INSTRUCTIONS
        and trips * repeats >= _LEAST_REPEATS_WORTH_UNROLLING
        and not _has_control(op.body)
    )


def _has_control(region: Region) -> bool:
    return any(nested_regions(each.op) for each in region.instructions)


def _as_values(t: Translator, arrays: list[Array]) -> list[Array]:
    """Without their places, which an update might take for its own."""
    return [Array(array.shape, t.memory.elements(array)) for array in arrays]


def _loop_while(
    t: Translator, op: Loop, each: Instruction, condition: Region, state: list[Array]
) -> None:
    body, trip = t.body, Block()

    def holds() -> int:
        (predicate,) = t.region(condition, state, t.updates.lent(each, condition))
        return t.memory.elements(predicate)[0]

    def advance() -> None:
        t.assign(state, t.region(op.body, state, t.updates.lent(each, op.body)))

    if len(condition.instructions) > _LONGEST_TEST_WRITTEN_TWICE or _has_control(condition):
        with body.inside(trip):
            again = holds()
            if any(again in (x.elements or ()) for x in state):  # The trip is about to change it.
                again, variable = t.variable(Shape(PRED)).elements[0], again  # type: ignore[index]
                body.assign([again], [variable])
            with body.inside(body.branch(again, 2)[1]):
                advance()
        body.add(Repeat([trip]), (), (again,))
    else:  # With the test written twice, a trip takes one jump.
        with body.inside(body.branch(holds(), 2)[1]):
            with body.inside(trip):
                advance()
                again = holds()
            body.add(Repeat([trip]), (), (again,))


def _loop_counted(
    t: Translator, op: Loop, each: Instruction, firsts: list[Array], state: list[Array]
) -> None:
    """Counts the trips in the loop's own counter, if it has one."""
    body, trips, trip = t.body, op.trip_count or 0, Block()
    for position, parameter in enumerate(op.body.parameters):
        if counts_up(parameter, op.body.results[position]) and trips < 1 << 31:
            counter, first = state[position], firsts[position]
            break
    else:
        counter, first = t.variable(Shape(S64)), Array(Shape(S64), [body.integer(0, S64)])
        t.assign([counter], [first])
    dtype, (count,) = counter.shape.dtype, t.memory.elements(counter)
    start = body.known_integer(t.memory.elements(first)[0], dtype)
    if start is None:
        last = body.apply(_ADD, dtype, count, body.integer(trips, dtype))
    else:
        last = body.integer(start + trips, dtype)
        t.integers.note(count, dtype, start, start + trips - 1)
    with body.inside(trip):
        results = t.region(op.body, state, t.updates.lent(each, op.body))
        others = [position for position, variable in enumerate(state) if variable is not counter]
        t.assign([state[at] for at in others], [results[at] for at in others])
        t.integers.forget(count)
        body.assign([count], [body.apply(_ADD, dtype, count, body.integer(1, dtype))])
        again = body.apply(ops.Compare("NE"), dtype, count, last)
    body.add(Repeat([trip]), (), (again,))


@contextmanager
def counting(t: Translator, count: int, most_at_once: int) -> Iterator[tuple[Index, int]]:
    """Meanwhile, statements go to a loop over `count` things. Gives a trip's first and number."""
    at_once = max(n for n in range(1, most_at_once + 1) if count % n == 0)
    body, counter, trip = t.body, t.body.new_values(S32), Block()
    body.assign(counter, [body.integer(0, S32)])
    with body.inside(trip):
        yield Index(counter[0], S32), at_once
        body.assign(counter, t.apply(_ADD, S32, counter, [body.integer(at_once, S32)]))
        again = t.apply(ops.Compare("NE"), S32, counter, [body.integer(count, S32)])
    body.add(Repeat([trip]), (), again)


def switch(t: Translator, op: Switch, each: Instruction) -> list[Array]:
    body, in_memory = t.body, t.updates.sources(each)
    (selector,) = t.elements(each.operands[0])
    source, predicates = body.definition(selector)
    if source is primitive("extend", U8, S32) and len(op.branches) == 2:
        (selector,) = predicates
    variables = [
        t.target(each, position) if position in in_memory else t.variable(shape)
        for position, shape in enumerate(each.shape.elements)
    ]
    hidden = {array: t.values.pop(array, None) for array in in_memory.values()}
    t.values.update({array: variables[position] for position, array in in_memory.items()})
    lent = t.updates.lent(each, op.branches[0])
    for branch, block in zip(op.branches, body.branch(selector, len(op.branches))):
        with body.inside(block):
            t.assign(variables, t.region(branch, (), lent))
    for array, value in hidden.items():
        del t.values[array]
        if value is not None:
            t.values[array] = value
    return variables
