"""Values of tuple shape as nested Python tuples, and their leaves as flat lists."""

from collections.abc import Iterator
from typing import Any

from hlite.ir import PRED, Shape

EMPTY = Shape(PRED, (0,))


def leaves(tree: Any) -> list[Any]:
    if type(tree) is not tuple:
        return [tree]
    found = []
    for subtree in tree:
        if type(subtree) is tuple:
            found += leaves(subtree)
        else:
            found.append(subtree)
    return found


def build_tree(shape: Shape, flat: Iterator[Any]) -> Any:
    """Takes from `flat` the leaves of a value of `shape`."""
    if not shape.is_tuple:
        return next(flat)
    return tuple([build_tree(x, flat) if x.is_tuple else next(flat) for x in shape.elements])


def array_shapes(shape: Shape) -> list[Shape]:
    """The arrays that hold a value of `shape`. A token or an opaque value is an empty one."""
    return [leaf.static if leaf.is_array else EMPTY for leaf in shape.leaves()]
