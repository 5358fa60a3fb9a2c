"""The order in which cpp/kernels/fusion/folds.cpp adds floats, which scalar code must follow.

Several sums are made side by side, so a term is a list with a value for each.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import chain

from hlite.kernel.scalar.translator import Add
from hlite.support.compiler import FOLD_PIECE_BYTES, FOLD_ROW_GROUP

_LANES = 8
_CHAINS = 4
_LEAST_WIDE_COLUMNS = 32

Term = list[int]


def sum_as_folds_do(
    add: Add, start: Term, terms: Sequence[Term], itemsize: int, inner: int
) -> Term:
    """`terms` are for elements of `itemsize` that lie `inner` apart in their array."""
    if inner >= _LEAST_WIDE_COLUMNS:
        return reduce(add, terms, start)
    if inner == 1:
        fold, length, least = _in_lanes, FOLD_PIECE_BYTES // itemsize, _LANES
    else:
        fold, length, least = _in_pairs, FOLD_ROW_GROUP, FOLD_ROW_GROUP
    total = start
    for first in range(0, len(terms), length):
        piece = terms[first : first + length]
        total = add(total, fold(add, piece)) if len(piece) >= least else reduce(add, piece, total)
    return total


def _add_each(add: Add, left: Sequence[Term], right: Sequence[Term]) -> list[Term]:
    """Adds many pairs of terms in one statement."""
    sums, size = add([*chain(*left)], [*chain(*right)]), len(left[0])
    return [sums[first : first + size] for first in range(0, len(sums), size)]


def _in_pairs(add: Add, terms: Sequence[Term]) -> Term:
    while len(terms) > 1:
        terms = _add_each(add, terms[::2], terms[1::2])
    return terms[0]


def _in_lanes(add: Add, terms: Sequence[Term]) -> Term:
    step, size = _CHAINS * _LANES, len(terms[0])
    if done := len(terms) - len(terms) % step:
        groups = [[*chain(*terms[first : first + _LANES])] for first in range(0, done, _LANES)]
        lanes = _in_pairs(add, [reduce(add, groups[first::_CHAINS]) for first in range(_CHAINS)])
    else:
        lanes, done = [*chain(*terms[:_LANES])], _LANES
    for first in range(done, len(terms), _LANES):
        group = [*chain(*terms[first : first + _LANES])]  # A short one goes to the last lanes.
        lanes = lanes[: -len(group)] + add(lanes[-len(group) :], group)
    while len(lanes) > size:
        lanes = add(lanes[: len(lanes) // 2], lanes[len(lanes) // 2 :])
    return lanes
