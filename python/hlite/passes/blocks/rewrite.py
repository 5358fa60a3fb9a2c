"""Chooses the size of a chain's blocks, and puts one `Blocks` op in the chain's place."""

from math import prod
from typing import NamedTuple

from hlite.ir import Instruction, Shape, ops
from hlite.ir.blocks import Axes, Blocks
from hlite.ir.flat import Region
from hlite.ir.ops.internal import Fold, KeyedSort
from hlite.passes.blocks.axes import NARROWING, axis_links, dims_of, with_result_dims
from hlite.passes.blocks.chains import Chain, ChainFinder, Cut
from hlite.passes.emitter import Emitter
from hlite.passes.prune import prune
from hlite.passes.simplify import RULES

BLOCK_ELEMENTS = 1 << 15
# Each block of rows packs the other operand again, so it has many, unless they are very long.
LEAST_ROWS, MOST_ROWS, ROW_BLOCK_ELEMENTS = 96, 256, 1 << 19
LEAST_BLOCKS = 8
LARGEST_STORED_MASK = 1 << 20
_DEEPEST_MASK = 24
_KERNELS = (*NARROWING, KeyedSort)


class _Grid(NamedTuple):
    """A block has one index of each of the first product's `axes`, but `run` of the last."""

    axes: list[int]
    run: int


def replace_chains(region: Region, dots: list[Instruction]) -> set[Instruction]:
    """Each of `dots` is a product or an expansion. Gives the members of the chains."""
    finder = ChainFinder(region)
    taken: set[Instruction] = set()
    replacements: dict[Instruction, list[Instruction]] = {}
    found = []
    for dot in dots:
        chain = None if dot in taken else finder.chain_from(dot)
        if chain and taken.isdisjoint(chain.members) and (grid := _choose_grid(dot, chain)):
            taken.update(chain.members)
            found.append((chain, grid))
    for chain, grid in found:
        blocks = _BodyBuilder(chain, grid, taken).instruction()
        replacements[next(reversed(chain.members))] = [blocks, *chain.results]
        for index, result in enumerate(chain.results):
            result.op, result.operands = ops.GetTupleElement(index), (blocks,)
    region.instructions = [
        new
        for each in region.instructions
        for new in (replacements.get(each, ()) if each in taken else (each,))
    ]
    return taken


def _choose_grid(dot: Instruction, chain: Chain) -> _Grid | None:
    """Cuts batch axes first, and then the shortest of the others, until a block fits in cache."""
    dims, kinds = dot.shape.dims, [type(x.op) for x in chain.members if isinstance(x.op, _KERNELS)]
    if kinds in ([], [Fold]):
        return None  # One fusion does it all.
    batch_rank = len(dot.op.lhs_batch_dims) if isinstance(dot.op, ops.Dot) else 0
    if ops.Dot not in kinds:  # Only the last axis needs a length of its own, to fill vectors.
        batch_rank = len(dims) - 1
    row_axes = sorted([axis for axis in chain.axes if axis >= batch_rank], key=dims.__getitem__)
    elements, rows = dot.shape.size, prod([dims[axis] for axis in row_axes])
    wanted_rows = min(max(ROW_BLOCK_ELEMENTS // _row_length(dims, chain), LEAST_ROWS), MOST_ROWS)
    if ops.Dot not in kinds:
        wanted_rows = LEAST_ROWS
    axes, count, run = [], 1, 1
    for axis in [*[axis for axis in chain.axes if axis < batch_rank], *row_axes]:
        length = dims[axis]
        elements //= length
        longest = max(BLOCK_ELEMENTS // elements, 1)
        if axis >= batch_rank:
            rows //= length
            longest = max(longest, -(-wanted_rows // rows))
        if longest >= length:
            break
        axes.append(axis)
        pieces = -(-length // longest)
        count, run = count * pieces, -(-length // pieces)
        if run > 1:
            break
    return _Grid(axes, run) if count >= LEAST_BLOCKS else None


def _row_length(dims: tuple[int, ...], chain: Chain) -> int:
    return prod([size for axis, size in enumerate(dims) if axis not in chain.axes])


class _BodyBuilder:
    """`taken` has the members of every chain in the region."""

    def __init__(self, chain: Chain, grid: _Grid, taken: set[Instruction]) -> None:
        self._chain, self._grid, self._taken = chain, grid, taken
        self._emitter = Emitter(RULES, None)
        self._operands: list[Instruction] = []
        self._operand_axes: list[Axes] = []
        self._pieces: dict[tuple[Instruction, Axes], Instruction] = {}

    def instruction(self) -> Instruction:
        chain, emitter, body = self._chain, self._emitter, self._emitter.top
        for each, cut in chain.members.items():
            axes = self._grid_axes(cut)
            self._pieces[each, axes] = self._compute(each, axes)
        result_axes = [self._grid_axes(chain.members[each]) for each in chain.results]
        for each, axes in zip(chain.results, result_axes):
            order = ops.Transpose(Blocks.stored_order(axes, each.shape.rank))
            body.results.append(emitter.emit(order, self._pieces[each, axes]))
        prune(body)
        dot = next(iter(chain.members))
        lengths = tuple([dot.shape.dims[axis] for axis in self._grid.axes])
        op = Blocks(body, lengths, self._grid.run, tuple(self._operand_axes), tuple(result_axes))
        shape = Shape.tuple_of([each.shape for each in chain.results])
        return Instruction(op, tuple(self._operands), shape, origin=dot.origin)

    def _grid_axes(self, cut: Cut) -> tuple[int, ...]:
        return tuple([cut[axis] for axis in self._grid.axes])

    def _block_dims(self, value: Instruction, axes: Axes) -> tuple[int, ...]:
        return Blocks.block_dims(dims_of(value), axes, self._grid.run)

    def _compute(self, value: Instruction, axes: Axes, depth: int = 0) -> Instruction:
        operands = []
        for operand, links in zip(value.operands, axis_links(value) or ()):
            own_axes: dict[int | None, int] = {axis: own for own, axis in links.items()}
            operands.append(self._piece(operand, tuple(map(own_axes.get, axes)), value, depth))
        self._emitter.origin = value.origin
        op = with_result_dims(value.op, self._block_dims(value, axes))
        return self._emitter.emit(op, *operands)

    def _piece(self, value: Instruction, axes: Axes, user: Instruction, depth: int) -> Instruction:
        if (piece := self._pieces.get((value, axes))) is not None:
            return piece
        emitter = self._emitter
        if type(value.op) is ops.Constant and not value.shape.rank:
            piece = emitter.constant(value.op.value, value.shape)
        elif self._is_computed_inside(value, axes, user, depth):
            piece = self._compute(value, axes, depth + 1)
        else:
            shape = value.shape.with_dims(self._block_dims(value, axes))
            piece = Instruction(ops.Parameter(len(self._operands), shape), (), shape)
            emitter.top.parameters.append(piece)
            self._operands.append(value)
            self._operand_axes.append(axes)
        self._pieces[value, axes] = piece
        return piece

    def _is_computed_inside(
        self, value: Instruction, axes: Axes, user: Instruction, depth: int
    ) -> bool:
        """A mask that would take much memory is made anew for each block, as is a conversion."""
        op = value.op
        if value in self._taken or depth > _DEEPEST_MASK:
            return False
        if type(user.op) is ops.Dot:
            is_narrow_product = all(type(x.op) is ops.Convert for x in user.operands)
            return type(op) is ops.Convert and (is_narrow_product or None not in axes)
        if type(op) is ops.Broadcast:
            return True
        if value.shape.size <= LARGEST_STORED_MASK or not (op.is_elementwise or op.is_view):
            return False
        links = axis_links(value)
        return links is not None and (op.is_elementwise or {*axes} <= {None, *links[0].values()})
