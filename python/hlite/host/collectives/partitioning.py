"""Refuses programs that are still written for a whole mesh of devices."""

from hlite.ir import Instruction, Module, Shape, ops
from hlite.ir.sharding import is_manual
from hlite.support.errors import UnsupportedError

_RESHAPING_TARGETS = (
    "SPMDFullToShardShape",
    "SPMDShardToFullShape",
    "xla.sdy.GlobalToLocalShape",
    "xla.sdy.LocalToGlobalShape",
)


def check_partitioned(module: Module, processes: int) -> None:
    """One process can run a program that is only annotated, since it then holds all the data."""
    if module.needs_partitioning and (
        processes > 1
        or any(_is_shard_border(x) for each in module.computations for x in each.instructions)
    ):
        raise UnsupportedError(
            f"{module.name} describes a whole mesh, and has not been partitioned into the program "
            "that each device runs",
            fix="take the partitioned program from JAX with hlite.jax.partition(f, *arguments)",
        )


def _is_shard_border(instruction: Instruction) -> bool:
    op = instruction.op
    if is_manual(op):
        return True
    if isinstance(op, ops.CustomCall) and op.target in _RESHAPING_TARGETS:
        return op.shape.leaves() != Shape.tuple_of(x.shape for x in instruction.operands).leaves()
    return False
