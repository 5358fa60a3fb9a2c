"""The dialects that hlite reads, and their several names for one operation."""

from functools import lru_cache

from hlite.support.errors import UnsupportedError

_SYNONYMS = {
    "arith.constant": "stablehlo.constant",
    "call": "func.call",
    "func": "func.func",
    "mhlo.topk": "chlo.top_k",
    "module": "builtin.module",
    "return": "func.return",
}
_MHLO_IN_CHLO = (
    *("acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "mulhi", "ragged_dot", "scan"),
    "sinh",
)
_ONLY_IN_MHLO = (
    *("add_dependency", "async_done", "async_start", "async_update", "bitcast", "copy", "domain"),
    *("fusion", "stochastic_convert", "trace", "xla.rng_get_and_update_state"),
)


@lru_cache(maxsize=1024)
def full_name(name: str) -> str:
    """The name that the rules know. MHLO is StableHLO's forerunner, and has the same syntax."""
    dialect, _, own = name.partition(".")
    if name in _SYNONYMS or dialect != "mhlo" or own in _ONLY_IN_MHLO:
        return _SYNONYMS.get(name, name)
    return f"{'chlo' if own in _MHLO_IN_CHLO else 'stablehlo'}.{own}"


@lru_cache(maxsize=1024)
def is_foreign(name: str) -> bool:
    dialect, dot, _ = name.partition(".")
    return bool(dot) and dialect not in ("stablehlo", "chlo", "func")


def unsupported(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"{name[:80]} belongs to a dialect that hlite does not read, or reads only in part",
        fix="lower the module to the stablehlo, chlo and func dialects",
    )
