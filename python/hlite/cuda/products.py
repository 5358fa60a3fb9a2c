"""Products of matrices: by cuBLAS for floats where it pays, and otherwise by generated kernels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

from hlite.cuda.commands import Grid
from hlite.cuda.copies import fixed, write_copy
from hlite.cuda.emitter import Emitter
from hlite.cuda.source import Source, Value, ceil_div, coordinates, offset
from hlite.cuda.teams import BUSY_THREADS, Team
from hlite.ir import BF16, F16, F32, Instruction, ops
from hlite.lower.steps import Geometry, Kernel
from hlite.lower.views import View
from hlite.plan.schema.cuda import Gemm

_TILE, _SLAB_DEPTH = 64, 16  # As in kernels/product.cuh.
_LEAST_SIDE_WORTH_TILING = 16
_LEAST_TILES_FOR_A_DEEP_PRODUCT, _DEEP = 16, 1024
_LONGEST_UNROLLED_SUM = 32

# cuBLAS takes microseconds for any product, and keeps a loop around it from being one kernel.
_MOST_PRODUCTS_WITHOUT_CUBLAS, _MOST_PRODUCTS_OF_A_TINY_MATRIX = 8192, 512
_LEAST_FEATURES_WORTH_PATCHES = 8


class Matrices(NamedTuple):
    """A view, with its axes gathered into those of the batch, of the rows and of the columns."""

    view: View
    axes: tuple[Sequence[int], Sequence[int], Sequence[int]]

    @property
    def dims(self) -> tuple[int, ...]:
        return tuple(prod(self.view.dims[axis] for axis in group) for group in self.axes)

    @property
    def ordered(self) -> View:
        return self.view.transposed([axis for group in self.axes for axis in group])

    def least_stride(self, group: int) -> int:
        return min(map(abs, self.view.transposed(self.axes[group]).collapsed().strides), default=0)

    def offset(self) -> str:
        names = ("batch", "row", "column")
        return " + ".join(offset(self.view, name, group) for name, group in zip(names, self.axes))

    def load(self, src: Source) -> Value:
        return src.load(self.view, self.offset())

    def is_adjacent(self, group: int) -> bool:
        """Whether the elements along the rows' axes (1) or the columns' (2) follow each other."""
        return self.view.transposed(self.axes[group]).collapsed().strides[-1:] in ((1,), (-1,))


def kernel_operands(value: Instruction) -> Sequence[Instruction]:
    """A product of widened 16-bit floats reads the originals, which cuBLAS multiplies in f32."""
    op, operands = value.op, value.operands
    if not isinstance(op, ops.Dot | ops.Convolution) or op.dtype is not F32:
        return operands
    originals = [x.operands[0] if type(x.op) is ops.Convert else x for x in operands]
    if {x.shape.dtype for x in originals} not in ({F16}, {BF16}):
        return operands
    lhs_dims, rhs_dims = (x.shape.dims for x in operands)
    if isinstance(op, ops.Dot):
        return originals if _dot_suits_cublas(op, lhs_dims, rhs_dims) else operands
    return originals if convolution_suits_cublas(op, rhs_dims, value.shape.size) else operands


def _is_worth_cublas(batches: int, depth: int, result_size: int) -> bool:
    least = max(_MOST_PRODUCTS_WITHOUT_CUBLAS, _MOST_PRODUCTS_OF_A_TINY_MATRIX * batches)
    return depth > 1 and depth * result_size > least


def _dot_suits_cublas(op: ops.Dot, lhs_dims: Sequence[int], rhs_dims: Sequence[int]) -> bool:
    depth = prod(lhs_dims[axis] for axis in op.lhs_contracting_dims)
    batches = prod(lhs_dims[axis] for axis in op.lhs_batch_dims)
    size = prod(lhs_dims) * prod(rhs_dims) // max(depth**2 * batches, 1)
    return op.dtype.is_float and _is_worth_cublas(batches, depth, size)


def convolution_suits_cublas(op: ops.Convolution, kernel_dims: Sequence[int], size: int) -> bool:
    """`size` is the result's. Each patch must serve several features to be worth writing."""
    groups = op.feature_group_count * op.batch_group_count
    features = kernel_dims[op.axes.kernel_output_feature]
    is_wide = features >= _LEAST_FEATURES_WORTH_PATCHES * groups
    return (
        op.dtype.is_float
        and is_wide
        and _is_worth_cublas(groups, prod(kernel_dims) // features, size)
    )


def write_dot(e: Emitter, op: ops.Dot, step: Kernel) -> None:
    (left, right), (result,) = step.inputs, step.outputs
    lhs_free = _others(left, op.lhs_batch_dims + op.lhs_contracting_dims)
    rhs_free = _others(right, op.rhs_batch_dims + op.rhs_contracting_dims)
    lhs = Matrices(left, (op.lhs_batch_dims, lhs_free, op.lhs_contracting_dims))
    rhs = Matrices(right, (op.rhs_batch_dims, op.rhs_contracting_dims, rhs_free))
    dims = (*lhs.dims[:2], rhs.dims[2])
    out = Matrices(result.reshaped(dims) or result, ([0], [1], [2]))
    if _dot_suits_cublas(op, left.dims, right.dims):
        write_gemm(e, out.view, for_cublas(e, lhs), for_cublas(e, rhs))
    else:
        write_product(e, out, lhs.load, lhs.is_adjacent(2), rhs)


def write_gemm(e: Emitter, out: View, lhs: View, rhs: View, subtracts: bool = False) -> None:
    """All three suit cuBLAS. Only a plain product may use TF32."""
    if not _has_lines(out, 1, 2):
        out, lhs, rhs = (view.transposed((0, 2, 1)) for view in (out, rhs, lhs))
    e.add(Gemm(out, lhs, rhs, e.allows_tf32 and not subtracts, subtracts))


def _others(view: View, axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(len(view.dims)) if axis not in axes]


def for_cublas(e: Emitter, matrices: Matrices) -> View:
    """[batch, rows, columns], with the elements of each row, or else each column, adjacent."""
    view = matrices.ordered.reshaped(matrices.dims)
    if view is None or not _suits_cublas(view):
        view = fixed(e, matrices.ordered).reshaped(matrices.dims)
        assert view is not None
    return view


@contextmanager
def writing_for_cublas(e: Emitter, matrices: Matrices) -> Iterator[View]:
    """Likewise for a result. If that takes scratch, it is copied to its place at the end."""
    ordered = matrices.ordered
    view = ordered.reshaped(matrices.dims)
    if view is not None and _suits_cublas(view):
        yield view
    else:
        view = e.scratch(ordered.dtype, matrices.dims)
        yield view
        write_copy(e, view.reshaped(ordered.dims) or view, ordered)


def _suits_cublas(view: View) -> bool:
    """As `Transposes` in cpp/cuda/gemm.cpp requires."""
    has_lines = _has_lines(view, 1, 2) or _has_lines(view, 2, 1)
    return view.shift is None and view.strides[0] >= 0 and has_lines


def _has_lines(view: View, outer: int, inner: int) -> bool:
    dims, strides = view.dims, view.strides
    return (dims[inner] == 1 or strides[inner] == 1) and (
        dims[outer] == 1 or strides[outer] >= dims[inner]
    )


def write_product(
    e: Emitter,
    out: Matrices,
    load_lhs: Callable[[Source], Value],
    lhs_depth_is_adjacent: bool,
    rhs: Matrices,
) -> None:
    """`load_lhs` emits the element at `batch`, `row` and `column`."""
    (batches, rows, columns), depth, dtype = out.dims, rhs.dims[1], out.view.dtype
    type = dtype.name if dtype.is_float else f"u{dtype.bits}"
    src = Source("product", "product.cuh")
    for name, load in (("lhs", load_lhs), ("rhs", rhs.load)):
        with src.function(name, "s64 batch, s64 row, s64 column"):
            src.line(f"return {load(src).bits_as(type)};")
    with src.function("store", f"s64 batch, s64 row, s64 column, {type} sum"):
        src.store(out.view, out.offset(), Value("sum", type))

    tiles = batches * ceil_div(rows, _TILE) * ceil_div(columns, _TILE)
    is_deep = depth >= _DEEP and tiles < _LEAST_TILES_FOR_A_DEEP_PRODUCT
    is_tiny = out.view.size * depth <= _MOST_PRODUCTS_WITHOUT_CUBLAS
    if min(rows, columns) < _LEAST_SIDE_WORTH_TILING or is_deep or is_tiny:
        return _write_inner_products(e, src, out, depth, type)
    src.shared_bytes = 2 * _SLAB_DEPTH * (_TILE + 1) * dtype.itemsize
    options = f"{type}, {int(lhs_depth_is_adjacent)}, {int(rhs.is_adjacent(1))}"
    sizes = f"{{{batches}, {rows}, {columns}, {depth}}}"
    src.line(f"tiled_product<{options}>({sizes}, lhs, rhs, store);")
    e.launch(src, Grid(tiles, depth=depth))


def _write_inner_products(e: Emitter, src: Source, out: Matrices, depth: int, type: str) -> None:
    """A team for each element of the result, taken in the order in which they lie in memory."""
    count = out.view.size
    shares = depth >= 4 * _LEAST_SIDE_WORTH_TILING and count < BUSY_THREADS
    team = Team.for_folding(Geometry(count, depth, 1)) if shares else Team(1, 1)
    order = sorted(range(3), key=out.least_stride, reverse=True)
    places = dict(zip(order, coordinates("group", [out.dims[group] for group in order])))
    with team.turns(src, count):
        src.line(f"const s64 batch = {places[0]}, row = {places[1]}, column = {places[2]};")
        src.line(f"{type} sum = 0;")
        first = "Workers::lane()" if team.lanes > 1 else "0"
        if depth <= _LONGEST_UNROLLED_SUM:
            src.line("#pragma unroll")
        with src.block(f"for (s64 k = {first}; k < {depth}; k += {team.lanes})"):
            src.line("sum = multiply_add(lhs(batch, row, k), rhs(batch, k, column), sum);")
        src.line(f"sum = Workers::total(sum, []({type} a, {type} b) {{ return a + b; }});")
        src.line("if (is_active && Workers::lane() == 0) store(batch, row, column, sum);")
    e.launch(src, team.grid(count, depth))
