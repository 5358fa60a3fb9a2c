"""Joins a product with the fusion after it, which then runs on each block while that is in cache.

The fusion's first few cheap ops become *stages*, which a kernel applies to sums in its registers.
What is left becomes the *tail* if it can start at any element, and otherwise stays a step.
"""

from collections.abc import Callable, Collection, Sequence
from math import copysign, inf, isnan, prod
from typing import NamedTuple

import numpy as np

from hlite.ir import F32, Instruction, Op
from hlite.lower.steps import Fusion, Kernel, Node, Step, new_node
from hlite.lower.traffic import Traffic
from hlite.lower.views import Buffer, View

_LEAST_ELEMENTS = 1024
_MOST_STAGES = 6  # `kMostStages` in cpp/kernels/contraction/stages.h.
_SHORTEST_RUN = 8


class Stage(NamedTuple):
    """An add, subtract or multiply by `operand[position // repeats % operand.size]`, or a clamp.

    A clamp's operand is its two bounds.
    """

    opcode: str
    operand: View
    repeats: int = 1


class Finished(Kernel):
    """`product`, then `stages` on its output in place, and then `tail`, which reads that output."""

    __slots__ = ("product", "stages", "tail")

    def __init__(
        self,
        product: Kernel,
        stages: Sequence[Stage],
        tail: Fusion | None,
        origins: Sequence[Instruction],
    ) -> None:
        (sums,) = product.outputs
        inputs, outputs = [*product.inputs, *[stage.operand for stage in stages]], [sums]
        if tail is not None:
            inputs += [view for view in tail.inputs if view.buffer is not sums.buffer]
            outputs += [view for view in tail.outputs if view.buffer is not sums.buffer]
        super().__init__(product.op, inputs, outputs, origins)
        self.product = product
        self.stages = stages
        self.tail = tail


def join_epilogues(
    steps: list[Step],
    takes_epilogue: Callable[[Op], bool],
    kept: Collection[Buffer],
    reusable: Collection[Buffer],
) -> list[Step]:
    """`kept` buffers are read after the steps. A fusion could overwrite the `reusable` ones.

    A product cannot, so a fusion that reads one of those stays a step, and saves the memory.
    """
    products = {
        step.outputs[0].buffer: (position, step)
        for position, step in enumerate(steps)
        if type(step) is Kernel
        and takes_epilogue(step.op)
        and step.outputs[0].size >= _LEAST_ELEMENTS
    }
    if not products:
        return steps
    traffic = Traffic(steps)
    placed: list[list[Step]] = [[step] for step in steps]
    for buffer, (position, product) in products.items():
        if not traffic.readers[buffer] or not traffic.can_wait(position):
            continue
        first_reader, *others = traffic.readers[buffer]
        fusion = placed[first_reader][-1] if placed[first_reader] else None
        if type(fusion) is not Fusion or not _can_join(product, fusion, reusable):
            continue
        if any(view.buffer is buffer for step in placed[first_reader][:-1] for view in step.inputs):
            continue  # It has become the operand of another product's stage.
        if joined := _join(product, fusion, is_only_reader=not others and buffer not in kept):
            placed[position], placed[first_reader][-1:] = [], joined
    return [step for place in placed for step in place]


def _can_join(product: Kernel, fusion: Fusion, reusable: Collection[Buffer]) -> bool:
    (sums,) = product.outputs
    reads = [view for view in fusion.inputs if view.buffer is sums.buffer]
    written = {view.buffer for view in fusion.outputs}
    return (
        len(reads) == 1
        and reads[0].is_whole
        and reads[0].dtype == sums.dtype
        and prod(fusion.geometry) == sums.size
        and not any(x.buffer in reusable and x.size == sums.size for x in fusion.inputs)
        and written.isdisjoint([view.buffer for view in (*product.inputs, *fusion.inputs)])
    )


def _join(product: Kernel, fusion: Fusion, is_only_reader: bool) -> Sequence[Step]:
    """The steps that take the place of both, if there is anything to gain."""
    (sums,) = product.outputs
    last = next(
        index
        for index, node in enumerate(fusion.nodes)
        if node.op is None and fusion.inputs[node.operands[0]].buffer is sums.buffer
    )
    stages: list[Stage] = []
    if is_only_reader and sums.dtype == F32:
        stages, last = _leading_stages(fusion, last)
    if not stages and fusion.geometry.slab != 1:
        return ()
    outputs = [*zip(fusion.roots, fusion.outputs)]
    finished = [each for each in outputs if each[0] == last and each[1].is_whole and stages]
    if finished:
        outputs.remove(finished[0])
        sums = sums.in_buffer(finished[0][1].buffer)
    rest = _remainder(fusion, last, sums, outputs) if outputs else None
    if rest is not None and not _starts_anywhere(rest):
        if not stages:
            return ()
        product = Kernel(product.op, product.inputs, [sums], product.origins)
        return Finished(product, _merged(stages), None, product.origins), rest
    alike = [view for _, view in outputs if view.is_whole and view.dtype == sums.dtype]
    if alike and is_only_reader and not finished:
        assert rest is not None
        first, sums = sums, sums.in_buffer(alike[0].buffer)
        rest.inputs = [sums if view is first else view for view in rest.inputs]
    product = Kernel(product.op, product.inputs, [sums], product.origins)
    return (Finished(product, _merged(stages), rest, [*product.origins, *fusion.origins]),)


def _leading_stages(fusion: Fusion, value: int) -> tuple[list[Stage], int]:
    """The stages along the chain of only uses from the node `value`, and the node they end at."""
    users: dict[int, int | None] = dict.fromkeys(fusion.roots)  # None unless there is just one.
    for index, (op, operands, _, _) in enumerate(fusion.nodes):
        for operand in () if op is None else operands:
            users[operand] = None if operand in users else index
    stages: list[Stage] = []
    while len(stages) < _MOST_STAGES and (user := users.get(value)) is not None:
        if (stage := _stage(fusion, fusion.nodes[user], value)) is None:
            break
        stages.append(stage)
        value = user
    return stages, value


def _stage(fusion: Fusion, node: Node, value: int) -> Stage | None:
    """`node` as a stage on the node `value`, if all its other operands are loaded."""
    assert node.op is not None
    others = [fusion.nodes[operand] for operand in node.operands if operand != value]
    if not others or any(other.op is not None for other in others):
        return None
    views = [fusion.inputs[other.operands[0]].collapsed() for other in others]
    opcode, position = node.op.opcode, node.operands.index(value)
    if opcode in ("add", "multiply") or (opcode, position) == ("subtract", 0):
        return _arithmetic(opcode, views[0])
    if opcode == "maximum":
        return _clamp(_number(views[0]), inf)
    if opcode == "minimum":
        return _clamp(-inf, _number(views[0]))
    return _clamp(*map(_number, views)) if (opcode, position) == ("clamp", 1) else None


def _arithmetic(opcode: str, view: View) -> Stage | None:
    """The collapsed `view` must be one dense run, which may be repeated inside and outside."""
    if not any(view.strides):
        return Stage(opcode, view.with_axes((1,), (1,)), view.size)
    if [stride for stride in view.strides if stride] != [1] or view.dims[-1] < _SHORTEST_RUN:
        return None
    axis = view.strides.index(1)
    return Stage(opcode, view.with_axes((view.dims[axis],), (1,)), prod(view.dims[axis + 1 :]))


def _number(view: View) -> float:
    """The one value of a constant view, or else NaN."""
    if view.buffer.constant is None or view.shift is not None or any(view.strides):
        return float("nan")
    return float(np.frombuffer(view.buffer.constant, np.float32, 1, view.offset)[0])


def _clamp(low: float, high: float) -> Stage | None:
    """With these bounds, the processor's own minimum and maximum give IEEE's results."""
    if isnan(low) or isnan(high) or high == 0 or (low == 0 and copysign(1, low) < 0):
        return None
    bounds = np.array([low, high], np.float32)
    return Stage("clamp", View(Buffer(bounds.nbytes, constant=bounds), F32, (2,), (1,)))


def _merged(stages: Sequence[Stage]) -> list[Stage]:
    """A maximum and the minimum after it are one clamp."""
    merged: list[Stage] = []
    for stage in stages:
        if merged and merged[-1].opcode == stage.opcode == "clamp":
            (low, old_high), (new_low, high) = (_bounds(each) for each in (merged[-1], stage))
            if old_high == inf and new_low == -inf and (both := _clamp(low, high)):
                merged[-1] = both
                continue
        merged.append(stage)
    return merged


def _bounds(clamp: Stage) -> list[float]:
    assert clamp.operand.buffer.constant is not None
    return clamp.operand.buffer.constant.tolist()


def _remainder(
    fusion: Fusion, given: int, view: View, outputs: Sequence[tuple[int, View]]
) -> Fusion:
    """The part of `fusion` that the `outputs` need, where the node `given` is read from `view`."""
    needed = {root for root, _ in outputs}
    for index in range(max(needed), -1, -1):
        if index in needed and index != given and (node := fusion.nodes[index]).op is not None:
            needed.update(node.operands)
    places = {old: new for new, old in enumerate(sorted(needed))}
    nodes: list[Node] = []
    inputs: list[View] = []
    for index in places:
        op, operands, dtype, is_folded = fusion.nodes[index]
        if index == given or op is None:
            nodes.append(new_node((None, (len(inputs),), dtype, is_folded)))
            inputs.append(view if index == given else fusion.inputs[operands[0]])
        else:
            nodes.append(new_node((op, tuple(map(places.__getitem__, operands)), dtype, is_folded)))
    roots, targets = [places[root] for root, _ in outputs], [target for _, target in outputs]
    return Fusion(fusion.geometry, nodes, roots, inputs, targets, fusion.origins)


def _starts_anywhere(fusion: Fusion) -> bool:
    return (
        fusion.geometry.slab == 1
        and all(op is None or op.is_elementwise for op, _, _, _ in fusion.nodes)
        and all(not any(view.strides) or view.is_contiguous for view in fusion.inputs)
        and all(view.is_contiguous for view in fusion.outputs)
    )
