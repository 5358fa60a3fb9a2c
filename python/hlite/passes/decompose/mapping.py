"""Map and scan, which apply a computation to each element or slice."""

from typing import Any

from hlite.builder import Builder, Value
from hlite.ir import S64, Computation, Instruction, ops
from hlite.passes.decompose.registry import decomposition
from hlite.passes.decompose.tracing import expansion
from hlite.passes.graphs import on_arrays, parameters_like


@decomposition(ops.Map)
def map_arrays(instruction: Instruction) -> Computation | None:
    (computation,), dims = instruction.op.computations, instruction.shape.dims
    if not _is_elementwise(computation):
        return None
    parameters = parameters_like(instruction)
    return Computation.from_root("map", parameters, on_arrays(computation, parameters, dims))


@expansion(ops.Map)
def map_elements(b: Builder, op: ops.Map, *inputs: Value) -> Value:
    flat = [b.reshape(each, [each.shape.size]) for each in inputs]
    return b.reshape(b.scan(flat, [], op.computation), inputs[0].dims)


def _is_elementwise(computation: Computation) -> bool:
    return all(
        _applies_to_arrays(each.op) and each.shape.is_array and not each.shape.rank
        for called in computation.with_callees()
        for each in called.instructions
    )


def _applies_to_arrays(op: ops.Op) -> bool:
    return op.is_elementwise or op.is_call or type(op) in (ops.Parameter, ops.Constant, ops.Copy)


@expansion(ops.Scan)
def scan(b: Builder, op: ops.Scan, *operands: Value) -> Any:
    """A loop that writes each step's outputs into place."""
    count, axis = len(operands) - op.num_carries, op.axis
    inputs, carries, length = operands[:count], operands[count:], operands[0].dims[axis]
    result = op.infer(*[each.shape for each in operands])
    shapes = result.elements if result.is_tuple else (result,)
    outputs = tuple(b.blank(shape) for shape in shapes[: len(shapes) - len(carries)])

    def step(done: Value, outputs: Value, carries: Value) -> Any:
        index = length - 1 - done if op.is_reverse else done

        def position(array: Value) -> list[Any]:
            return [index if each == axis else 0 for each in range(array.rank)]

        def slice_dims(array: Value, *middle: int) -> tuple[int, ...]:
            return (*array.dims[:axis], *middle, *array.dims[axis + 1 :])

        slices = [
            b.reshape(b.dynamic_slice(each, position(each), slice_dims(each, 1)), slice_dims(each))
            for each in inputs
        ]
        stepped = b.call(op.computation, *slices, *carries)
        results = list(stepped) if result.is_tuple else [stepped]
        written = tuple(
            b.dynamic_update_slice(whole, b.reshape(part, slice_dims(whole, 1)), position(whole))
            for whole, part in zip(outputs, results)
        )
        return done + 1, written, tuple(results[len(written) :])

    final = [*outputs, *carries]
    if length:
        state = b.constant(0, S64), outputs, carries
        _, stacked, last = b.while_(lambda state: state[0] < length, step, state)
        final = [*stacked, *last]
    return tuple(final) if result.is_tuple else final[0]
