"""y + loop(zeros), where the loop writes a few windows: the gradient of a scan within a scan.

The loop notes where its windows start. A second loop then goes through them again, moves what they
hold into y, and so leaves the zeros for the next time.
"""

from collections.abc import Sequence
from math import prod

from hlite.ir import S64, Instruction, ops
from hlite.ir.flat import Loop
from hlite.passes.graphs import applied
from hlite.passes.revisions.drafts import (
    State,
    add_state,
    computed,
    counted_loop,
    element,
    filled,
    parameter,
    reshaped,
)
from hlite.passes.revisions.windows import Window, as_update

_MOST_WINDOWS = 32


def windows_written(loop: Instruction, position: int) -> list[Window] | None:
    """Those of one trip, if all the trips together write only a small part of that state."""
    op = loop.op
    assert isinstance(op, Loop)
    state, value = op.body.parameters[position], op.body.results[position]
    windows: list[Window] = []
    while value is not state and len(windows) < _MOST_WINDOWS:
        if type(value.op) is ops.Reshape and value.operands[0].shape is value.shape:
            value = value.operands[0]
        elif (update := as_update(value)) is not None:
            windows.append(update.window)
            value = update.array
        else:
            return None
    touched = (op.trip_count or 0) * sum([prod(window.dims) for window in windows])
    return windows if value is state and 0 < 4 * touched <= state.shape.size else None


def moved_into(
    y: Instruction, loop: Instruction, position: int, windows: Sequence[Window]
) -> tuple[Instruction, Instruction]:
    """The sum of y, which has no -0, and that result of the loop. Also gives the zeros again."""
    assert isinstance(loop.op, Loop) and loop.op.trip_count
    trips, trip = loop.op.trip_count, parameter(filled(0, S64).shape)
    add_state(loop, State(filled(0, S64), trip, computed("add", trip, 1)))
    logs = {}
    for start in [x for window in windows for x in window.places]:
        if start not in logs and type(start.op) is not ops.Constant:
            first = filled(0, start.shape.dtype, (trips, start.shape.size))
            log, row = parameter(first.shape), reshaped(start, (1, start.shape.size))
            written = applied(ops.DynamicUpdateSlice(), log, row, trip, filled(0, S64))
            logs[start] = add_state(loop, State(first, log, written))

    def move(counter: Instruction, arrays: list[Instruction]) -> list[Instruction]:
        def recalled(start: Instruction) -> Instruction:
            if start not in logs:
                return start
            row = ops.DynamicSlice((1, start.shape.size))
            return reshaped(applied(row, logs[start], counter, filled(0, S64)), start.shape.dims)

        total, term = arrays
        for window in [each.at(list(map(recalled, each.places))) for each in windows]:
            total = window.write(total, computed("add", window.read(total), window.read(term)))
            term = window.write(term, filled(0, y.shape.dtype, window.dims))
        return [total, term]

    total, zeros = counted_loop(trips, [y, element(loop, position)], move)
    return total, zeros
