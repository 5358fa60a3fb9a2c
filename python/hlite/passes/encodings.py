"""Weights that are stored otherwise than their parameter is: in tiles, or as codes with scales."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hlite.ir import F32, S4, S8, S32, U4, U8, Computation, Instruction, Module, Op, Shape, ops
from hlite.ir import dtype_from_numpy as dtype_of
from hlite.ir.copying import copy_body, copy_graph, copy_of, parameters_for
from hlite.passes.graphs import applied, converted
from hlite.passes.trees import array_shapes
from hlite.support.errors import UnsupportedError

LEAST_WEIGHTS = 8192
"""An array of fewer elements is not worth encoding."""

PAIRED_TYPES = (S4, U4)
"""The tiles of a weight of these types are stored as `Encoding.code_shape` says."""


class Encoding(NamedTuple):
    """The weight is reshaped to `split`, and then transposed by `order`. That gives its tiles.

    With no `bits`, the tiles are its one array. Otherwise its arrays are integer codes of that many
    bits, and scales, which have size 1 along the axis of a block. `error` is what that adds: the
    root mean square of the differences, over that of the weights.
    """

    split: tuple[int, ...]
    order: tuple[int, ...]
    bits: int = 0
    error: float = 0.0

    @property
    def tile_dims(self) -> tuple[int, ...]:
        return tuple([self.split[axis] for axis in self.order])

    @property
    def inverse_order(self) -> tuple[int, ...]:
        return tuple(map(self.order.index, range(len(self.order))))

    def tiles_of(self, weight: np.ndarray) -> np.ndarray:
        return weight.reshape(self.split).transpose(self.order)

    def code_shape(self) -> Shape:
        """Two codes of four bits share a byte, and the first is in its low half."""
        dims = self.tile_dims
        return Shape(S8, dims) if self.bits == 8 else Shape(U8, (*dims[:-1], dims[-1] // 2))


def paired(tiles: np.ndarray) -> np.ndarray:
    pairs = np.ascontiguousarray(tiles).view("<u2")
    return (pairs & 0x0F | pairs >> 4 & 0xF0).astype(np.uint8)


class Weight(NamedTuple):
    """A bound parameter. With no encoding, it has an array for each of its leaves."""

    arrays: Sequence[np.ndarray]
    encoding: Encoding | None = None


def with_weights(module: Module, weights: Mapping[int, Weight]) -> Module:
    """The module that has constants in place of the parameters at those positions."""
    if module.dynamic_bindings:
        raise UnsupportedError("a module with dynamic bindings cannot take weights as constants")
    entry, added, parameters, given = module.entry, list[Instruction](), list[Instruction](), []
    for position, old in enumerate(entry.parameters):
        if position in weights:
            new = _Inserter(old, added).value_of(weights[position])
        else:
            new = copy_of(old, ())
            new.op = ops.Parameter(len(parameters), old.shape)
            parameters.append(new)
        given.append((old, new))
    copies = copy_graph(entry.instructions, given, copy_of)
    others = list(copies.values())[len(given) :]
    instructions = [*parameters, *added, *others]
    result = module.with_entry(
        Computation(entry.name, instructions, parameters, copies[entry.root])
    )
    names = enumerate(module.parameter_names)
    result.parameter_names = tuple(name for position, name in names if position not in weights)
    return result


def without_weights(module: Module) -> tuple[Module, dict[int, Weight]]:
    """The entry's large constants become further parameters. Also gives their values."""
    entry, first = module.entry, len(module.entry.parameters)
    constants = [
        each
        for each in entry.instructions
        if type(each.op) is ops.Constant
        and isinstance(each.op.value, np.ndarray)
        and each.shape.size >= LEAST_WEIGHTS
        and not each.shape.dynamic
    ]
    if not constants or module.dynamic_bindings:
        return module, {}
    added = parameters_for([*entry.parameters, *constants])[first:]
    copies = copy_graph(entry.instructions, zip(constants, added), copy_of)
    parameters = [*[copies[each] for each in entry.parameters], *added]
    changed = module.with_entry(
        Computation(entry.name, list(copies.values()), parameters, copies[entry.root])
    )
    changed.parameter_names += tuple(f"hlite.constant{index}" for index in range(len(added)))
    changed.result_names, changed.calling = module.result_names, module.calling
    values: list[Any] = [each.op for each in constants]
    return changed, {at: Weight([op.value]) for at, op in enumerate(values, first)}


def decoder_of(weight: Weight, shape: Shape) -> Computation:
    """From the arrays of a weight that has an encoding to its value."""
    assert weight.encoding is not None
    stored = tuple([Shape(dtype_of(array.dtype), array.shape) for array in weight.arrays])
    return _decoder(shape, stored, *weight.encoding[:3])


@lru_cache(maxsize=256)
def _decoder(
    shape: Shape,
    stored: tuple[Shape, ...],
    split: tuple[int, ...],
    order: tuple[int, ...],
    bits: int,
) -> Computation:
    encoding = Encoding(split, order, bits)
    parameters = [applied(ops.Parameter(index, each)) for index, each in enumerate(stored)]
    tiles, dims = parameters[0], encoding.tile_dims
    if bits == 4 or shape.dtype in PAIRED_TYPES:
        codes = applied(ops.BitcastConvert(S4 if bits else shape.dtype), tiles)
        tiles = applied(ops.Reshape(dims), codes)
    if bits:
        kept = tuple([axis for axis, size in enumerate(stored[1].dims) if size == dims[axis]])
        scales = applied(ops.Reshape(tuple([dims[axis] for axis in kept])), parameters[1])
        scales = applied(ops.Broadcast(dims, kept), converted(scales, F32))
        product = applied(ops.ELEMENTWISE["multiply"], converted(tiles, F32), scales)
        tiles = converted(product, shape.dtype)
    root = applied(ops.Reshape(shape.dims), applied(ops.Transpose(encoding.inverse_order), tiles))
    return Computation.from_root("decode", parameters, root)


class _Inserter:
    """Spells out a weight's value, in instructions that are named after its parameter."""

    def __init__(self, parameter: Instruction, added: list[Instruction]) -> None:
        self._parameter, self._added = parameter, added

    def value_of(self, weight: Weight) -> Instruction:
        shape = self._parameter.shape
        if weight.encoding is None:
            value = self._plain(shape, list(weight.arrays)[::-1])
        else:
            arrays = [self._emit(ops.Constant.of(array)) for array in weight.arrays]
            value = copy_body(
                decoder_of(weight, shape), arrays, lambda x, ys: self._emit(x.op, *ys)
            )
        value.name = self._parameter.name
        return value

    def _emit(self, op: Op, *operands: Instruction) -> Instruction:
        new = applied(op, *operands)
        new.name = f"{self._parameter.name}.{op.opcode}.{len(self._added)}"
        new.metadata = self._parameter.metadata
        self._added.append(new)
        return new

    def _plain(self, shape: Shape, arrays: list[np.ndarray]) -> Instruction:
        if shape.is_tuple:
            return self._emit(ops.Tuple(), *[self._plain(each, arrays) for each in shape.elements])
        array = arrays.pop()
        value = self._emit(ops.Constant.of(array) if shape.is_array else ops.AfterAll())
        for axis in shape.dynamic:
            size = self._emit(ops.Constant.of(arrays.pop()))
            value = self._emit(ops.SetDimensionSize(axis), value, size)
        return value


def plain_shapes(shape: Shape) -> list[Shape]:
    """Those of the arrays of a weight that has no encoding: a bounded axis adds its true size."""
    leaves = zip(shape.leaves(), array_shapes(shape))
    return [x for leaf, own in leaves for x in (own.static, *[Shape(S32)] * len(leaf.dynamic))]
