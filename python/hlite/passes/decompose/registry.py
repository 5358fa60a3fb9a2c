"""Finds the decomposition of an instruction."""

import importlib
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from hlite.ir import Computation, Instruction, Op

Decomposition = Callable[[Instruction], Computation | None]
D = TypeVar("D", bound=Decomposition)

# The module of this package that decomposes each opcode. It is imported when first needed.
MODULES: dict[str, tuple[str, ...]] = {
    # Composite ops.
    "bitcast-convert": ("packed_bits",),
    "batch-norm-grad": ("batch_norm",),
    "batch-norm-inference": ("batch_norm",),
    "batch-norm-training": ("batch_norm",),
    "bitcast": ("shapes",),
    "get-dimension-size": ("shapes",),
    "map": ("mapping",),
    "rng": ("random",),
    "rng-bit-generator": ("random_bits",),
    "rng-get-and-update-state": ("random",),
    "scan": ("mapping",),
    "shuffle": ("shapes",),
    "stochastic-convert": ("random",),
    # CHLO's functions.
    "chlo._asin_acos_kernel": ("chlo",),
    "chlo.square": ("chlo",),
    # Collectives.
    "all-gather-done": ("collectives",),
    "all-gather-start": ("collectives",),
    "collective-permute-done": ("collectives",),
    "collective-permute-start": ("collectives",),
    # Custom calls.
    "custom-call": ("sampling", "annotations", "lapack", "sparse", "chlo"),
    # Dots and convolutions.
    "cholesky": ("contraction",),
    "convolution": ("contraction",),
    "dot": ("contraction",),
    "dot-general": ("compressed_dot",),
    "ragged-dot": ("dot_variants",),
    "scaled-dot": ("dot_variants",),
    "triangular-solve": ("contraction",),
    # Indexing, sorting and sampling.
    "dynamic-slice": ("indexing",),
    "dynamic-update-slice": ("indexing",),
    "gather": ("indexing",),
    "scatter": ("indexing",),
    "sort": ("sorting",),
    "topk": ("sorting",),
    # Windows and reductions.
    "reduce": ("windows",),
    "reduce-window": ("windows",),
    "select-and-scatter": ("windows",),
}

_by_op_type: dict[type[Op], list[Decomposition]] = {}


def decomposition(*op_types: type[Op]) -> Callable[[D], D]:
    """Registers a function that gives a computation to run in an instruction's place, or None.

    The computation takes the instruction's operands and returns its shape. It is inlined and its
    own instructions are decomposed in turn, on both engines. The operands are already flattened, so
    the function may look at them, to see a constant for example.
    """

    def register(function: D) -> D:
        for op_type in op_types:
            _by_op_type.setdefault(op_type, []).append(function)
        return function

    return register


@cache
def _import_modules(opcode: str) -> None:
    for name in MODULES[opcode]:
        importlib.import_module(f"{__package__}.{name}")


def decompose(instruction: Instruction) -> Computation | None:
    op = instruction.op
    if op.opcode in MODULES:
        _import_modules(op.opcode)
    for function in _by_op_type.get(type(op), ()):
        if (computation := function(instruction)) is not None:
            return computation
    return None
