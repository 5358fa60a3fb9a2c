"""Whole scalar programs: an op, a comparator or combiner, or a loop. They may raise `NotScalar`."""

from functools import cache

from hlite.ir import DType, Instruction, Op, ops
from hlite.ir.flat import Loop, Region
from hlite.kernel.body import Body, Function
from hlite.kernel.scalar import control
from hlite.kernel.scalar.arrays import Array
from hlite.kernel.scalar.translator import Machine, Translator


@cache
def translate_elementwise(op: Op, dtypes: tuple[DType, ...]) -> Function:
    body = Body()
    parameters = [body.new_values(dtype)[0] for dtype in dtypes]
    return Function(body, parameters, [body.apply(op, dtypes[-1], *parameters)])


def translate_function(region: Region, machine: Machine) -> Function:
    """The region takes scalars and gives scalars."""
    t = Translator(machine)
    parameters = [t.body.new_values(each.shape.dtype)[0] for each in region.parameters]
    results = t.inline(region, parameters)
    return Function(t.body, parameters, results)


def translate_loop(instruction: Instruction, op: Loop, machine: Machine) -> Body:
    """Its outputs are the loop's state, which they hold at the start, and its inputs the rest."""
    t = Translator(machine)
    body, memory = t.body, t.memory
    outputs = [memory.add_output(parameter.shape) for parameter in op.body.parameters]
    for captured in instruction.operands[len(outputs) :]:
        array = memory.add_input(captured.shape)
        if captured.shape.size <= machine.most_elements:
            source = captured.op
            elements = (
                body.constant_array(source.value)
                if isinstance(source, ops.Constant)
                else memory.elements(array)
            )
            array = array._replace(elements=elements)
        t.values[captured] = array
    firsts = [
        Array(first.shape, body.constant_array(first.op.value))
        if isinstance(first.op, ops.Constant) and not first.shape.rank
        else output
        for first, output in zip(instruction.operands, outputs)
    ]
    for output, last in zip(outputs, control.loop(t, op, instruction.shape, firsts)):
        if last.elements is not None:
            memory.write(output, last.elements, last.shape.dims, ())
    return body
