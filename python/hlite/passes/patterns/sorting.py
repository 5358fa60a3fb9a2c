"""Finds the sorts whose comparator orders by keys."""

from collections.abc import Sequence

from hlite.ir import Computation, Instruction, ops, post_order
from hlite.ir.ops.internal import MAX_KEYED_LENGTH, KeyedSort
from hlite.passes.decompose.sorting import key_dtype
from hlite.passes.graphs import applied, converted, elementwise, on_arrays, packed, parameters_like
from hlite.passes.sort_keys import Key, find_sort_keys


def sort_by_keys(instruction: Instruction) -> Computation | None:
    """The sort is along the last axis."""
    op, length = instruction.op, instruction.operands[0].shape.dims[-1]
    assert isinstance(op, ops.Sort)
    if length > MAX_KEYED_LENGTH or (keys := find_sort_keys(op.computation)) is None:
        return None
    rows = parameters = parameters_like(instruction)
    if keys:  # Without any, the comparator finds all elements equal.
        arrays = [_key_array(key, rows) for key in keys]
        ordered = applied(KeyedSort(tuple(keys.values())), *rows, *arrays)
        rows = [applied(ops.GetTupleElement(index), ordered) for index in range(len(rows))]
    return Computation.from_root("sort", parameters, packed(instruction, rows))


def _key_array(key: Key, operands: Sequence[Instruction]) -> Instruction:
    """Applies the key's formula to every element of the operands."""
    used, dims = post_order([key.formula], lambda each: each.operands), operands[0].shape.dims
    arguments = {x: operands[x.op.index] for x in used if isinstance(x.op, ops.Parameter)}
    formula = Computation("key", used, list(arguments), key.formula)
    array = on_arrays(formula, list(arguments.values()), dims)
    dtype = key_dtype(array.shape.dtype)
    array = converted(array, dtype)
    if not dtype.is_float or key.total_order:
        return array
    # Adding +0 turns -0 into +0, so that they tie.
    zero = applied(ops.Constant.of(dtype.numpy.type(0)))
    return elementwise("add", array, applied(ops.Broadcast(dims, ()), zero))
