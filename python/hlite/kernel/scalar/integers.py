"""Work on integers that what is known about them makes needless, or cheaper."""

from hlite.ir import PRED, DType, Op, ops
from hlite.kernel.body import Body
from hlite.kernel.division import division_by
from hlite.kernel.recipes import recipe
from hlite.kernel.scalar.arrays import Elements

INTEGER_OPCODES = frozenset(
    "add subtract multiply divide remainder compare select and convert".split()
)
"""Those that `Integers.apply` may have something to say about."""

Bounds = tuple[int, int]


class Integers:
    """Knows bounds that follow from constants and counters, such as that an index is not negative.

    It keeps only those that are the same whether a value is read with a sign or without.
    """

    def __init__(self, body: Body) -> None:
        self._body = body
        self._bounds: dict[int, Bounds] = {}

    def note(self, value: int, dtype: DType, lowest: int, highest: int) -> None:
        if lowest >= 0 and highest < 1 << dtype.bits - 1:
            self._bounds[value] = lowest, highest

    def forget(self, variable: int) -> None:
        self._bounds.pop(variable, None)

    def is_at_most(self, value: int, limit: int) -> bool:
        return value in self._bounds and self._bounds[value][1] <= limit

    def apply(self, op: Op, dtype: DType, operands: list[Elements]) -> Elements | None:
        """The result of an elementwise op, or None if nothing better than its recipe is known."""
        body, opcode, constants = self._body, op.opcode, self._body.constants
        first, last = operands[0], operands[-1]
        if opcode == "select" or dtype is PRED:
            return self._choose(opcode, operands)
        if not dtype.is_integer or dtype.bits < 32 or not first:
            return None
        bounds = None
        if len(first) == 1 and (last[0] in constants or last[0] in self._bounds):
            known = [self._bounds_of(operand[0], dtype) for operand in operands]
            if opcode == "and" and known[0] is None:  # A mask bounds anything.
                known[0] = 0, dtype.integer_range[1]
            bounds = _result_bounds(op, known[0], known[-1]) if known[0] and known[-1] else None
        result = op.dtype if type(op) is ops.Convert else PRED if opcode == "compare" else dtype
        if bounds and bounds[0] == bounds[1]:
            return [body.integer(bounds[0], result)]
        applications = None
        if opcode in ("divide", "remainder") and last.count(last[0]) == len(last):
            divisor = body.known_integer(last[0], dtype) or 0
            is_natural = len(first) == 1 and first[0] in self._bounds
            applications = division_by(opcode, dtype, divisor, is_natural)
        if applications is None and bounds is None:
            return None
        elements = body.follow_all(applications or recipe(op, dtype), operands)
        if bounds:
            self.note(elements[0], result, *bounds)
        return elements

    def _bounds_of(self, value: int, dtype: DType) -> Bounds | None:
        known = self._body.known_integer(value, dtype)
        return self._bounds.get(value) if known is None else (known, known)

    def _choose(self, opcode: str, operands: list[Elements]) -> Elements | None:
        """A select or an `and` that a constant pred settles."""
        if opcode not in ("select", "and"):
            return None
        for position, preds in enumerate(operands[: 1 if opcode == "select" else 2]):
            bits = self._body.constants.get(preds[0]) if preds else None
            if bits is not None and preds.count(preds[0]) == len(preds):
                if opcode == "select":
                    return operands[1 if any(bits) else 2]
                return operands[1 - position] if any(bits) else preds
        return None


def _result_bounds(op: Op, a: Bounds, b: Bounds) -> Bounds | None:
    """As if nothing wrapped: `note` drops what might, and a constant takes the low bits."""
    if type(op) is ops.Compare:
        return _comparison(op.direction, a, b)
    if type(op) is ops.Convert:
        return a if op.dtype.is_integer and op.dtype.bits >= 32 else None
    if op.opcode == "add":
        return a[0] + b[0], a[1] + b[1]
    if op.opcode == "subtract":
        return a[0] - b[1], a[1] - b[0]
    if a[0] < 0 or b[0] <= 0:
        return None
    if op.opcode == "multiply":
        return a[0] * b[0], a[1] * b[1]
    if op.opcode == "divide":
        return a[0] // b[1], a[1] // b[0]
    return 0, min(a[1], b[1] - (op.opcode == "remainder"))


def _comparison(direction: str, a: Bounds, b: Bounds) -> Bounds | None:
    possible = {"L": a[0] < b[1], "E": a[0] <= b[1] and b[0] <= a[1], "G": a[1] > b[0]}
    true_for = {"EQ": "E", "NE": "LG", "LT": "L", "LE": "LE", "GT": "G", "GE": "GE"}[direction]
    outcomes = {int(order in true_for) for order, may_be in possible.items() if may_be}
    return None if len(outcomes) > 1 else (min(outcomes), max(outcomes))
