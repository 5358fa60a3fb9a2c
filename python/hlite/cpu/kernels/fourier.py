"""Encodes Fourier transforms for cpp/kernels/fft."""

from hlite.cpu.kernels.registry import encoder
from hlite.ir import ops
from hlite.lower.steps import Kernel
from hlite.plan.schema.fourier import Fft


@encoder(ops.Fft)
def encode_fft(op: ops.Fft, step: Kernel) -> Fft:
    return Fft(step.outputs[0], step.inputs[0], len(op.fft_length), op.fft_type.startswith("I"))
