"""How a call is timed, and how two engines' results are compared."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Timing:
    """`start` is the time before the steady calls: to compile a program, or to load a model."""

    result: list[np.ndarray]
    run: float
    start: float | None = None


def leaves(tree: Any) -> list[Any]:
    return [x for each in tree for x in leaves(each)] if isinstance(tree, tuple | list) else [tree]


def steady_seconds(
    call: Callable[..., Any],
    seconds: float,
    argument_sets: Sequence[Sequence[Any]] = ((),),
    calls: range = range(3, 100_000),
) -> float:
    """The median of as many calls as fit in `seconds`. Each result is dropped at once."""
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(samples) < calls.start or (
        time.perf_counter() < deadline and len(samples) < calls.stop
    ):
        arguments = argument_sets[len(samples) % len(argument_sets)]
        began = time.perf_counter()
        call(*arguments)
        samples.append(time.perf_counter() - began)
    return statistics.median(samples)


def agrees(got: np.ndarray, wanted: np.ndarray, rtol: float) -> bool:
    """Integers must be equal, and floats within `rtol` of the largest wanted magnitude."""
    if got.shape != wanted.shape or got.dtype != wanted.dtype:
        return False
    if wanted.dtype.kind in "iub":
        return bool((got == wanted).all())
    if wanted.dtype.itemsize < 4:
        got, wanted = got.astype(np.float32), wanted.astype(np.float32)
    return bool(np.abs(got - wanted).max() <= rtol * np.abs(wanted).max())
