"""JAX's settings, as they bear on a function that hlite runs."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from jax._src import config, core, mesh, sharding_impls  # The state of tracing has no public name.

from hlite.support.errors import ExecutionError


class _InvalidValueError(ExecutionError, FloatingPointError):
    """Caught as either hlite's error or the one that JAX raises."""


class _ForbiddenError(ExecutionError, RuntimeError):
    """Likewise."""


def tracing_key() -> Hashable:
    """Every setting that changes what a function traces to: what `jax.jit` keys its cache by."""
    return config.trace_context()


def is_disabled() -> bool:
    """Whether `jax.disable_jit` asks for functions to run as plain Python."""
    return config.disable_jit.value


def is_tracing() -> bool:
    """Whether this call is under `jax.jit`, `jax.grad`, `jax.vmap` or their kin."""
    return not core.trace_state_clean()


@contextmanager
def without_mesh() -> Iterator[None]:
    """For a callback that runs on its caller's thread, whose mesh is not for it."""
    # `jax.set_mesh` would refuse inside an eager `shard_map`.
    with (
        sharding_impls._internal_use_concrete_mesh(mesh.empty_concrete_mesh),
        mesh.use_abstract_mesh(mesh.empty_abstract_mesh),
    ):
        yield


def check_execution(name: str) -> None:
    if config.no_execution.value:
        raise _ForbiddenError(f"{name} was called, but the no_execution config option is set")


def check_results(name: str, results: Sequence[np.ndarray]) -> None:
    """Applies `jax_debug_nans` and `jax_debug_infs`."""
    for setting, is_invalid in (config.debug_nans, np.isnan), (config.debug_infs, np.isinf):
        if setting.value and any(is_invalid(each).any() for each in results):
            raise _InvalidValueError(
                f"{name} returned {'NaN' if is_invalid is np.isnan else 'an infinity'}",
                fix="hlite.debug.nan(function, *arguments) finds the line that makes it",
            )
