"""The rule that converts each operation, a file a family."""

from hlite.text.stablehlo.ops import (  # noqa: F401  (each registers its rules)
    bits,
    chlo,
    contraction,
    control,
    custom_calls,
    elementwise,
    movement,
    reduction,
    sources,
)
from hlite.text.stablehlo.ops.registry import find_rule

__all__ = ["find_rule"]
