"""The steps of a `shard_map` outside `jit`, in which each device keeps its own copy of an array.

JAX runs such a map op by op, and declares a callback's result replicated though devices differ.
A program on whole arrays would go on with the first device's copy alone.
"""

from collections.abc import Sequence

from hlite.builder import Builder, Value
from hlite.ir import Computation, Instruction, Module, Shape, ops
from hlite.ir.sharding import (
    MANUAL_COMPUTATION,
    Sharding,
    is_manual,
    manual_config,
    manual_shardings,
)
from hlite.jax.placements import Placement

_PLUMBING = ops.Parameter, ops.GetTupleElement, ops.Tuple


def with_copies(
    module: Module, parameters: Sequence[Placement], results: Sequence[Placement]
) -> tuple[Module, list[Placement], list[Placement]] | None:
    """If the module is one map, and devices share a tile, each array gains an axis for them."""
    entry, devices = module.entry, module.partition_count
    placements = [*parameters, *results]
    if any(each.is_token or each.is_unreduced for each in placements):
        return None
    if all(len(set(each.tiles)) == devices for each in placements):
        return None
    if not (call := _only_call(entry)) or not _lies_as_placed(call, placements, devices):
        return None
    (body,) = call.op.computations
    given, made = body.parameter_shapes, body.root.shape.leaves()
    shardings = [[_by_device(tile, devices) for tile in tiles] for tiles in (given, made)]
    op = ops.CustomCall(
        MANUAL_COMPUTATION,
        Shape.tuple_of(_stacked(tile, devices) for tile in made),
        manual_config(*shardings),
        (_on_a_stack_of_one(body),),
        call.op.has_side_effect,
    )
    b = Builder(module.name)
    result = b.emit(op, *[b.parameter(_stacked(tile, devices)) for tile in given])
    stacked = [
        # A port knows such an axis as that of an unreduced array's terms.
        own._replace(cuts=[devices] + [1] * tile.rank, tiles=[*range(devices)], is_unreduced=True)
        for own, tile in zip(placements, [*given, *made])
    ]
    return module.with_entry(b.finish(result)), stacked[: len(given)], stacked[len(given) :]


def _only_call(entry: Computation) -> Instruction | None:
    """The map that takes the parameters and gives the results, each in their order."""
    calls = [each for each in entry.instructions if not isinstance(each.op, _PLUMBING)]
    if len(calls) != 1 or not (is_manual((call := calls[0]).op) or type(call.op) is ops.Call):
        return None
    results = [(x.op, x.operands) for x in entry.root.operands]
    elements = [(ops.GetTupleElement(i), (call,)) for i in range(len(call.shape.elements))]
    gives_all = entry.root is call or (type(entry.root.op) is ops.Tuple and results == elements)
    return call if gives_all and call.operands == entry.parameters else None


def _lies_as_placed(call: Instruction, placements: Sequence[Placement], devices: int) -> bool:
    """Whether each device's shard is the tile that its body takes or gives."""
    if not isinstance(call.op, ops.CustomCall):  # The reader saw that all devices do the same.
        return not any(each.cuts for each in placements)
    given, made = manual_shardings(call.op, devices)
    return all(
        not wanted.unreduced
        and (
            (list(own.cuts), list(own.tiles)) == (wanted.cuts, wanted.tiles().tolist())
            if own.cuts
            else not any(wanted.axes)
        )
        for own, wanted in zip(placements, given + made)
    )


def _stacked(tile: Shape, count: int) -> Shape:
    return tile.with_dims([count, *tile.dims])


def _by_device(tile: Shape, devices: int) -> Sharding:
    return Sharding(devices, (), [[(1, devices)]] + [[]] * tile.rank)


def _on_a_stack_of_one(body: Computation) -> Computation:
    b = Builder(body.name)
    tiles = [b.reshape(b.parameter(_stacked(x, 1)), x.dims) for x in body.parameter_shapes]
    result = b.emit(ops.Call(body), *tiles)
    parts: list[Value] = [result]
    if result.shape.is_tuple:
        parts = [b.emit(ops.GetTupleElement(i), result) for i in range(len(result.shape.elements))]
    return b.finish(b.emit(ops.Tuple(), *[b.reshape(x, [1, *x.dims]) for x in parts]))
