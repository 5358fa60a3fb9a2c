"""The structure of an exported function's arguments and results, before they were flattened."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

Tree = Any
"""Tuples, lists, dictionaries and None, around the positions of parameters or of results."""

DROPPED = -1
"""In place of a position: the function was given this argument, but the module does not take it."""

_KEY = re.compile(r"""\['([^']*)'\]|\["([^"]*)"\]|\[(\d{1,6})\]|\.(\w+)|\[([^]]*)\]""")


class Calling(NamedTuple):
    """What a serialized `jax.export` says of its function."""

    arguments: tuple[Tree, ...]
    keywords: dict[str, Tree]
    results: Tree


def named_leaves(tree: Tree, name: str = "") -> Iterator[tuple[str, int]]:
    """Each position in `tree`, after its path as JAX spells it."""
    if isinstance(tree, int):
        yield name, tree
    elif tree is not None:
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from named_leaves(child, f"{name}[{key!r}]")


def fill_tree(tree: Tree, values: Sequence[Any]) -> Any:
    if isinstance(tree, int):
        return values[tree]
    if isinstance(tree, dict):
        return {key: fill_tree(child, values) for key, child in tree.items()}
    return None if tree is None else type(tree)([fill_tree(child, values) for child in tree])


def tree_of_names(names: Sequence[str]) -> Tree:
    """The tree whose leaves have paths such as `result['a'][0]`. Each sequence becomes a tuple."""
    paths = [list(_KEY.finditer(name)) for name in names]

    def subtree(positions: list[int], depth: int) -> Tree:
        if any(len(paths[position]) == depth for position in positions):
            return positions[0] if len(positions) == 1 else tuple(positions)
        groups: dict[Any, list[int]] = {}
        for position in positions:
            found = paths[position][depth]
            key = int(found[3]) if found[3] else found[found.lastindex or 0]
            groups.setdefault(key, []).append(position)
        children = {key: subtree(group, depth + 1) for key, group in groups.items()}
        if all(paths[position][depth][4] for position in positions):  # The fields of a class.
            return tuple(children.values())
        is_sequence = list(children) == list(range(len(children)))
        return tuple(children.values()) if is_sequence else children

    return subtree(list(range(len(names))), 0)
