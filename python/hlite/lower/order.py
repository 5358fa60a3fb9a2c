"""Orders a block's steps so that large buffers die early and updates can happen in place."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from hlite.lower.asides import set_aside
from hlite.lower.steps import Kernel, Step, While, accesses, is_whole_copy
from hlite.lower.views import Buffer

_LEAST_BYTES_WORTH_ORDERING = 1024
_URGENT, _IN_TURN, _LAST_RESORT = range(3)


def reorder(steps: list[Step], kept: Sequence[Buffer], last_copies: Sequence[Step]) -> list[Step]:
    """Keeps the given order, with two exceptions.

    A step runs as soon as it can if it frees at least as much memory as it takes, like the gradient
    of a weight. A copy of a whole buffer waits for the buffer's other readers, so that it can go,
    and the small parts that cannot be read first are set aside.
    """
    sizes = (view.buffer.size for step in steps for view in step.outputs)
    if len(steps) < 3 or max(sizes, default=0) < _LEAST_BYTES_WORTH_ORDERING:
        return steps

    def ordered(steps: list[Step]) -> list[Step]:
        return _Ordering(steps, {*kept, *[copy.inputs[0].buffer for copy in last_copies]}).run()

    steps = ordered(steps)
    with_asides = set_aside(steps, kept, last_copies)
    return steps if with_asides is None else ordered(with_asides)


def _talks_to_outside(step: Step) -> bool:
    if isinstance(step, Kernel):
        return step.op.has_side_effect
    return any(_talks_to_outside(inner) for block in step.blocks for inner in block)


class _Ordering:
    def __init__(self, steps: list[Step], kept: set[Buffer]) -> None:
        self._steps = steps
        self._touched: list[set[Buffer]] = []
        self._users: dict[Buffer, set[int]] = defaultdict(set)  # Steps that have yet to run.
        self._followers: list[list[int]] = [[] for _ in steps]
        self._waiting_for: list[int] = []
        self._ready: list[tuple[int, int]] = []
        outside = Buffer(0)  # Written by every step with a side effect, which keeps their order.
        writers: dict[Buffer, int] = {}
        readers: dict[Buffer, list[int]] = defaultdict(list)
        for index, step in enumerate(steps):
            reads, writes = accesses(step)
            if _talks_to_outside(step):
                writes.add(outside)
            touched = reads | writes
            earlier = {writers[buffer] for buffer in touched if buffer in writers}
            for buffer in writes:
                earlier.update(readers.pop(buffer, ()))
                writers[buffer] = index
            for buffer in reads - writes:
                readers[buffer].append(index)
            for buffer in touched:
                self._users[buffer].add(index)
            for before in earlier:
                self._followers[before].append(index)
            self._waiting_for.append(len(earlier))
            self._touched.append(touched)
        self._unborn = set(writers)
        self._mortal = self._unborn - kept

    def run(self) -> list[Step]:
        for index, count in enumerate(self._waiting_for):
            if count == 0:
                self._offer(index)
        done: dict[int, Step] = {}
        while self._ready:
            _, index = heapq.heappop(self._ready)
            if index in done:
                continue
            done[index] = self._steps[index]
            self._unborn -= self._touched[index]
            changed = set()
            for buffer in self._touched[index]:
                users = self._users[buffer]
                users.discard(index)
                if len(users) == 1:
                    changed |= users
            for follower in self._followers[index]:
                self._waiting_for[follower] -= 1
                changed.add(follower)
            for other in changed:
                if self._waiting_for[other] == 0:
                    self._offer(other)
        return list(done.values())

    def _offer(self, index: int) -> None:
        """Queues a step that can run. It is offered again when it becomes a buffer's last user."""
        step = self._steps[index]
        priority = _IN_TURN
        if is_whole_copy(step):
            if len(self._users[step.inputs[0].buffer]) > 1:
                priority = _LAST_RESORT
        elif type(step) is not While and len(self._touched[index]) <= 64:
            freed = taken = 0
            for buffer in self._touched[index]:
                if buffer in self._unborn:
                    taken += buffer.size
                elif buffer in self._mortal and len(self._users[buffer]) == 1:
                    freed += buffer.size
            if freed >= max(taken, _LEAST_BYTES_WORTH_ORDERING):
                priority = _URGENT
        heapq.heappush(self._ready, (priority, index))
