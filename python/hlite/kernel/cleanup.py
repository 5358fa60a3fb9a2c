"""Drops the statements that nothing needs, from a body of single elements."""

from collections.abc import Sequence

from hlite.ir import post_order
from hlite.kernel.body import Assign, Block, Body, Branch, Repeat, Statement, walk


def remove_dead(body: Body, kept: Sequence[int] = ()) -> None:
    """Writes and control stay, with what they and the `kept` values need."""
    sources: dict[int, list[int]] = {}
    roots = list(kept)
    for op, outputs, inputs in walk(body.statements):
        if type(op) is Assign:
            for output, source in zip(outputs, inputs):
                sources.setdefault(output, []).append(source)
        elif outputs:
            sources.update(dict.fromkeys(outputs, inputs))  # type: ignore[arg-type]
        else:
            roots += inputs
    _keep(body.statements, set(post_order(roots, lambda value: sources.get(value, ()))))


def _keep(block: Block, live: set[int]) -> None:
    remaining = []
    for statement in block:
        op, outputs, inputs = statement
        if live.issuperset(outputs):
            remaining.append(statement)
            for inner in op.blocks if type(op) in (Branch, Repeat) else ():
                _keep(inner, live)
        elif used := [pair for pair in zip(outputs, inputs) if pair[0] in live]:  # An `Assign`.
            remaining.append(Statement(op, *map(list, zip(*used))))
    block[:] = remaining
