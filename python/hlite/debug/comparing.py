"""Measures how far two results are apart."""

from typing import Any, NamedTuple

import numpy as np

from hlite.debug.numbers import element, is_inexact, unravel, widened
from hlite.ir import Shape, dtype_from_numpy
from hlite.passes.trees import leaves
from hlite.support.errors import ArgumentError

RTOL = 1e-3
ATOL = 1e-4


class ResultDifference(NamedTuple):
    """One array of the result. `ours` and `theirs` are its elements at the index `worst`."""

    shape: Shape
    mismatches: int
    error: float
    worst: tuple[int, ...] | None = None
    ours: complex | None = None
    theirs: complex | None = None


def compare_results(ours: Any, theirs: Any, rtol: float, atol: float) -> list[ResultDifference]:
    mine, others = leaves(ours), leaves(theirs)
    if [array.shape for array in mine] != [array.shape for array in others]:
        shapes = [Shape.tuple_of(map(_shape_of, side)) for side in (mine, others)]
        raise ArgumentError(f"one side gives {shapes[0]} and the other {shapes[1]}")
    return [_compare(a, b, rtol, atol) for a, b in zip(mine, others)]


def _shape_of(array: np.ndarray) -> Shape:
    return Shape(dtype_from_numpy(array.dtype), array.shape)


def _compare(ours: np.ndarray, theirs: np.ndarray, rtol: float, atol: float) -> ResultDifference:
    a, b = _doubles(ours, theirs)
    if not (differing := _differing(a, b)).any():
        return ResultDifference(_shape_of(ours), 0, 0.0)
    excess = differing.astype(float)
    if is_inexact(ours):
        with np.errstate(all="ignore"):
            excess = np.where(differing, np.abs(a - b) - (atol + rtol * np.abs(b)), -np.inf)
        excess[np.isnan(excess)] = np.inf
    index = unravel(int(excess.argmax()), ours.shape)
    return ResultDifference(
        _shape_of(ours),
        int(np.count_nonzero(excess > 0)),
        relative_error(ours, theirs),
        index,
        element(ours, index),
        element(theirs, index),
    )


def _doubles(*arrays: np.ndarray) -> list[np.ndarray]:
    """Floats in double precision; integers stay exact."""
    wide = map(widened, arrays)
    with np.errstate(invalid="ignore"):
        return [x.astype(np.result_type(x, np.float64)) if is_inexact(x) else x for x in wide]


def _differing(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray((a != b) & ~(np.isnan(a) & np.isnan(b)))


def relative_error(ours: np.ndarray, theirs: np.ndarray) -> float:
    """|a - b| / max(|a|, |b|) in the 2-norm, or for integers the share of elements that differ.

    It is 1 if the two disagree on a NaN or an infinity.
    """
    a, b = _doubles(ours, theirs)
    if not (differing := _differing(a, b)).any():
        return 0.0
    if not is_inexact(a):
        return float(differing.mean())
    if not (finite := np.isfinite(a) & np.isfinite(b)).all():
        if (differing & ~finite).any():
            return 1.0
        a, b = a[finite], b[finite]
    scale = max(np.abs(a).max(), np.abs(b).max())  # So that no square overflows.
    a, b = a / scale, b / scale
    return float(np.linalg.norm(a - b) / max(np.linalg.norm(a), np.linalg.norm(b)))
