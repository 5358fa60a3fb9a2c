"""Finds the parameter for each array in the files on the command line."""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from hlite.cli.arrays import is_raw, read_arrays, restore_type
from hlite.ir import DType
from hlite.ir.names import some_of
from hlite.support.errors import ArgumentError


class Given:
    """The arrays in the files on the command line."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.in_order: list[np.ndarray] = []
        self.by_name: dict[str, np.ndarray] = {}
        self._paths: dict[int, str] = {}  # By the id of an array.
        self._assumed: dict[int, tuple[DType, str]] = {}
        for path in paths:
            in_order, by_name = read_arrays(path)
            self._paths |= dict.fromkeys(map(id, [*in_order, *by_name.values()]), path)
            if repeated := self.by_name.keys() & by_name.keys():
                raise ArgumentError(f"{min(repeated)!r} is in an earlier file too", place=path)
            self.in_order += in_order
            self.by_name |= by_name

    def place(
        self, names: Sequence[str], find: Callable[[str], int]
    ) -> tuple[list[np.ndarray | None], list[str]]:
        """An array for each of `names`: named ones go where `find` says, the rest fill the gaps.

        Also gives the names that no parameter has.
        """
        slots: list[np.ndarray | None] = [None] * len(names)
        unused = []
        for name, array in self.by_name.items():
            try:
                index = find(name)
            except (ArgumentError, ValueError):
                unused.append(name)  # A checkpoint may hold more than the module takes.
                continue
            if slots[index] is not None:
                raise ArgumentError(f"{name!r} is the second entry for parameter {names[index]}")
            slots[index] = array
        gaps = [index for index, array in enumerate(slots) if array is None]
        for index, array in zip(gaps, self.in_order):
            slots[index] = array
        if (surplus := len(self.in_order) - len(gaps)) > 0:
            raise _wrong_count(len(names), len(names) + surplus, [], unused)
        return slots, unused

    def assign(
        self, names: Sequence[str], find: Callable[[str], int], *, complete: bool
    ) -> list[np.ndarray | None]:
        slots, unused = self.place(names, find)
        missing = [name for name, array in zip(names, slots) if array is None]
        if missing and (complete or unused):
            raise _wrong_count(len(names), len(names) - len(missing), missing, unused)
        return slots

    def typed(self, array: np.ndarray, dtype: DType, parameter: str) -> np.ndarray:
        """Raw bytes take the parameter's type, if they can be of it."""
        if not is_raw(array):
            return array
        if is_raw(restored := restore_type(array, dtype)):
            raise ArgumentError(
                f"the file does not name the type of its {array.itemsize}-byte elements, and they "
                f"cannot be the {dtype} that parameter {parameter} takes",
                fix=f"convert them with .astype({dtype.numpy.name!r}) before saving",
                place=self._paths[id(array)],
            )
        self._assumed[id(array)] = dtype, parameter
        return restored

    def report_assumed_types(self) -> None:
        parameters = defaultdict(list)
        for key, (dtype, parameter) in self._assumed.items():
            parameters[self._paths[key], dtype].append(parameter)
        for (path, dtype), names in parameters.items():
            print(
                f"note: {path} does not name the type of its bytes; "
                f"reading them as {dtype} for {some_of(names)}",
                file=sys.stderr,
            )


def _wrong_count(expected: int, given: int, missing: list[str], unused: list[str]) -> ArgumentError:
    message = f"Expected {expected} argument{'s' * (expected != 1)}, but got {given}."
    if missing:
        message += f" Missing: {some_of(missing)}."
    if unused:
        message += f" No parameter is named {some_of(unused)}."
    return ArgumentError(message, fix="give a file for each, or use --random" if missing else None)
