"""Puts hlite in the place of JAX's CPU backend."""

import functools
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax._src import compiler, distributed, xla_bridge
from jaxlib import xla_client

from hlite.jax import handover, hooks
from hlite.jax.adjustments import adjust_jax
from hlite.jax.programs import program_for
from hlite.jax.versions import serving_this_jax
from hlite.jax.xla import check_options, is_ours
from hlite.support.core import core
from hlite.support.errors import ArgumentError, Error, UnsupportedError

_NAME = "hlite"
_FOREIGN_TARGET_FIX = (
    "hlite runs no code that was built for XLA's FFI: use jax.pure_callback, "
    "or hlite.jax.jit with custom_calls"
)
_config: Any = jax.config


def install() -> None:
    """Does what JAX_PLATFORMS=hlite does. Call it before JAX's first computation."""
    if not xla_bridge.backends_are_initialized():
        register()
    elif "cpu" not in xla_bridge.backends() or not is_ours(xla_bridge.backends()["cpu"]):
        raise ArgumentError(
            "JAX has already started on XLA",
            fix="call hlite.jax.install() before anything uses jax.numpy or jax.devices, "
            "or run with JAX_PLATFORMS=hlite",
        )


def register() -> None:
    with serving_this_jax():
        _load_plugin()
        xla_bridge.register_backend_factory("cpu", _make_client, fail_quietly=False)
        xla_bridge._alias_to_platforms[_NAME] = ["cpu"]  # For jax.devices("hlite").
    # Other platforms stay only if they were listed, as in JAX_PLATFORMS=cuda,hlite.
    listed = (_config.jax_platforms or "").replace(_NAME, "cpu").split(",")
    platforms = dict.fromkeys(filter(None, listed if "cpu" in listed else ["cpu", *listed]))
    _config.update("jax_platforms", ",".join(platforms))


@functools.cache
def _load_plugin() -> None:
    xla_client.load_pjrt_plugin_with_c_api(_NAME, core().pjrt_api(hooks))
    xla_client.initialize_pjrt_plugin(_NAME)
    compiler.backend_compile_and_load = _compiling_first(compiler.backend_compile_and_load)
    adjust_jax()


def _make_client() -> Any:
    if distributed.global_state.num_processes > 1:
        raise UnsupportedError(
            "hlite's backend runs in one process, and jax.distributed has started several",
            fix="use hlite.compile with an MPI communicator",
        )
    with serving_this_jax():
        return xla_client.make_c_api_client(_NAME, {"devices": _device_count()})


def _device_count() -> int:
    if _config.jax_num_cpu_devices >= 0:
        return _config.jax_num_cpu_devices
    flags = os.environ.get("XLA_FLAGS", "")
    counts = re.findall(r"--xla_force_host_platform_device_count=['\"]?(\d+)", flags)
    return int(counts[-1]) if counts else 1


def _compiling_first(compile_and_load: Callable[..., Any]) -> Callable[..., Any]:
    """Here the module is still as JAX wrote it, its callbacks are at hand, and Ctrl-C works."""

    @functools.wraps(compile_and_load)
    def compile(
        backend: Any,
        module: Any,
        executable_devices: Any,
        options: Any,
        host_callbacks: Sequence[Any],
    ) -> Any:
        if not is_ours(backend):
            return compile_and_load(backend, module, executable_devices, options, host_callbacks)
        if overrides := options.env_option_overrides:
            check_options(tuple(overrides))
        device_ids = tuple([device.id for device in executable_devices])
        try:
            program = program_for(module, device_ids, host_callbacks)
        except Error as error:
            if "custom_calls" in (error.fix or ""):
                error.fix = _FOREIGN_TARGET_FIX
            raise jax.errors.JaxRuntimeError(f"{hooks.status_of(error)[1]}: {error}") from None
        return handover.load(backend, program, executable_devices)

    return compile
