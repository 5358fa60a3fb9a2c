"""A schedule as text, for people to read."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hlite.ir import Shape
from hlite.ir.flat import HostCall, Loop, Region, nested_regions
from hlite.lower.epilogues import Finished
from hlite.lower.runs import Run
from hlite.lower.steps import Branch, Fusion, Kernel, Schedule, Step, While
from hlite.lower.views import Buffer, View
from hlite.support.core import core

_ORIGINS_SHOWN = 6


def format_schedule(schedule: Schedule) -> str:
    """The steps in order, each with what it writes and reads, and then where each buffer lies."""
    listing = _Listing()
    steps = list(listing.block(schedule.steps, "  "))
    results = f"  return {listing.views(schedule.results)}"
    buffers = [f"  {name}: {_place(buffer)}" for buffer, name in listing.names.items()]
    arena = f"buffers (the arena has {schedule.arena_bytes:,} bytes):"
    return "\n".join(["steps:", *steps, results, arena, *buffers])


def _place(buffer: Buffer) -> str:
    roles = [
        f"{role} {index}"
        for role, index in (("argument", buffer.argument), ("result", buffer.result))
        if index is not None
    ]
    own = "constant" if buffer.constant is not None else f"arena + {buffer.arena_offset:,}"
    return f"{buffer.size:,} bytes, {' and '.join(roles) or own}"


class _Listing:
    def __init__(self) -> None:
        self.names: dict[Buffer, str] = {}

    def block(self, steps: Sequence[Step], indent: str) -> Iterator[str]:
        for step in steps:
            outputs = f"{self.views(step.outputs)} = " if step.outputs else ""
            yield f"{indent}{outputs}{_title(step)}({self.views(step.inputs)})"
            if opcodes := _elementwise_opcodes(step):
                yield f"{indent}    ops: {', '.join(opcodes)}"
            if isinstance(step, Kernel) and type(step.op) is Run:
                yield from _contents(step.op.region, indent + "    ")
                if calls := [each.opcode for each in step.op.calls]:
                    yield f"{indent}    calls the kernels of: {', '.join(calls)}"
            if origins := list(dict.fromkeys(f"%{each.name}" for each in step.origins if each)):
                more = len(origins) - _ORIGINS_SHOWN
                names = ", ".join(origins[:_ORIGINS_SHOWN])
                yield f"{indent}    from: {names}" + (f" and {more} more" if more > 0 else "")
            for index, block in enumerate(step.blocks):
                if block:
                    label = ("condition", "body")[index] if isinstance(step, While) else None
                    yield f"{indent}  {label or f'branch {index}'}:"
                    yield from self.block(block, indent + "    ")

    def views(self, views: Sequence[View]) -> str:
        return ", ".join(map(self._view, views))

    def _view(self, view: View) -> str:
        text = self._name(view.buffer)
        if view.offset:
            text += f"+{view.offset}"
        if view.shift is not None:
            text += f"+*{self._name(view.shift.buffer)}"
        text += f" {Shape(view.dtype, view.dims)}"
        return text if view.is_contiguous else f"{text}/{','.join(map(str, view.strides))}"

    def _name(self, buffer: Buffer) -> str:
        return self.names.setdefault(buffer.home, f"b{len(self.names)}")


def _elementwise_opcodes(step: Step | None) -> list[str]:
    if isinstance(step, Finished):
        return [stage.opcode for stage in step.stages] + _elementwise_opcodes(step.tail)
    if isinstance(step, Fusion):
        return [node.op.opcode for node in step.nodes if node.op is not None]
    return []


def _contents(region: Region, indent: str) -> Iterator[str]:
    """The ops of a scalar program, and those of the loops and conditionals in it."""
    counts = Counter([each.opcode for each in region.instructions if not each.op.is_view])
    del counts["get-tuple-element"], counts["constant"]
    names = [name if count == 1 else f"{count} {name}" for name, count in counts.items()]
    yield f"{indent}ops: {', '.join(names) or 'none'}"
    for each in region.instructions:
        op = each.op
        for index, inner in enumerate(nested_regions(op)):
            if type(op) is not Loop:
                title = f"branch {index}"
            elif op.trip_count is None:
                title = ("while", "body")[index]
            else:
                title = f"repeat {op.trip_count} times"
            yield f"{indent}{title}{f' (%{each.origin.name})' if each.origin else ''}:"
            yield from _contents(inner, indent + "  ")


def _title(step: Step) -> str:
    if isinstance(step, Kernel):
        if type(step.op) is Run:
            return f"{'native' if core().native_code() else 'interpreted'} {step.op.opcode}"
        if isinstance(step.op, HostCall):
            op = step.op.instruction.op
            return f"host {getattr(op, 'target', op.opcode)!r}"
        return step.op.opcode
    if isinstance(step, While) and step.trip_count is not None:
        return f"repeat {step.trip_count} times"
    return "conditional" if isinstance(step, Branch) else type(step).__name__.lower()
