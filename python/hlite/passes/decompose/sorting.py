"""Brings sort and top-k to the forms that devices implement: along the last axis, on plain keys."""

from hlite.ir import F32, S8, Computation, DType, Instruction, ops
from hlite.passes.decompose.registry import decomposition
from hlite.passes.graphs import builder_like
from hlite.support.errors import LimitError

_STRICT = {"LE": "LT", "GE": "GT"}


@decomposition(ops.Sort)
def sort_strictly(instruction: Instruction) -> Computation | None:
    """The comparator `a <= b` is read as `a < b`, so that ties keep their order."""
    op = instruction.op
    assert isinstance(op, ops.Sort)
    test = op.computation.root
    if not isinstance(test.op, ops.Compare) or test.op.direction not in _STRICT:
        return None
    scalars = op.computation.parameters
    if set(test.operands) not in map(set, zip(scalars[::2], scalars[1::2])):
        return None
    strict = Instruction(
        ops.Compare(_STRICT[test.op.direction], test.op.total_order), test.operands, test.shape
    )
    less = Computation.from_root(op.computation.name, scalars, strict)
    b, arrays = builder_like(instruction)
    return b.finish(b.emit(op.map_computations(lambda _: less), *arrays))


@decomposition(ops.Sort)
def sort_along_last_axis(instruction: Instruction) -> Computation | None:
    op, last = instruction.op, instruction.operands[0].shape.rank - 1
    assert isinstance(op, ops.Sort)
    if op.axis == last:
        return None
    b, arrays = builder_like(instruction)
    swap = list(range(last + 1))
    swap[op.axis], swap[last] = last, op.axis
    rows = [b.transpose(array, swap) for array in arrays]
    result = b.sort(rows, last, op.computation)
    if not result.shape.is_tuple:
        return b.finish(b.transpose(result, swap))
    return b.finish(tuple([b.transpose(each, swap) for each in result]))


@decomposition(ops.TopK)
def top_k_of_plain_keys(instruction: Instruction) -> Computation | None:
    """Widens the types that `KeyedSort` does not take as keys either."""
    shape = instruction.operands[0].shape
    if shape.dims[-1] > 2**31:
        raise LimitError(f"top-k of {shape} has indices that do not fit in s32")
    if key_dtype(shape.dtype) is shape.dtype:
        return None
    b, (array,) = builder_like(instruction)
    top = b.emit(instruction.op, b.convert(array, key_dtype(shape.dtype)))
    return b.finish((b.convert(top[0], shape.dtype), top[1]))


def key_dtype(dtype: DType) -> DType:
    if dtype.is_float:
        return F32 if dtype.bits < 16 else dtype
    return S8 if dtype.bits < 8 else dtype
