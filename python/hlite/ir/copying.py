"""Copies graphs, with whatever changes the caller makes on the way."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from hlite.ir.graph import Computation, Instruction, Module
from hlite.ir.ops import Parameter

_Copy = TypeVar("_Copy")


def copy_graph(
    instructions: Iterable[Instruction],
    given: Iterable[tuple[Instruction, _Copy]],
    copy: Callable[[Instruction, list[_Copy]], _Copy],
) -> dict[Instruction, _Copy]:
    """What stands for each instruction: what is `given`, or else `copy(instruction, operands)`.

    `instructions` lists operands before their users. An operand from outside stands for itself.
    """
    copies: dict[Instruction, Any] = dict(given)
    for each in instructions:
        if each not in copies:
            copies[each] = copy(each, list(map(copies.get, each.operands, each.operands)))
    return copies


def copy_body(
    computation: Computation,
    arguments: Iterable[_Copy],
    copy: Callable[[Instruction, list[_Copy]], _Copy],
) -> _Copy:
    """What stands for the root, in a copy that has `arguments` in place of the parameters."""
    given = zip(computation.parameters, arguments)
    return copy_graph(computation.instructions, given, copy)[computation.root]


def copy_of(old: Instruction, operands: Sequence[Instruction]) -> Instruction:
    """The same instruction on other operands."""
    return Instruction(
        old.op, tuple(operands), old.shape, old.name, old.layout, old.metadata, old.origin
    )


def parameters_for(values: Iterable[Instruction]) -> list[Instruction]:
    """A parameter to stand for each value, with its name and layout."""
    return [
        Instruction(Parameter(index, each.shape), (), each.shape, each.name, each.layout)
        for index, each in enumerate(values)
    ]


def edited_copy(module: Module, edit: Callable[[Instruction, Instruction], None]) -> Module:
    """Calls `edit(original, copy)` on each instruction. It may set the copy's op and metadata."""
    computations: dict[Computation, Computation] = {}

    def edited(original: Instruction, operands: list[Instruction]) -> Instruction:
        copy = copy_of(original, operands)
        copy.op = copy.op.map_computations(computations.__getitem__)
        edit(original, copy)
        return copy

    for old in module.computations:
        new = copy_graph(old.instructions, (), edited)
        parameters = [new[parameter] for parameter in old.parameters]
        computations[old] = Computation(old.name, list(new.values()), parameters, new[old.root])
    return module.with_entry(computations[module.entry])
