"""A workload is a JAX function with its arguments. These are what the suites of them share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import lax

NHWC = ("NHWC", "HWIO", "NHWC")


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    make: Callable[[np.random.Generator], tuple[Callable, tuple]]
    rtol: float  # Of the largest expected magnitude.
    x64: bool

    def flattened(self) -> tuple[Any, list[np.ndarray]]:
        """A jitted function from a flat list of arrays to another, and its arguments."""
        function, arguments = self.make(np.random.default_rng(0))
        flat, tree = jax.tree.flatten(arguments)
        jitted = jax.jit(
            lambda *xs: jax.tree.leaves(function(*tree.unflatten(xs))), keep_unused=True
        )
        return jitted, flat


class Suite(dict[str, Workload]):
    def add(self, workload: Workload) -> None:
        self[workload.name] = workload

    def register(self, group: str, rtol: float = 1e-4, x64: bool = False) -> Callable:
        """Decorates a function that makes a workload from a random generator."""
        return lambda make: self.add(Workload(make.__name__, group, make, rtol, x64))


def normal(rng, *shape, scale=1.0, dtype=np.float32):
    return (rng.standard_normal(shape, dtype=np.float32) * scale).astype(dtype)


def dense(rng, *shape):
    return normal(rng, *shape, scale=float(np.prod(shape[:-1])) ** -0.5)


def conv(x, w, stride=1, groups=1):
    return lax.conv_general_dilated(
        x, w, (stride, stride), "SAME", dimension_numbers=NHWC, feature_group_count=groups
    )


def norm(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
