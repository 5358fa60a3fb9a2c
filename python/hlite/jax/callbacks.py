"""Runs the Python functions behind `jax.debug.print`, `pure_callback`, `io_callback` and kin."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from hlite.host.handlers import Handler, OwnHandler
from hlite.ir import Instruction, ops
from hlite.jax.settings import without_mesh
from hlite.support.errors import ExecutionError, UnsupportedError

_TARGETS = "xla_ffi_python_cpu_callback", "xla_ffi_partitioned_python_cpu_callback"
_ON_BUFFERS = "xla_buffer_python_cpu_callback"


class CallbackError(ExecutionError):
    """A callback raised its `__cause__`."""


def callback_handlers(callbacks: Sequence[Callable[..., Any]]) -> dict[str, Handler]:
    """`callbacks` are those that JAX collected as it lowered. It checks what they return."""

    def prepare(instruction: Instruction) -> Callable[..., None]:
        assert isinstance(instruction.op, ops.CustomCall)
        index = re.search(r"\bindex = (\d+)", instruction.op.backend_config)
        if not index or int(index[1]) >= len(callbacks):
            raise UnsupportedError(
                "the module calls a Python function that it did not come with",
                fix="trace the function in this process",
                place=f"%{instruction.name}",
            )
        return _host_function(callbacks[int(index[1])], instruction)

    handlers: dict[str, Handler] = dict.fromkeys(_TARGETS, OwnHandler(prepare))
    return handlers | {_ON_BUFFERS: OwnHandler(_refuse_buffers)} if callbacks else {}


def _refuse_buffers(instruction: Instruction) -> NoReturn:
    raise UnsupportedError(
        f"buffer_callback ({_ON_BUFFERS}) needs XLA's own buffers",
        fix="use jax.pure_callback or io_callback",
        place=f"%{instruction.name}",
    )


def _host_function(callback: Callable[..., Any], instruction: Instruction) -> Callable[..., None]:
    """A token is None to a callback. Its arguments are copies, since it may keep them."""
    takes = [operand.shape.is_array for operand in instruction.operands]
    gives = [shape.is_array for shape in instruction.shape.leaves()]

    def call(*arrays: np.ndarray) -> None:
        operands = [array.copy() if is_array else None for is_array, array in zip(takes, arrays)]
        try:
            with without_mesh():
                results = callback(*operands)
        except Exception as error:
            raise CallbackError(f"a callback raised {error!r}") from error
        for is_array, target, value in zip(gives, arrays[len(takes) :], results):
            if is_array:
                target[...] = value

    return call
