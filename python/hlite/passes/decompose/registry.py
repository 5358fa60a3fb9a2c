"""Finds the decomposition of an instruction."""

import importlib
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from hlite.ir import F32, F64, S32, S64, U32, Computation, Instruction, Op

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

_FOR_CORNERS = frozenset({"contraction", "indexing", "windows"})
_ORDINARY_TYPES = frozenset({F32, F64, S32, S64, U32})
_ONLY_IN_CORNERS = {opcode for opcode, names in MODULES.items() if _FOR_CORNERS.issuperset(names)}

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


def _is_ordinary(instruction: Instruction) -> bool:
    """The modules `_FOR_CORNERS` take only empty arrays, several results, and other types."""
    dtype = instruction.shape.dtype
    is_product = instruction.op.opcode in ("dot", "convolution")
    for operand in instruction.operands:
        own = operand.shape
        if (
            not own.size
            or own.dtype not in _ORDINARY_TYPES
            or (is_product and own.dtype is not dtype)
        ):
            return False
    return dtype in _ORDINARY_TYPES


def decompose(instruction: Instruction) -> Computation | None:
    op = instruction.op
    if op.opcode in _ONLY_IN_CORNERS and _is_ordinary(instruction):
        return None
    if op.opcode in MODULES:
        _import_modules(op.opcode)
    for function in _by_op_type.get(type(op), ()):
        if (computation := function(instruction)) is not None:
            return computation
    return None
