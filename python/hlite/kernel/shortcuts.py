"""One primitive in place of several, with the same bits. A device picks those that it has."""

from collections.abc import Sequence

from hlite.ir import BF16, F16, F32
from hlite.kernel.body import Body, Shortcut
from hlite.kernel.primitives import Primitive, primitive


def _round_trip(body: Body, widening: Primitive, operands: Sequence[int]) -> int | None:
    """A narrowing and the widening after it only round."""
    (narrow,), (source, originals) = widening.operands, body.definition(operands[0])
    if source is not primitive("convert", F32, narrow):
        return None
    return body.compute(primitive(f"round_to_{narrow}", F32), originals)


ROUND_TRIPS: dict[Primitive, Shortcut] = {
    primitive("convert", narrow, F32): _round_trip for narrow in (BF16, F16)
}
