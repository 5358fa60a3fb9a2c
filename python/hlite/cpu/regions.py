"""Runs flat regions for the layers that need a value and have no executable."""

from collections.abc import Callable, Sequence

import numpy as np

from hlite.cpu.plan import LOWERING, encode, load_plan
from hlite.ir import Instruction, ops
from hlite.ir.flat import Region
from hlite.lower.schedule import make_schedule


def run_region(region: Region, *arguments: np.ndarray) -> Sequence[np.ndarray]:
    """The region has no host step, and the arguments are dense."""
    return load_plan(encode(make_schedule(region, LOWERING), {})).run(arguments)


def kernel_function(value: Instruction, threads: int, timeout: float) -> Callable[..., None]:
    """A host function that runs one kernel. Its operands are parameters, and its arrays dense."""
    results = [
        Instruction(ops.GetTupleElement(index), (value,), shape)
        for index, shape in enumerate(value.shape.elements)
    ]
    region = Region([*value.operands], [value, *results], results or [value])
    run = load_plan(encode(make_schedule(region, LOWERING), {}), threads, timeout).run
    count = len(value.operands)

    def call(*arrays: np.ndarray) -> None:
        for target, result in zip(arrays[count:], run(arrays[:count])):
            target[...] = result

    return call
