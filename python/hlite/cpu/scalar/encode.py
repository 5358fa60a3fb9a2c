"""A body as a record of the plan."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

from hlite.kernel.body import Assign, Block, Body, Branch, Call, Repeat, Window, Write
from hlite.kernel.primitives import Primitive
from hlite.lower.views import View
from hlite.plan.schema import Step, scalar

StepEncoder = Callable[[Any], list[Step]]
"""Encodes the steps of a `Call`."""

_TWO_WORDS = struct.Struct("<qq")


def encode_body(
    body: Body,
    inputs: Sequence[View] = (),
    outputs: Sequence[View] = (),
    encode_steps: StepEncoder | None = None,
) -> scalar.ScalarCode:
    """`inputs` and `outputs` replace the body's stand-ins. Its further inputs are constants."""
    inputs = (*inputs, *body.inputs[len(inputs) :])
    encoder = _Encoder(body, (*inputs, *outputs, *body.locals), encode_steps)
    encoder.block(body.statements)
    constants = [
        scalar.Constant(value, len(bits), *_TWO_WORDS.unpack(bits.ljust(_TWO_WORDS.size, b"\0")))
        for value, bits in body.constants.items()
    ]
    variables = [
        scalar.Variables(body.dtypes[run.start], run.start, len(run))
        for run in body.runs
        if not encoder.assigned.isdisjoint(run)
    ]
    local_bytes = [local.buffer.size for local in body.locals]
    return scalar.ScalarCode(
        len(body.dtypes), constants, variables, inputs, outputs, local_bytes, encoder.statements
    )


class _Encoder:
    def __init__(self, body: Body, views: Sequence[View], encode_steps: StepEncoder | None) -> None:
        self.statements: list[Any] = []
        self.assigned: set[int] = set()
        self._encode_steps = encode_steps
        self._views = views
        stand_ins = (*body.inputs, *body.outputs, *body.locals)
        self._arrays = {stand_in.buffer: number for number, stand_in in enumerate(stand_ins)}

    def block(self, block: Block) -> int:
        """Gives the number of statements that it became."""
        statements = self.statements
        first = len(statements)
        for op, outputs, inputs in block:
            kind = type(op)
            if kind is Primitive:
                statements.append(scalar.Compute(op.name, outputs[0], len(outputs), inputs))
            elif kind is Assign:
                self.assigned.update(outputs)
                statements.append(scalar.Assign(outputs, inputs))
            elif kind is Branch or kind is Repeat:
                owner = len(statements)
                statements.append(None)
                lengths = list(map(self.block, op.blocks))
                statements[owner] = (
                    scalar.Choose(inputs[0], lengths)
                    if kind is Branch
                    else scalar.Iterate(inputs[0], *lengths)
                )
            elif kind is Call:
                assert self._encode_steps is not None
                statements.append(scalar.Call(self._encode_steps(op.steps)))
            else:
                statements.append(self._access(op, outputs, inputs))
        return len(statements) - first

    def _access(
        self, window: Window, outputs: Sequence[int], inputs: Sequence[int]
    ) -> scalar.Access:
        array, is_write = self._arrays[window.array], type(window) is Write
        view, first = self._views[array], window.positions[0]
        starts = []
        for index, (limit, stride) in zip(inputs, window.starts):
            here, moved = _offsets(view, (first, first + stride))
            starts.append(scalar.Start(index, limit, moved - here))
        values = inputs[len(starts) :] if is_write else outputs
        offsets = _offsets(view, window.positions)
        return scalar.Access(
            is_write, array, window.dtype, window.has_wide_starts, starts, values, offsets
        )


def _offsets(view: View, positions: Sequence[int]) -> list[int]:
    """The bytes from a view's first element to those at positions in C order."""
    offsets = [0] * len(positions)
    span, step, width = 1, 0, view.dtype.itemsize
    # Each axis adds what its stride differs by from that of carrying on along the axis within.
    for dim, stride in zip(reversed(view.dims), reversed(view.strides)):
        if dim != 1:
            if jump := (stride - step) * width:
                offsets = [offset + at // span * jump for offset, at in zip(offsets, positions)]
            span, step = span * dim, stride * dim
    return offsets
