"""How an array lies on the devices of a mesh, and the op that runs a body on each of them."""

import json
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from hlite.ir.ops import CustomCall, Op
from hlite.support.errors import ShapeError

MANUAL_COMPUTATION = "sdy.manual_computation"
"""The target of a custom call whose one computation runs on each device's tiles of the operands."""

Digit = tuple[int, int]
"""A mesh's axis or a part of one, as (stride, size): position `p` is at `p // stride % size`."""


class Sharding(NamedTuple):
    """`axes` has, for each of the array's, the digits that cut it up, the most significant first.

    Along the digits `unreduced`, devices hold terms whose sum is the array. `order` has the device
    at each position of the mesh, and is empty if that is the position itself.
    """

    devices: int
    order: Sequence[int]
    axes: Sequence[Sequence[Digit]]
    unreduced: Sequence[Digit] = ()

    @property
    def cuts(self) -> list[int]:
        """How many tiles there are along each axis."""
        return [prod(size for _, size in digits) for digits in self.axes]

    def numbers(self, digits: Sequence[Digit]) -> np.ndarray:
        """What `digits` spell, for each device."""
        positions = np.argsort(self.order) if self.order else np.arange(self.devices)
        numbers = np.zeros(self.devices, np.int64)
        for stride, size in digits:
            numbers = numbers * size + positions // stride % size
        return numbers

    def without(self, digits: Sequence[Digit]) -> np.ndarray:
        """Each device's position, with `digits` set to zero."""
        positions = self.numbers([(1, self.devices)])
        return positions - sum(positions // stride % size * stride for stride, size in digits)

    def tiles(self) -> np.ndarray:
        """Each device's tile, counted in C order."""
        return self.numbers([digit for digits in self.axes for digit in digits])

    def places(self, tile: Sequence[int]) -> list[Any]:
        """For each device, the NumPy index of its tile, which has these sizes."""
        starts = [(self.numbers(digits) * size).tolist() for digits, size in zip(self.axes, tile)]
        return [
            (*[slice(own[device], own[device] + size) for own, size in zip(starts, tile)], ...)
            for device in range(self.devices)
        ]

    def groups(self, digits: Sequence[Digit]) -> tuple[tuple[int, ...], ...]:
        """The devices that differ only in `digits`, in the order of what those spell."""
        ordered = np.lexsort([self.numbers(digits), self.without(digits)])
        return tuple(map(tuple, ordered.reshape(-1, prod(size for _, size in digits)).tolist()))


def is_manual(op: Op) -> bool:
    return isinstance(op, CustomCall) and op.target == MANUAL_COMPUTATION


def manual_config(operands: Sequence[Sharding], results: Sequence[Sharding]) -> str:
    """The `backend_config` of a manual computation."""
    return json.dumps([operands, results])


def manual_shardings(op: CustomCall, devices: int) -> list[list[Sharding]]:
    """Those of a manual computation's operands, and those of its results."""

    def sharding(count: int, order: list[int], axes: list, unreduced: list) -> Sharding:
        if count != devices and (any(axes) or unreduced):
            raise ShapeError(f"a mesh of {count} devices is in a module for {devices}")
        return Sharding(devices, order if count == devices else (), axes, unreduced)

    return [[sharding(*each) for each in listed] for listed in json.loads(op.backend_config)]
