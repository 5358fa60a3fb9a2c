"""Encodes a while loop that runs as one scalar program."""

from hlite.cpu.kernels.registry import encoder
from hlite.cpu.scalar.encode import encode_body
from hlite.cpu.scalar.loops import ScalarLoop
from hlite.lower.steps import Kernel
from hlite.plan.schema import scalar


@encoder(ScalarLoop)
def encode_loop(op: ScalarLoop, step: Kernel) -> scalar.ScalarLoop:
    return scalar.ScalarLoop(encode_body(op.body, step.inputs, step.outputs))
