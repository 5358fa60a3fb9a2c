"""Reductions of small arrays. Each statement combines many pairs of elements."""

from __future__ import annotations

import functools
from math import prod
from typing import TYPE_CHECKING

from hlite.ir import PRED, S32, Instruction, Shape, ops
from hlite.ir.combiners import COMBINERS, ROUNDING
from hlite.ir.ops.internal import FindExtreme, Fold, total_dtype
from hlite.kernel.scalar.arrays import Array, Elements, grid
from hlite.lower.fuser import fold_geometry
from hlite.lower.steps import Geometry

if TYPE_CHECKING:
    from hlite.kernel.scalar.translator import Translator

_SELECT, _OR = ops.ELEMENTWISE["select"], ops.ELEMENTWISE["or"]


def _terms(elements: Elements, shape: Shape, axes: tuple[int, ...]) -> list[Elements]:
    """For each place along `axes`, the element that every result has there."""
    kept = [axis for axis in range(shape.rank) if axis not in axes]
    lengths = [prod([shape.dims[axis] for axis in group]) for group in (axes, kept)]
    return grid(elements, shape.dims).transpose([*axes, *kept]).reshape(lengths).tolist()


def _part(elements: Elements, geometry: Geometry, first: int, last: int, step: int = 1) -> Elements:
    """Those of [outer, folded, inner] whose place on the middle axis is in a range."""
    outer, _, inner = geometry
    if outer == 1 and (inner == 1 or step == 1):
        return elements[first * inner : last * inner : step]
    return grid(elements, geometry)[:, first:last:step].ravel().tolist()


def _joined(front: Elements, back: Elements, outer: int) -> Elements:
    """Joins two arrays of [outer, any, inner] along the middle axis."""
    m, n = len(front) // outer, len(back) // outer
    return [x for i in range(outer) for x in front[i * m : i * m + m] + back[i * n : i * n + n]]


def _geometry(shape: Shape, axes: tuple[int, ...]) -> Geometry:
    geometry = fold_geometry(shape.dims, [axis in axes for axis in range(shape.rank)])
    assert geometry is not None
    return geometry


def fold(t: Translator, op: Fold, each: Instruction) -> Array:
    source, add_up = each.operands[0].shape, t.machine.add_up
    dtype, geometry = total_dtype(op.combiner, source.dtype), _geometry(source, op.axes)
    elements = t.apply(ops.Convert(dtype), source.dtype, t.elements(each.operands[0]))
    combine = functools.partial(t.apply, ops.ELEMENTWISE[op.combiner], dtype)
    start = [t.body.constant(op.start.tobytes())] * each.shape.size
    if dtype.is_float and op.combiner in ROUNDING:
        terms = _terms(elements, source, op.axes)
        if op.combiner == "add" and add_up:
            totals = add_up(combine, start, terms, source.dtype.itemsize, geometry.inner)
        else:
            totals = functools.reduce(combine, terms, start)
    else:  # Any order gives the same. Halves of a power of two keep whole vectors together.
        while (count := geometry.folded) > 1:
            half = 1 << (count - 1).bit_length() - 1
            ends = (
                _part(elements, geometry, 0, count - half),
                _part(elements, geometry, half, count),
            )
            rest = _part(elements, geometry, count - half, half)
            elements = _joined(combine(*ends), rest, geometry.outer) if rest else combine(*ends)
            geometry = geometry._replace(folded=half)
        is_identity = op.start == COMBINERS[op.combiner].identity(dtype)
        totals = elements if is_identity else combine(start, elements)
    return Array(each.shape, t.apply(ops.Convert(op.dtype), dtype, totals))


def reduce(t: Translator, op: ops.Reduce, each: Instruction) -> Array | list[Array]:
    count, combine, shapes = (
        len(each.operands) // 2,
        t.combiner(op.computation),
        each.shape.leaves(),
    )
    arrays = [_terms(t.elements(x), x.shape, op.axes) for x in each.operands[:count]]
    totals = [t.elements(x) * shape.size for x, shape in zip(each.operands[count:], shapes)]
    for terms in zip(*arrays):
        totals = combine([*totals, *terms])
    results = list(map(Array, each.shape.leaves(), totals))
    return results if each.shape.is_tuple else results[0]


def find_extreme(t: Translator, op: FindExtreme, each: Instruction) -> list[Array]:
    """A tournament of neighbours, in which the earlier one wins a tie."""
    (array,) = each.operands
    dtype, geometry = array.shape.dtype, _geometry(array.shape, (op.axis,))
    outer, count, inner = geometry
    numbers = [t.body.integer(index, S32) for index in range(count)]
    values, indices = t.elements(array), [x for x in numbers for _ in range(inner)] * outer
    while (count := geometry.folded) > 1:
        paired = count - count % 2
        early, late = (_part(values, geometry, first, paired, 2) for first in (0, 1))
        stays = t.apply(ops.Compare("GE" if op.largest else "LE"), dtype, early, late)
        if dtype.is_float:
            stays = t.apply(_OR, PRED, stays, t.apply(ops.Compare("NE"), dtype, early, early))
        places = [_part(indices, geometry, first, paired, 2) for first in (0, 1)]
        values, indices = (
            _joined(winners, _part(players, geometry, paired, count), outer)
            for winners, players in (
                (t.apply(_SELECT, dtype, stays, early, late), values),
                (t.apply(_SELECT, S32, stays, *places), indices),
            )
        )
        geometry = geometry._replace(folded=count - count // 2)
    return list(map(Array, each.shape.elements, (values, indices)))
