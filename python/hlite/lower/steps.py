"""The steps of a schedule. Each says which views it reads and writes, and where it came from."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from hlite.ir import DType, Instruction, Op
from hlite.ir.ops.internal import LookUp
from hlite.lower.pieces import Assemble
from hlite.lower.views import Buffer, View


class Step:
    """`origins` are the instructions of the module whose work the step does."""

    __slots__ = ("inputs", "origins", "outputs")

    def __init__(
        self, inputs: Sequence[View], outputs: Sequence[View], origins: Sequence[Instruction]
    ) -> None:
        self.inputs = inputs
        self.outputs = outputs
        self.origins = origins

    @property
    def blocks(self) -> Sequence[list["Step"]]:
        """The lists of steps that this one runs."""
        return ()


def origins_of(values: Iterable[Instruction]) -> list[Instruction]:
    return [each.origin for each in values if each.origin is not None]


def accesses(step: Step) -> tuple[set[Buffer], set[Buffer]]:
    """The buffers that a step reads and those that it writes, in its blocks too."""
    reads, writes = set(), set()
    for view in step.outputs:
        writes.add(view.buffer)
        if view.shift is not None:
            reads.add(view.shift.buffer)
    for view in step.inputs:
        reads.add(view.buffer)
        if view.shift is not None:
            reads.add(view.shift.buffer)
    for block in step.blocks:
        for inner in block:
            inner_reads, inner_writes = accesses(inner)
            reads |= inner_reads
            writes |= inner_writes
    return reads, writes


class Copy(Step):
    """One input to one output of the same dimensions."""

    __slots__ = ()


def is_whole_copy(step: Step) -> bool:
    """Whether the step copies all of one buffer to all of another, so that they might be one."""
    return type(step) is Copy and step.inputs[0].is_whole and step.outputs[0].is_whole


class Kernel(Step):
    """An op with a kernel of its own. Inputs have any strides; outputs are whole buffers.

    The inputs are the op's operands, and no output overlaps one. A scatter or a `Run` updates in
    place: its outputs start as copies of its first operands, and only the others are inputs.
    If `is_as_written`, the op's computations must run, even where a device knows what they do.
    """

    __slots__ = ("is_as_written", "op")

    def __init__(
        self,
        op: Op,
        inputs: Sequence[View],
        outputs: Sequence[View],
        origins: Sequence[Instruction],
        is_as_written: bool = False,
    ) -> None:
        self.inputs, self.outputs, self.origins = inputs, outputs, origins
        self.op = op
        self.is_as_written = is_as_written


class Start(NamedTuple):
    """How one start index moves a view: it is clamped to [lowest, highest], and scaled."""

    lowest: int
    highest: int
    stride_bytes: int


class Locate(Step):
    """Computes a view's shift as a sum. Each input is an integer scalar, and has a `Start`."""

    __slots__ = ("starts",)

    def __init__(
        self,
        indices: Sequence[View],
        starts: Sequence[Start],
        shift: View,
        origins: Sequence[Instruction],
    ) -> None:
        super().__init__(indices, (shift,), origins)
        self.starts = starts


class Geometry(NamedTuple):
    """A fusion's elements in C order: [outer, folded, inner]. Folding leaves [outer, inner]."""

    outer: int
    folded: int
    inner: int

    @property
    def slab(self) -> int:
        return self.folded * self.inner


class Node(NamedTuple):
    """One value of a fusion: `op` on earlier nodes or, where `op` is None, the load of an input.

    `op` is elementwise, an `Iota` of rank 1, a `Fold`, or a `Broadcast`, which
    repeats a folded value along the folded axis. A load's one operand is the input's position.
    It may also be an `Assemble` of loads, or a `LookUp` in a load. Those inputs have any size.
    """

    op: Op | None
    operands: tuple[int, ...]
    dtype: DType
    is_folded: bool


new_node: Callable[[tuple[Op | None, tuple[int, ...], DType, bool]], Node]
new_node = partial(tuple.__new__, Node)
"""Takes the fields as one tuple, and is twice as fast as `Node`."""


class Fusion(Step):
    """An expression graph over one `Geometry`; output i is node `roots[i]`.

    Dimensions mean nothing here: a view is the sequence of its elements in C order. An output may
    be the very same memory as an input, element for element.
    """

    __slots__ = ("geometry", "nodes", "roots")

    def __init__(
        self,
        geometry: Geometry,
        nodes: Sequence[Node],
        roots: Sequence[int],
        inputs: Sequence[View],
        outputs: Sequence[View],
        origins: Sequence[Instruction],
    ) -> None:
        self.inputs, self.outputs, self.origins = inputs, outputs, origins
        self.geometry = geometry
        self.nodes = nodes
        self.roots = roots

    def inputs_out_of_step(self) -> set[int]:
        """The positions of pieces and tables, which are not read in the fusion's order."""
        loads: list[int] = []
        for op, operands, _, _ in self.nodes:
            if type(op) is Assemble or type(op) is LookUp:
                loads += operands if type(op) is Assemble else operands[:1]
        return {self.nodes[load].operands[0] for load in loads}


class While(Step):
    """Runs `body` `trip_count` times or, if that is None, while `condition` makes its input true.

    The outputs are the loop's state, set before it starts.
    """

    __slots__ = ("body", "condition", "trip_count")

    def __init__(
        self,
        condition: list[Step],
        predicate: View | None,
        body: list[Step],
        trip_count: int | None,
        state: Sequence[View],
        origins: Sequence[Instruction],
    ) -> None:
        super().__init__(() if predicate is None else (predicate,), state, origins)
        self.condition = condition
        self.body = body
        self.trip_count = trip_count

    @property
    def blocks(self) -> Sequence[list[Step]]:
        return (self.condition, self.body)


class Branch(Step):
    """Runs the branch that its input names, or the last.

    A branch writes all the outputs, but for those that were set before it starts.
    """

    __slots__ = ("branches",)

    def __init__(
        self,
        index: View,
        branches: Sequence[list[Step]],
        outputs: Sequence[View],
        origins: Sequence[Instruction],
    ) -> None:
        super().__init__((index,), outputs, origins)
        self.branches = branches

    @property
    def blocks(self) -> Sequence[list[Step]]:
        return self.branches


class Schedule(NamedTuple):
    """A whole program. Arguments and results are whole buffers, with tuples flattened."""

    steps: list[Step]
    arguments: list[View]
    results: list[View]
    arena_bytes: int
