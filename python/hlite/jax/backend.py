"""Puts hlite in the place of JAX's CPU backend."""

import functools
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax._src import compilation_cache, compiler, distributed, xla_bridge
from jaxlib import _jax, xla_client

from hlite.jax import hooks
from hlite.jax.programs import program_for
from hlite.jax.versions import serving_this_jax
from hlite.support.core import core
from hlite.support.errors import ArgumentError, Error, UnsupportedError

_NAME = "hlite"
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


def is_ours(client: Any) -> bool:
    return _NAME in client.platform_version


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
    compilation_cache.is_cache_used = _only_with_a_folder(compilation_cache.is_cache_used)
    importer = _jax.dlpack_managed_tensor_to_buffer
    _jax.dlpack_managed_tensor_to_buffer = _copying_afterwards(importer)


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
        device_ids = tuple([device.id for device in executable_devices])
        try:
            program = program_for(module, device_ids, host_callbacks)
        except Error as error:
            raise jax.errors.JaxRuntimeError(f"{hooks.status_of(error)[1]}: {error}") from None
        with hooks.stand_in(program, module) as stand_in:
            return backend.compile_and_load(stand_in, executable_devices, options)

    return compile


def _only_with_a_folder(is_cache_used: Callable[..., bool]) -> Callable[..., bool]:
    """JAX works out a key even for a cache that is nowhere, in more time than hlite compiles in."""

    def is_used(backend: Any) -> bool:
        has_folder = compilation_cache.is_persistent_cache_enabled()
        return (has_folder or not is_ours(backend)) and is_cache_used(backend)

    return is_used


def _copying_afterwards(from_dlpack: Callable[..., Any]) -> Callable[..., Any]:
    """jaxlib asks a plugin for this copy in a way that jaxlib itself refuses."""

    def imported(tensor: Any, device: Any, stream: Any, copy: Any = None, *others: Any) -> Any:
        if not (copy and is_ours(device.client)):
            return from_dlpack(tensor, device, stream, copy, *others)
        return jax.device_put(from_dlpack(tensor, device, stream, False, *others), may_alias=False)

    return imported
