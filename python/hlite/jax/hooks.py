"""What the plugin calls, from any thread. See cpp/bindings/pjrt.cpp."""

import itertools
import re
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jax.interpreters.mlir import ir, make_ir_context
from jaxlib import xla_client
from jaxlib.mlir.dialects import stablehlo

from hlite.jax.callbacks import CallbackError
from hlite.jax.placements import main_of
from hlite.jax.programs import Program, deserialize, program_for
from hlite.support.errors import (
    ArgumentError,
    Error,
    LimitError,
    ParseError,
    ShapeError,
    UnsupportedError,
)

__all__ = ["compile", "describe", "deserialize", "is_interruption", "stand_in", "status_of"]

_TICKET = re.compile(rb"hlite_ticket_(\d+)_")
_tickets = itertools.count()
_waiting: dict[int, Program] = {}

_STATUSES = {
    (ArgumentError, ParseError, ShapeError): (3, "INVALID_ARGUMENT"),
    (LimitError, MemoryError): (8, "RESOURCE_EXHAUSTED"),
    (UnsupportedError,): (12, "UNIMPLEMENTED"),
}


@contextmanager
def stand_in(program: Program, mlir: Any) -> Iterator[Any]:
    """An empty module with the signature of `mlir`, which `compile` answers with `program`.

    jaxlib would copy and serialize the real one, and expand special functions on the way.
    """
    types = main_of(mlir).attributes["function_type"].value
    arguments = ", ".join(
        f"%{index}: {each}" + " {jax.buffer_donor = true}" * (index in program.donated)
        for index, each in enumerate(types.inputs)
    )
    results, body = ", ".join(map(str, types.results)), "return"
    if count := len(types.results):
        names = ", ".join(f"%r#{index}" for index in range(count))
        call = f"%r:{count} = stablehlo.custom_call @x() : () -> ({results})"
        body = f"{call} return {names} : {results}"
    ticket = next(_tickets)
    _waiting[ticket] = program
    try:
        main = f"func.func @main({arguments}) -> ({results}) {{ {body} }}"
        yield ir.Module.parse(f"module @hlite_ticket_{ticket}_ {{ {main} }}", mlir.context)
    finally:
        del _waiting[ticket]


def compile(code: bytes, serialized_options: bytes) -> Program:
    """`code` is MLIR bytecode: a stand-in, or a module that was given straight to the client."""
    if (ticket := _TICKET.search(code)) and (program := _waiting.get(int(ticket[1]))):
        return program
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
