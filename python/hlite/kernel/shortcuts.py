"""One primitive in place of several, with the same bits. A device picks those that it has."""

from collections.abc import Sequence

from hlite.ir import BF16, F16, F32, S32, S64
from hlite.kernel.body import Body, Shortcut
from hlite.kernel.primitives import Primitive, primitive


def _round_trip(body: Body, widening: Primitive, operands: Sequence[int]) -> int | None:
    """A narrowing and the widening after it only round."""
    (narrow,), (source, originals) = widening.operands, body.definition(operands[0])
    if source is not primitive("convert", F32, narrow):
        return None
    return body.compute(primitive(f"round_to_{narrow}", F32), originals)


def _index_wrap(body: Body, select: Primitive, operands: Sequence[int]) -> int | None:
    """`index < 0 ? index + length : index`, as JAX indexes, for an index that is not negative."""
    is_negative, wrapped, index = operands
    (test, compared), (operation, added) = body.definition(is_negative), body.definition(wrapped)
    dtype = S32 if select.result.bits == 32 else S64
    if test is not primitive("less", dtype) or operation is not primitive("add", dtype):
        return None
    is_wrap = compared[0] == added[0] == index and body.known_integer(compared[1], dtype) == 0
    return index if is_wrap and index in body.non_negative else None


ROUND_TRIPS: dict[Primitive, Shortcut] = {
    primitive("convert", narrow, F32): _round_trip for narrow in (BF16, F16)
}
INDEX_WRAPS: dict[Primitive, Shortcut] = {
    primitive("select", dtype): _index_wrap for dtype in (S32, S64)
}
