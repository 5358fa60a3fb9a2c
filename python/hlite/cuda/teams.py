"""Teams of threads, each of which folds one group of elements."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hlite.cuda.commands import Grid
from hlite.cuda.source import BLOCK_THREADS, WARP_THREADS, Source, ceil_div, power_of_two_from
from hlite.lower.steps import Geometry

BUSY_THREADS = 1 << 17
"""Enough to keep a GPU busy. It fixes the order of sums, so it never depends on the one at hand."""


class Team(NamedTuple):
    """See `Team` in kernels/teams.cuh."""

    width: int
    lanes: int

    @staticmethod
    def for_folding(geometry: Geometry) -> "Team":
        outer, folded, inner = geometry
        width = min(WARP_THREADS, power_of_two_from(inner))
        if width == WARP_THREADS and outer * inner >= BUSY_THREADS:
            return Team(width, 1)
        # Shuffles are cheap, so a warp's lanes may each have a short run. Barriers are not.
        in_one_warp = min(WARP_THREADS // width, power_of_two_from(folded // 4))
        to_keep_busy = power_of_two_from(min(BUSY_THREADS // (2 * outer * inner), folded // 4))
        lanes = max(in_one_warp, to_keep_busy, power_of_two_from(folded // 32))
        return Team(width, min(lanes, BLOCK_THREADS // width))

    @contextmanager
    def turns(self, src: Source, groups: int) -> Iterator[None]:
        """A loop over each `group`. Teams past the end repeat the last, and lack `is_active`."""
        src.headers.add("teams.cuh")
        src.line(f"using Workers = Team<{self.width}, {self.lanes}>;")
        turns = f"s64 turn = Workers::first_turn(); turn < {groups}; turn += Workers::turn_length()"
        with src.loop(turns):
            src.line(f"const bool is_active = Workers::group(turn) < {groups};")
            src.line(f"const s64 group = lesser(Workers::group(turn), {groups - 1});")
            yield

    def grid(self, groups: int, elements: int) -> Grid:
        """For groups that each take that many elements."""
        span, depth = self.width * self.lanes, ceil_div(elements, self.lanes)
        return Grid.of_threads(ceil_div(groups, self.width) * span, span, depth)
