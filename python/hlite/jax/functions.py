"""A call of a JAX function, or of a `Lowered`, as a module and its arguments: for hlite.debug."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import jax
import numpy as np

from hlite.api.executable import make_settings
from hlite.host.handlers import Handler
from hlite.ir import Metadata, Module, Source
from hlite.jax.compiling import compile_lowered, text_of
from hlite.jax.exporting import lower
from hlite.jax.jitting import as_array, jit, type_of
from hlite.support.errors import ArgumentError, UnsupportedError

_ARRAYS = jax.Array, np.ndarray, np.generic, jax.ShapeDtypeStruct


class LoweredCall(NamedTuple):
    """The module's parameters and results are named by their paths."""

    module: Module
    arguments: list[Any]
    handlers: Mapping[str, Handler]


def lowered_call(
    target: Any, arguments: Sequence[Any], handlers: Mapping[str, Handler] | None
) -> LoweredCall:
    """A `Lowered` may come without its arguments, for a tool that does not run it."""
    names: list[str]
    if isinstance(target, jax.stages.Lowered):
        lowered: Any = target
        names, leaves = [], _leaves_for(lowered, arguments)
        results = [name for name, _ in _named_leaves(lowered.out_info, "result")]
    else:
        lowered, names, leaves, results = _lowered_function(target, arguments)
    details = lowered._lowering.compile_args
    if details["mut"]:
        raise UnsupportedError(
            "the function uses a jax.Ref that was made outside it", fix="pass an array instead"
        )
    mlir = lowered.compiler_ir()
    module, settings = compile_lowered(
        mlir,
        text_of(mlir, enable_debug_info=True),
        details["host_callbacks"],
        lambda module: make_settings(module, True, "cpu", None, None, (), handlers),
        lambda module, settings: (module, settings),
    )
    tokens = [f"token{index}" for index in range(len(details["ordered_effects"]))]
    module.result_names = (*tokens, *results)
    if names:
        module.parameter_names = (*tokens, *names)
        for parameter, name in zip(module.entry.parameters, module.parameter_names):
            parameter.metadata = Metadata((name, "", 0), Source._make)
    values = [
        leaf if isinstance(leaf, jax.ShapeDtypeStruct) else as_array(leaf, type_of(leaf))
        for leaf in leaves
    ]
    return LoweredCall(module, [None] * len(tokens) + values, settings.custom_calls)


def _leaves_for(lowered: Any, arguments: Sequence[Any]) -> list[Any]:
    """JAX has dropped the unused arguments, and may have made arguments of constants."""
    leaves, count = jax.tree.leaves(arguments), lowered.in_tree.num_leaves
    if not leaves and count:
        return []
    if len(leaves) != count:
        raise ArgumentError(
            f"the function was lowered for {count} arrays, but the arguments hold {len(leaves)}",
            fix="pass what you would to its compiled form, which leaves out static arguments",
        )
    lowering = lowered._lowering
    kept = lowering.compile_args["kept_var_idx"]
    return [leaf for at, leaf in enumerate([*lowering.const_args, *leaves]) if at in kept]


def _lowered_function(
    function: Callable[..., Any], arguments: Sequence[Any]
) -> tuple[Any, list[str], list[Any], list[str]]:
    """Gives the lowering, the names and values of its arguments, and the names of its results.

    Only arrays are traced, so the function sees all else as it would in a direct call. An array
    that it replaces inside an argument, as Flax NNX does, counts as a result.
    """
    if getattr(function, "__globals__", None) is jit.__globals__:
        function = vars(function)["__wrapped__"]  # Inlining it would put one line on all its ops.
    titles = _argument_names(function, len(arguments))
    leaves, tree = jax.tree.flatten(list(arguments))
    traced_at = [at for at, leaf in enumerate(leaves) if isinstance(leaf, _ARRAYS)]
    result_names: list[str] = []

    def arrays_in(trees: Sequence[Any]) -> list[tuple[str, Any]]:
        named = (pair for title, x in zip(titles, trees) for pair in _named_leaves(x, title))
        return [(name, leaf) for name, leaf in named if isinstance(leaf, _ARRAYS)]

    def flat(*tracers: Any) -> list[Any]:
        replacements = dict(zip(traced_at, tracers))
        own = jax.tree.unflatten(
            tree, [replacements.get(at, leaf) for at, leaf in enumerate(leaves)]
        )
        returned = _named_leaves(function(*own), "result")
        results = [(name, x) for name, x in returned if isinstance(x, (*_ARRAYS, float))]
        unchanged = set(map(id, tracers))
        results += [(name, x) for name, x in arrays_in(own) if id(x) not in unchanged]
        result_names[:] = [name for name, _ in results]
        return [leaf for _, leaf in results]

    flat.__name__ = getattr(function, "__name__", "function")
    given = [leaves[at] for at in traced_at]
    lowered = lower(jax.jit(flat, keep_unused=True).trace(*given))
    return lowered, [name for name, _ in arrays_in(arguments)], given, result_names


def _argument_names(function: Callable[..., Any], count: int) -> list[str]:
    parameters = []
    with suppress(TypeError, ValueError):  # Not everything that can be called has a signature.
        parameters = list(inspect.signature(function).parameters.values())
    names = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    rest = next((x.name for x in parameters if x.kind is x.VAR_POSITIONAL), "args")
    return names[:count] + [f"{rest}[{index}]" for index in range(count - len(names))]


def _named_leaves(tree: Any, title: str) -> list[tuple[str, Any]]:
    return [(title + jax.tree_util.keystr(path), x) for path, x in jax.tree.leaves_with_path(tree)]
