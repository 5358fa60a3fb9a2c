"""Views that bring an op's many attribute choices to the one form that kernels implement."""

from collections.abc import Sequence
from typing import NamedTuple

from hlite.ir import ops
from hlite.lower.steps import Kernel
from hlite.lower.views import View


def convolution_views(op: ops.Convolution, step: Kernel) -> tuple[View, View, View]:
    """The `image_views`, and then the kernel.

    That is [group, output feature, input feature, spatial...], with no axis left to reverse.
    """
    axes, kernel = op.axes, step.inputs[1]
    flipped = [axis for axis, window in zip(axes.kernel_spatial, op.window) if window.reversed]
    kernel = kernel.reversed(flipped).transposed(
        (axes.kernel_output_feature, axes.kernel_input_feature, *axes.kernel_spatial)
    )
    groups = op.feature_group_count * op.batch_group_count
    return (*image_views(op, step), _grouped(kernel, 0, groups))


def image_views(op: ops.Convolution, step: Kernel) -> tuple[View, View]:
    """A convolution's result and its image, as [group, batch, feature, spatial...]."""
    axes, image, (out,) = op.axes, step.inputs[0], step.outputs
    image = image.transposed((axes.input_batch, axes.input_feature, *axes.input_spatial))
    out = out.transposed((axes.output_batch, axes.output_feature, *axes.output_spatial))
    groups = op.feature_group_count * op.batch_group_count
    return _grouped(out, 1, groups), _grouped(image, 0 if op.batch_group_count > 1 else 1, groups)


def _grouped(view: View, axis: int, groups: int) -> View:
    """Cuts `axis` into that many equal groups, which a new first axis counts."""
    dims = list(view.dims)
    dims[axis] //= groups
    return view.with_axes((groups, *dims), (dims[axis] * view.strides[axis], *view.strides))


def solve_views(op: ops.TriangularSolve, step: Kernel) -> tuple[View, View, View]:
    """x, a and b such that a x = b, and `a` is lower triangular. It may still need conjugating."""
    a, b = step.inputs
    (x,) = step.outputs
    is_lower = op.lower
    if not op.left_side:  # x a = b is transpose(a) transpose(x) = transpose(b).
        x, b = transposed_matrices(x), transposed_matrices(b)
    if op.left_side == (op.transpose_a != "NO_TRANSPOSE"):
        a, is_lower = transposed_matrices(a), not is_lower
    if not is_lower:  # Number the equations and the unknowns backwards.
        rows = len(a.dims) - 2
        a, x, b = a.reversed((rows, rows + 1)), x.reversed((rows,)), b.reversed((rows,))
    return x, a, b


def cholesky_views(op: ops.Cholesky, step: Kernel) -> list[View]:
    """The factor and the matrix, both as lower triangles."""
    return [
        view if op.lower else transposed_matrices(view) for view in (*step.outputs, *step.inputs)
    ]


def transposed_matrices(matrices: View) -> View:
    *batch, rows, columns = range(len(matrices.dims))
    return matrices.transposed((*batch, columns, rows))


class IndexMap(NamedTuple):
    """How an element of a gather's result, or of a scatter's updates, finds one of the operand.

    Its axis d moves along axis `index_axes[d]` of the indices and `operand_axes[d]` of the operand,
    where -1 means none. Element c of an index vector is a start on operand axis `start_axes[c]`.
    """

    index_axes: Sequence[int]
    operand_axes: Sequence[int]
    start_axes: Sequence[int]


def gather_map(op: ops.Gather, indices: View) -> tuple[View, IndexMap]:
    """The indices with their vectors last, and the map."""
    return _address(
        indices,
        op.index_vector_dim,
        window_axes=op.offset_dims,
        collapsed_axes=op.collapsed_slice_dims,
        start_axes=op.start_index_map,
        batching=dict(zip(op.start_indices_batching_dims, op.operand_batching_dims)),
    )


def scatter_map(op: ops.Scatter, indices: View) -> tuple[View, IndexMap]:
    """The indices with their vectors last, and the map."""
    return _address(
        indices,
        op.index_vector_dim,
        window_axes=op.update_window_dims,
        collapsed_axes=op.inserted_window_dims,
        start_axes=op.scatter_dims_to_operand_dims,
        batching=dict(zip(op.scatter_indices_batching_dims, op.input_batching_dims)),
    )


def _address(
    indices: View,
    vector_axis: int,
    *,
    window_axes: Sequence[int],
    collapsed_axes: Sequence[int],
    start_axes: Sequence[int],
    batching: dict[int, int],
) -> tuple[View, IndexMap]:
    """`batching` is from axes of the indices to axes of the operand."""
    if vector_axis == len(indices.dims):
        indices = indices.with_axes((*indices.dims, 1), (*indices.strides, 0))
    batch_axes = [axis for axis in range(len(indices.dims)) if axis != vector_axis]
    index_axes = list(range(len(batch_axes)))
    operand_axes = [batching.get(axis, -1) for axis in batch_axes]
    dropped = {*collapsed_axes, *batching.values()}
    kept = (axis for axis in range(len(dropped) + len(window_axes)) if axis not in dropped)
    for position, axis in zip(window_axes, kept):
        index_axes.insert(position, -1)
        operand_axes.insert(position, axis)
    index_map = IndexMap(index_axes, operand_axes, start_axes)
    return indices.transposed([*batch_axes, vector_axis]), index_map
