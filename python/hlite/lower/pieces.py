"""A concatenation or a pad that is not stored: views of other buffers, each at its place in it."""

from collections.abc import Sequence
from math import prod
from typing import ClassVar, NamedTuple

from hlite.ir import Op, ops
from hlite.lower.views import View

Corner = tuple[int, ...]

MOST_PIECES = 32
_SMALLEST_PLANE = 256


class Assemble(Op):
    """In a fusion, the array that its operands fill. Each is the load of a piece."""

    opcode: ClassVar[str] = "assemble"

    dims: tuple[int, ...]
    corners: tuple[Corner, ...]


class Pieces(NamedTuple):
    """They fill an array of `dims` without overlapping, and none is empty."""

    dims: tuple[int, ...]
    placed: list[tuple[Corner, View]]

    @staticmethod
    def of(array: "View | Pieces") -> "Pieces":
        if isinstance(array, Pieces):
            return array
        return Pieces(array.dims, [((0,) * len(array.dims), array)] if array.size else [])

    def moved(self, starts: Sequence[int]) -> list[tuple[Corner, View]]:
        return [(tuple(map(sum, zip(corner, starts))), view) for corner, view in self.placed]

    def rearranged(self, op: Op, dims: tuple[int, ...]) -> "View | Pieces | None":
        """What a slice, a reverse or a reshape makes of them, if pieces can say it."""
        if isinstance(op, ops.Slice):
            placed = [x for each in self.placed if (x := _sliced(*each, op, dims))]
        elif isinstance(op, ops.Reverse):
            placed = [(self._mirrored(c, v, op.axes), v.reversed(op.axes)) for c, v in self.placed]
        elif isinstance(op, ops.Reshape) and _long(dims, dims) == _long(self.dims, self.dims):
            placed = [self._with_unit_axes(*each, dims) for each in self.placed]
        else:
            return None
        return placed[0][1] if len(placed) == 1 else Pieces(dims, placed)

    def _mirrored(self, corner: Corner, view: View, axes: Sequence[int]) -> Corner:
        return tuple(
            [self.dims[a] - at - view.dims[a] if a in axes else at for a, at in enumerate(corner)]
        )

    def _with_unit_axes(
        self, corner: Corner, view: View, dims: tuple[int, ...]
    ) -> tuple[Corner, View]:
        def spread(numbers: Sequence[int], filler: int) -> tuple[int, ...]:
            kept = iter(_long(numbers, self.dims))
            return tuple([filler if size == 1 else next(kept) for size in dims])

        return spread(corner, 0), view.with_axes(spread(view.dims, 1), spread(view.strides, 0))

    def collapsed(self) -> "Pieces":
        """The same sequence of elements on as few axes as possible, but at least two."""
        long_dims = _long(self.dims, self.dims)
        pieces = Pieces(long_dims, [self._with_unit_axes(*x, long_dims) for x in self.placed])
        for axis in reversed(range(1, len(long_dims))):
            pieces = pieces._joined(axis) or pieces
        dims = (1, 1, *pieces.dims)[-max(len(pieces.dims), 2) :]
        return Pieces(dims, [pieces._with_unit_axes(*each, dims) for each in pieces.placed])

    def _joined(self, axis: int) -> "Pieces | None":
        """With `axis` and the one before it as one, if every piece is one run of that."""
        length, placed = self.dims[axis], []

        def joined(numbers: Sequence[int], number: int) -> tuple[int, ...]:
            return (*numbers[: axis - 1], number, *numbers[axis + 1 :])

        for corner, view in self.placed:
            (rows, columns), (down, across) = (x[axis - 1 : axis + 1] for x in view[2:4])
            if rows > 1 and (columns != length or down != columns * across):
                return None
            run = view.with_axes(joined(view.dims, rows * columns), joined(view.strides, across))
            placed.append((joined(corner, corner[axis - 1] * length + corner[axis]), run))
        return Pieces(joined(self.dims, self.dims[axis - 1] * length), placed)

    @property
    def is_quick_to_read(self) -> bool:
        """A reader meets every piece for each plane of the last two axes."""
        return prod(self.collapsed().dims[-2:]) >= _SMALLEST_PLANE


def _long(numbers: Sequence[int], dims: Sequence[int]) -> tuple[int, ...]:
    return tuple([number for number, size in zip(numbers, dims) if size != 1])


def _sliced(
    corner: Corner, view: View, op: ops.Slice, dims: tuple[int, ...]
) -> tuple[Corner, View] | None:
    places, starts, counts = [], [], []
    for at, length, first, step, size in zip(corner, view.dims, op.starts, op.strides, dims):
        before, until = (min(max(-((first - x) // step), 0), size) for x in (at, at + length))
        if before == until:
            return None
        places.append(before)
        starts.append(first + before * step - at)
        counts.append(until - before)
    return tuple(places), view.sliced(starts, counts, op.strides)
