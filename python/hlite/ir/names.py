"""Finds parameters by the names that people and checkpoints give them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from hlite.support.errors import ArgumentError

_LISTED = 12
_NUMBERED = re.compile(r"[\w-]+\.\d+")  # As XLA makes a name unique.

Path = tuple[str, ...]


class ParameterNames:
    """Each parameter answers to these, and an earlier kind of match wins over a later one:

    1. its own name;
    2. that name less XLA's `.N`, or its op name;
    3. its pytree path in any punctuation: `params.w.0` or `params/w/0` for `params['w'][0]`;
    4. that path inside its argument: `w.0`.
    """

    def __init__(self, names: Sequence[str], op_names: Sequence[str] = ()) -> None:
        self._names = names
        self._owners: dict[tuple, set[int]] = defaultdict(set)
        self.paths: list[Path] = []
        for index, (name, op_name) in enumerate(zip(names, op_names or names)):
            whole = split_path(op_name or name)
            path = whole[:1] if _NUMBERED.fullmatch(op_name or name) else whole
            self.paths.append(path)
            keys = [(1, name), (2, re.sub(r"\.\d+$", "", name)), (2, op_name), (3, whole)]
            for key in (*keys, (4, path[1:])):
                self._owners[key].add(index)

    def find(self, name: str) -> int | None:
        """Like `index`, but gives None for a name that no parameter has."""
        owners = self._owners_of(name)
        if len(owners) > 1:
            raise self._refusal("several parameters", name)
        return min(owners, default=None)

    def index(self, name: str) -> int:
        if (found := self.find(name)) is None:
            raise self.unknown(name)
        return found

    def subtree(self, name: str) -> list[int]:
        """The parameter of that name, or else all whose paths start with it."""
        if self._owners_of(name):
            return [self.index(name)]
        start = split_path(name)
        for skipped in (0, 1) if start else ():
            end = skipped + len(start)
            found = [index for index, path in enumerate(self.paths) if path[skipped:end] == start]
            if len({self.paths[index][:skipped] for index in found}) > 1:
                raise self._refusal("several subtrees", name)
            if found:
                return found
        raise self.unknown(name)

    def unknown(self, name: str) -> ArgumentError:
        return self._refusal("no parameter", name)

    def _owners_of(self, name: str) -> set[int]:
        keys = ((1, name), (2, name), (3, split_path(name)), (4, split_path(name)))
        return next((self._owners[key] for key in keys if key[1] and key in self._owners), set())

    def _refusal(self, what: str, name: str) -> ArgumentError:
        listed = ", ".join(self._names[:_LISTED]) + ", ..." * (len(self._names) > _LISTED)
        return ArgumentError(
            f"the module has {what} named {name!r}", fix=f"use a position or one of {listed}"
        )


@lru_cache(maxsize=4096)
def split_path(name: str) -> Path:
    return tuple(re.findall(r"""[^][.'"\\/]+""", name))


def some_of(names: Sequence[str]) -> str:
    """For a message."""
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
