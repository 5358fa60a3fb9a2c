"""The loop-body IR: what a fusion does to one element, and what a scalar program does.

A value is a number, and holds one element. Its type says how it was made; a statement may read its
bits as any other type of that width. A value is set once, but for a variable, which `Assign` sets.
Control is structured, and no value but a variable is used outside the block that sets it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from hlite.ir import DType, Op
from hlite.ir.ops.internal import Fold
from hlite.kernel.primitives import Primitive, bits_type
from hlite.kernel.recipes import Application, recipe
from hlite.lower.views import Buffer, View


class Statement(NamedTuple):
    """`op` is a `Primitive`, or one of the classes below.

    A primitive may have many outputs, which are consecutive. Its inputs are then as many values for
    each operand in turn.
    """

    op: Any
    outputs: Sequence[int]
    inputs: Sequence[int]


Block = list[Statement]

_new_tuple = tuple.__new__  # Three times as fast as a named tuple's own constructor.


class Assign(NamedTuple):
    """Sets each output to its input, all at once."""


class Branch(NamedTuple):
    """Runs the block that its input, a pred or an s32, names, or else the last."""

    blocks: Sequence[Block]


class Repeat(NamedTuple):
    """Runs its one block, and again for as long as that leaves its input true."""

    blocks: Sequence[Block]


class Call(NamedTuple):
    """Runs steps of the plan, which may read and write the body's inputs and outputs."""

    steps: Any


class Window(NamedTuple):
    """Elements of a dense array, by their positions in it while every start index is zero.

    A start is a (limit, stride) pair. The statement's first inputs are the indices, s32 or else
    s64, which are clamped to between zero and their limits.
    """

    array: Buffer
    dtype: DType
    positions: Sequence[int]
    starts: Sequence[tuple[int, int]]
    has_wide_starts: bool


class Read(Window):
    """Its outputs are the elements."""


class Write(Window):
    """Its last inputs are the elements."""


class Load(NamedTuple):
    """In a fusion, this element of an input."""

    position: int


class Index(NamedTuple):
    """In a fusion, this element's number."""


class Total(NamedTuple):
    """In a fusion, folds its first input, of type `dtype`. The second is where totals start."""

    fold: Fold
    dtype: DType


class Spread(NamedTuple):
    """In a fusion, repeats a folded value along the folded axis."""


Shortcut = Callable[["Body", Primitive, Sequence[int]], int | None]
"""Gives a primitive's result in some better way, or None."""


class Body:
    """Statements, and the means to add more. Equal constants, and equal work, are one value.

    The arrays are dense stand-ins. The step that runs the body says where they really are.
    """

    def __init__(self, shortcuts: Mapping[Primitive, Shortcut] | None = None) -> None:
        self.statements: Block = []
        self.dtypes: list[DType] = []
        self.constants: dict[int, bytes] = {}
        self.runs: list[range] = []  # What each `new_values` gave.
        self.inputs: list[View] = []
        self.outputs: list[View] = []
        self.locals: list[View] = []
        self._shortcuts = shortcuts or {}
        self._block = self.statements
        self._by_bits: dict[bytes, int] = {}
        # Primitives since the last assignment or turn of control: by what they are, and by result.
        self._computed: dict[tuple[Primitive, tuple[int, ...]], int] = {}
        self._definitions: dict[int, tuple[Primitive, tuple[int, ...]]] = {}

    def new_values(self, dtype: DType, count: int = 1) -> list[int]:
        """Variables that are made together may share vector registers."""
        self.runs.append(self._next_values(dtype, count))
        return list(self.runs[-1])

    def _next_values(self, dtype: DType, count: int) -> range:
        self.dtypes += [dtype] * count
        return range(len(self.dtypes) - count, len(self.dtypes))

    def add(self, op: object, outputs: Sequence[int], inputs: Sequence[int]) -> None:
        self._block.append(Statement(op, outputs, inputs))

    def define(self, op: object, dtype: DType, inputs: Sequence[int] = ()) -> int:
        """Adds a statement with one result."""
        value = len(self.dtypes)
        self.dtypes.append(dtype)
        self._block.append(_new_tuple(Statement, (op, (value,), inputs)))
        return value

    def constant(self, bits: bytes) -> int:
        value = self._by_bits.get(bits)
        if value is None:
            value = self._by_bits[bits] = len(self.dtypes)
            self.dtypes.append(bits_type(len(bits)))
            self.constants[value] = bits
        return value

    def constant_array(self, array: np.ndarray) -> list[int]:
        bits, width = array.tobytes(), array.itemsize
        return [self.constant(bits[start : start + width]) for start in range(0, len(bits), width)]

    def integer(self, number: int, dtype: DType) -> int:
        """The constant that has the low bits of `number`."""
        return self.constant((number % (1 << dtype.bits)).to_bytes(dtype.itemsize, "little"))

    def known_integer(self, value: int, dtype: DType) -> int | None:
        if value not in self.constants:
            return None
        lowest = dtype.integer_range[0]
        return (int.from_bytes(self.constants[value], "little") - lowest) % 2**dtype.bits + lowest

    def compute(self, primitive: Primitive, operands: tuple[int, ...]) -> int:
        shortcut = self._shortcuts.get(primitive)
        if shortcut and (result := shortcut(self, primitive, operands)) is not None:
            return result
        key = (primitive, operands)
        result = self._computed.get(key)
        if result is None:
            result = self._computed[key] = self.define(primitive, primitive.result, operands)
            self._definitions[result] = key
        return result

    def compute_all(self, primitive: Primitive, operands: Sequence[list[int]]) -> list[int]:
        """Computes every element of a result in one statement."""
        count = len(operands[0])
        if count == 0:
            return []
        for operand in operands:
            if operand[0] != operand[-1] or operand.count(operand[0]) != count:
                break
        else:
            return [self.compute(primitive, tuple([operand[0] for operand in operands]))] * count
        results = list(self._next_values(primitive.result, count))
        inputs: list[int] = []
        for operand in operands:
            inputs += operand
        self._block.append(_new_tuple(Statement, (primitive, results[:], inputs)))
        return results

    def definition(self, value: int) -> tuple[Primitive | None, tuple[int, ...]]:
        """A primitive and its operands that would still give this value, or blanks."""
        return self._definitions.get(value, (None, ()))

    def follow(self, applications: Sequence[Application], operands: Sequence[int]) -> int:
        """Applies a recipe."""
        result, values = operands[0], list(operands)
        for primitive, sources in applications:
            inputs = []
            for x in sources:
                inputs.append(values[x] if isinstance(x, int) else self.constant(x.tobytes()))
            result = self.compute(primitive, tuple(inputs))
            values.append(result)
        return result

    def follow_all(
        self, applications: Sequence[Application], operands: Sequence[list[int]]
    ) -> list[int]:
        """Applies a recipe to every element."""
        result, values = operands[0], list(operands)
        for primitive, sources in applications:
            inputs = [
                values[x] if isinstance(x, int) else [self.constant(x.tobytes())] * len(result)
                for x in sources
            ]
            result = self.compute_all(primitive, inputs)
            values.append(result)
        return result

    def apply(self, op: Op, dtype: DType, *operands: int) -> int:
        """Applies an elementwise op whose last operand has the type `dtype`."""
        return self.follow(recipe(op, dtype), operands)

    def assign(self, variables: Sequence[int], values: Sequence[int]) -> None:
        self.add(Assign(), variables, values)
        self._forget()

    def call(self, steps: object) -> None:
        self.add(Call(steps), (), ())

    def branch(self, selector: int, count: int) -> list[Block]:
        """Adds a `Branch`, and gives its blocks to be filled."""
        blocks: list[Block] = [[] for _ in range(count)]
        self.add(Branch(blocks), (), (selector,))
        return blocks

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        """Meanwhile, statements go to `block`."""
        outer, self._block = self._block, block
        self._forget()
        yield
        self._block = outer
        self._forget()

    def _forget(self) -> None:
        self._computed, self._definitions = {}, {}


class Function(NamedTuple):
    """A body from scalars to scalars."""

    body: Body
    parameters: Sequence[int]
    results: Sequence[int]


def walk(block: Block) -> Iterator[Statement]:
    """Every statement, those of nested blocks too, in no particular order."""
    pending = [block]
    while pending:
        for statement in pending.pop():
            yield statement
            if type(statement.op) in (Branch, Repeat):
                pending += statement.op.blocks
