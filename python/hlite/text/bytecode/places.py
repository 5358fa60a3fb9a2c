"""Says where in a binary file an error lies."""

from collections.abc import Sequence
from typing import TypeVar

from hlite.support.errors import Error
from hlite.text.scanner import Scanner
from hlite.text.stablehlo.locations import Locations
from hlite.text.stablehlo.syntax import Operation

_E = TypeVar("_E", bound=Error)


class Places(Scanner):
    """A position is an operation's first byte. People need the line that made it more than that."""

    def __init__(
        self, filename: str, operations: Sequence[Operation], locations: Locations
    ) -> None:
        super().__init__("", filename)
        self._operations, self._locations = operations, locations

    def place(self, error: _E, position: int) -> _E:
        operations = list(self._operations)
        for each in operations:
            if each.position == position and (source := self._locations.decode(each.location)).file:
                return error.at(f"{self.filename}, in an op from {source.file}:{source.line}")
            operations += [inner for region in each.regions for inner in region.operations]
        return error.at(f"{self.filename}, at byte {position} of its bytecode")
