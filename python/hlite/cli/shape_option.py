"""Reads `--shape`: sizes such as `batch=8`, and shapes such as `x=f32[8,784]` or `f32[8,784]`."""

import re
from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any

from hlite.support import limits
from hlite.support.errors import ArgumentError, LimitError
from hlite.text.choosing import Shapes

_ITEM = re.compile(r"(?:[^,\[]|\[[^]]*+\])++")
_RANGE = re.compile(r"(\d{1,18})(?:\.\.(\d{1,18}))?")


def one_choice(texts: Sequence[str]) -> Shapes:
    if not _are_named(texts):
        return list(texts)
    first, *others = named_choices(texts)
    if others:
        raise ArgumentError("--shape gives several sets of sizes, which only `hlite pack` takes")
    return first


def all_choices(texts: Sequence[str], argument_count: int) -> list[Any]:
    """Shapes without names are taken `argument_count` at a time."""
    if _are_named(texts):
        return named_choices(texts)
    count = max(argument_count, 1)
    return [texts[first : first + count] for first in range(0, len(texts), count)]


def named_choices(texts: Sequence[str]) -> list[dict[str, Any]]:
    """A name that comes again starts another set, and `length=1..64` makes one of each size."""
    groups: list[dict[str, Sequence[Any]]] = [{}]
    for item in (item for text in texts for item in _ITEM.findall(text)):
        name, _, value = (part.strip() for part in item.rpartition("="))
        found = _RANGE.fullmatch(value)
        values = range(int(found[1]), int(found[2] or found[1]) + 1) if found else [value]
        if not (name and values):
            raise ArgumentError(
                f"cannot read --shape {item!r:.80}",
                fix="write batch=8, length=1..64 or x=f32[8,784]",
            )
        if name in groups[-1]:
            groups.append({})
        groups[-1][name] = values
    count = sum(prod(map(len, group.values())) for group in groups)
    if count > limits.MAX_SAVED_PLANS:
        raise LimitError(
            f"--shape gives {count} sets of sizes; the limit is {limits.MAX_SAVED_PLANS}"
        )
    return [dict(zip(group, sizes)) for group in groups for sizes in product(*group.values())]


def _are_named(texts: Sequence[str]) -> bool:
    return any(re.search(r"(?<!<)=", text) for text in texts)
