"""What the plugin calls, from any thread. See cpp/bindings/pjrt.cpp."""

import re
import threading
import traceback
from typing import Any

from jax.interpreters.mlir import make_ir_context
from jaxlib import xla_client
from jaxlib.mlir.dialects import stablehlo

from hlite.jax import handover, programs
from hlite.jax.callbacks import CallbackError
from hlite.jax.programs import Program, program_for
from hlite.support.errors import (
    ArgumentError,
    Error,
    LimitError,
    ParseError,
    ShapeError,
    UnsupportedError,
)

__all__ = ["compile", "describe", "deserialize", "is_interruption", "status_of"]

_STATUSES = {
    (ArgumentError, ParseError, ShapeError): (3, "INVALID_ARGUMENT"),
    (LimitError, MemoryError): (8, "RESOURCE_EXHAUSTED"),
    (UnsupportedError,): (12, "UNIMPLEMENTED"),
}


def deserialize(serialized: bytes) -> Program:
    return handover.claim(serialized) or programs.deserialize(serialized)


def compile(code: bytes, serialized_options: bytes) -> Program:
    """`code` is the MLIR bytecode of a module that was given straight to the client."""
    options = xla_client.CompileOptions.ParseFromString(serialized_options)
    mlir = stablehlo.deserialize_portable_artifact(make_ir_context(), code)
    return program_for(mlir, _device_ids(options), ())


def _device_ids(options: Any) -> tuple[int, ...]:
    if options.device_assignment is None:
        return tuple(range(options.num_partitions))
    # Its text is the only view of the ids: "...Computation0{3} Computation1{2}".
    listed = re.findall(r"Computation ?\d+\D+(\d+)", str(options.device_assignment))
    return tuple(map(int, listed))


def is_interruption(error: BaseException) -> bool:
    """Whether a host step met Ctrl-C or its like, which reaches the user as it is."""
    return (
        not isinstance(error, Exception) and threading.current_thread() is threading.main_thread()
    )


def status_of(error: BaseException) -> tuple[int, str]:
    """The number and the name of the status that JAX reports it with."""
    found = (status for kinds, status in _STATUSES.items() if isinstance(error, kinds))
    return next(found, (13, "INTERNAL"))


def describe(error: BaseException) -> tuple[int, bytes]:
    if isinstance(error, CallbackError):  # In XLA's words, which libraries look for.
        lines = traceback.format_exception(error.__cause__)
        message = f"CpuCallback error calling callback: {''.join(lines).strip()}"
    else:
        message = (
            str(error) if isinstance(error, Error) else "".join(traceback.format_exception(error))
        )
    return status_of(error)[0], message.encode(errors="backslashreplace")
