"""Unreduced arguments and results, of which devices hold terms whose sum is the array."""

import operator
from collections.abc import Sequence

from hlite.builder import Builder, Value
from hlite.ir import Module, ops
from hlite.jax.placements import Placement


def with_terms(
    module: Module, parameters: Sequence[Placement], results: Sequence[Placement]
) -> Module:
    """Such an array gains a first axis for its terms. A result's are itself, and then zeros."""
    b = Builder(module.name)
    arguments = []
    for shape, placement in zip(module.entry.parameter_shapes, parameters):
        if placement.is_unreduced:
            terms = b.parameter(shape.with_dims([placement.cuts[0], *shape.dims]))
            arguments.append(b.reduce(terms, 0, operator.add, [0]))
        else:
            arguments.append(b.parameter(shape))
    returned = b.emit(ops.Call(module.entry), *arguments)
    values = [returned]
    if returned.shape.is_tuple:
        values = [b.emit(ops.GetTupleElement(index), returned) for index in range(len(results))]

    def as_terms(value: Value, count: int) -> Value:
        zeros = b.full([count - 1, *value.dims], 0, value.shape.dtype)
        return b.concatenate([b.reshape(value, [1, *value.dims]), zeros], 0)

    made = [as_terms(x, own.cuts[0]) if own.is_unreduced else x for x, own in zip(values, results)]
    return module.with_entry(b.finish(b.emit(ops.Tuple(), *made)))
