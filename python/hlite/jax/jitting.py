"""A stand-in for `jax.jit`."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from hlite.api import Executable, compile
from hlite.api.executable import make_settings
from hlite.api.settings import Settings
from hlite.ir import Module
from hlite.jax.compiling import compile_lowered, text_of
from hlite.jax.exporting import lower
from hlite.jax.settings import check_execution, check_results, is_disabled, is_tracing, tracing_key
from hlite.support.errors import ArgumentError, UnsupportedError, within_memory

_CACHED_PROGRAMS = 256


def jit(
    function: Callable[..., Any] | None = None,
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    donate_argnums: int | Iterable[int] = (),
    donate_argnames: str | Iterable[str] = (),
    **options: Any,
) -> Any:
    """Like `jax.jit`, but hlite compiles and runs the function. Its results are NumPy arrays.

    `options` are `device`, `threads`, `timeout` and `custom_calls`, as for `hlite.compile`.
    Without a function, it returns a decorator. Inside another trace, it becomes a part of that.
    """
    if unknown := options.keys() - {"device", "threads", "timeout", "custom_calls"}:
        raise ArgumentError(f"hlite.jax.jit has no option {', '.join(sorted(unknown))}")
    if function is None:
        return functools.partial(
            jit,
            static_argnums=static_argnums,
            static_argnames=static_argnames,
            donate_argnums=donate_argnums,
            donate_argnames=donate_argnames,
            **options,
        )
    static = _argument_keys(function, static_argnums, static_argnames)
    donated = _argument_keys(function, donate_argnums, donate_argnames)
    if both := static & donated:
        raise ArgumentError(f"argument {min(both, key=str)!r} cannot be both static and donated")
    inlined = jax.jit(
        function,
        static_argnums=[key for key in static if isinstance(key, int)],
        static_argnames=[key for key in static if isinstance(key, str)],
        inline=True,
    )
    build = functools.partial(_build, function, donated, options)
    programs = functools.lru_cache(_CACHED_PROGRAMS)(build)

    @functools.wraps(function)
    def jitted(*args: Any, **kwargs: Any) -> Any:
        if is_disabled():
            return function(*args, **kwargs)
        if is_tracing():
            return inlined(*args, **kwargs)
        fixed = []
        if static:
            slots = list(args)
            for index, value in enumerate(args):
                if index in static or index - len(args) in static:
                    fixed.append(_static(index, value))
                    slots[index] = None
            fixed += [_static(name, kwargs.pop(name)) for name in sorted(static & kwargs.keys())]
            args = tuple(slots)
        leaves, tree = jax.tree.flatten((args, kwargs))
        types = tuple(map(type_of, leaves))
        program = programs(tree, types, tuple(fixed), tracing_key())
        return program(list(map(as_array, leaves, types)))

    return jitted


class _Static(NamedTuple):
    key: Any  # A position or a keyword.
    kind: type  # Tells 1 from 1.0 and True, which are equal.
    value: Any


class _Program(NamedTuple):
    name: str
    executable: Executable
    result_tree: Any
    result_types: Sequence[Any]
    tokens: tuple[None, ...]  # One for each ordered effect comes first, in and out.

    def __call__(self, arrays: Sequence[np.ndarray]) -> Any:
        check_execution(self.name)
        results = self.executable(*self.tokens, *arrays)
        leaves = (results if isinstance(results, tuple) else [results])[len(self.tokens) :]
        check_results(self.name, leaves)
        return self.result_tree.unflatten(map(_from_array, leaves, self.result_types))


def _argument_keys(
    function: Callable[..., Any], numbers: int | Iterable[int], names: str | Iterable[str]
) -> set[Any]:
    """Positions and keywords. A parameter that may be passed both ways is listed both ways."""
    keys: set[Any] = {numbers} if isinstance(numbers, int) else {*numbers}
    keys |= {names} if isinstance(names, str) else {*names}
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return keys
    for index, parameter in enumerate(parameters):
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and keys & {index, parameter.name}:
            keys |= {index, parameter.name}
    return keys


def _static(key: int | str, value: Any) -> _Static:
    try:
        hash(value)
    except TypeError:
        raise ArgumentError(
            f"static argument {key!r} is a {type(value).__name__}, which cannot be hashed",
            fix="pass a tuple or another hashable value, or do not make it static",
        ) from None
    return _Static(key, type(value), value)


def type_of(leaf: Any) -> tuple[tuple[int, ...], Any, bool]:
    try:
        abstract = jax.typeof(leaf)
    except (TypeError, OverflowError) as error:
        raise ArgumentError(
            f"JAX cannot take the argument {leaf!r:.80} as an array: {error}",
            fix="list it in static_argnums or static_argnames",
        ) from None
    return abstract.shape, abstract.dtype, abstract.weak_type


def _is_key(dtype: Any) -> bool:
    return not isinstance(dtype, np.dtype)


def as_array(leaf: Any, leaf_type: tuple) -> np.ndarray:
    """JAX's own narrowing applies: without x64, a float64 array is passed as float32."""
    _, dtype, _ = leaf_type
    if _is_key(dtype):
        return np.asarray(jax.random.key_data(leaf))
    return np.asarray(leaf, bool if dtype == jax.dtypes.float0 else dtype)


def _from_array(array: np.ndarray, dtype: Any) -> Any:
    if _is_key(dtype):
        return jax.random.wrap_key_data(jax.device_put(array), dtype=dtype)
    return np.zeros(array.shape, dtype) if dtype == jax.dtypes.float0 else array


@within_memory()
def _build(
    function: Callable[..., Any],
    donated: set[Any],
    options: dict[str, Any],
    tree: Any,
    types: tuple,
    fixed: tuple[_Static, ...],
    settings: Hashable,
) -> _Program:
    """`settings` is here only to be part of the cache's key."""

    def flat(*leaves: Any) -> Any:
        args, kwargs = tree.unflatten(leaves)
        args = list(args)
        for key, _, value in fixed:
            (args if isinstance(key, int) else kwargs)[key] = value
        return function(*args, **kwargs)

    flat.__name__ = getattr(function, "__name__", "function")
    describe: Any = jax.ShapeDtypeStruct
    abstract = [describe(shape, dtype, weak_type=weak) for shape, dtype, weak in types]
    traced = jax.jit(flat, keep_unused=True).trace(*abstract)
    lowered: Any = lower(traced)
    mlir, details = lowered.compiler_ir(), lowered._lowering.compile_args
    if details["mut"]:
        raise UnsupportedError(
            f"{flat.__name__} uses a jax.Ref that was made outside it",
            fix="use jax.jit with JAX_PLATFORMS=hlite, whose arrays can be refs",
        )
    tokens = (None,) * len(details["ordered_effects"])
    donate = [len(tokens) + position for position in _leaves_of(donated, tree)]

    def settings_for(module: Module) -> Settings:
        device, threads = options.get("device", "cpu"), options.get("threads")
        timeout, handlers = options.get("timeout"), options.get("custom_calls")
        return make_settings(module, True, device, threads, timeout, donate, handlers)

    def compiled(module: Module, chosen: Settings) -> Executable:
        given: dict[str, Any] = options | {"custom_calls": chosen.custom_calls}
        return compile(module, donate=donate, **given)

    callbacks = details["host_callbacks"]
    executable = compile_lowered(mlir, text_of(mlir), callbacks, settings_for, compiled)
    results, result_tree = jax.tree.flatten(traced.out_info)
    dtypes = [each.dtype for each in results]
    return _Program(flat.__name__, executable, result_tree, dtypes, tokens)


def _leaves_of(keys: set[Any], tree: Any) -> list[int]:
    """The positions among all leaves of those in the arguments with these positions or keywords."""
    args, kwargs = tree.unflatten(range(tree.num_leaves))
    chosen = [x for index, x in enumerate(args) if keys & {index, index - len(args)}]
    return jax.tree.leaves([chosen, [kwargs[name] for name in keys & kwargs.keys()]])
