"""Encodes `Blocks`, whose body becomes a plan of its own."""

from hlite.cpu.kernels.registry import encoder
from hlite.cpu.plan import LOWERING, encode
from hlite.ir import U8
from hlite.ir.blocks import Axes, Blocks
from hlite.lower.schedule import make_schedule
from hlite.lower.steps import Kernel
from hlite.lower.views import Buffer, View
from hlite.plan.schema import blocks


@encoder(Blocks)
def encode_blocks(op: Blocks, step: Kernel) -> blocks.Blocks:
    starts = (*op.lengths[:-1], op.lengths[-1] - op.run + 1)
    inputs, parameters = [], []
    for position, (view, axes) in enumerate(zip(step.inputs, op.operand_axes)):
        dims = Blocks.block_dims(view.dims, axes, op.run)
        reaches = [(size - 1) * stride for size, stride in zip(dims, view.strides)]
        lowest, span = sum([min(x, 0) for x in reaches]), 1 + sum(map(abs, reaches))
        inputs.append(view.with_axes((*starts, span), (*_strides(view, axes), 1), lowest))
        width = view.dtype.itemsize
        buffer = Buffer(span * width, argument=position)
        parameters.append(View(buffer, view.dtype, dims, view.strides, -lowest * width))
    schedule = make_schedule(op.body, LOWERING, arguments=parameters)
    stretches = [View(x.buffer, x.dtype, y.dims[-1:], (1,)) for x, y in zip(parameters, inputs)]
    plan = encode(schedule._replace(arguments=stretches), {})
    constants = [View(Buffer(x.nbytes, constant=x), U8, (x.nbytes,), (1,)) for x in plan.constants]
    outputs = [
        view.transposed(Blocks.stored_order(axes, len(view.dims)))
        for view, axes in zip(step.outputs, op.result_axes)
    ]
    widest = max([each.shape.size for each in op.body.instructions if not each.op.is_view])
    body = blocks.InnerPlan(plan.words.tolist(), constants)
    return blocks.Blocks(op.lengths, op.run, widest, inputs, outputs, body)


def _strides(view: View, axes: Axes) -> list[int]:
    return [0 if axis is None else view.strides[axis] for axis in axes]
