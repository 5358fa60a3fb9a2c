"""Small changes to JAX, made only when hlite becomes its backend."""

import threading
import weakref
from collections.abc import Callable
from typing import Any

import jax
from jax._src import compilation_cache, custom_partitioning
from jax._src.core import jaxpr_as_fun
from jax._src.interpreters import mlir, pxla
from jaxlib import _jax, lapack, xla_client

from hlite.jax.nans import explain_bad_values
from hlite.jax.xla import cost_analysis, is_ours

INSPECTORS: weakref.WeakValueDictionary[bytes, Callable[[Any], None]] = (
    weakref.WeakValueDictionary()
)
"""The functions that await a value's sharding, by the key that stands for each in a module."""

_USES_OF_A_CONTEXT = 10  # It keeps every constant that was ever made in it.


def adjust_jax() -> None:
    compilation_cache.is_cache_used = _only_if_it_exists(compilation_cache.is_cache_used)
    _jax.dlpack_managed_tensor_to_buffer = _copying_afterwards(_jax.dlpack_managed_tensor_to_buffer)
    lowering: Any = pxla.MeshComputation
    lowering.cost_analysis = _counting_ours(lowering.cost_analysis)
    # JAX would import SciPy for every routine. hlite does that only for those that need it.
    lapack.prepare_lapack_call = lapack.build_lapack_fn_target
    mlir.register_lowering(custom_partitioning.custom_partitioning_p, _lower_whole, "cpu")
    xla_client.encode_inspect_sharding_callback = _noting(
        xla_client.encode_inspect_sharding_callback
    )
    explain_bad_values()
    if not hasattr(mlir, "_thread_local_context"):  # Later releases do this themselves.
        mlir.make_ir_context = _reusing(mlir.make_ir_context)


def _only_if_it_exists(is_cache_used: Callable[..., bool]) -> Callable[..., bool]:
    """JAX works out a key even for a cache that is nowhere, in more time than hlite compiles in."""

    def is_used(backend: Any) -> bool:
        exists = (
            compilation_cache.is_persistent_cache_enabled() or compilation_cache._cache is not None
        )
        return (exists or not is_ours(backend)) and is_cache_used(backend)

    return is_used


def _copying_afterwards(from_dlpack: Callable[..., Any]) -> Callable[..., Any]:
    """jaxlib asks a plugin for this copy in a way that jaxlib itself refuses."""

    def imported(tensor: Any, device: Any, stream: Any, copy: Any = None, *others: Any) -> Any:
        if not (copy and is_ours(device.client)):
            return from_dlpack(tensor, device, stream, copy, *others)
        return jax.device_put(from_dlpack(tensor, device, stream, False, *others), may_alias=False)

    return imported


def _counting_ours(analyse: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """JAX has no costs for a plugin's program until it is compiled."""

    def analysis(lowering: Any) -> Any:
        if not is_ours(lowering.compile_args["backend"]):
            return analyse(lowering)
        return cost_analysis(str(lowering.stablehlo()))

    return analysis


def _lower_whole(context: Any, *operands: Any, call: Any, **_: Any) -> Any:
    """A function with `custom_partitioning` runs on whole arrays too, as it does on one device."""
    return mlir.lower_fun(jaxpr_as_fun(call), multiple_results=True)(context, *operands)


def _reusing(make_context: Callable[[], Any]) -> Callable[[], Any]:
    """A new MLIR context takes longer than lowering and compiling a small program in it."""
    own = threading.local()

    def context() -> Any:
        if not getattr(own, "uses_left", 0):
            own.context, own.uses_left = make_context(), _USES_OF_A_CONTEXT
        own.uses_left -= 1
        return own.context

    return context


def _noting(encode: Callable[[Any], bytes]) -> Any:
    def encoded(inspector: Callable[[Any], None]) -> bytes:
        key = encode(inspector)
        INSPECTORS[key] = inspector
        return key

    return encoded
