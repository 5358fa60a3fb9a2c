"""Finds JAX's argmax and argmin, which are reductions with a combiner of a dozen ops."""

from collections.abc import Hashable

from hlite.ir import Computation, DType, Instruction, Op, ops
from hlite.ir.combiners import COMBINERS
from hlite.ir.ops.internal import FindExtreme
from hlite.passes.combiners import vector_type
from hlite.passes.flatten import flatten
from hlite.passes.graphs import applied, converted, packed, parameters_like

_MIRRORED = {"GT": "LT", "GE": "LE"}
_LONGEST_PATTERN = 12


def find_extreme(instruction: Instruction) -> Computation | None:
    """JAX's argmax or argmin: a reduction of values beside an iota, which is then never built."""
    op = instruction.op
    assert isinstance(op, ops.Reduce)
    if len(instruction.operands) != 4 or len(op.axes) != 1:
        return None
    (axis,), (values, indices, first_value, first_index) = op.axes, instruction.operands
    dtype, index_dtype = values.shape.dtype, indices.shape.dtype
    wide = vector_type(dtype, only_wraps=False)
    if wide is None or not index_dtype.is_integer or _iota_axis(indices) != axis:
        return None
    if not 0 < values.shape.dims[axis] <= min(index_dtype.integer_range[1] + 1, (1 << 31) - 1):
        return None
    if _number(first_index) != 0 or (largest := _finds_largest(op.computation)) is None:
        return None
    if _number(first_value) != COMBINERS["maximum" if largest else "minimum"].identity(dtype):
        return None
    parameters = parameters_like(instruction)
    found = applied(FindExtreme(axis, largest), converted(parameters[0], wide))
    results = [
        converted(applied(ops.GetTupleElement(index), found), result_dtype)
        for index, result_dtype in enumerate((dtype, index_dtype))
    ]
    return Computation.from_root("find_extreme", parameters, packed(instruction, results))


def _number(scalar: Instruction) -> float | None:
    number: float | None = scalar.op.value.item() if isinstance(scalar.op, ops.Constant) else None
    return number


def _iota_axis(value: Instruction) -> int | None:
    """The axis along which a value counts up, if it is an iota that is at most broadcast."""
    broadcasts = []
    while isinstance(value.op, ops.Broadcast):
        broadcasts.append(value.op.axes)
        (value,) = value.operands
    # A broadcast that only adds axes of size 1 has become a reshape.
    size, dims = value.shape.size, value.shape.dims
    if isinstance(value.op, ops.Reshape) and size in dims and value.operands[0].shape.rank == 1:
        broadcasts.append((dims.index(size),))
        (value,) = value.operands
    if not isinstance(value.op, ops.Iota):
        return None
    axis = value.op.axis
    for axes in reversed(broadcasts):
        axis = axes[axis]
    return axis


def _finds_largest(combiner: Computation) -> bool | None:
    """True for JAX's argmax combiner, False for its argmin, and None for any other."""
    region = flatten(combiner)
    if len(region.parameters) != 4 or len(region.instructions) > _LONGEST_PATTERN:
        return None
    terms: dict[Instruction, Hashable] = {each: i for i, each in enumerate(region.parameters)}
    for each in region.instructions:
        terms[each] = _term(each.op, *[terms[operand] for operand in each.operands])
    found = [terms[result] for result in region.results]
    for largest in (True, False):
        if found in _argmax_terms(largest, region.parameters[0].shape.dtype):
            return largest
    return None


def _argmax_terms(largest: bool, dtype: DType) -> list[list[Hashable]]:
    """The results that the combiner may have. Simplifiers drop the NaN test of integers."""
    either, both, select = (ops.ELEMENTWISE[name] for name in ("or", "and", "select"))
    a, a_index, b, b_index = range(4)
    is_better = _term(ops.Compare("GT" if largest else "LT"), a, b)
    wins = _term(either, is_better, _term(ops.Compare("NE"), a, a))
    is_first = _term(
        both, _term(ops.Compare("EQ"), a, b), _term(ops.Compare("LT"), a_index, b_index)
    )
    return [
        [
            _term(select, keeps, a, b),
            _term(select, _term(either, keeps, is_first), a_index, b_index),
        ]
        for keeps in ([wins] if dtype.is_float else [wins, is_better])
    ]


def _term(op: Op, *operands: Hashable) -> Hashable:
    """An expression that equals its mirror images."""
    if isinstance(op, ops.Compare) and op.direction in _MIRRORED:
        return ops.Compare(_MIRRORED[op.direction], op.total_order), operands[::-1]
    is_symmetric = getattr(op, "commutative", False) or op in (ops.Compare("EQ"), ops.Compare("NE"))
    return op, frozenset(operands) if is_symmetric else operands
