"""Encodes a run of small ops as one scalar program."""

from hlite.cpu.kernels.registry import encoder
from hlite.cpu.scalar.encode import encode_body
from hlite.cpu.scalar.machine import machine_for
from hlite.kernel.scalar.programs import translate_run
from hlite.kernel.scalar.translator import Translator
from hlite.lower.runs import Run
from hlite.lower.steps import Kernel
from hlite.plan.schema import scalar


@encoder(Run)
def encode_run(op: Run, step: Kernel) -> scalar.ScalarLoop:
    body = translate_run(Translator(machine_for(op.most_elements), op.repeats), op)
    return scalar.ScalarLoop(encode_body(body, step.inputs, step.outputs))
