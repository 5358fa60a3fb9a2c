"""Builds the op that multiplies one operand of a dot by the stored form of the other."""

from math import gcd, prod
from typing import NamedTuple

from hlite.ir import Instruction
from hlite.ir.flat import CONSTANT_OPS
from hlite.ir.ops import DynamicSlice
from hlite.ir.ops.weighted_dot import Placement, WeightedDot
from hlite.passes.weights.axes import Axis, Placed, uncut
from hlite.passes.weights.formulas import Formula, find_formula


class Side(NamedTuple):
    """One operand, with the positions of its axes of each kind."""

    value: Instruction
    batch: tuple[int, ...]
    depth: tuple[int, ...]
    free: tuple[int, ...]

    def count(self, axes: tuple[int, ...]) -> int:
        return prod([self.value.shape.dims[axis] for axis in axes])


def side_of(value: Instruction, batch: tuple[int, ...], depth: tuple[int, ...]) -> Side:
    free = [axis for axis in range(value.shape.rank) if axis not in batch + depth]
    return Side(value, batch, depth, tuple(free))


class Product:
    def __init__(self, activations: Side, weights: Side) -> None:
        self.activations, self.weights = activations, weights
        self._axes = [Axis(length) for length in weights.value.shape.dims]
        self._columns = [self._axes[axis] for axis in weights.free]
        self.placed_weights = Placed(weights.value, [[axis] for axis in self._axes])

    @property
    def last_column(self) -> Axis:
        return [Axis(1), *uncut(self._columns)][-1]

    def find_formula(self) -> Formula | None:
        return find_formula(self.placed_weights, self.last_column)

    def instruction(self, formula: Formula) -> tuple[WeightedDot, tuple[Instruction, ...]] | None:
        """The op and its operands, unless no axis is left that counts the formula's nibbles."""
        activations, weights, axes = self.activations, self.weights, self._axes
        # Factors change least often if their axes are outermost. Otherwise the activations decide.
        pairs = sorted(zip(activations.depth, weights.depth))
        given_depth = uncut([axes[axis] for _, axis in pairs])
        factors = [each for _, each in formula.adjustments if each is not None]
        changing = {axis for each in factors for axis in each.loops}
        depth = sorted(given_depth, key=lambda axis: axis not in changing)
        batch = uncut([axes[axis] for axis in weights.batch])
        loops = [*batch, *depth, *uncut(self._columns)]
        nibbles = formula.nibbles
        if nibbles is not None and (nibbles.axis.parts or nibbles.axis in batch):
            return None

        arrays = [formula.codes, *factors]
        outer = activations.batch + activations.free
        dims = [activations.value.shape.dims[axis] for axis in outer]
        op = WeightedDot(
            weights.value.shape.dtype,
            (*dims, *[axis.length for axis in self._columns]),
            tuple([axis.length for axis in loops]),
            len(batch),
            len(depth),
            (*outer, *[axis for axis, _ in pairs]),
            tuple(map(loops.index, given_depth)),
            tuple([Placement(tuple(map(loops.index, x.loops)), pitch_of(x.value)) for x in arrays]),
            tuple([name for name, _ in formula.adjustments]),
            nibbles and loops.index(nibbles.axis),
            nibbles is not None and nibbles.is_signed,
        )
        return op, (activations.value, *[each.value for each in arrays])


def pitch_of(value: Instruction) -> int:
    """The bytes between the places of a dynamic slice of a constant, if they do not overlap."""
    if type(value.op) is not DynamicSlice or type(value.operands[0].op) not in CONSTANT_OPS:
        return 0
    whole, dims = value.operands[0].shape, value.shape.dims
    pitch = reach = 0
    for axis, (length, taken) in enumerate(zip(whole.dims, dims)):
        if taken < length:
            stride = prod(whole.dims[axis + 1 :]) * whole.dtype.itemsize
            pitch, reach = gcd(pitch, stride), reach + (length - taken) * stride
    return pitch if pitch and (reach // pitch + 1) * value.shape.size <= whole.size else 0
