"""Recognises the loop in which JAX turns LU's pivots into an order of rows. The kernel has that.

The loop's body is run on terms, each of which says what a value is at every step. Whatever is not
understood is None. Pivots are known to lie in range, so no index is wrapped or clamped.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from hlite.ir import S32, S64, Computation, Instruction, ops
from hlite.passes.emitter import Emitter
from hlite.passes.simplify import repeated_number


class _Term(NamedTuple):
    name: str
    parts: tuple[Any, ...] = ()


def _get(rows: Any, index: Any) -> _Term:
    """One element of each row, in the order of the batch."""
    return _Term("get", (rows, index))


def _put(rows: Any, index: Any, elements: Any) -> _Term:
    return _Term("put", (rows, index, elements))


_STEP, _NEXT_STEP, _PIVOTS, _ORDER = map(_Term, ("step", "next step", "pivots", "order"))
_PIVOT = _get(_PIVOTS, _STEP)
_GOES_ON, _FALSE = _Term("goes on"), _Term("false")
_FOLLOWING = {
    _STEP: _NEXT_STEP,
    _PIVOTS: _PIVOTS,
    _ORDER: _put(_put(_ORDER, _STEP, _get(_ORDER, _PIVOT)), _PIVOT, _get(_ORDER, _STEP)),
}


def order_from_lu(e: Emitter, op: ops.While, state: Any) -> tuple[Instruction, ...] | None:
    """The loop's last state, if it is that loop."""
    if type(state) is not tuple or not all(type(x) is Instruction for x in state):
        return None
    lu = next(filter(None, map(_lu_of_pivots, state)), None)
    if lu is None:
        return None
    _, pivots, _, order = e.elements(lu)
    terms = [_first_term(x, lu, order) for x in state]
    machine = _Machine(pivots.shape.dims)
    if (
        None in terms
        or machine.run(op.condition, [terms]) != _GOES_ON
        or machine.run(op.body, [terms]) != [_FOLLOWING[term] for term in terms if term]
    ):
        return None
    steps = pivots.shape.dims[-1]
    return tuple(
        order if term is _ORDER else e.scalar(steps, x.shape.dtype) if term is _STEP else x
        for x, term in zip(state, terms)
    )


def _lu_of_pivots(value: Instruction) -> Instruction | None:
    if value.opcode != "subtract" or repeated_number(value.operands[1]) != 1:
        return None
    given = value.operands[0]
    is_pivots = given.op == ops.GetTupleElement(1) and given.operands[0].opcode == "getrf"
    return given.operands[0] if is_pivots else None


def _first_term(value: Instruction, lu: Instruction, order: Instruction) -> _Term | None:
    if _lu_of_pivots(value) is lu:
        return _PIVOTS
    if value.shape is order.shape:
        last = (value.shape.rank - 1,)
        op = value.op
        if type(op) is ops.Reshape or (type(op) is ops.Broadcast and op.axes == last):
            value = value.operands[0]
        counts_rows = type(value.op) is ops.Iota and value.op.axis == value.shape.rank - 1
        return _ORDER if counts_rows and value.shape.dims[-1] == order.shape.dims[-1] else None
    is_counter = not value.shape.rank and value.shape.dtype in (S32, S64)
    return _STEP if is_counter and repeated_number(value) == 0 else None


class _Machine:
    """A constant's term is its number, and a tuple's is a list."""

    def __init__(self, pivot_dims: tuple[int, ...]) -> None:
        self._batch, self._steps = pivot_dims[:-1], pivot_dims[-1]
        self._axes = tuple(range(len(self._batch)))

    def run(self, computation: Computation, arguments: Sequence[Any]) -> Any:
        terms = dict(zip(computation.parameters, arguments))
        for each in computation.instructions:
            if each not in terms:
                terms[each] = self._term(each, [terms[x] for x in each.operands])
        return terms[computation.root]

    def _term(self, value: Instruction, terms: list[Any]) -> Any:
        op, shape = value.op, value.shape
        first = terms[0] if terms else None
        is_index = first in (_STEP, _PIVOT)
        is_one_a_row = shape.size == prod(self._batch)
        match op:
            case ops.Tuple():
                return terms
            case ops.GetTupleElement() if first:
                return first[op.index]
            case ops.Call():
                return self.run(op.computations[0], terms)
            case ops.Constant() if shape.dtype in (S32, S64) and shape.size:
                return int(op.value.flat[0]) if (op.value == op.value.flat[0]).all() else None
            case ops.Convert() if shape.dtype in (S32, S64) and is_index:
                return first
            case ops.Reshape() | ops.Broadcast() if type(first) is int or first is _STEP:
                return first
            case ops.Reshape() | ops.Broadcast() if type(first) is _Term and first.name == "get":
                keeps_order = isinstance(op, ops.Reshape) or list(op.axes) == sorted(op.axes)
                return first if keeps_order and is_one_a_row else None
            case ops.Compare(direction="LT") if is_index and terms[1] == 0:
                return _FALSE
            case ops.Compare(direction="LT") if terms == [_STEP, self._steps]:
                return _GOES_ON
            case ops.DynamicSlice() if len(terms) == 2 and is_one_a_row:
                return _get(*terms)
            case ops.Gather() if is_one_a_row and op.slice_sizes[-1:] == (1,):
                batching = op.operand_batching_dims, op.start_indices_batching_dims
                if self._indexes_rows(value, op.start_index_map, op.index_vector_dim, batching):
                    return _get(*terms)
            case ops.Scatter() if len(terms) == 3 and len(self._batch) in op.inserted_window_dims:
                starts, combiner = op.scatter_dims_to_operand_dims, op.computation
                batching = op.input_batching_dims, op.scatter_indices_batching_dims
                if combiner.root is combiner.parameters[1] and self._indexes_rows(
                    value, starts, op.index_vector_dim, batching
                ):
                    return _put(*terms)
            case _ if op.opcode == "select" and first is _FALSE:
                return terms[2]
            case _ if op.opcode == "add" and terms == [_STEP, 1]:
                return _NEXT_STEP
        return None

    def _indexes_rows(
        self, value: Instruction, starts: tuple[int, ...], vector_axis: int, batching: tuple
    ) -> bool:
        """Whether there is one index for all the rows, or one for each."""
        rank = len(self._batch)
        return starts == (rank,) and (
            value.operands[1].shape.size == 1
            or (
                batching == (self._axes, self._axes)
                and vector_axis == rank
                and value.operands[1].shape.size == prod(self._batch)
            )
        )
