"""Bitcasts to and from types narrower than a byte, which XLA packs and hlite stores a byte each."""

from hlite.ir import Computation, Instruction, Shape, integer_dtype
from hlite.ir.ops import BitcastConvert
from hlite.passes.decompose.registry import decomposition
from hlite.passes.graphs import builder_like


@decomposition(BitcastConvert)
def shift_packed_bits(instruction: Instruction) -> Computation | None:
    """The first element of a group holds the wide value's lowest bits."""
    source, target = instruction.operands[0].shape, instruction.shape
    narrow, wide = sorted((source, target), key=lambda shape: shape.dtype.bits)
    if narrow.dtype.bits >= 8 or narrow.dtype.bits == wide.dtype.bits:
        return None
    part = integer_dtype(narrow.dtype.bits, signed=False)
    whole = integer_dtype(wide.dtype.bits, signed=False)
    b, (x,) = builder_like(instruction)
    last = narrow.rank - 1
    places = b.iota(Shape(whole, narrow.dims), last) * part.bits
    if source is wide:
        repeated = b.broadcast(b.bitcast_convert(x, whole), narrow.dims, range(last))
        bits = b.convert(repeated >> places, part)
    else:
        placed = b.convert(b.bitcast_convert(x, part), whole) << places
        bits = b.reduce(placed, 0, lambda left, right: left | right, [last])
    return b.finish(b.bitcast_convert(bits, target.dtype))
