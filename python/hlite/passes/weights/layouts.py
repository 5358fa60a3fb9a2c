"""Finds the order in which to store a parameter so that products read it where it lies."""

from collections.abc import Iterator

from hlite.ir import Instruction
from hlite.ir.flat import Region
from hlite.ir.ops import DynamicSlice, Slice
from hlite.ir.ops.weighted_dot import WeightedConvolution, WeightedDot, WeightedRaggedDot
from hlite.passes.encodings import PAIRED_TYPES, Encoding
from hlite.passes.weight_uses import Users, list_users
from hlite.passes.weights import PANEL_COLUMNS, read_weights_as_stored


def panel_encodings(top: Region) -> dict[Instruction, Encoding]:
    """Of the parameters that are only codes or factors, and in one way. It changes `top`."""
    read_weights_as_stored(top)
    users, found = list_users(top), {}
    for parameter in top.parameters:
        wanted = set(_encodings(parameter, users))
        if len(wanted) == 1 and (encoding := wanted.pop()) is not None:
            found[parameter] = encoding
    return found


def _encodings(value: Instruction, users: Users) -> Iterator[Encoding | None]:
    dims = value.shape.dims
    for user in users[value]:
        op = user.op if user else None
        if type(op) is WeightedRaggedDot or type(op) is WeightedConvolution:
            op = op.product
        if user is None or user.operands.count(value) > 1:
            yield None
        elif type(op) is WeightedDot and 0 < user.operands.index(value) <= len(op.placements):
            yield _in_panels(op, user.operands.index(value) - 1, value)
        elif type(op) in (Slice, DynamicSlice) and user.shape.dims == (1, *dims[1:]) != dims:
            for layer in _encodings(user, users):
                order = layer and (0, *[axis + 1 for axis in layer.order])
                yield Encoding((dims[0], *layer.split), order) if layer and order else None
        else:
            yield None


def _in_panels(op: WeightedDot, position: int, value: Instruction) -> Encoding | None:
    axes, first_column = op.placements[position].axes, op.batch_rank + op.depth_rank
    last, has_four_bits = len(op.lengths) - 1, value.shape.dtype in PAIRED_TYPES
    if not set(axes) >= set(range(first_column, last + 1)) or last < first_column:
        return None
    if (op.nibble_axis is not None and position == 0) or (has_four_bits and position > 0):
        return None
    split = [op.lengths[axis] for axis in axes]
    if op.lengths[last] % PANEL_COLUMNS:
        is_paired = has_four_bits and split[-1] % 2 == 0
        return Encoding(tuple(split), tuple(range(len(split)))) if is_paired else None
    at = axes.index(last)
    split[at : at + 1] = op.lengths[last] // PANEL_COLUMNS, PANEL_COLUMNS
    # Batches, then panels, then depth, and then a line's columns.
    keys = [(2 if op.batch_rank <= axis < first_column else 1, axis) for axis in axes]
    keys.insert(at + 1, (3, last))
    order = tuple(sorted(range(len(keys)), key=keys.__getitem__))
    return Encoding(tuple(split), order) if has_four_bits or order != tuple(sorted(order)) else None
