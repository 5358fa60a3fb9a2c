"""Whole scalar programs: an op, a comparator or combiner, or a run."""

from functools import cache

from hlite.ir import DType, Op
from hlite.ir.flat import Region
from hlite.kernel.body import Body, Function
from hlite.kernel.scalar.translator import Machine, Translator
from hlite.lower.runs import Run, handed_over

_MOST_VALUES_OF_A_FUNCTION = 1 << 16


@cache
def translate_elementwise(op: Op, dtypes: tuple[DType, ...]) -> Function:
    body = Body()
    parameters = [body.new_values(dtype)[0] for dtype in dtypes]
    return Function(body, parameters, [body.apply(op, dtypes[-1], *parameters)])


def translate_function(region: Region, machine: Machine) -> Function:
    """The region takes scalars and gives scalars. It may raise `NotScalar`."""
    t = Translator(machine, most_values=_MOST_VALUES_OF_A_FUNCTION)
    parameters = [t.body.new_values(each.shape.dtype)[0] for each in region.parameters]
    t.note_indexed(region)
    results = t.inline(region, parameters)
    return Function(t.body, parameters, results)


def translate_run(t: Translator, run: Run) -> Body:
    """Its arrays are those of the run's step. It writes the last outputs after all its reads."""
    memory, outputs = t.memory, []
    for user, position, _, is_read_first in run.copies:
        array = t.updates.sources(user)[position]
        outputs.append(memory.add_output(array.shape))
        t.copies[user, position] = outputs[-1]
        if is_read_first:
            t.values[array] = outputs[-1]
    outputs += [memory.add_output(x.shape) for x in run.outputs[len(outputs) :] if x]
    t.handed_over = {call: [*map(memory.add_output, handed_over(call))] for call in run.calls}
    t.values.update({each: memory.add_input(each.shape) for each in run.inputs})
    t.note_indexed(run.region)
    t.region(run.region, (), set(t.values))
    filled = [(output, t.values[x]) for output, x in zip(outputs, run.outputs) if x]
    t.assign([output for output, _ in filled], [value for _, value in filled])
    return t.body
