"""Lowers the ops that only move elements: to views or pieces where they can, and else to copies.

An update in place is written as a copy of the whole array followed by a write into the copy, which
is always right. `sharing` then removes the copy wherever nothing reads the original again.
"""

from collections.abc import Callable, Sequence
from typing import Any

from hlite.ir import S64, Instruction, ops
from hlite.lower.fuser import Fuser
from hlite.lower.pieces import MOST_PIECES, Corner, Pieces
from hlite.lower.steps import Copy, Locate, Start, origins_of
from hlite.lower.views import Shift, View, new_view, rearranged, whole_view

_LEAST_SIZE_WORTH_LEAVING = 4096
_MOST_CHANNELS = 4


class Mover:
    """Works on one region, whose windows share each offset that is found at run time."""

    def __init__(self, fuser: Fuser, leaves_pieces: bool) -> None:
        self._fuser = fuser
        self._leaves_pieces = leaves_pieces
        self._shifts: dict[tuple, Shift] = {}

    def rearrange(self, value: Instruction, op: ops.Op) -> View | Pieces:
        if (array := self._fuser.rearranged_pieces(value)) is not None:
            return array
        view = rearranged(op, self._fuser.view(value.operands[0]), value.shape.dims)
        assert view is not None
        return view

    def transpose(self, value: Instruction, op: ops.Transpose) -> View | Pieces:
        """The fusion that computes an image's few channels writes each straight to its plane."""
        (operand,), fuser, order = value.operands, self._fuser, op.permutation
        if not (
            self._leaves_pieces
            and value.shape.size >= _LEAST_SIZE_WORTH_LEAVING
            and value.shape.dtype.itemsize >= 4
            and 1 < operand.shape.dims[-1] <= _MOST_CHANNELS
            and order[-1] == len(order) - 2
            and fuser.is_pending_for_one_user(operand)
            and not fuser.is_only_fused(value)
        ):
            return self.rearrange(value, op)
        result = new_view(value.shape.dtype, value.shape.dims)
        target = result.transposed(tuple(map(order.index, range(len(order)))))
        fuser.write(operand, target, origins_of([value]))
        return result

    def bitcast(self, value: Instruction, op: ops.BitcastConvert) -> View:
        source, dims = self._fuser.view(value.operands[0]), value.shape.dims
        if source.dtype.itemsize == op.dtype.itemsize:
            return source._replace(dtype=op.dtype)
        # A new buffer is dense, and aligned for any type.
        buffer = self._fuser.copied(source, origins_of([value])).buffer
        return whole_view(buffer, op.dtype, dims)

    def dynamic_slice(self, value: Instruction, op: ops.DynamicSlice) -> View:
        array, *indices = value.operands
        return self._window(self._fuser.view(array), op.sizes, indices, origins_of([value]))

    def dynamic_update_slice(self, value: Instruction, op: ops.DynamicUpdateSlice) -> View:
        array, update, *indices = value.operands
        fuser, origins = self._fuser, origins_of([value])
        original = fuser.view(array)
        if update.shape.size == 0:
            return original
        # An update that is read from the array, or from an earlier version of it, is set aside
        # first. Otherwise the array would still be in use, and all of it would have to be copied.
        aside = None
        if any(buffer.size == array.shape.nbytes for buffer in fuser.buffers_behind(update)):
            aside = fuser.copied(fuser.view(update), origins)
        for index in indices:
            fuser.view(index)
        result = fuser.copied(original, origins)
        window = self._window(result, update.shape.dims, indices, origins)
        if aside is None:
            fuser.write(update, window, origins)
        else:
            fuser.add_step(Copy((aside,), (window,), origins))
        return result

    def concatenate(self, value: Instruction, op: ops.Concatenate) -> View | Pieces:
        if self._can_stay_in_pieces(value, value.operands, 0):
            placed, corner = [], [0] * value.shape.rank
            for piece in value.operands:
                placed += self._fuser.pieces(piece).moved(corner)
                corner[op.axis] += piece.shape.dims[op.axis]
            return Pieces(value.shape.dims, placed)
        result, origins = new_view(value.shape.dtype, value.shape.dims), origins_of([value])
        start, pieces = 0, []
        for piece in value.operands:
            length = piece.shape.dims[op.axis]
            pieces.append((piece, result.narrowed(op.axis, start, length)))
            start += length
        self._fuser.write_all(pieces, origins)
        return result

    def pad(self, value: Instruction, op: ops.Pad) -> View | Pieces:
        array, padding = value.operands
        fuser, origins = self._fuser, origins_of([value])
        edges = op.low + op.high
        only_adds_edges = not any(op.interior) and min(edges, default=0) >= 0
        if only_adds_edges and self._can_stay_in_pieces(value, [array], sum(map(bool, edges))):
            margins = _margins(value.shape.dims, op.low, array.shape.dims)
            placed = [(at, fuser.view(padding).broadcast(dims, ())) for at, dims in margins]
            return Pieces(value.shape.dims, fuser.pieces(array).moved(op.low) + placed)
        result = new_view(value.shape.dtype, value.shape.dims)
        steps = [gap + 1 for gap in op.interior]
        # Negative padding crops: along each axis, `counts` elements from `skips` on are kept.
        skips = [max(0, -(low // step)) for low, step in zip(op.low, steps)]
        starts = [low + skip * step for low, skip, step in zip(op.low, skips, steps)]
        counts = tuple(
            max(0, min(size - skip, -((start - room) // step)))
            for size, skip, start, room, step in zip(
                array.shape.dims, skips, starts, result.dims, steps
            )
        )
        filler = fuser.view(padding)
        only_edges = 0 not in counts and not any(op.interior) and result.buffer.size > 4096
        margins = _margins(result.dims, starts, counts) if only_edges else []
        for part in [result.sliced(*each) for each in margins] if only_edges else [result]:
            fuser.add_step(Copy((filler.broadcast(part.dims, ()),), (part,), origins))
        if 0 in counts:
            return result
        inside = result.sliced(starts, counts, steps)
        if counts == array.shape.dims:
            fuser.write(array, inside, origins)
        else:
            fuser.add_step(Copy((fuser.view(array).sliced(skips, counts),), (inside,), origins))
        return result

    def _can_stay_in_pieces(
        self, value: Instruction, arrays: Sequence[Instruction], margins: int
    ) -> bool:
        """Values that are still to be computed can as well be written where they belong."""
        fuser = self._fuser
        if not self._leaves_pieces or value.shape.size < _LEAST_SIZE_WORTH_LEAVING:
            return False
        if len(set(arrays)) < len(arrays) and max(map(fuser.count_pieces, arrays)) > 1:
            return False  # Repeating what is in pieces already would multiply them.
        unstored = sum([each.shape.size for each in arrays if fuser.is_pending(each)])
        count = margins + sum(map(fuser.count_pieces, arrays))
        return (
            2 * unstored <= value.shape.size and count <= MOST_PIECES and fuser.is_only_fused(value)
        )

    def _window(
        self,
        array: View,
        dims: tuple[int, ...],
        indices: Sequence[Instruction],
        origins: Sequence[Instruction],
    ) -> View:
        """The block of `array` that starts at `indices`, once they are clamped."""
        fixed = [0] * len(dims)
        terms: list[tuple[View, Start]] = []
        for axis, index in enumerate(indices):
            highest, stride = array.dims[axis] - dims[axis], array.strides[axis]
            if type(index.op) is ops.Constant:
                fixed[axis] = min(max(int(index.op.value), 0), highest)
            elif highest and stride:
                terms.append(
                    (self._fuser.view(index), Start(0, highest, stride * array.dtype.itemsize))
                )
        window = array.sliced(fixed, dims)
        if not terms:
            return window
        if (earlier := array.shift) is not None:
            terms.append(
                (View(earlier.buffer, S64, (), ()), Start(earlier.lowest, earlier.highest, 1))
            )
        return window._replace(shift=self._shift(tuple(terms), origins))

    def _shift(
        self, terms: tuple[tuple[View, Start], ...], origins: Sequence[Instruction]
    ) -> Shift:
        if terms not in self._shifts:
            indices, starts = zip(*terms)
            reaches = [(s.lowest * s.stride_bytes, s.highest * s.stride_bytes) for s in starts]
            target = new_view(S64, ())
            self._fuser.add_step(Locate(indices, starts, target, origins))
            self._shifts[terms] = Shift(
                target.buffer, sum(map(min, reaches)), sum(map(max, reaches))
            )
        return self._shifts[terms]


MOVES: dict[type[ops.Op], Callable[[Mover, Instruction, Any], View | Pieces]] = {
    ops.Concatenate: Mover.concatenate,
    ops.DynamicSlice: Mover.dynamic_slice,
    ops.DynamicUpdateSlice: Mover.dynamic_update_slice,
    ops.Pad: Mover.pad,
    ops.Reverse: Mover.rearrange,
    ops.Slice: Mover.rearrange,
    ops.Transpose: Mover.transpose,
}
"""Each adds the steps that an op takes, and gives the view of its result."""


def _margins(
    whole: Sequence[int], starts: Sequence[int], inner: Sequence[int]
) -> list[tuple[Corner, tuple[int, ...]]]:
    """The corners and sizes of blocks that together cover all outside the block at `starts`."""
    margins = []
    for axis, (start, size) in enumerate(zip(starts, inner)):
        for first, length in ((0, start), (start + size, whole[axis] - start - size)):
            corner = (*starts[:axis], first, *[0] * (len(whole) - axis - 1))
            margins.append((corner, (*inner[:axis], length, *whole[axis + 1 :])))
    return [(corner, dims) for corner, dims in margins if 0 not in dims]
