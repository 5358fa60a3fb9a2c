"""What to emit: the steps that compute the members of a fusion."""

from collections.abc import Mapping

from hlite.ir import Instruction
from hlite.ir.ops import Broadcast, Reshape
from hlite.ir.ops.internal import Fold
from hlite.lower.fuser.policy import LEAST_SIZE_WORTH_SAVING, Members, is_transposed
from hlite.lower.pieces import Assemble, Pieces
from hlite.lower.steps import Copy, Fusion, Geometry, Node, Step, new_node, origins_of
from hlite.lower.views import View, new_view


def fusion_steps(
    members: Members,
    views: Mapping[Instruction, View],
    pieces: Mapping[Instruction, Pieces],
    outputs: Mapping[Instruction, View],
) -> list[Step]:
    """The fusion, after any copies of its inputs. Each operand is a member, a view or pieces."""
    if len(members) == 1 and (copy := _reshaping_copy(next(iter(members)), views, outputs)):
        return [copy]
    geometry = _geometry(members)
    full_size = geometry.outer * geometry.slab
    steps: list[Step] = []
    nodes: list[Node] = []
    positions: dict[Instruction, int] = {}
    inputs: list[View] = []
    for each in members:
        for operand in each.operands:
            if operand in positions:
                continue
            shape, first = operand.shape, len(nodes)
            if operand in pieces:
                dims, placed = pieces[operand].collapsed()
                for _, view in placed:
                    nodes.append(Node(None, (len(inputs),), shape.dtype, False))
                    inputs.append(view)
                op = Assemble(dims, tuple([corner for corner, _ in placed]))
                loads = tuple(range(first, len(nodes)))
                nodes.append(Node(op, loads, shape.dtype, shape.size < full_size))
            else:
                view = views[operand]
                if shape.size >= LEAST_SIZE_WORTH_SAVING and is_transposed(view):
                    source, view = view, new_view(view.dtype, view.dims)
                    steps.append(Copy((source,), (view,), origins_of([operand])))
                nodes.append(new_node((None, (len(inputs),), shape.dtype, shape.size < full_size)))
                inputs.append(view)
            positions[operand] = len(nodes) - 1
        if type(each.op) is Reshape:
            positions[each] = positions[each.operands[0]]
        else:
            positions[each] = len(nodes)
            operands = tuple(map(positions.__getitem__, each.operands))
            shape = each.shape
            nodes.append(new_node((each.op, operands, shape.dtype, shape.size < full_size)))
    roots = [positions[each] for each in outputs]
    steps.append(Fusion(geometry, nodes, roots, inputs, [*outputs.values()], origins_of(members)))
    return steps


def _reshaping_copy(
    value: Instruction, views: Mapping[Instruction, View], outputs: Mapping[Instruction, View]
) -> Copy | None:
    """A copy may take the elements in whatever order is quickest."""
    source = views.get(value.operands[0]) if type(value.op) is Reshape else None
    target = source and outputs[value].reshaped(source.dims)
    return Copy((source,), (target,), origins_of([value])) if source and target else None


def _geometry(members: Members) -> Geometry:
    for each, frame in members.items():
        if type(each.op) in (Fold, Broadcast) and frame.geometry is not None:
            return frame.geometry
    return Geometry(next(reversed(members)).shape.size, 1, 1)
