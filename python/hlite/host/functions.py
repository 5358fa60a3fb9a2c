"""Finds the Python function that runs a host step."""

from collections.abc import Callable, Mapping
from functools import partial

from hlite.host.handlers import Handler, as_host_function
from hlite.ir import Instruction
from hlite.ir.ops import Collective, CustomCall
from hlite.passes.dynamic_shapes import SIZE_ERROR, raise_size_error
from hlite.support.errors import UnsupportedError

COLLECTIVES = "hlite.collectives"
"""Under this name, the handlers have a function from a collective to its host function."""
ON_CPU = "hlite.on_cpu"
"""The same for an op that has a kernel on the CPU alone, in a program for another device."""

# How the targets start that JAX lowers linear algebra to for a GPU.
_GPU_LIBRARIES = "cusolver_", "cusparse_", "hipsolver_", "hipsparse_"


def host_function(instruction: Instruction, handlers: Mapping[str, Handler]) -> Callable[..., None]:
    """A function of the flattened operands and results, which fills the results."""
    if isinstance(instruction.op, Collective):
        return handlers[COLLECTIVES](instruction)
    if not isinstance(instruction.op, CustomCall):
        return handlers[ON_CPU](instruction)
    if instruction.op.target == SIZE_ERROR:
        return partial(raise_size_error, instruction)
    return as_host_function(instruction, _find_handler(instruction, handlers))


def _find_handler(instruction: Instruction, handlers: Mapping[str, Handler]) -> Handler:
    op = instruction.op
    assert isinstance(op, CustomCall)
    if op.target in handlers:
        return handlers[op.target]
    if "python" in op.target and op.target.endswith("callback"):
        raise UnsupportedError(
            "the module calls back into the Python process that traced it, through "
            "jax.debug.print, jax.pure_callback or their kin",
            fix="remove the callback, or use jax.ffi.ffi_call with a target in custom_calls",
            place=f"%{instruction.name}",
        )
    fix = f"pass custom_calls={{{op.target!r}: f}} to run it as f(instruction, *arrays)"
    if op.target.startswith(_GPU_LIBRARIES):
        fix = 'export with hlite.jax.export or platforms=["cpu"], even to run it on device="cuda"'
    raise UnsupportedError(
        f"no handler for the custom call {op.target!r}", fix=fix, place=f"%{instruction.name}"
    )
