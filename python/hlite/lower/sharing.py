"""Lets buffers of one block share memory, which removes copies and makes updates happen in place.

Two buffers may share if one is dead by the time that the other is first written. Lifetimes are
judged for whole buffers, never for parts, so no write can overlap a view that is still to be read.
"""

import sys
from collections.abc import Iterable, Sequence, Set

from hlite.lower.runs import Run
from hlite.lower.steps import Copy, Fusion, Kernel, Step, accesses, is_whole_copy
from hlite.lower.views import Buffer, View

_FOR_EVER = sys.maxsize
_LEAST_BYTES_WORTH_OVERWRITING = 1024


def share_buffers(
    steps: list[Step], kept: Sequence[Buffer], donated: Set[Buffer], last_copies: Sequence[Step]
) -> list[Step]:
    """Returns `steps` and then `last_copies`, less the copies that have become needless.

    `kept` buffers are read after the block, and `donated` ones are its to overwrite.
    `last_copies` fill buffers that belong to the step around the block: a loop's state, or a
    conditional's results.
    """
    sharing = _Sharing(steps, kept, donated, last_copies)
    for position, step in enumerate(steps):
        if type(step) is Copy:
            sharing.take_over_source(position, step)
        elif type(step) is Fusion:
            sharing.overwrite_inputs(position, step)
    for step in last_copies:
        sharing.compute_in_target(step)
    return [step for step in (*steps, *last_copies) if not _is_needless(step)]


def _is_needless(step: Step) -> bool:
    return is_whole_copy(step) and step.inputs[0].buffer.home is step.outputs[0].buffer.home


def _read_in_step(fusion: Fusion, homes: Iterable[Buffer]) -> dict[Buffer, int]:
    """Those of `homes` that it only reads, whole and in order, each with its elements' width."""
    widths = dict.fromkeys(homes, 0)
    for view in fusion.inputs:
        if (home := view.buffer.home) in widths:
            if view.is_whole and widths[home] in (0, view.dtype.itemsize):
                widths[home] = view.dtype.itemsize
            else:
                del widths[home]
    if widths:
        others = [view.shift.buffer for view in (*fusion.inputs, *fusion.outputs) if view.shift]
        others += [view.buffer for view in fusion.outputs]
        others += [fusion.inputs[at].buffer for at in fusion.inputs_out_of_step()]
        for buffer in others:
            widths.pop(buffer.home, None)
    return widths


class _Overwriting:
    """Which outputs a step writes, element for element, only after it has read which inputs."""

    def __init__(self, step: Step) -> None:
        run = step.op if type(step) is Kernel and type(step.op) is Run else None
        self._reads_all_first, updated = run is not None, len(run.copies) if run else 0
        self._outputs: dict[Buffer, View | None] = {}  # None for a home that must stay as it is.
        for at, view in enumerate(step.outputs):
            home = view.buffer.home
            self._outputs[home] = None if at < updated or home in self._outputs else view
        homes = [view.buffer.home for view in step.inputs]
        self._widths = _read_in_step(step, homes) if type(step) is Fusion else {}

    def allows(self, written: Buffer, read: Buffer) -> bool:
        if (output := self._outputs.get(written)) is None or read in self._outputs:
            return False
        fits = output.is_whole and output.buffer.size == read.size
        return self._reads_all_first or (fits and self._widths.get(read) == output.dtype.itemsize)


class _Sharing:
    """Lifetimes are kept by home, as positions of the first and the last step to touch it."""

    def __init__(
        self,
        steps: list[Step],
        kept: Sequence[Buffer],
        donated: Set[Buffer],
        last_copies: Sequence[Step],
    ) -> None:
        self._donated = donated
        self._steps = steps
        self._overwriting: dict[int, _Overwriting] = {}  # One step may make all of the next state.
        self._first: dict[Buffer, int] = {}
        self._last: dict[Buffer, int] = {}
        self._local = set(donated)  # Those that mean nothing outside the block.
        for position, step in enumerate(steps):
            reads, writes = accesses(step)
            self._local |= writes
            for buffer in (*reads, *writes):
                self._first.setdefault(buffer, position)
                self._last[buffer] = position
        # For state, the last position at which it may be borrowed. The copy that overwrites it may
        # read it too, but only as it lies.
        self._deadlines: dict[Buffer, int] = {}
        self._bound_for_state: set[Buffer] = set()
        for position, step in enumerate(last_copies, len(steps)):
            self._deadlines[step.outputs[0].buffer] = position - (not is_whole_copy(step))
            self._bound_for_state.add(step.inputs[0].buffer)
            self._last.update(dict.fromkeys(accesses(step)[0], position))
        self._last.update(dict.fromkeys(kept, _FOR_EVER))

    def _merge(self, buffer: Buffer, home: Buffer) -> None:
        buffer.move_into(home)
        self._last[home] = max(self._last.get(home, -1), self._last[buffer])

    def take_over_source(self, position: int, copy: Step) -> None:
        """A copy of a buffer that nothing reads afterwards can be that buffer."""
        source, target = copy.inputs[0].buffer.home, copy.outputs[0].buffer
        if self._last[source] != position or self._first[target] != position:
            return
        borrowable = self._last[target] <= self._deadlines.get(source, -1)
        if (source in self._local or borrowable) and is_whole_copy(copy):
            self._merge(target, source)

    def overwrite_inputs(self, position: int, fusion: Fusion) -> None:
        """A fusion's output can be an input that nothing reads afterwards, a donated one first."""
        outputs = [
            view
            for view in fusion.outputs
            if view.buffer.size >= _LEAST_BYTES_WORTH_OVERWRITING
            and view.buffer not in self._bound_for_state
            and self._first[view.buffer] == position
            and view.is_whole
        ]
        if not outputs:
            return
        homes = [view.buffer.home for view in fusion.inputs]
        dying = [home for home in homes if self._last[home] == position and home in self._local]
        if not dying:
            return
        dying.sort(key=self._donated.__contains__, reverse=True)
        spare: dict[tuple[int, int], list[Buffer]] = {}
        for home, width in reversed(_read_in_step(fusion, dying).items()):
            spare.setdefault((home.size, width), []).append(home)
        for view in outputs:
            if alike := spare.get((view.buffer.size, view.dtype.itemsize)):
                self._merge(view.buffer, alike.pop())

    def compute_in_target(self, copy: Step) -> None:
        """A value that ends up in state can start there, if the old state is dead by then."""
        source, state = copy.inputs[0].buffer.home, copy.outputs[0].buffer
        if source not in self._local or not is_whole_copy(copy):
            return
        born, state_dies = self._first[source], self._last.get(state, -1)
        if state_dies == born:
            if born not in self._overwriting:
                self._overwriting[born] = _Overwriting(self._steps[born])
            if self._overwriting[born].allows(source, state):
                self._merge(source, state)
        elif state_dies < born:
            self._merge(source, state)
