"""Rewrites that make a program smaller or easier to fuse. None changes a result's value."""

import math
from collections.abc import Callable
from typing import TypeVar

from hlite.ir import F32, F64, S64, Instruction, Op, Shape
from hlite.ir.combiners import COMBINERS
from hlite.ir.ops import (
    CHLO,
    ELEMENTWISE,
    BitcastConvert,
    Broadcast,
    Compare,
    Concatenate,
    Constant,
    Convert,
    DynamicSlice,
    DynamicUpdateSlice,
    Elementwise,
    Gather,
    Iota,
    Pad,
    Reduce,
    ReducePrecision,
    Reshape,
    Reverse,
    Scatter,
    Slice,
    Transpose,
)
from hlite.passes.combiners import simple_combiner
from hlite.passes.emitter import Emitter, Rule
from hlite.passes.folds import reduce_as_fold, sum_as_fold
from hlite.support import limits

Operands = tuple[Instruction, ...]
R = TypeVar("R", bound=Rule)


def iota_along_one_axis(e: Emitter, op: Iota, shape: Shape, _: Operands) -> Instruction | None:
    """iota -> broadcast(iota of rank 1), so that an iota counts through all its elements."""
    if shape.rank == 1:
        return None
    line = e.emit(Iota(shape.with_dims([shape.dims[op.axis]]), 0))
    return e.emit(Broadcast(shape.dims, (op.axis,)), line)


Rules = dict[str, list[Rule]]
"""By opcode."""

AS_WRITTEN_RULES: Rules = {Reduce.opcode: [sum_as_fold], Iota.opcode: [iota_along_one_axis]}
"""All that `evaluate` applies."""

LOWERING_RULES: Rules = {**AS_WRITTEN_RULES, Reduce.opcode: [reduce_as_fold]}

RULES: Rules = {opcode: [*rules] for opcode, rules in LOWERING_RULES.items()}


def rewrite(*kinds: type[Op] | str) -> Callable[[R], R]:
    """Registers a rule for classes of ops, or for the opcodes of single elementwise ops."""

    def register(rule: R) -> R:
        for kind in kinds:
            RULES.setdefault(kind if isinstance(kind, str) else kind.opcode, []).append(rule)
        return rule

    return register


def _long_axes(dims: tuple[int, ...]) -> list[int]:
    return [axis for axis, size in enumerate(dims) if size != 1]


def _squeezed(dims: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([size for size in dims if size != 1])


def _repeated_scalar(value: Instruction) -> Instruction | None:
    """The scalar that every element of `value` is."""
    if type(value.op) is Broadcast and not value.op.axes:
        return value.operands[0]
    return value if value.shape.rank == 0 else None


def repeated_number(value: Instruction) -> float | None:
    """The real constant that every element of `value` is."""
    if type(value.op) is Broadcast:
        value = value.operands[0]
    op = value.op
    if type(op) is Constant and op.shape.size == 1 and not op.shape.dtype.is_complex:
        return op.value.item()
    return None


@rewrite(Reshape)
def merge_reshapes(e: Emitter, op: Reshape, shape: Shape, xs: Operands) -> Instruction | None:
    """reshape(reshape(x)) -> reshape(x), and axes of size 1 come and go inside a broadcast."""
    (x,) = xs
    if x.shape is shape:
        return x
    inner = x.op
    if type(inner) is Reshape:
        return e.reshape(x.operands[0], op.dims)
    if type(inner) is Constant:
        return e.constant(inner.value.reshape(op.dims), shape)
    if type(inner) is Broadcast and (not inner.axes or _squeezed(inner.dims) == _squeezed(op.dims)):
        moved = dict(zip(_long_axes(inner.dims), _long_axes(op.dims)))
        axes = tuple([moved[axis] for axis in inner.axes])
        return e.emit_shaped(Broadcast(op.dims, axes), shape, x.operands)
    return None


@rewrite(Broadcast)
def merge_broadcasts(e: Emitter, op: Broadcast, shape: Shape, xs: Operands) -> Instruction | None:
    """Leaves only broadcasts that repeat something, of an operand with no axis of size 1."""
    (x,) = xs
    axes = tuple([axis for axis in op.axes if op.dims[axis] != 1]) if 1 in x.shape.dims else op.axes
    if x.shape.size == shape.size and list(axes) == sorted(axes):
        return e.reshape(x, op.dims)
    if len(axes) != len(op.axes):
        x = e.reshape(x, _squeezed(x.shape.dims))
    elif type(inner := x.op) is Broadcast:
        x, axes = x.operands[0], tuple([axes[axis] for axis in inner.axes])
    else:
        return None
    return e.emit_shaped(Broadcast(op.dims, axes), shape, (x,))


_MOST_REPEATS = 16


@rewrite(Broadcast)
def repeat_once(e: Emitter, op: Broadcast, shape: Shape, xs: Operands) -> Instruction | None:
    """broadcast(reshape(broadcast(x))) -> reshape(broadcast(x)), if the reshape only joins axes.

    No view can say the reshape, so it would be stored just to be repeated again.
    """
    (x,) = xs
    if type(x.op) is not Reshape or type(x.operands[0].op) is not Broadcast:
        return None
    if shape.size > _MOST_REPEATS * x.shape.size:  # Then storing it costs little.
        return None
    (repeated,) = x.operands
    factors = list(_squeezed(repeated.shape.dims))
    if list(op.axes) != sorted(op.axes) or shape.rank + len(factors) > limits.MAX_RANK:
        return None
    dims: list[int] = []
    axes = []
    for axis, size in enumerate(op.dims):
        while axis in op.axes and size > 1:
            size, rest = divmod(size, factors[0])
            if rest:
                return None
            axes.append(len(dims))
            dims.append(factors.pop(0))
        dims += [size] * (size > 1)
    source = e.reshape(repeated, _squeezed(repeated.shape.dims))
    return e.reshape(e.emit(Broadcast(tuple(dims), tuple(axes)), source), op.dims)


@rewrite(Transpose)
def merge_transposes(e: Emitter, op: Transpose, shape: Shape, xs: Operands) -> Instruction | None:
    """A transpose joins a transpose or broadcast before it, or is a reshape if it keeps order."""
    (x,) = xs
    long_axes = [axis for axis in op.permutation if x.shape.dims[axis] != 1]
    if long_axes == sorted(long_axes):
        return e.reshape(x, shape.dims)
    if type(x.op) is Transpose:
        merged = tuple([x.op.permutation[axis] for axis in op.permutation])
        return e.emit_shaped(Transpose(merged), shape, x.operands)
    if type(x.op) is Broadcast:
        axes = tuple([op.permutation.index(axis) for axis in x.op.axes])
        return e.emit_shaped(Broadcast(shape.dims, axes), shape, x.operands)
    return None


_MOST_LAYERS = 8


@rewrite(Transpose)
def stack_in_order(e: Emitter, op: Transpose, shape: Shape, xs: Operands) -> Instruction | None:
    """transpose(stack(x, y)) -> stack(x, y) along another axis, if only that axis moves."""
    (x,) = xs
    if type(x.op) is not Concatenate or len(x.operands) > _MOST_LAYERS:
        return None
    axis, others = op.permutation.index(x.op.axis), [a for a in op.permutation if a != x.op.axis]
    if shape.dims[axis] != len(x.operands) or others != sorted(others):
        return None
    dims = (*shape.dims[:axis], 1, *shape.dims[axis + 1 :])
    return e.emit(Concatenate(axis), *[e.reshape(layer, dims) for layer in x.operands])


@rewrite(Slice, DynamicSlice, Gather, Reverse)
def move_nothing(e: Emitter, op: Op, shape: Shape, xs: Operands) -> Instruction | None:
    """Any part of a repeated scalar is that scalar, and a slice of everything is its operand."""
    if (scalar := _repeated_scalar(xs[0])) is not None:
        return e.fill(scalar, shape.dims)
    return xs[0] if xs[0].shape is shape and type(op) in (Slice, DynamicSlice) else None


_MOST_PIECES_SEARCHED = 32


@rewrite(Slice)
def slice_one_piece(e: Emitter, op: Slice, shape: Shape, xs: Operands) -> Instruction | None:
    """slice(concatenate(..., x, ...)) -> slice(x), where the slice lies within x."""
    (whole,) = xs
    if type(whole.op) is not Concatenate or len(whole.operands) > _MOST_PIECES_SEARCHED:
        return None
    axis = whole.op.axis
    starts, limits = list(op.starts), list(op.limits)
    for piece in whole.operands:
        length = piece.shape.dims[axis]
        if starts[axis] >= 0 and limits[axis] <= length:
            if type(piece.op) is Concatenate:  # Following a long chain would recurse as deep.
                return None
            return e.emit_shaped(Slice(tuple(starts), tuple(limits), op.strides), shape, (piece,))
        starts[axis] -= length
        limits[axis] -= length
    return None


@rewrite(Concatenate)
def drop_empty_pieces(e: Emitter, op: Op, shape: Shape, xs: Operands) -> Instruction | None:
    pieces = tuple([piece for piece in xs if piece.shape.size])
    if len(pieces) == 1:
        return pieces[0]
    return e.emit_shaped(op, shape, pieces) if len(pieces) < len(xs) else None


@rewrite(Pad)
def pad_nothing(e: Emitter, op: Pad, shape: Shape, xs: Operands) -> Instruction | None:
    return None if any(op.low) or any(op.high) or any(op.interior) else xs[0]


@rewrite(DynamicUpdateSlice)
def update_everything(e: Emitter, op: Op, shape: Shape, xs: Operands) -> Instruction | None:
    return xs[1] if xs[1].shape is shape else xs[0] if xs[1].shape.size == 0 else None


@rewrite(Convert, BitcastConvert)
def keep_type(e: Emitter, op: Op, shape: Shape, xs: Operands) -> Instruction | None:
    return xs[0] if xs[0].shape is shape else None


@rewrite(Convert)
def convert_zero(e: Emitter, op: Op, shape: Shape, xs: Operands) -> Instruction | None:
    """So that arrays of zeros are known as such. Only some types of a byte or less lack a zero."""
    source = xs[0].op
    if shape.rank or type(source) is not Constant or any(source.value.tobytes()):
        return None
    return e.scalar(0, shape.dtype) if min(shape.dtype.bits, source.shape.dtype.bits) > 8 else None


_LEAST_SIZE_CONVERTED_FIRST = 1 << 22


@rewrite(Convert)
def convert_before_flattening(e: Emitter, op: Op, shape: Shape, xs: Operands) -> Instruction | None:
    """A vast array keeps its axes up to the argmax of all of it, so that it can be cut by rows."""
    (x,) = xs
    if shape.size < _LEAST_SIZE_CONVERTED_FIRST or shape.rank > 1 or type(x.op) is not Reshape:
        return None
    return e.reshape(e.emit(op, *x.operands), shape.dims)


@rewrite(*ELEMENTWISE, *CHLO, Compare, Convert, ReducePrecision)
def compute_before_repeating(e: Emitter, op: Op, shape: Shape, xs: Operands) -> Instruction | None:
    """f(broadcast(x), broadcast(y)) -> broadcast(f(x, y)): each element is computed once."""
    widest = None
    for x in xs:
        if type(x.op) is not Broadcast:
            return None
        if widest is None or not widest.axes:
            widest = x.op
        elif x.op.axes and x.op.axes != widest.axes:
            return None
    assert widest is not None
    dims = tuple([shape.dims[axis] for axis in widest.axes])
    sources = [x.operands[0] for x in xs]
    small = e.emit(op, *[x if x.shape.rank else e.fill(x, dims) for x in sources])
    return e.emit_shaped(widest, shape, (small,))


# Only +0 may be subtracted, for a zero to keep its sign.
_RIGHT_IDENTITIES = {"subtract": 0, "divide": 1}


@rewrite(*COMBINERS, *_RIGHT_IDENTITIES)
def drop_identity(e: Emitter, op: Elementwise, shape: Shape, xs: Operands) -> Instruction | None:
    combiner = COMBINERS.get(op.opcode)
    for x, other in (xs, xs[::-1]) if combiner else (xs,):
        if (number := repeated_number(other)) is None:
            continue
        identity = combiner.identity(shape.dtype) if combiner else _RIGHT_IDENTITIES[op.opcode]
        if number == identity and math.copysign(1, number) == math.copysign(1, identity):
            return x
    return None


@rewrite("add")
def interleave(e: Emitter, op: Elementwise, shape: Shape, xs: Operands) -> Instruction | None:
    """pad(a) + pad(b) -> stack(a + filler, filler + b), where each fills the gaps of the other.

    That is how an associative scan joins its even and odd elements.
    """
    if type(xs[0].op) is not Pad or type(xs[1].op) is not Pad:
        return None
    evens, odds = xs[::-1] if any(xs[0].op.low) else xs
    gaps, (a, a_filler), (b, b_filler) = xs[0].op.interior, evens.operands, odds.operands
    none = (0,) * len(gaps)
    if sum(gaps) != 1 or (evens.op, odds.op) != (Pad(none, gaps, gaps), Pad(gaps, none, gaps)):
        return None
    if shape.rank == limits.MAX_RANK or not shape.size == 2 * a.shape.size == 2 * b.shape.size:
        return None
    axis, dims = gaps.index(1) + 1, a.shape.dims
    layers = [
        e.reshape(e.elementwise("add", x, e.fill(filler, dims)), (*dims[:axis], 1, *dims[axis:]))
        for x, filler in ((a, b_filler), (b, a_filler))
    ]
    return e.reshape(e.emit(Concatenate(axis), *layers), shape.dims)


@rewrite("divide")
def avoid_division(e: Emitter, op: Elementwise, shape: Shape, xs: Operands) -> Instruction | None:
    """x / 2**k -> x * 2**-k. Both round the same exact value."""
    if shape.dtype not in (F32, F64) or not (number := repeated_number(xs[1])):
        return None
    fraction, exponent = math.frexp(number)
    if abs(fraction) != 0.5 or abs(exponent) > 100:
        return None
    return e.elementwise("multiply", xs[0], e.fill(e.scalar(1 / number, shape.dtype), shape.dims))


@rewrite("select")
def settle_select(e: Emitter, op: Elementwise, shape: Shape, xs: Operands) -> Instruction | None:
    choice = True if xs[1] is xs[2] else repeated_number(xs[0])
    return None if choice is None else xs[1] if choice else xs[2]


@rewrite(Scatter)
def keep_old_values(e: Emitter, op: Scatter, shape: Shape, xs: Operands) -> Instruction | None:
    return xs[0] if simple_combiner(op.computation) == "first" else None


@rewrite(Scatter)
def scatter_one_block(e: Emitter, op: Scatter, shape: Shape, xs: Operands) -> Instruction | None:
    """A scatter of one block at a constant place inside the operand is a dynamic-update-slice."""
    if len(xs) != 3 or op.input_batching_dims:
        return None
    array, indices, updates = xs
    if indices.shape.size != len(op.scatter_dims_to_operand_dims) or not updates.shape.size:
        return None
    if updates.shape.size != math.prod([updates.shape.dims[a] for a in op.update_window_dims]):
        return None  # Several index vectors, which are empty.
    combiner = simple_combiner(op.computation)
    if combiner is None or (place := e.known_value(indices)) is None:
        return None
    window = iter([updates.shape.dims[axis] for axis in op.update_window_dims])
    dims = tuple([1 if a in op.inserted_window_dims else next(window) for a in range(shape.rank)])
    given = dict(zip(op.scatter_dims_to_operand_dims, map(int, place.flat)))
    starts = tuple([given.get(axis, 0) for axis in range(shape.rank)])
    limits = tuple([start + size for start, size in zip(starts, dims)])
    if any(start < 0 for start in starts) or any(a > b for a, b in zip(limits, shape.dims)):
        return array
    block = e.reshape(updates, dims)
    if combiner != "second":
        old = e.emit(Slice(starts, limits, (1,) * shape.rank), array)
        block = e.elementwise(str(combiner), old, block)
    return e.emit(DynamicUpdateSlice(), array, block, *[e.scalar(start, S64) for start in starts])
