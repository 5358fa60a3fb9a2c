"""Recognises the shifts and masks that unpack four-bit integers from wider ones."""

from typing import NamedTuple

from hlite.ir import Instruction
from hlite.ir.ops import BitcastConvert, Concatenate, Constant, Convert, Reshape
from hlite.passes.simplify import repeated_number
from hlite.passes.weights.axes import Axis, Placed, regroup, uncut

_RIGHT_SHIFTS = {"shift-right-logical": False, "shift-right-arithmetic": True}
_LONGEST_CHAIN = 8


class Nibbles(NamedTuple):
    """`axis` counts the nibbles of each element of `words`, from its low end."""

    words: Placed
    axis: Axis
    is_signed: bool


class _Field(NamedTuple):
    """The integer in `width` bits of `source`, from bit `start` on. Elements keep their order."""

    source: Instruction
    start: int
    width: int
    is_signed: bool


def find_nibbles(integers: Placed) -> Nibbles | None:
    if type(integers.value.op) is Concatenate:
        return _joined_halves(integers, integers.value.op.axis)
    field = _field(integers.value)
    if (field.start, field.width) != (0, 4):
        return None
    if type(field.source.op) is Concatenate:
        axes = regroup(integers.loops, field.source.shape.dims)
        found = axes and _joined_halves(Placed(field.source, axes), field.source.op.axis)
        return found._replace(is_signed=field.is_signed) if found else None
    if field.source.opcode not in _RIGHT_SHIFTS:
        return None
    axes = regroup(integers.loops, field.source.shape.dims)
    return (axes and _shifted_by_places(Placed(field.source, axes), field.is_signed)) or None


def _shifted_by_places(shifted: Placed, is_signed: bool) -> Nibbles | None:
    """words[..., None] >> [0, 4, 8, ...], along any axis."""
    words, places = shifted.operand(0).source(), shifted.operand(1).source()
    op, loops = places.value.op, places.loops
    if type(op) is not Constant or len(loops) != 1 or loops[0] in words.loops:
        return None
    while type(words.value.op) is Convert and words.value.operands[0].shape.dtype.is_integer:
        if words.value.operands[0].shape.dtype.bits > words.value.shape.dtype.bits:
            break
        words = words.operand().source()
    bits = words.value.shape.dtype.bits
    if bits < 8 or op.value.ravel().tolist() != list(range(0, bits, 4)):
        return None
    return Nibbles(words, loops[0], is_signed)


def _joined_halves(joined: Placed, axis: int) -> Nibbles | None:
    """concatenate([low halves, high halves]), which is also what a stack of them is."""
    if len(joined.value.operands) != 2:
        return None
    low, high = map(_field, joined.value.operands)
    piece, other = [each.shape for each in joined.value.operands]
    if (low.start, low.width, low.source.shape.dtype.bits) != (0, 4, 8):
        return None
    if high != low._replace(start=4) or piece.dims != other.dims:
        return None
    halves = regroup(joined.axes[axis], (2, piece.dims[axis]))
    if halves is None:
        return None
    within = [*joined.axes[:axis], halves[1], *joined.axes[axis + 1 :]]
    axes = regroup([each for group in within for each in group], low.source.shape.dims)
    if axes is None:
        return None
    return Nibbles(Placed(low.source, axes).source(), uncut(halves[0])[0], low.is_signed)


def _field(value: Instruction, depth: int = 0) -> _Field:
    """Any integer is at least the field of all its own bits."""
    op, dtype = value.op, value.shape.dtype
    is_signed = dtype.kind == "signed"
    whole = _Field(value, 0, dtype.bits, is_signed)
    if depth > _LONGEST_CHAIN or not value.operands or not value.operands[0].shape.dtype.is_integer:
        return whole
    if type(op) is Reshape:
        return _field(value.operands[0], depth + 1)
    if type(op) is Convert or (
        type(op) is BitcastConvert and value.operands[0].shape.dtype.bits == dtype.bits
    ):
        inner = _field(value.operands[0], depth + 1)
        if dtype.bits <= inner.width:
            return inner._replace(width=dtype.bits, is_signed=is_signed)
        return inner if is_signed or not inner.is_signed else whole
    if op.opcode == "and":
        for masked, mask in (value.operands, value.operands[::-1]):
            if repeated_number(mask) == 15 and (inner := _field(masked, depth + 1)).width >= 4:
                return inner._replace(width=4, is_signed=False)
    elif op.opcode in _RIGHT_SHIFTS and _RIGHT_SHIFTS[op.opcode] == is_signed:
        return _shifted_right(value, is_signed, depth) or whole
    return whole


def _shifted_right(value: Instruction, is_signed: bool, depth: int) -> _Field | None:
    shifted, bits = value.operands[0], value.shape.dtype.bits
    if (count := repeated_number(value.operands[1])) is None:
        return None
    if count == bits - 4 and shifted.opcode == "shift-left":  # The low nibble, extended.
        inner = _field(shifted.operands[0], depth + 1)
        fits = repeated_number(shifted.operands[1]) == count and inner.width >= 4
        return inner._replace(width=4, is_signed=is_signed) if fits else None
    inner = _field(shifted, depth + 1)
    if count != 4 or inner.width < 8:
        return None
    return inner._replace(start=inner.start + 4, width=inner.width - 4)
