"""What the parser makes of the text. Pretty and generic syntax give the same records."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from hlite.ir import Op, Shape
from hlite.support.errors import Error
from hlite.text.stablehlo.attributes import Attributes
from hlite.text.stablehlo.types import Type

Chain = list[tuple[Op, Shape]]
"""Ops and their results. The first takes an operation's operands, and each other the one before."""


class Form:
    """An operation less its value names. Lines that differ only in those share one, in any text.

    Attributes have their generic names. `operand_types` is None where the syntax omits them.
    `groups` says how many results each result name stands for. `converted` is the last chain
    that it became without regard to its module, after the shapes of the operands that it had.
    """

    __slots__ = ("attributes", "converted", "groups", "name", "operand_types", "result_types")

    def __init__(
        self,
        name: str,
        groups: Sequence[int],
        attributes: Attributes | None = None,
        operand_types: Sequence[Type] | None = None,
        result_types: Sequence[Type] = (),
    ) -> None:
        self.name = name
        self.groups = groups
        self.attributes = Attributes() if attributes is None else attributes
        self.operand_types = operand_types
        self.result_types = result_types
        self.converted: tuple[list[Shape], Chain] | None = None


class Operation:
    """`position` is an offset in the text, and `location` what `loc(...)` encloses, if anything."""

    __slots__ = ("form", "location", "operands", "position", "regions", "results")

    def __init__(
        self, form: Form, results: list[str], operands: list[str], position: int, location: str = ""
    ) -> None:
        self.form = form
        self.results = results
        self.operands = operands
        self.position = position
        self.location = location
        self.regions: Sequence[Region] = ()


class Argument(NamedTuple):
    name: str
    type: Type
    location: str = ""


type_of = attrgetter("type")


class Region(NamedTuple):
    """StableHLO's regions have one block, so the two are not told apart.

    `refusal` is why a function's body could not be read, and the position of the cause.
    """

    arguments: Sequence[Argument]
    operations: Sequence[Operation]
    refusal: tuple[Error, int] | None = None
