"""Merges the arithmetic on sizes that an export repeats before each op that needs one.

That is most of a symbolic module, and would otherwise be worked out again for every shape.
"""

from collections.abc import Hashable
from typing import Any

from hlite.ir import Shape
from hlite.text.stablehlo.dense import Dense
from hlite.text.stablehlo.static_values import could_be_size
from hlite.text.stablehlo.syntax import Form, Operation, Region

_PURE = "add broadcast_in_dim compare concatenate constant convert multiply reshape select subtract"
_MERGED = frozenset(f"stablehlo.{name}" for name in _PURE.split())


class _NameReusedError(Exception):
    pass


def merge_repeated_sizes(body: Region) -> Region:
    """A function that reuses a name, and so may be at fault, is left for the converter to judge."""
    try:
        return _Merger().region(body)
    except _NameReusedError:
        return body


class _Merger:
    def __init__(self) -> None:
        self._stands_for: dict[str, str] = {}  # Each name in sight, and the one to use for it.
        self._meanings: dict[Form, Hashable] = {}

    def region(self, region: Region) -> Region:
        stands_for, outer_count = self._stands_for, len(self._stands_for)
        first_names: dict[Hashable, str] = {}
        kept = []
        for argument in region.arguments:
            self._define(argument.name, argument.name)
        for old in region.operations:
            operands = [self._renamed(name) for name in old.operands]
            new = Operation(old.form, old.results, operands, old.position, old.location)
            new.regions = list(map(self.region, old.regions))
            if not old.regions and (meaning := self._meaning(old.form)) is not None:
                (name,) = old.results
                first = first_names.setdefault((meaning, *operands), name)
                self._define(name, first)
                if first != name:
                    continue
            else:
                for name in old.results:
                    self._define(name, name)
            kept.append(new)
        while len(stands_for) > outer_count:
            stands_for.popitem()
        return region._replace(operations=kept)

    def _renamed(self, operand: str) -> str:
        name = operand.removesuffix("#0")
        return operand if self._stands_for.get(name, name) == name else self._stands_for[name]

    def _define(self, name: str, stand_in: str) -> None:
        if name in self._stands_for:
            raise _NameReusedError
        self._stands_for[name] = stand_in

    def _meaning(self, form: Form) -> Hashable:
        """Equal for forms that give the same size from the same operands. None for any other."""
        if form not in self._meanings:
            types = form.result_types
            is_size = len(types) == 1 and isinstance(types[0], Shape) and could_be_size(types[0])
            self._meanings[form] = (
                (
                    form.name,
                    *types,
                    *(form.operand_types or ()),
                    *map(_key, form.attributes.items()),
                )
                if is_size and form.name in _MERGED and list(form.groups) == [1]
                else None
            )
        return self._meanings[form]


def _key(attribute: tuple[str, Any]) -> Hashable:
    name, value = attribute
    if isinstance(value, Dense):
        return name, value.shape, value.elements.tobytes()
    is_plain = type(value) in (int, str) or (
        type(value) is tuple and all(type(each) is int for each in value)
    )
    return name, value if is_plain else object()
