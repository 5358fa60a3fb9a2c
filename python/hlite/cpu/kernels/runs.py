"""Encodes a run of small ops as one scalar program."""

from hlite.cpu.kernels.registry import encoder, find_encoder
from hlite.cpu.scalar.encode import encode_body
from hlite.cpu.scalar.machine import machine_for
from hlite.ir import Instruction
from hlite.kernel.body import Body
from hlite.kernel.scalar.programs import translate_run
from hlite.kernel.scalar.translator import Translator
from hlite.lower.runs import Run, handed_over
from hlite.lower.steps import Kernel, origins_of
from hlite.plan.schema import Step, scalar


@encoder(Run)
def encode_run(op: Run, step: Kernel) -> scalar.ScalarLoop:
    body = translate_run(Translator(machine_for(op.most_elements), op.repeats), op)
    return program_record(op, body, step)


def program_record(run: Run, body: Body, step: Kernel) -> scalar.ScalarLoop:
    remaining, kernels = list(step.outputs), {}
    for call in reversed(run.calls):
        views, count = [remaining.pop() for _ in handed_over(call)][::-1], len(call.operands)
        kernels[call] = Kernel(call.op, views[:count], views[count:], origins_of([call]))

    def encode_call(call: Instruction) -> list[Step]:
        encode = find_encoder(call.op)
        assert encode is not None
        return [encode(call.op, kernels[call])]

    return scalar.ScalarLoop(encode_body(body, step.inputs, step.outputs, encode_call))
