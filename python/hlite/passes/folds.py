"""Reductions by a simple combiner become `Fold`s, which fuse with the ops around them."""

import math
from functools import partial, reduce
from itertools import groupby, product
from operator import add

from hlite.ir import F32, PRED, S32, U32, DType, Instruction, Shape
from hlite.ir.combiners import COMBINERS
from hlite.ir.ops import Concatenate, Reduce, Slice, Transpose
from hlite.ir.ops.internal import Fold, total_dtype
from hlite.passes.combiners import simple_combiner
from hlite.passes.emitter import Emitter

_LONGEST_SIDE, _LARGEST_WINDOW = 3, 27


def _compute_dtype(dtype: DType) -> DType:
    if dtype.bits >= 32:
        return dtype
    return F32 if dtype.is_float else S32 if dtype.kind == "signed" else U32


def _repeatable_start(combiner: str, init: Instruction) -> float | None:
    """The value of `init`, if it is a constant that may be combined any number of times."""
    value = getattr(init.op, "value", None)
    if value is None:
        return None
    start, row = value.item(), COMBINERS[combiner]
    required = start if row.is_idempotent else row.identity(init.shape.dtype)
    return start if start == required else None


def reduce_as_fold(
    e: Emitter, op: Reduce, shape: Shape, operands: tuple[Instruction, ...]
) -> Instruction | None:
    combiner = simple_combiner(op.computation)
    if combiner is None or combiner not in COMBINERS:
        return None
    array, init = operands
    if array.shape.size == 0:
        return e.fill(init, shape.dims)
    if array.shape.size == shape.size:
        return e.elementwise(combiner, e.fill(init, shape.dims), e.reshape(array, shape.dims))
    if shape.dtype.is_complex:
        return _complex_sum(e, op, array, init) if combiner == "add" else None
    if shape.dtype is PRED and combiner == "add":
        combiner = "or"
    if combiner == "multiply" and shape.dtype.is_float:
        return e.reshape(_product(e, op.axes, array, init), shape.dims)
    return _fold(e, combiner, op.axes, array, init)


def sum_as_fold(
    e: Emitter, op: Reduce, shape: Shape, operands: tuple[Instruction, ...]
) -> Instruction | None:
    """A sum of floats has the same bits wherever it is computed, and the fold defines them."""
    is_inexact = shape.dtype.is_float or shape.dtype.is_complex
    if is_inexact and simple_combiner(op.computation) == "add":
        return reduce_as_fold(e, op, shape, operands)
    return None


def _product(
    e: Emitter, axes: tuple[int, ...], array: Instruction, init: Instruction
) -> Instruction:
    """One fold that meets `init` first, and then the elements in C order."""
    dims = array.shape.dims
    if len(_runs(dims, axes)) == 1 and _repeatable_start("multiply", init) is not None:
        return _fold(e, "multiply", axes, array, init)
    kept = [axis for axis in range(len(dims)) if axis not in axes]
    count = math.prod([dims[axis] for axis in kept])
    rows = e.emit(Transpose((*kept, *sorted(axes))), array)
    rows = e.reshape(rows, (count, array.shape.size // count))
    rows = e.emit(Concatenate(1), e.fill(init, (count, 1)), rows)
    return _fold(e, "multiply", (1,), rows, e.scalar(1, array.shape.dtype))


def _complex_sum(e: Emitter, op: Reduce, array: Instruction, init: Instruction) -> Instruction:
    parts = [
        _fold(e, "add", op.axes, e.elementwise(part, array), e.elementwise(part, init))
        for part in ("real", "imag")
    ]
    return e.elementwise("complex", *parts)


def _fold(
    e: Emitter, combiner: str, axes: tuple[int, ...], array: Instruction, init: Instruction
) -> Instruction:
    dtype = array.shape.dtype
    total = total_dtype(combiner, _compute_dtype(dtype))
    array, axes = _without_short_runs(e, combiner, axes, array, total)
    start = _repeatable_start(combiner, init)
    first = total.numpy.type(COMBINERS[combiner].identity(total) if start is None else start)
    # Axes that lie apart take a fold each, the longest first, and nothing is rounded between.
    while len(runs := _runs(array.shape.dims, axes)) > 1:
        run = max(runs, key=lambda run: math.prod([array.shape.dims[axis] for axis in run]))
        array = e.emit(Fold(combiner, run, first, total), array)
        axes = tuple([axis - sum(a < axis for a in run) for axis in axes if axis not in run])
    folded = e.emit(
        Fold(combiner, tuple(sorted(axes)), first, total if start is None else dtype), array
    )
    if start is not None:
        return folded
    inits = e.fill(e.convert(init, total), folded.shape.dims)
    return e.convert(e.elementwise(combiner, inits, folded), dtype)


def _without_short_runs(
    e: Emitter, combiner: str, axes: tuple[int, ...], array: Instruction, total: DType
) -> tuple[Instruction, tuple[int, ...]]:
    """Combines slices for all but the last side of a small window, as in pooling by a reshape.

    A fold for each side would store nearly as much as it reads.
    """
    dims = array.shape.dims
    runs = _runs(dims, axes)
    sides = [dims[axis] for run in runs for axis in run]
    if len(runs) < 2 or max(sides) > _LONGEST_SIDE or math.prod(sides) > _LARGEST_WINDOW:
        return e.convert(array, _compute_dtype(array.shape.dtype)), axes
    outer = [axis for run in runs[:-1] for axis in run]
    kept = [1 if axis in outer else size for axis, size in enumerate(dims)]
    slices = []
    for corner in product(*[range(size // own) for size, own in zip(dims, kept)]):
        part = e.emit(Slice(corner, tuple(map(add, corner, kept)), (1,) * len(dims)), array)
        slices.append(e.convert(part, total))
    return reduce(partial(e.elementwise, combiner), slices), axes


def _runs(dims: tuple[int, ...], axes: tuple[int, ...]) -> list[tuple[int, ...]]:
    """The groups of `axes` that lie side by side, leaving out axes of size 1."""
    long_axes = (axis for axis, size in enumerate(dims) if size != 1)
    return [tuple(run) for folded, run in groupby(long_axes, axes.__contains__) if folded]
