"""Adds what `hlite.debug.nan` finds to the error of `jax_debug_nans` and `jax_debug_infs`."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import jax
from jax._src import api, dispatch, pjit, source_info_util, traceback_util

from hlite.ir.graph import DISPLAYS

_LONGEST_SEARCH_SECONDS = 20

_is_watched = ContextVar("is_watched", default=False)
"""Whether an outer call will explain a failure. JAX runs that one again, with all inside it."""


def explain_bad_values() -> None:
    """JAX checks results in two places: after a first call, and in a hook after later ones."""
    source_info_util.register_exclusion(__file__)  # Or JAX would take our line for the user's.
    traceback_util.register_exclusion(__file__)
    pjit._run_python_pjit = _explaining(pjit._run_python_pjit, lambda *given: given[-3:])
    hooks: Any = api
    hooks._nan_check_posthook = _explaining(hooks._nan_check_posthook, lambda *given: given[:3])
    hooks._update_debug_special_global(None)  # A setting that is on already holds the old hook.
    hooks._update_debug_special_thread_local(None)


def _explaining(checking: Callable[..., Any], call_among: Callable[..., Sequence[Any]]) -> Any:
    @functools.wraps(checking)
    def explaining(*given: Any) -> Any:
        if not dispatch.needs_check_special() or _is_watched.get():
            return checking(*given)
        function, args, kwargs = call_among(*given)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((args, kwargs))):
            return checking(*given)
        token = _is_watched.set(True)
        try:
            return checking(*given)
        except FloatingPointError as error:
            kind = re.search(r"value \((nan|inf)\)", str(error))  # NumPy raises this type too.
            if kind and (report := _report(function, args, kwargs, kind[1] == "inf")):
                error.args = (f"{error}\n\n{report}",)
            raise
        finally:
            _is_watched.reset(token)

    return explaining


def _report(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], inf: bool) -> str:
    call = functools.partial(function, **kwargs) if kwargs else function
    try:
        with jax.debug_nans(False), jax.debug_infs(False):
            findings = DISPLAYS["nan"](call, *args, inf=inf, timeout=_LONGEST_SEARCH_SECONDS)
    except Exception as error:  # Whatever it is, it must not take the place of JAX's error.
        cause = str(error).partition("\n")[0]
        return f"hlite.debug.nan(function, *arguments) could not finish here: {cause}"
    return str(findings) if findings else ""
