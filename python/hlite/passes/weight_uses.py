"""Finds the parameters that only f32 dots read, and which of their axes those sum over."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from hlite.ir import F32, Instruction, Op, Shape, ops
from hlite.ir.flat import Loop, Region, Switch, nested_regions

# For each axis of a value, the parameter's axis that it is. None for one of size 1.
_Axes = tuple[int | None, ...]

Users = dict[Instruction, list[Instruction | None]]
"""At any depth. None stands for a region's result."""


class Use(NamedTuple):
    """Axes of the parameter. The first may be `outer` since slices are taken along it.

    `is_table` says that rows are gathered from it too, and `is_left` that it is some dot's lhs.
    """

    outer: tuple[int, ...]
    summed: tuple[int, ...]
    is_table: bool
    is_left: bool


class _OtherUseError(Exception):
    pass


def dot_uses(top: Region) -> dict[Instruction, Use]:
    """By parameter. One is left out if another op reads it, or if its dots disagree."""
    users, found = list_users(top), {}
    for parameter in top.parameters:
        dims = parameter.shape.dims
        axes = tuple(axis if size > 1 else None for axis, size in enumerate(dims))
        try:
            uses = list(_uses(parameter, axes, (), users))
        except _OtherUseError:
            continue
        dots = {(use.outer, use.summed) for use in uses if not use.is_table}
        is_table = any(use.is_table for use in uses)
        if len(dots) == 1 and (dot := dots.pop())[1] and not (is_table and 0 in dot[1]):
            found[parameter] = Use(*dot, is_table, any(use.is_left for use in uses))
    return found


def list_users(top: Region) -> Users:
    users: Users = defaultdict(list)
    _list_users(top, users)
    return users


def _list_users(region: Region, users: Users) -> None:
    for each in region.instructions:
        op, operands = each.op, each.operands
        if type(op) is Loop or type(op) is Switch:  # What they capture is used inside them.
            operands = operands[: len(op.body.parameters) if type(op) is Loop else 1]
            for nested in nested_regions(op):
                _list_users(nested, users)
        for operand in operands:
            users[operand].append(each)
    for result in region.results:
        users[result].append(None)


def _uses(
    value: Instruction,
    axes: _Axes,
    outer: tuple[int, ...],
    users: Users,
) -> Iterator[Use]:
    for user in users[value]:
        if user is None:
            raise _OtherUseError
        op, dims = user.op, user.shape.dims
        if type(op) is ops.Dot and op.dtype is F32 and user.operands[0] is not user.operands[1]:
            is_left = user.operands[0] is value
            batch = op.lhs_batch_dims if is_left else op.rhs_batch_dims
            summed = op.lhs_contracting_dims if is_left else op.rhs_contracting_dims
            yield Use(outer + _own(axes, batch), _own(axes, summed), False, is_left)
        elif type(op) is ops.Transpose:
            yield from _uses(user, tuple(axes[axis] for axis in op.permutation), outer, users)
        elif type(op) is ops.Convert and op.dtype.is_float:
            yield from _uses(user, axes, outer, users)
        elif type(op) is ops.Reshape and _sizes(dims) == _sizes(value.shape.dims):
            kept = (axis for axis in axes if axis is not None)
            yield from _uses(user, tuple(next(kept) if x > 1 else None for x in dims), outer, users)
        elif (
            axes[:1] != (0,) or not _selects_rows(op, value.shape) or user.operands[0] is not value
        ):
            raise _OtherUseError
        elif type(op) is ops.Gather:
            yield Use((), (), True, False)
        elif dims[0] == 1:
            yield from _uses(user, (None, *axes[1:]), (0,), users)
        else:
            raise _OtherUseError


def _selects_rows(op: Op, operand: Shape) -> bool:
    """Whether `op` takes whole elements of the first axis, and leaves the other axes last."""
    rest = operand.dims[1:]
    if type(op) is ops.Gather:
        return (
            op.start_index_map == op.collapsed_slice_dims == (0,)
            and op.slice_sizes[1:] == rest
            and not op.operand_batching_dims
            and op.offset_dims == tuple(range(op.index_vector_dim, op.index_vector_dim + len(rest)))
        )
    if type(op) is ops.Slice:
        return not any(op.starts[1:]) and op.limits[1:] == rest and set(op.strides[1:]) <= {1}
    return type(op) is ops.DynamicSlice and op.sizes[1:] == rest


def _own(axes: _Axes, chosen: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(own for axis in chosen if (own := axes[axis]) is not None))


def _sizes(dims: tuple[int, ...]) -> list[int]:
    return [size for size in dims if size > 1]
