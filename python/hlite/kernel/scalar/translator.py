"""Regions of the flat form as statements."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from hlite.ir import Computation, DType, Instruction, Op, Shape, ops
from hlite.ir.flat import Loop, Region, Switch, every_region
from hlite.ir.ops.internal import FindExtreme, Fold
from hlite.kernel.body import Body, Shortcut
from hlite.kernel.primitives import Primitive
from hlite.kernel.recipes import recipe
from hlite.kernel.scalar import control, indexing, layouts, products, reductions, slices
from hlite.kernel.scalar.arrays import Array, Elements, Memory, NotScalar
from hlite.kernel.scalar.integers import INTEGER_OPCODES, Integers
from hlite.lower.runs import LARGEST_LITERAL
from hlite.lower.updates import Updates, is_constant
from hlite.passes.combiners import simple_combiner
from hlite.passes.flatten import flatten

Add = Callable[[Elements, Elements], Elements]


class Machine(NamedTuple):
    """What differs between those that run scalar programs.

    An array of more than `most_elements` stays in memory, and is read and written in small windows.
    `add_up(add, start, terms, itemsize, inner)` sums floats in the order of the device's folds, for
    elements of `itemsize` that lie `inner` apart. Without it they are summed from first to last.
    """

    most_elements: int
    shortcuts: Mapping[Primitive, Shortcut] | None = None
    add_up: Callable[[Add, Elements, Sequence[Elements], int, int], Elements] | None = None


class _Values(dict[Instruction, Any]):
    """An `Array` for each instruction, or a list of them. A literal's is made when it is wanted."""

    def __init__(self, make: Callable[[Instruction], Array]) -> None:
        self._make = make

    def __missing__(self, literal: Instruction) -> Array:
        array = self[literal] = self._make(literal)
        return array


class Translator:
    """Raises `NotScalar`, as it does once it has made `most_values`.

    `repeats` is about how often the region that is being translated runs. `copies` has memory that
    an update starts from, by its instruction and the position of its result.
    """

    def __init__(self, machine: Machine, repeats: int = 1, most_values: float = math.inf) -> None:
        self.machine = machine
        self.repeats = self._own_repeats = repeats
        self.body = Body(machine.shortcuts)
        self.memory = Memory(self.body, machine.most_elements)
        self.updates = Updates(machine.most_elements)
        self.integers = Integers(self.body)
        self.values = _Values(self._literal)
        self.copies: dict[tuple[Instruction, int], Array] = {}
        self.handed_over: dict[Instruction, list[Array]] = {}  # See `Run.calls`.
        self.laid_out: dict[tuple[Instruction, int], Array] = {}  # See `matrices`.
        self.most_values = most_values
        self._region = Region()
        self._lent: Container[Instruction] = ()
        self._indexed: set[Instruction] = set()

    def note_indexed(self, region: Region) -> None:
        """An array that is read at run-time indices goes to memory once, where it is made."""
        self._indexed = {
            each.operands[0]
            for inner in every_region(region)
            for each in inner.instructions
            if type(each.op) in (ops.DynamicSlice, ops.Gather)
            and not all(map(is_constant, each.operands[1:]))
        }

    def region(
        self, region: Region, arguments: Sequence[Array] = (), lent: Container[Instruction] = ()
    ) -> list[Array]:
        """It overwrites none of the `lent` values."""
        values, memory, indexed = self.values, self.memory, self._indexed
        outer, self._region, self._lent = (self._region, self._lent), region, lent
        for parameter, array in zip(region.parameters, arguments):
            values[parameter] = memory.in_memory(array) if parameter in indexed else array
        for each in region.instructions:
            op = each.op
            if op.is_elementwise:
                value = self._elementwise(each)
            elif op.is_view:
                value = memory.view(op, values[each.operands[0]], each.shape)
            else:
                value = self.handle(each)
            values[each] = memory.in_memory(value) if each in indexed else value
            if len(self.body.dtypes) > self.most_values:
                raise NotScalar(f"it computes more than {self.most_values} elements")
        self._region, self._lent = outer
        return [values[result] for result in region.results]

    def handle(self, each: Instruction) -> Any:
        """Translates an op that is neither elementwise nor a view."""
        if each in self.handed_over:
            return self._call(each, self.handed_over[each])
        if (handler := _HANDLERS.get(type(each.op))) is None:
            raise NotScalar(f"it has the op {each.opcode}")
        return handler(self, each.op, each)

    def _call(self, each: Instruction, arrays: list[Array]) -> Array | list[Array]:
        for operand, array in zip(each.operands, arrays):
            self.memory.write(array, self.elements(operand), operand.shape.dims, ())
        self.body.call(each)
        results = [Array(x.shape, self.memory.elements(x)) for x in arrays[len(each.operands) :]]
        return results if each.shape.is_tuple else results[0]

    def is_invariant(self, value: Instruction) -> bool:
        """Whether it is likely to come from outside a loop that is being translated."""
        is_outer = value in self._lent and value not in self._region.parameters
        return is_outer and self.repeats > self._own_repeats

    def elements(self, value: Instruction) -> Elements:
        array = self.values[value]
        return array.elements or self.memory.elements(array)

    def apply(self, op: Op, dtype: DType, *operands: Elements) -> Elements:
        """Applies an elementwise op whose last operand has the type `dtype`."""
        return self.body.follow_all(recipe(op, dtype), operands)

    def _elementwise(self, each: Instruction) -> Array:
        op, shape, values, memory = each.op, each.shape, self.values, self.memory
        operands = [values[x].elements or memory.elements(values[x]) for x in each.operands]
        if len(operands[0]) != shape.size:
            raise NotScalar("it has a bitcast between widths")
        dtype = each.operands[-1].shape.dtype
        if op.opcode in INTEGER_OPCODES and (known := self.integers.apply(op, dtype, operands)):
            return Array(shape, known)
        return Array(shape, self.body.follow_all(recipe(op, dtype), operands))

    def target(self, user: Instruction, position: int = 0, may_be_blank: bool = False) -> Array:
        """Memory that holds one of an instruction's `Updates.sources`, and is its to overwrite."""
        if (user, position) in self.copies:
            return self.copies[user, position]
        source = self.updates.sources(user)[position]
        array = self.values[source]
        if (
            self.memory.is_writable(array)
            and source not in self._lent
            and self.updates.is_last_use(self._region, user, source)
        ):
            return Array(array.shape, None, array.place)
        return self.memory.add_local(array.shape) if may_be_blank else self.memory.copied(array)

    def variable(self, shape: Shape) -> Array:
        self.memory.check_size(shape)
        return Array(shape, self.body.new_values(shape.dtype, shape.size))

    def assign(self, variables: Sequence[Array], values: Sequence[Array]) -> None:
        """Sets variables, and arrays in memory, all at once."""
        memory = self.memory
        targets: Elements = []
        sources: Elements = []
        stores = []
        for variable, value in zip(variables, values):
            if variable.place is None:
                targets += variable.elements or ()
                sources += memory.elements(value)
            elif value.place != variable.place:
                stores.append((variable, memory.elements(value)))
        for variable, elements in stores:
            memory.write(variable, elements, variable.shape.dims, ())
        if targets:
            self.body.assign(targets, sources)

    def inline(self, region: Region, arguments: Sequence[int]) -> Elements:
        """Writes out a region from scalars to scalars."""
        scalars = [Array(each.shape, [x]) for each, x in zip(region.parameters, arguments)]
        return [self.memory.elements(result)[0] for result in self.region(region, scalars)]

    def combiner(self, computation: Computation) -> Callable[[list[Elements]], list[Elements]]:
        """Applies a computation on scalars to many sets of them, side by side."""
        opcode = simple_combiner(computation)
        if opcode == "second":
            return lambda operands: operands[1:]
        if opcode in ops.ELEMENTWISE:
            op, dtype = ops.ELEMENTWISE[opcode], computation.root.shape.dtype
            return lambda operands: [self.apply(op, dtype, *operands)]
        return partial(self._combine, flatten(computation))

    def _combine(self, region: Region, operands: list[Elements]) -> list[Elements]:
        if not all(
            each.shape.size == 1 and (each.op.is_elementwise or type(each.op) is ops.Constant)
            for each in region.instructions
        ):
            return [*map(list, zip(*[self.inline(region, each) for each in zip(*operands)]))]
        lanes = dict(zip(region.parameters, operands))
        for each in region.instructions:
            if type(each.op) is ops.Constant:
                lanes[each] = self.body.constant_array(each.op.value) * len(operands[0])
            else:
                dtype = each.operands[-1].shape.dtype
                lanes[each] = self.apply(each.op, dtype, *[lanes[x] for x in each.operands])
        return [lanes[result] for result in region.results]

    def _literal(self, literal: Instruction) -> Array:
        if type(literal.op) is ops.Constant:
            return _constant(self, literal.op, literal)
        return self.memory.view(literal.op, self.values[literal.operands[0]], literal.shape)

    def table(self, value: Instruction) -> Array:
        """The value with a place in memory. A constant needs no copy."""
        array = self.values[value]
        if array.place is None and type(value.op) is ops.Constant:
            array.place = self.memory.add_constant(value.shape, value.op.value).place
        return self.memory.in_memory(array)


def _constant(t: Translator, op: ops.Constant, each: Instruction) -> Array:
    if each.shape.size > LARGEST_LITERAL:
        return t.memory.add_constant(each.shape, op.value)
    return Array(each.shape, t.body.constant_array(op.value))


_HANDLERS: dict[type[Op], Callable[[Translator, Any, Instruction], Any]] = {
    ops.Concatenate: layouts.concatenate,
    ops.Constant: _constant,
    ops.Dot: products.dot,
    ops.DynamicSlice: slices.dynamic_slice,
    ops.DynamicUpdateSlice: slices.dynamic_update_slice,
    ops.Gather: indexing.gather,
    ops.GetTupleElement: lambda t, op, each: t.values[each.operands[0]][op.index],
    ops.Iota: layouts.iota,
    ops.Pad: layouts.pad,
    ops.Reduce: reductions.reduce,
    ops.Scatter: indexing.scatter,
    ops.TriangularSolve: products.triangular_solve,
    FindExtreme: reductions.find_extreme,
    Fold: reductions.fold,
    Loop: control.loop,
    Switch: control.switch,
}
