"""Chooses a fusion's strips: the runs of elements that it takes at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from hlite.ir.ops import Broadcast
from hlite.ir.ops.internal import Fold
from hlite.lower.steps import Fusion
from hlite.lower.views import View

_REGISTER_BYTES = 4096
_SHORTEST_ROW_OF_ITS_OWN = 256
_LANE_GROUP = 16

# Where a long fold is cut decides the order of a sum, so the rest of its fusion has no say in it.
FOLD_PIECE_BYTES = 4096  # `kFoldPieceBytes` in cpp/kernels/fusion/folds.h.
FOLD_ROW_GROUP = 4
_LONG_FOLD_LANES = 1024


class Strips(NamedTuple):
    """`sizes` are rows and columns if it `has_long_folds`, and else a period and a count of slabs.

    A strip has at most `folded` and `full` elements of each level. It never crosses a multiple of
    `period` full elements, and within a period it starts at a multiple of `full`.
    """

    has_long_folds: bool
    sizes: tuple[int, int]
    folded: int
    full: int
    period: int


def _even_part(length: int, most: int) -> int:
    """A length of at most about `most` that cuts `length` into nearly equal parts."""
    parts = -(-length // most)
    return length if parts == 1 else -(-length // (parts * _LANE_GROUP)) * _LANE_GROUP


def choose_strips(
    fusion: Fusion, inputs: Sequence[View], outputs: Sequence[View], least_width: int
) -> Strips:
    """The views are the fusion's own, collapsed. Its ops may widen elements to `least_width`."""
    outer, folded, inner = fusion.geometry
    slab = folded * inner
    lanes = _REGISTER_BYTES // max(least_width, *[node.dtype.itemsize for node in fusion.nodes])
    if outer * slab <= lanes:
        return Strips(False, (outer, outer), outer * inner, outer * slab, outer * slab)
    if slab == 1:
        whole = [view for view in inputs if len(view.dims) > 1 and view.size == outer]
        return _elementwise_strips(outer, lanes, [*whole, *outputs])
    if slab <= lanes or any(type(node.op) is Broadcast for node in fusion.nodes):
        slabs = max(lanes // slab, 1)
        period = outer if slabs > 1 else 1
        return Strips(False, (outer, slabs), slabs * inner, slabs * slab, period * slab)
    return _long_fold_strips(fusion, least_width)


def _long_fold_strips(fusion: Fusion, least_width: int) -> Strips:
    (_, folded, inner), nodes, slab = fusion.geometry, fusion.nodes, fusion.geometry.slab
    if inner == 1:
        widths = [nodes[node.operands[0]].dtype.itemsize for node in nodes if type(node.op) is Fold]
        rows = FOLD_PIECE_BYTES // max(min(widths), least_width)
    else:
        rows = max(_LONG_FOLD_LANES // inner, 1)
    rows = min(folded, rows - rows % FOLD_ROW_GROUP or rows)
    columns = _even_part(inner, _LONG_FOLD_LANES)
    period = slab if columns == inner and rows > 1 else inner
    return Strips(True, (rows, columns), columns, rows * columns, period)


def _elementwise_strips(size: int, lanes: int, views: Sequence[View]) -> Strips:
    """Long rows of strided views get strips of their own, and are used where they lie.

    Short ones are gathered many at a time; whole rows, so that a repeated row is gathered once.
    """
    row = min([view.dims[-1] for view in views if len(view.dims) > 1], default=size)
    if row >= _SHORTEST_ROW_OF_ITS_OWN:
        period, length = row, _even_part(row, lanes)
    else:
        rows = max(lanes // row, 1)
        period, length = size, (rows - rows % _LANE_GROUP or rows) * row
    length = min(length, period)
    return Strips(False, (period, length), length, length, period)
