"""Finds the steps that differ from an earlier one only in their buffers, as a model's layers do."""

from collections.abc import Callable, Hashable, Sequence

from hlite.lower.epilogues import Finished
from hlite.lower.steps import Fusion, Kernel, Step
from hlite.lower.views import Buffer, View
from hlite.plan import schema
from hlite.plan.writer import Again

FEWEST_STEPS = 12
"""Looking for repeats among fewer would cost more than it saves."""

_LARGEST_READ_BYTES = 64
_KERNELS = frozenset({"convolution", "dot", "weighted-convolution", "weighted-dot"})


def encode_once(steps: Sequence[Step], encode: Callable[[Step], schema.Step]) -> list[schema.Step]:
    """`encode` may look at a step's layouts, and at which of its buffers are the same or constant.

    Of a constant's values it may read only those of a tiny one, or one that a view repeats.
    """
    earlier: dict[Hashable, tuple[schema.Step, Sequence[View]]] = {}
    records = []
    for step in steps:
        work, views = _parts(step)
        if work is None or (layouts := _layouts(views)) is None:
            records.append(encode(step))
        elif (found := earlier.get((work, layouts))) is None:
            records.append(encode(step))
            earlier[work, layouts] = records[-1], views
        else:
            buffers = {old.buffer: new.buffer for old, new in zip(found[1], views)}
            records.append(Again(found[0], buffers))
    return records


def _parts(step: Step) -> tuple[Hashable, Sequence[View]]:
    """What a step does, if that is worth comparing, and all of its views."""
    views: Sequence[View] = [*step.inputs, *step.outputs]
    if type(step) is Fusion:
        return (step.geometry, *step.nodes, tuple(step.roots)), views
    if type(step) is Kernel and step.op.opcode in _KERNELS:
        return step.op.lookup_key, views
    if type(step) is not Finished:
        return None, ()
    product, views = _parts(step.product)
    tail, tail_views = (None, ()) if step.tail is None else _parts(step.tail)
    work = product, tail, *[(stage.opcode, stage.repeats) for stage in step.stages]
    return product and work, [*views, *[stage.operand for stage in step.stages], *tail_views]


def _layouts(views: Sequence[View]) -> Hashable:
    """None where a view's place is found at run time."""
    buffers: dict[Buffer, int] = {}
    homes: dict[Buffer, int] = {}
    layouts = []
    for position, view in enumerate(views):
        buffer, dtype, dims, strides, offset, shift = view
        if shift is not None:
            return None
        contents: Hashable
        if buffer.constant is None:
            contents = homes.setdefault(buffer.home, position)
        elif buffer.size <= _LARGEST_READ_BYTES:
            contents = buffer.constant.tobytes()
        else:
            contents = None if any(view.collapsed().strides) else buffer
        same = buffers.setdefault(buffer, position)
        layouts.append((dtype, dims, strides, offset, buffer.size, same, contents))
    return tuple(layouts)
