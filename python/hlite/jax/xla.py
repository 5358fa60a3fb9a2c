"""XLA's own client, for the few things that are asked of XLA by name."""

import functools
from typing import Any

import numpy as np
from jax._src.compiler import get_compile_options
from jaxlib import _jax, xla_client


def is_ours(client: Any) -> bool:
    """Whether a client is hlite's, and so not XLA's."""
    return "hlite" in client.platform_version


@functools.cache
def xla_cpu_client(devices: int = 1) -> Any:
    """One of its own, since JAX's may be hlite's."""
    return xla_client.make_cpu_client(num_devices=devices)


@functools.lru_cache(maxsize=16)
def check_options(overrides: tuple[tuple[str, Any], ...]) -> None:
    """Raises what XLA would for these `compiler_options`, by giving it an empty module."""
    client, options = xla_cpu_client(), get_compile_options(1, 1, np.array([[0]]))
    options.env_option_overrides = list(overrides)
    devices = xla_client.DeviceList(tuple(client.devices()))
    client.compile_and_load("func.func @main() { return }", devices, options)


def cost_analysis(text: str) -> dict[str, float]:
    """XLA's count of the program as it is written, which takes no compiling."""
    computation = _jax.mlir.mlir_module_to_xla_computation(text)
    return _jax.hlo_module_cost_analysis(xla_cpu_client(), computation.as_hlo_module())


def without_shardy(text: str) -> str:
    """The module with its shardings as XLA's custom calls and attributes."""
    computation = _jax.mlir.mlir_module_to_xla_computation(text)
    return _jax.mlir.xla_computation_to_mlir_module(computation)


def partitioned(lowered: Any) -> Any:
    """The HLO module that XLA compiles for each device."""
    executable = lowered.compile().runtime_executable()
    if not is_ours(executable.client):
        return executable.hlo_modules()[0]
    count = len(executable.local_devices())
    options = get_compile_options(1, count, np.arange(count)[None])
    # As JAX does, for the arrays that have no sharding yet.
    options.executable_build_options.allow_spmd_sharding_propagation_to_parameters = [True]
    options.executable_build_options.allow_spmd_sharding_propagation_to_output = [True]
    client = xla_cpu_client(count)
    devices = xla_client.DeviceList(tuple(client.devices()))
    return client.compile_and_load(lowered.compiler_ir(), devices, options).hlo_modules()[0]
