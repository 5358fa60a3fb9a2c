"""A fusion as a step of the plan."""

from hlite.cpu.fusion.code import ASSEMBLE
from hlite.cpu.fusion.loops import fit_loops
from hlite.cpu.fusion.registers import place_values
from hlite.cpu.fusion.select import select_instructions
from hlite.lower.steps import Fusion
from hlite.lower.views import View
from hlite.plan.schema.fusion import Assembly, LongFolds, StripCode, StripOutput, Strips, StripValue


def encode_fusion(fusion: Fusion) -> Strips | LongFolds:
    code = select_instructions(fusion)
    fit_loops(code)
    offsets, register_bytes, in_place = place_values(code)
    names: dict[str, int] = {}
    inputs: list[View] = []
    values = []
    assemblies: list[Assembly] = []
    for x, offset in zip(code.values, offsets):
        item = names.setdefault(x.name, len(names)) if x.name else len(inputs)
        if x.view is not None:
            inputs.append(x.view)
        elif x.action is ASSEMBLE:
            item = len(assemblies)
            assemblies.append(x.op)
        indices = [0, 0, 0]
        for position, operand in enumerate(x.operands):
            indices[position] = operand.index
        a, b, c = indices
        values.append(StripValue(x.action, x.part, x.level, x.width, offset, item, a, b, c))
    outputs = [
        StripOutput(value.index, code.parts[value.level], in_place.get(value) is view, view)
        for value, view in code.outputs
    ]
    step = LongFolds if code.strips.has_long_folds else Strips
    record = StripCode(
        *fusion.geometry, register_bytes, list(names), inputs, values, outputs, assemblies
    )
    return step(*code.strips.sizes, record)
