"""Gives every temporary buffer an offset in one arena, by when it is alive."""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from operator import itemgetter

from hlite.ir import S64
from hlite.lower.steps import Step, While
from hlite.lower.views import Buffer, View

_ALIGNMENT = 64
_LARGEST_SMALL = 4096
_MOST_BLOCKS_SEARCHED = 256


def assign_offsets(steps: list[Step]) -> int:
    """Sets `arena_offset` on the home of each temporary, and returns the arena's size in bytes."""
    lives = _Lifetimes()
    lives.walk(steps)
    if not lives.first:
        return 0
    small = [buffer for buffer in lives.first if buffer.size <= _LARGEST_SMALL]
    large = [buffer for buffer in lives.first if buffer.size > _LARGEST_SMALL]
    return _place_best_fit(large, lives, _place_by_size_class(small, lives))


def _rounded(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


class _Lifetimes:
    """The first and last moments at which each home is in use, in order of the first."""

    def __init__(self) -> None:
        self.first: dict[Buffer, int] = {}
        self.last: dict[Buffer, int] = {}
        self._now = 0

    def walk(self, steps: list[Step]) -> set[Buffer]:
        touched: set[Buffer] = set()
        for step in steps:
            began = self._now = self._now + 1
            self._use((*step.inputs, *step.outputs), touched)
            if not step.blocks:
                continue
            inside = set().union(*[self.walk(block) for block in step.blocks])
            self._now += 1
            self._use((*step.inputs, *step.outputs), touched)
            outer = [buffer for buffer in inside if self.first[buffer] <= began]
            touched.update(outer)
            if type(step) is While:  # What one trip reads, the next reads again.
                self.last.update(dict.fromkeys(outer, self._now))
        return touched

    def _use(self, views: Iterable[View], touched: set[Buffer]) -> None:
        first, last, now = self.first, self.last, self._now
        for view in views:
            home = view.buffer.home
            if home.argument is None and home.constant is None and home.result is None:
                first.setdefault(home, now)
                last[home] = now
                touched.add(home)
            if view.shift is not None:
                self._use([View(view.shift.buffer, S64, (), ())], touched)

    def events(self, buffers: list[Buffer]) -> list[tuple[int, Buffer, bool]]:
        """Each buffer as it is born (False) and as it dies (True), in order of time."""
        moments = [(self.first[buffer], buffer, False) for buffer in buffers]
        moments += [(self.last[buffer], buffer, True) for buffer in buffers]
        moments.sort(key=itemgetter(0))
        return moments


def _place_by_size_class(buffers: list[Buffer], lives: _Lifetimes) -> int:
    """Reuses the block that was freed last, which is the likeliest to be in cache."""
    free: dict[int, list[int]] = defaultdict(list)
    end = 0
    for _, buffer, dies in lives.events(buffers):
        size = _rounded(buffer.size)
        if dies:
            free[size].append(buffer.arena_offset)
        elif free[size]:
            buffer.arena_offset = free[size].pop()
        else:
            buffer.arena_offset, end = end, end + size
    return end


def _place_best_fit(buffers: list[Buffer], lives: _Lifetimes, end: int) -> int:
    gaps: list[tuple[int, int]] = []  # Start and stop, in order, and never adjacent.
    for _, buffer, dies in lives.events(buffers):
        size = _rounded(buffer.size)
        if dies:
            _release(gaps, buffer.arena_offset, buffer.arena_offset + size)
            continue
        searched = range(max(0, len(gaps) - _MOST_BLOCKS_SEARCHED), len(gaps))
        fitting = [(room, i) for i in searched if (room := gaps[i][1] - gaps[i][0]) >= size]
        if fitting:
            index = min(fitting)[1]
            start, stop = gaps[index]
            gaps[index : index + 1] = [(start + size, stop)] if start + size < stop else []
        else:
            start = gaps.pop()[0] if gaps and gaps[-1][1] == end else end
            end = start + size
        buffer.arena_offset = start
    return end


def _release(gaps: list[tuple[int, int]], start: int, stop: int) -> None:
    low = high = bisect.bisect(gaps, (start, stop))
    if low > 0 and gaps[low - 1][1] == start:
        low -= 1
        start = gaps[low][0]
    if high < len(gaps) and gaps[high][0] == stop:
        stop = gaps[high][1]
        high += 1
    gaps[low:high] = [(start, stop)]
