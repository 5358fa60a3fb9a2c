"""Who reads and writes each buffer among a block's steps, before any buffers are shared."""

from collections import defaultdict
from collections.abc import Sequence

from hlite.lower.steps import Step, accesses
from hlite.lower.views import Buffer


class Traffic:
    """`readers` has the positions of the steps that read each buffer, in order."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.readers: dict[Buffer, list[int]] = defaultdict(list)
        self._touched: list[set[Buffer]] = []
        self._last_writes: dict[Buffer, int] = {}
        for position, step in enumerate(steps):
            reads, writes = accesses(step)
            self._touched.append(reads | writes)
            self._last_writes.update(dict.fromkeys(writes, position))
            for buffer in reads:
                self.readers[buffer].append(position)

    def can_wait(self, position: int) -> bool:
        """Whether the step may run later, as long as that is before its results are read."""
        return all(self._last_writes.get(x, -1) <= position for x in self._touched[position])
