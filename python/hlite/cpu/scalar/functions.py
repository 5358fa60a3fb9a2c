"""Comparators and combiners as scalar programs."""

from collections.abc import Sequence

from hlite.cpu.scalar.encode import encode_body
from hlite.cpu.scalar.machine import FOR_FUNCTIONS
from hlite.ir import Computation
from hlite.kernel.scalar.arrays import NotScalar
from hlite.kernel.scalar.programs import translate_function
from hlite.passes.flatten import flatten
from hlite.plan.schema.scalar import Function, Port
from hlite.support.errors import UnsupportedError


def encode_function(computation: Computation) -> Function:
    region = flatten(computation)
    try:
        body, parameters, results = translate_function(region, FOR_FUNCTIONS)
    except NotScalar as obstacle:
        raise UnsupportedError(
            f"%{computation.name} cannot be a comparator or combiner: {obstacle}",
            fix="do that work on whole arrays first, and pass its result as one more operand",
        ) from None

    def ports(values: Sequence[int]) -> list[Port]:
        return [Port(body.dtypes[value], value) for value in values]

    return Function(encode_body(body), ports(parameters), ports(results))
