"""Finds the encoder of a `Kernel` step."""

import importlib
from collections.abc import Callable
from typing import Any, TypeVar

from hlite.ir import Computation, Op
from hlite.ir.ops.routines import ROUTINES
from hlite.lower.steps import Kernel
from hlite.plan.schema import Step
from hlite.plan.schema.scalar import Function

Encoder = Callable[[Any, Kernel], Step]
E = TypeVar("E", bound=Encoder)

# The module of this package that encodes each opcode. It is imported when first needed,
# but for the few that most programs need, which `cpu.plan` imports.
MODULES: dict[str, str] = {
    # Dots and convolutions.
    "blocks": "blocks",
    "convolution": "convolution",
    "dot": "contraction",
    "weighted-convolution": "weighted_convolution",
    "weighted-dot": "weights",
    "weighted-ragged-dot": "weights",
    # Factors, solves and transforms.
    **dict.fromkeys(("cholesky", "triangular-solve", *ROUTINES), "matrices"),
    "fft": "fourier",
    # Indexing, sorting and sampling.
    "gather": "indexing",
    "scatter": "indexing",
    "keyed-sort": "sorting",
    "sort": "sorting",
    "topk": "sorting",
    "hlite.multinomial": "sampling",
    # Windows, reductions and loops.
    "accumulate": "windows",
    "find-extreme": "windows",
    "reduce": "windows",
    "reduce-window": "windows",
    "select-and-scatter": "windows",
    "scalar-program": "runs",
}

_by_op_type: dict[type[Op], Encoder] = {}


def encoder(*op_types: type[Op]) -> Callable[[E], E]:
    """Registers `function(op, step)`, which returns one step of `plan.schema`.

    It is not called when all the outputs are empty.
    """

    def register(function: E) -> E:
        _by_op_type.update(dict.fromkeys(op_types, function))
        return function

    return register


def function_record(computation: Computation) -> Function:
    """A comparator or a combiner that no kernel has a loop for."""
    from hlite.cpu.scalar.functions import encode_function

    return encode_function(computation)


def find_encoder(op: Op) -> Encoder | None:
    if type(op) not in _by_op_type and op.opcode in MODULES:
        importlib.import_module(f"{__package__}.{MODULES[op.opcode]}")
    return _by_op_type.get(type(op))
