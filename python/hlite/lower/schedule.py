"""Lowers a whole program: its arguments, its steps, its results and its memory."""

from collections.abc import Iterable

from hlite.ir.flat import Region
from hlite.lower.arena import assign_offsets
from hlite.lower.regions import Options, RegionLowering
from hlite.lower.steps import Schedule
from hlite.lower.views import Buffer, View, whole_view


def make_schedule(
    program: Region,
    options: Options,
    donated: Iterable[int] = (),
    arguments: list[View] | None = None,
) -> Schedule:
    """`donated` holds the positions of the parameters whose memory the program may overwrite.

    `arguments` has their views, if they are not dense.
    """
    if arguments is None:
        arguments = []
        for position, parameter in enumerate(program.parameters):
            shape = parameter.shape
            arguments.append(whole_view(Buffer(shape.nbytes, position), shape.dtype, shape.dims))
    views = dict(zip(program.parameters, arguments))
    ours = {arguments[position].buffer for position in donated}
    lowering = RegionLowering(program, views, options)

    # The caller owns each result, so each needs a whole buffer to itself.
    results: dict[Buffer, View] = {}
    for view in lowering.results:
        buffer = view.buffer
        borrowed = buffer.constant is not None or (
            buffer.argument is not None and buffer not in ours
        )
        if borrowed or buffer in results or not view.is_whole:
            view = lowering.copied(view)
        results[view.buffer] = view
    steps = lowering.finish(kept=list(results), donated=ours)
    for position, buffer in enumerate(results):
        buffer.home.result = position
    return Schedule(steps, arguments, list(results.values()), assign_offsets(steps))
