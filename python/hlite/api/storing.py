"""Chooses how the weights of dots are stored: in the tiles that kernels read, and in few bits."""

from collections.abc import Callable, Iterable, Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from hlite.api.pipeline import decoded
from hlite.cpu.regions import run_region
from hlite.ir import BF16, F16, F32, Instruction, Module, Shape, dtype_from_numpy
from hlite.ir.flat import Region
from hlite.ir.open_module import OpenModule
from hlite.passes.dynamic_shapes import pad_dynamic_shapes
from hlite.passes.encodings import (
    LEAST_WEIGHTS,
    PAIRED_TYPES,
    Encoding,
    Weight,
    paired,
    without_weights,
)
from hlite.passes.flatten import flatten
from hlite.passes.weight_uses import Use, dot_uses
from hlite.passes.weights import PANEL_COLUMNS, needs_no_decomposing
from hlite.passes.weights.layouts import panel_encodings
from hlite.support.core import require_room
from hlite.support.errors import ArgumentError, ShapeError
from hlite.support.gc_pause import gc_paused
from hlite.support.machine import format_bytes
from hlite.values.quantizing import quantize

Weights = Mapping[int, Weight]

_BITS = {"int8": 8, "int4": 4}
_BLOCK = 32
_ALIGNMENT = 64


class Quantization(NamedTuple):
    """`errors` has, by name, the root mean square of a weight's errors over that of its values.

    The sizes are those of all the bound weights, quantized or not.
    """

    errors: dict[str, float]
    bytes_before: int
    bytes_after: int

    def __str__(self) -> str:
        errors, worst = self.errors, max(self.errors, key=self.errors.__getitem__)
        mean = sum(errors.values()) / len(errors)
        return (
            f"{len(errors)} weight(s) are quantized, so all take {format_bytes(self.bytes_after)} "
            f"in place of {format_bytes(self.bytes_before)}. Their relative error is "
            f"{mean:.2%} on average, and {errors[worst]:.2%} in {worst}"
        )


def quantization_of(module: Module, weights: Weights) -> Quantization | None:
    types: Any = module.parameter_types
    errors, before, after = {}, 0, 0
    for position, (arrays, encoding) in sorted(weights.items()):
        size = sum(array.nbytes for array in arrays)
        before, after = before + (types[position].nbytes if encoding else size), after + size
        if encoding and encoding.bits:
            errors[module.parameter_names[position]] = encoding.error
    return Quantization(errors, before, after) if errors else None


def own_weights(module: Module, bound: Weights) -> tuple[Module, Weights]:
    """Where nothing is bound, a model's weights are the constants that it was exported with."""
    return (module, {}) if bound or isinstance(module, OpenModule) else without_weights(module)


def tiled(module: Module, weights: Weights) -> Weights:
    """Those that the CPU would otherwise pack a second copy of, as views in the order of panels."""
    shapes = _large_shapes(module, {at: x for at, x in weights.items() if x.encoding is None})
    if not shapes:
        return {}
    try:
        top, parameters = _flat_form(module, shapes, needs_no_decomposing)
    except ShapeError:  # No sizes were chosen, and none that we made up will do.
        return {}
    encodings = {}
    for position, use in _uses(top, parameters).items():
        encoding = _layout(shapes[position], use, None)[0]
        if not use.is_left and encoding.order != tuple(sorted(encoding.order)):
            encodings[position] = encoding
    with gc_paused():
        others = panel_encodings(top)
    encodings = {at: others[x] for at, x in parameters.items() if x in others} | encodings
    return {at: Weight([x.tiles_of(weights[at].arrays[0])], x) for at, x in encodings.items()}


def copied(weights: Weights) -> Weights:
    """Dense and aligned copies. They lie in one block, which the system can give huge pages."""

    def is_paired(weight: Weight, array: np.ndarray) -> bool:
        return weight.encoding is not None and dtype_from_numpy(array.dtype) in PAIRED_TYPES

    total = sum(
        array.nbytes // (1 + is_paired(each, array)) + _ALIGNMENT
        for each in weights.values()
        for array in each.arrays
    )
    require_room(total, "a copy of the weights")
    room = np.empty(total, np.uint8)

    def copy_of(weight: Weight, array: np.ndarray) -> np.ndarray:
        nonlocal room
        if is_paired(weight, array):
            array = paired(array)
        start = -room.ctypes.data % _ALIGNMENT
        copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
        room, copy[...] = room[start + array.nbytes :], array
        return copy

    return {
        at: x._replace(arrays=[copy_of(x, array) for array in x.arrays])
        for at, x in weights.items()
    }


def quantized(module: Module, weights: Weights, kind: str) -> Weights:
    """Those that can be quantized, and are not yet."""
    if kind not in _BITS:
        raise ArgumentError(f"quantize is {kind!r:.80}", fix='use "int8", "int4" or None')
    exact = {at: x for at, x in weights.items() if not (x.encoding and x.encoding.bits)}
    shapes, stored = _large_shapes(module, exact), {}
    for position, use in _uses(*_flat_form(module, shapes)).items() if shapes else ():
        shape = shapes[position]
        encoding, block_axis = _layout(shape, use, _block_for(shape.dims[use.summed[-1]]))
        # Tied embeddings suffer far more from four bits than any other weight of a model.
        bits = 8 if use.is_table or encoding.tile_dims[-1] % 2 else _BITS[kind]
        tiles = encoding.tiles_of(decoded(weights[position], shape).arrays[0])
        require_room(shape.size, "quantized weights")
        if found := quantize(tiles, block_axis, bits):
            stored[position] = Weight(found.arrays, encoding._replace(bits=bits, error=found.error))
    return stored


def _large_shapes(module: Module, weights: Weights) -> dict[int, Shape]:
    return {
        position: shape
        for position in weights
        if isinstance(shape := module.parameter_types[position], Shape)
        and shape.is_array
        and shape.size >= LEAST_WEIGHTS
        and not shape.dynamic
    }


def _flat_form(
    module: Module, positions: Iterable[int], keeps: Callable[[Instruction], bool] | None = None
) -> tuple[Region, dict[int, Instruction]]:
    """Also gives its parameters for the arrays at those positions."""
    with gc_paused():
        example = module.example() if isinstance(module, OpenModule) else module
        entry = pad_dynamic_shapes(example)[0].entry
        top = flatten(entry, run_region, keeps=keeps)
    flat = {each.origin: each for each in top.parameters}
    return top, {position: flat[entry.parameters[position]] for position in positions}


def _uses(top: Region, parameters: Mapping[int, Instruction]) -> dict[int, Use]:
    """Of the floats that only dots read."""
    uses = dot_uses(top)
    return {
        position: use
        for position, each in parameters.items()
        if (shape := each.shape).dtype in (F32, BF16, F16)
        and (use := uses.get(each))
        and shape.size >= LEAST_WEIGHTS * prod(shape.dims[axis] for axis in use.outer[:1])
    }


def _block_for(length: int) -> int:
    """The divisor nearest to the usual size, unless that makes the scales too many."""
    divisors = [
        size for size in range(_BLOCK // 2, min(length, 8 * _BLOCK) + 1) if length % size == 0
    ]
    return min(divisors, key=lambda size: abs(size - _BLOCK), default=length)


def _layout(shape: Shape, use: Use, block: int | None) -> tuple[Encoding, int]:
    """Also gives the axis of the tiles along which a block lies."""
    dims = shape.dims
    free = [axis for axis in range(shape.rank) if axis not in use.outer + use.summed]
    last = max([axis for axis in free if dims[axis] > 1], default=None)
    column = (
        last if last is not None and dims[last] % PANEL_COLUMNS == 0 and not use.is_table else None
    )
    inner = {use.summed[-1]: block, column: PANEL_COLUMNS}
    sizes: dict[tuple[int, int], int] = {}  # By axis, and whether it is the inner of two parts.
    for axis, length in enumerate(dims):
        part = inner.get(axis)
        sizes |= {(axis, 0): length // part, (axis, 1): part} if part else {(axis, 0): length}
    parts = order = list(sizes)
    if column is not None:
        order = [(axis, 0) for axis in (*sorted(use.outer), *free)]
        order += [part for part in parts if part[0] in use.summed] + [(column, 1)]
    encoding = Encoding(tuple(sizes.values()), tuple(map(parts.index, order)))
    return encoding, order.index((use.summed[-1], 1)) if block else 0
