"""A fusion as a step of the plan. cpp/compiler/strips picks its strips and instructions."""

import numpy as np

from hlite.cpu.fusion.shortcuts import SHORTCUTS, by_constant, with_folds_of_bytes
from hlite.ir import PRED, U8, DType
from hlite.kernel.body import Total
from hlite.kernel.fusions import translate_fusion
from hlite.lower.steps import Fusion
from hlite.lower.views import Buffer, View
from hlite.plan.schema.fusion import LongFolds, Strips
from hlite.support.compiler import strip_step
from hlite.support.core import loop_names


def encode_fusion(fusion: Fusion) -> Strips | LongFolds:
    inputs = list(map(View.collapsed, fusion.inputs))
    outputs = list(map(View.collapsed, fusion.outputs))
    if fusion.geometry.folded > 1:
        fusion = with_folds_of_bytes(fusion)
    fused = translate_fusion(fusion, SHORTCUTS, by_constant)
    return strip_step(fusion, fused, inputs, outputs, loop_names())


def constant_view(bits: bytes, dtype: DType) -> View:
    return View(Buffer(len(bits), constant=np.frombuffer(bits, dtype.numpy)), dtype, (), ())


def fold_name(total: Total) -> str:
    return f"{total.fold.combiner}.{U8 if total.dtype is PRED else total.dtype}"
