"""Writes a JAX function as text."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

import jax
from jax.interpreters.mlir import LoweringParameters
from jaxlib._hlo import HloPrintOptions

from hlite.ir.metadata import portable_path
from hlite.jax.xla import partitioned
from hlite.support.errors import within_memory
from hlite.support.files import replacing
from hlite.text import attributes as hlo
from hlite.text.scanner import STRING
from hlite.text.stablehlo import scanner as mlir

_MLIR_FILE = re.compile(rf"(loc\()({STRING})(?=:\d)")
_HLO_FILE = re.compile(rf"(\n\d++ | source_file=)({STRING})")


@within_memory()
def export(
    function: Callable[..., Any],
    *arguments: Any,
    path: str | os.PathLike[str] | None = None,
    static_argnums: int | Iterable[int] = (),
) -> str:
    """The StableHLO text of `function` on such arguments, also written to `path` if that is given.

    Arguments are pytrees of arrays or `jax.ShapeDtypeStruct`s, whose sizes may be symbolic. Each
    leaf becomes a parameter, used or not, named by its path: `params['w']`.
    """
    traced = _jitted(function, static_argnums)
    sizes = [size for leaf in jax.tree.leaves(arguments) for size in getattr(leaf, "shape", ())]
    if any(map(jax.export.is_symbolic_dim, sizes)):
        # Only `jax.export` adds the code that derives the symbolic sizes from the arguments.
        exporter = jax.export.export(traced, platforms=["cpu"], disabled_checks=_unchecked_calls())
        text = exporter(*arguments).mlir_module()
    else:
        text = lower(traced.trace(*arguments)).as_text(debug_info=True)
    return _saved(_with_portable_paths(text, _MLIR_FILE, mlir.unquote, mlir.quote), path)


@within_memory()
def partition(
    function: Callable[..., Any],
    *arguments: Any,
    path: str | os.PathLike[str] | None = None,
    static_argnums: int | Iterable[int] = (),
) -> str:
    """Like `export` for sharded arguments, but the HLO text of what each of their devices runs.

    XLA compiles the function to partition it.
    """
    hlo_module = partitioned(lower(_jitted(function, static_argnums).trace(*arguments)))
    options = HloPrintOptions()
    options.print_large_constants = True
    text = hlo_module.to_string(options)
    return _saved(_with_portable_paths(text, _HLO_FILE, hlo.unquote, hlo.quote), path)


def _jitted(function: Callable[..., Any], static: int | Iterable[int]) -> Any:
    numbers = (static,) if isinstance(static, int) else tuple(static)
    return jax.jit(function, static_argnums=numbers, keep_unused=True)


def _with_portable_paths(
    text: str, files: re.Pattern[str], unquote: Callable[[str], str], quote: Callable[[str], str]
) -> str:
    restated = functools.cache(lambda quoted: quote(portable_path(unquote(quoted))))
    return files.sub(lambda found: found[1] + restated(found[2]), text)


def _saved(text: str, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        with replacing(os.fspath(path)) as file:
            file.write(text.encode())
    return text


def lower(traced: jax.stages.Traced) -> jax.stages.Lowered:
    """For the CPU, whatever JAX's default device is: hlite has that platform's custom calls.

    Closed-over arrays stay in the module. JAX would make the large ones into hidden arguments.
    """
    parameters = LoweringParameters(hoist_constants_as_args=False)
    return traced.lower(lowering_platforms=("cpu",), _private_parameters=parameters)


def _unchecked_calls() -> list[jax.export.DisabledSafetyCheck]:
    """Calls that hlite runs, but that JAX will not export because it may yet change them."""
    routines = ("geqp3", "gesvd", "ormqr", "unmqr")
    targets = [f"lapack_{kind}{routine}_ffi" for kind in "sdcz" for routine in routines]
    targets.append("tridiagonal_solve_perturbed_ffi")
    return [jax.export.DisabledSafetyCheck.custom_call(target) for target in targets]
