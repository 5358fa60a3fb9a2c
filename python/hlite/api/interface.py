"""Finds each parameter's value in arguments as people have them: by keyword, and in pytrees."""

import dataclasses
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from hlite.ir import Module
from hlite.ir.calling import DROPPED, Tree, named_leaves, tree_of_names
from hlite.ir.names import Path, some_of, split_path
from hlite.ir.types import TUPLE
from hlite.support.errors import ArgumentError, Error, UnsupportedError
from hlite.support.terminal import printable_line

_LEAVES = frozenset([np.ndarray, int, float, bool, complex])
_DEEPEST_TREE = 100
_LONGEST_SHOWN_GROUP = 2


class Interface:
    """How to call a module whose parameters at the positions `bound` have their values."""

    def __init__(self, module: Module, bound: Container[int]) -> None:
        self._module = module
        self._types = module.parameter_types
        self._bound = bound
        self.positions = [index for index in range(len(self._types)) if index not in bound]

    def gather(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Sequence[Any]:
        """A value for each of `positions`. Their shapes and types are yet to be checked."""
        positions = self.positions
        is_complete = len(arguments) == len(positions) and not keywords
        if is_complete and not any(map(self._is_tree_for, arguments, positions)):
            return arguments
        values: dict[int, Any] = {}
        try:
            surplus, has_dropped_left = self._take_in_order(arguments, values)
            for name, value in keywords.items():
                self._take_keyword(name, value, values, has_dropped_left)
            missing = [self._module.parameter_names[x] for x in positions if x not in values]
            if missing or surplus:
                message = count_message(len(positions), len(values) + surplus)
                raise ArgumentError(
                    f"{message} Missing: {some_of(missing)}." if missing else message
                )
        except ArgumentError as error:
            raise self.explained(error) from None
        return [values[position] for position in positions]

    def named(self, given: Any) -> dict[int, Any]:
        """The values in a checkpoint or a pytree, by position. Others in it are passed over."""
        if (children := _children(given)) is None:
            raise ArgumentError(
                f"expected values by name or position, but got a {type(given).__name__}",
                fix='write it like {"w": array}',
            )
        values: dict[int, Any] = {}
        unknown = []
        for key, value in children:
            if isinstance(given, Mapping) and isinstance(key, int | np.integer):
                self._assign(values, position_of(self._module, key), value)
            elif not self._take_named(_as_name(key), value, values, 0):
                unknown.append(_as_name(key))
        if unknown and not values:
            raise self._module.names.unknown(unknown[0])
        return values

    def explained(self, error: Error, position: int | None = None) -> Error:
        """`error`, with the signature added, and the name of the parameter at fault."""
        if position is not None:
            error.message += f"\n  parameter {position} is {self._module.parameter_names[position]}"
        error.message += f"\n  the signature is {self}"
        return error

    def __str__(self) -> str:
        names, paths, parts = self._module.parameter_names, self._module.names.paths, []
        for head, group in groupby(self.positions, lambda position: paths[position][:1]):
            shown = [f"{names[position]}: {self._types[position]}" for position in group]
            is_long = len(shown) > _LONGEST_SHOWN_GROUP and head
            parts += [f"{head[0]}: {len(shown)} arrays"] if is_long else shown
        return printable_line(f"{self._module.name}({some_of(parts)})")

    def _is_tree_for(self, value: Any, position: int) -> bool:
        if type(value) in _LEAVES or (children := _children(value)) is None:
            return False
        is_tuple = self._types[position].dtype is TUPLE and isinstance(value, tuple | list)
        return bool(children) and not is_tuple

    @cached_property
    def _slots(self) -> list[int]:
        """What positional arguments go to: parameters, and arguments that the export dropped."""
        if (calling := self._module.calling) is None:
            return self.positions
        slots = []
        for tree in calling.arguments:
            slots += [at for _, at in named_leaves(tree) if at != DROPPED] or [DROPPED]
        return [at for at in slots if at not in self._bound]

    def _take_in_order(self, arguments: Sequence[Any], values: dict[int, Any]) -> tuple[int, bool]:
        """Returns how many arguments are too many, and whether a dropped one is still to come."""
        slots, at, surplus = self._slots, 0, 0
        for value in arguments:
            is_empty = value is None or _children(value) == []
            if at == len(slots):
                surplus += not is_empty
            elif slots[at] == DROPPED:
                at += 1
            elif is_empty and self._types[slots[at]].dtype.bits:
                continue  # A pytree with no leaves has no parameters.
            elif self._is_tree_for(value, slots[at]) and (
                count := self._take_tree(at, value, values)
            ):
                at += count
            else:
                values[slots[at]] = value
                at += 1
        return surplus, DROPPED in slots[at:]

    def _take_tree(self, first: int, tree: Any, values: dict[int, Any]) -> int:
        """Gives `tree` to the largest run of slots from `first` that it fits, and counts those."""
        paths, slots = self._module.names.paths, self._slots
        listed = list(_leaves(tree, (), 0))
        leaves = dict(listed)
        start = paths[slots[first]]
        for depth in (*range(1, len(start)), 0):
            end = first
            while (
                end < len(slots) and slots[end] >= 0 and paths[slots[end]][:depth] == start[:depth]
            ):
                end += 1
            found = [at for at in slots[first:end] if paths[at][depth:] in leaves]
            if found:
                if len(leaves) < len(listed) or self._has_like_paths:
                    self._check_distinct(found, depth, [path for path, _ in listed])
                values.update((at, leaves[paths[at][depth:]]) for at in found)
                for at in self._bound_positions:
                    if paths[at][:depth] == start[:depth] and paths[at][depth:] in leaves:
                        raise self._already_bound(at)
                return end - first
        return 0

    @cached_property
    def _has_like_paths(self) -> bool:
        paths = self._module.names.paths
        return len(set(paths)) < len(paths)

    def _check_distinct(self, positions: Sequence[int], depth: int, given: Sequence[Path]) -> None:
        """Paths have no punctuation, so the keys `y` and `y'` give the same one."""
        wanted = [self._module.names.paths[at][depth:] for at in positions]
        counts = Counter(wanted) | Counter(given)
        for position, path in zip(positions, wanted):
            if counts[path] > 1:
                raise ArgumentError(
                    f"cannot tell which leaf is {self._module.parameter_names[position]}, "
                    "since keys differ only in punctuation",
                    fix="rename one, or pass an array for each of the executable's input_names",
                )

    @cached_property
    def _bound_positions(self) -> list[int]:
        return [index for index in range(len(self._types)) if index in self._bound]

    def _take_keyword(
        self, name: str, value: Any, values: dict[int, Any], may_be_dropped: bool
    ) -> None:
        found: dict[int, Any] = {}
        if not self._take_named(name, value, found, 0):
            calling = self._module.calling
            is_empty = value is None or _children(value) == []
            if not (is_empty or may_be_dropped or (calling and name in calling.keywords)):
                self._module.names.subtree(name)  # What a known subtree lacks is reported later.
        for position, leaf in found.items():
            if position in self._bound:
                raise self._already_bound(position)
            self._assign(values, position, leaf)

    def _take_named(self, name: str, value: Any, values: dict[int, Any], depth: int) -> bool:
        """Returns whether any parameter got a value."""
        position = self._module.names.find(name)
        if position is None or self._is_tree_for(value, position):
            _check_depth(depth)
            taken = [
                self._take_named(f"{name}/{_as_name(key)}", child, values, depth + 1)
                for key, child in _children(value) or ()
            ]
            if any(taken) or position is None:
                return any(taken)
        self._assign(values, position, value)
        return True

    def _assign(self, values: dict[int, Any], position: int, value: Any) -> None:
        if position in values:
            raise ArgumentError(
                f"parameter {self._module.parameter_names[position]} is given twice"
            )
        values[position] = value

    def _already_bound(self, position: int) -> ArgumentError:
        name = self._module.parameter_names[position]
        return ArgumentError(f"parameter {name} is bound already", fix="leave it out of the call")


def count_message(expected: int, given: int) -> str:
    return f"Expected {expected} argument{'s' * (expected != 1)}, but got {given}."


def position_of(module: Module, key: Any) -> int:
    count = len(module.parameter_names)
    if not isinstance(key, int | np.integer) or not 0 <= key < count:
        raise ArgumentError(f"{module.name} has {count} parameters, and none at position {key!r}")
    return int(key)


def positions_of(module: Module, keys: Iterable[int | str]) -> frozenset[int]:
    """A name may stand for a whole subtree."""
    positions: list[int] = []
    for key in keys:
        positions += (
            module.names.subtree(key) if isinstance(key, str) else [position_of(module, key)]
        )
    return frozenset(positions)


def result_tree(module: Module, structured: bool | None) -> Tree | None:
    """The structure in which to return the results, inside a tuple. None leaves them flat."""
    if module.calling is not None and structured is not False:
        return (module.calling.results,)
    if not structured:
        return None
    if len(module.result_names) != len(module.result_types):
        raise UnsupportedError(
            "the module does not say what structure its results have", fix="leave out structured="
        )
    return (tree_of_names(module.result_names),)


def _children(value: Any) -> list[tuple[Any, Any]] | None:
    """The keys and values in a node of a pytree. None for a leaf."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, tuple | list):
        return list(zip(getattr(value, "_fields", range(len(value))), value))
    if dataclasses.is_dataclass(value) and not hasattr(value, "__array__"):
        return [(each.name, getattr(value, each.name)) for each in dataclasses.fields(value)]
    return None


def _leaves(tree: Any, path: Path, depth: int) -> Iterator[tuple[Path, Any]]:
    if (children := None if type(tree) in _LEAVES else _children(tree)) is None:
        yield path, tree
        return
    _check_depth(depth)
    for key, child in children:
        yield from _leaves(child, path + split_path(_as_name(key)), depth + 1)


def _as_name(key: Any) -> str:
    return "/".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _check_depth(depth: int) -> None:
    if depth > _DEEPEST_TREE:
        raise ArgumentError(f"an argument nests over {_DEEPEST_TREE} deep, or contains itself")
