"""Picks an instruction for each statement of a fusion's body.

An operand of a lower level than its user stands for a repeated scalar, until `fit_loops`.
"""

import numpy as np

from hlite.cpu.fusion.code import (
    ASSEMBLE,
    BODY,
    COUNT,
    FOLD,
    FOLDED,
    FULL,
    LOOK_UP,
    LOOP,
    POINT,
    PROLOGUE,
    READ,
    REPEAT,
    SINGLE,
    Code,
    Value,
)
from hlite.cpu.fusion.shortcuts import SHORTCUTS, by_constant, with_folds_of_bytes
from hlite.cpu.fusion.strips import Strips, choose_strips
from hlite.ir import PRED, U8, DType
from hlite.ir.ops.internal import LookUp
from hlite.kernel.body import Load, Spread, Total
from hlite.kernel.fusions import translate_fusion
from hlite.kernel.primitives import Primitive
from hlite.lower.pieces import Assemble
from hlite.lower.steps import Fusion
from hlite.lower.views import Buffer, View
from hlite.plan.schema.fusion import Assembly, Level, Part, Piece


def select_instructions(fusion: Fusion) -> Code:
    inputs = [view.collapsed() for view in fusion.inputs]
    targets = [view.collapsed() for view in fusion.outputs]
    if fusion.geometry.folded > 1:
        fusion = with_folds_of_bytes(fusion)
    body, results, folded = translate_fusion(fusion, SHORTCUTS, by_constant)
    least_width = 4 if any(dtype.itemsize >= 4 for dtype in body.dtypes) else 2
    code = Code(choose_strips(fusion, inputs, targets, least_width))
    loaded: dict[int, View] = {}
    chosen = {x: code.add(_constant(bits, body.dtypes[x])) for x, bits in body.constants.items()}
    for op, (result,), sources in body.statements:
        level = FOLDED if result in folded else FULL
        part, width = code.parts[level], body.dtypes[result].itemsize
        operands = [chosen[source] for source in sources] if sources else []
        if type(op) is Primitive:
            if (
                code.capacities[level] > 1
                and operands[0].level is SINGLE
                and all(x.level is SINGLE for x in operands)
            ):
                part, level = max([x.part for x in operands]), SINGLE
            value = Value(LOOP, part, level, width, operands, op)
        elif type(op) is Load:
            loaded[result] = fusion.inputs[op.position]
            value = _load(inputs[op.position], part, level, code.strips)
        elif type(op) is Total:
            operands[0] = code.at_level(operands[0], FULL)
            value = Value(FOLD, BODY, FOLDED, width, operands)
            value.name = f"{op.fold.combiner}.{U8 if op.dtype is PRED else op.dtype}"
        elif type(op) is Spread:
            if code.strips.folded == 1 or operands[0].level is SINGLE:
                chosen[result] = operands[0]
                continue
            value = Value(REPEAT, BODY, FULL, width, operands)
        elif type(op) is Assemble:
            pieces = [Piece(corner, loaded[x]) for corner, x in zip(op.corners, sources)]
            value = Value(ASSEMBLE, part, level, width, op=Assembly(op.dims, pieces))
        elif type(op) is LookUp:
            places = [code.at_level(operands[1], level)]
            value = Value(LOOK_UP, part, level, width, places, view=loaded[sources[0]])
        else:
            value = Value(COUNT, part, level, width)
        chosen[result] = value
        code.values.append(value)
    for result, target in zip(results, targets):
        level = FOLDED if result in folded else FULL
        code.outputs.append((_own_register(code, chosen[result], level), target))
    return code


def _constant(bits: bytes, dtype: DType) -> Value:
    buffer = Buffer(len(bits), constant=np.frombuffer(bits, dtype.numpy))
    return Value(POINT, PROLOGUE, SINGLE, len(bits), view=View(buffer, dtype, (), ()))


def _load(view: View, part: Part, level: Level, strips: Strips) -> Value:
    width = view.dtype.itemsize
    if not any(view.strides):
        return Value(
            POINT, PROLOGUE, SINGLE, width, view=view.with_axes((), ()) if view.dims else view
        )
    if level is FULL and len(view.dims) > 1:
        if view.strides[-1] == 0 and view.dims[-1] % strips.period == 0:
            return Value(POINT, BODY, SINGLE, width, view=view)
        cycle = view.size // view.dims[0]
        if view.strides[0] == 0 and strips.full % cycle == 0 and strips.period % cycle == 0:
            part = PROLOGUE
    return Value(READ, part, level, width, view=view)


def _own_register(code: Code, value: Value, level: Level) -> Value:
    """An output must not point into an input, since another output may overwrite that."""
    if value.level is level and value.action not in (READ, POINT, ASSEMBLE):
        return value
    if value.level is FOLDED and level is FULL:
        return code.at_level(value, level)
    return code.add(Value(REPEAT, code.parts[level], level, value.width, [value]))
