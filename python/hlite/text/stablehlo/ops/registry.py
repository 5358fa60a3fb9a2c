"""Rules by the name of their operation."""

from collections.abc import Callable
from importlib import import_module
from typing import TypeVar

from hlite.support.errors import ParseError
from hlite.text.stablehlo.names import is_foreign, unsupported
from hlite.text.stablehlo.site import Results, Site

Rule = Callable[[Site], Results]
_R = TypeVar("_R", bound=Rule)

_RARE_FAMILIES = "dynamic", "collectives", "manual", "quantization"  # Imported when needed.
_RULES: dict[str, Rule] = {}


def rule(*names: str) -> Callable[[_R], _R]:
    """Registers the rule for some operations. A name without a dialect is StableHLO's."""

    def register(function: _R) -> _R:
        _RULES.update({name if "." in name else f"stablehlo.{name}": function for name in names})
        return function

    return register


def find_rule(name: str) -> Rule:
    if name in _RULES:
        return _RULES[name]
    for family in _RARE_FAMILIES:
        import_module(f"{__package__}.{family}")
        if name in _RULES:
            return _RULES[name]
    if is_foreign(name):
        raise unsupported(name)
    from difflib import get_close_matches

    close = get_close_matches(name[:80], _RULES, 1, cutoff=0.85)
    fix = f"did you mean {close[0]}?" if close else None
    raise ParseError(f"{name} is not an operation that can stand here", fix=fix)
