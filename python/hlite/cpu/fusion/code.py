"""The instructions of a strip program."""

from collections.abc import Sequence
from typing import Any

from hlite.cpu.fusion.strips import Strips
from hlite.lower.views import View
from hlite.plan.schema.fusion import Action, Level, Part

# Looking a member up in its enum is slow.
SINGLE, FOLDED, FULL = Level.SINGLE, Level.FOLDED, Level.FULL
PROLOGUE, BODY, EPILOGUE = Part.PROLOGUE, Part.BODY, Part.EPILOGUE
LOOP, FOLD, READ = Action.LOOP, Action.FOLD, Action.READ
POINT, REPEAT, COUNT = Action.POINT, Action.REPEAT, Action.COUNT
ASSEMBLE, LOOK_UP = Action.ASSEMBLE, Action.LOOK_UP


class Value:
    """An instruction and its result. A `view` is read, and a loop or an assembly is its `op`."""

    __slots__ = ("action", "index", "level", "name", "op", "operands", "part", "view", "width")

    def __init__(
        self,
        action: Action,
        part: Part,
        level: Level,
        width: int,
        operands: Sequence["Value"] = (),
        op: Any = None,
        view: View | None = None,
    ) -> None:
        self.action = action
        self.part = part
        self.level = level
        self.width = width
        self.operands = operands
        self.op = op
        self.view = view
        self.name = ""  # Of the C++ function, once that is chosen.
        self.index = 0


class Code:
    """Instructions in running order, and the value that goes to each output."""

    def __init__(self, strips: Strips) -> None:
        self.strips = strips
        self.values: list[Value] = []
        self.outputs: list[tuple[Value, View]] = []
        self.capacities = (1, strips.folded, strips.full)
        """The most elements of a value of each level."""
        self.parts = (PROLOGUE, EPILOGUE if strips.has_long_folds else BODY, BODY)
        """Where the values of each level are computed and written."""
        self._repeats: dict[tuple[Value, int], Value] = {}

    def add(self, value: Value) -> Value:
        self.values.append(value)
        return value

    def take_values(self) -> list[Value]:
        """To be added again one by one. Until then, no repeat among them serves another value."""
        values, self.values, self._repeats = self.values, [], {}
        return values

    def at_level(self, value: Value, level: Level) -> Value:
        """`value` itself, unless it has to be repeated."""
        if value.level is level or self.capacities[level] == 1:
            return value
        if (value, level) not in self._repeats:
            part = PROLOGUE if value.part is PROLOGUE else BODY
            self._repeats[value, level] = self.add(Value(REPEAT, part, level, value.width, [value]))
        return self._repeats[value, level]
