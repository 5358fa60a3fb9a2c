"""Sets aside the small parts of an array that are read after its update.

Otherwise the old array would still be in use, and all of it would be copied to be updated.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hlite.lower.steps import Copy, Fusion, Kernel, Locate, Step, accesses, is_whole_copy
from hlite.lower.views import Buffer, View, new_view

_LEAST_BYTES = 4096
_LARGEST_SHARE = 1 / 4


def set_aside(
    steps: list[Step], kept: Sequence[Buffer], last_copies: Sequence[Step]
) -> list[Step] | None:
    """The steps with a copy before each such reader, which now reads that. None if there is none.

    The copies are still to be moved ahead of the updates.
    """
    copied: set[Buffer] = set()
    readers: dict[Buffer, list[Step]] = defaultdict(list)
    for step in (*steps, *last_copies):
        if copied:
            for buffer in copied.intersection([x.buffer for y in _within(step) for x in y.inputs]):
                readers[buffer].append(step)
        if (
            type(step) is Copy
            and step.inputs[0].buffer.size >= _LEAST_BYTES
            and is_whole_copy(step)
        ):
            copied.add(step.inputs[0].buffer)
    asides: dict[Step, list[Step]] = defaultdict(list)
    for buffer, late in readers.items():
        if buffer.constant is None and buffer not in kept and _read_little(late, buffer):
            for step in late:
                asides[step] += _redirect(step, buffer)
    if not asides:
        return None
    before = [each for step in steps for each in (*asides[step], step)]
    return before + [each for step in last_copies for each in asides[step]]


def _within(step: Step) -> Iterator[Step]:
    yield step
    for block in step.blocks:
        for inner in block:
            yield from _within(inner)


def _distinct(view: View) -> View:
    """Without its repeats."""
    return view.with_axes([n if s else 1 for n, s in zip(view.dims, view.strides)], view.strides)


def _read_little(steps: list[Step], buffer: Buffer) -> bool:
    """Whether they read only a little of it, at places that are known before each begins."""
    room = buffer.size * _LARGEST_SHARE
    for step in steps:
        reading = [(y, x) for y in _within(step) for x in y.inputs if x.buffer is buffer]
        views = {view for _, view in reading}
        room -= sum([_distinct(view).size * view.dtype.itemsize for view in views])
        if room < 0 or any(type(each) not in (Copy, Fusion, Kernel, Locate) for each, _ in reading):
            return False
        written = accesses(step)[1]
        if buffer in written or any(x.shift and x.shift.buffer in written for x in views):
            return False
    return True


def _redirect(step: Step, buffer: Buffer) -> list[Step]:
    copies: list[Step] = []
    replacements: dict[View, View] = {}
    for each in _within(step):
        for view in each.inputs:
            if view.buffer is buffer and view not in replacements:
                source = _distinct(view)
                target = new_view(view.dtype, source.dims)
                copies.append(Copy((source,), (target,), each.origins))
                replacements[view] = target.broadcast(view.dims, range(len(view.dims)))
        each.inputs = [replacements.get(view, view) for view in each.inputs]
    return copies
