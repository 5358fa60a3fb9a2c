"""The rule that converts each operation, a file a family."""

from hlite.text.stablehlo.ops import (  # noqa: F401  (each registers its rules)
    bits,
    chlo,
    collectives,
    contraction,
    control,
    custom_calls,
    dynamic,
    elementwise,
    manual,
    movement,
    quantization,
    reduction,
    sources,
)
from hlite.text.stablehlo.ops.registry import find_rule

__all__ = ["find_rule"]
