"""The type that a text may give a comparison, in HLO or StableHLO."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from hlite.ir import F32, PRED, DType, Instruction, ops
from hlite.support.errors import ParseError, ShapeError

_TYPES = ("NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED")


@lru_cache(maxsize=256)
def comparison(direction: str, kind: str, dtype: DType) -> ops.Compare:
    """Refuses a type that contradicts the elements': tools differ on which of the two wins."""
    if kind not in _TYPES:
        raise ParseError(f"{kind[:40]} is no comparison type", fix=f"use {', '.join(_TYPES[1:])}")
    is_exact = dtype.is_integer or dtype is PRED
    own = "SIGNED" if dtype.kind == "signed" else "UNSIGNED" if is_exact else "FLOAT"
    if kind.endswith("SIGNED") and kind != own and not (is_exact and direction in ("EQ", "NE")):
        raise ShapeError(
            f"compare: elements of type {dtype} do not compare as {kind}",
            fix=f"write {own}, or convert the operands first",
        )
    return ops.Compare(direction, dtype.is_float and kind == "TOTALORDER")


def weak_key(x: Instruction, emit: Callable[..., Instruction]) -> Instruction:
    """A value whose total order is the weak order of `x`: -0 equals 0, and all NaNs come last."""
    if not x.shape.dtype.is_float:
        return x
    if x.shape.dtype.bits < 16:  # Some of these have no zero, or only a negative NaN.
        x = emit(ops.Convert(F32), x)

    def filled(number: float) -> Instruction:
        scalar = emit(ops.Constant.of(np.array(number, x.shape.dtype.numpy)))
        return emit(ops.Broadcast(x.shape.dims, ()), scalar) if x.shape.rank else scalar

    select, zero = ops.ELEMENTWISE["select"], filled(0)
    unsigned_zeros = emit(select, emit(ops.Compare("EQ"), x, zero), zero, x)
    return emit(select, emit(ops.Compare("NE"), x, x), filled(np.nan), unsigned_zeros)
