"""What a tool is given: a module, a JAX function or a `Lowered`, with its arguments."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hlite.api import Executable
from hlite.api.arguments import shape_for
from hlite.api.interface import Interface
from hlite.debug.walker import Options
from hlite.ir import Module
from hlite.support.errors import ArgumentError

Target = Module | Callable[..., Any] | Any
"""The last is a `jax.stages.Lowered`, which has no name until JAX is imported."""


class Program(NamedTuple):
    """A value for each parameter, and a name for each of the flattened results.

    Its options have handlers for a function's callbacks too.
    """

    module: Module
    arguments: Sequence[Any]
    result_names: Sequence[str]
    options: Options


def program_of(target: Target, arguments: Sequence[Any], options: Options) -> Program:
    if isinstance(target, Module):
        values = Interface(target, ()).gather(arguments, {})
        module = _settled(target, values)
        return Program(module, values, result_names(module), options)
    _check_is_of_jax(target)
    from hlite.jax.functions import lowered_call

    module, values, handlers = lowered_call(target, arguments, options.get("custom_calls"))
    return Program(module, values, result_names(module), {**options, "custom_calls": handlers})


def module_of(target: Target, arguments: Sequence[Any]) -> Module:
    """For a tool that runs nothing, and so needs arguments only where they settle shapes."""
    if isinstance(target, Module) and not arguments:
        return target
    return program_of(target, arguments, {}).module


def _check_is_of_jax(target: Target) -> None:
    if isinstance(target, Executable):
        raise ArgumentError("an executable is compiled already", fix="pass its `module`")
    jax = sys.modules.get("jax")
    if jax and isinstance(target, jax.stages.Compiled):
        raise ArgumentError("the function is compiled already", fix="pass it, or its `Lowered`")
    if not (callable(target) or (jax and isinstance(target, jax.stages.Lowered))):
        raise ArgumentError(
            f"expected a module, a JAX function or a Lowered, but got a {type(target).__name__}",
            fix="hlite.load reads a file, and hlite.parse a text",
        )


def _settled(module: Any, values: Sequence[Any]) -> Module:
    if not module.is_symbolic:
        return module
    types = module.parameter_types
    shapes = {at: shape_for(value, types[at], at) for at, value in enumerate(values)}
    return module.specialize(module.narrowed({}, shapes).shapes())


def result_names(module: Module) -> Sequence[str]:
    """Where the module has no paths, those under which `hlite run` saves the results."""
    count = module.entry.root.shape.leaf_count
    names = module.result_names if len(module.result_names) == count else [""] * count
    return [name or f"arr_{position}" for position, name in enumerate(names)]
