"""Encodes what follows a product in the same step."""

from hlite.cpu.fusion.encode import encode_fusion
from hlite.lower.epilogues import Finished
from hlite.lower.steps import Fusion
from hlite.lower.views import View
from hlite.plan.schema.epilogue import Epilogue, Operation, Stage
from hlite.plan.schema.fusion import Strips


def encode_epilogue(step: Finished) -> Epilogue:
    stages = [Stage(Operation[x.opcode.upper()], x.operand, x.repeats) for x in step.stages]
    tail = None if step.tail is None else _encode_tail(step.tail, step.product.outputs[0])
    return Epilogue(stages, tail)


def _encode_tail(tail: Fusion, sums: View) -> Strips:
    def marked(view: View) -> View:
        return view.with_axes((0,), (1,)) if view.buffer is sums.buffer else view

    strips = encode_fusion(tail)
    assert isinstance(strips, Strips)
    code = strips.code
    outputs = [output.replace(view=marked(output.view)) for output in code.outputs]
    return strips.replace(code=code.replace(inputs=[*map(marked, code.inputs)], outputs=outputs))
