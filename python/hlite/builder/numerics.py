"""Builder methods for products, linear algebra, batch normalization and random numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from hlite.builder.core import BuilderCore, Ints, Operand, as_shape, integer, ints
from hlite.builder.value import Value
from hlite.builder.windows import Padding, make_window
from hlite.ir import U64, DType, Shape, as_dtype, infer_shape, ops
from hlite.ir.ops.checks import check_axes
from hlite.ir.ops.compressed_dot import BlockScaling, Sparsity
from hlite.support.errors import ShapeError
from hlite.text.attributes import DIM_LABELS

AxisPairs: TypeAlias = tuple[Ints, Ints]
"""Axes of the left operand, and the axes of the right operand that go with them."""


def _product_dtype(lhs: Value, rhs: Value, dtype: Any) -> DType:
    if dtype is None and lhs.dtype is not rhs.dtype:
        raise ShapeError(
            f"operands {lhs.shape} and {rhs.shape} differ in type",
            fix="convert one, or name the result's dtype",
        )
    return lhs.dtype if dtype is None else as_dtype(dtype)


def _paired(contracting: AxisPairs, batch: AxisPairs) -> list[tuple[int, ...]]:
    if not all(isinstance(pairs, Sequence) and len(pairs) == 2 for pairs in (contracting, batch)):
        raise ShapeError("contracting and batch are each a pair: (lhs axes, rhs axes)")
    return [ints(axes) for axes in (*contracting, *batch)]


class NumericMethods(BuilderCore):
    def dot(
        self,
        lhs: Operand,
        rhs: Operand,
        contracting: AxisPairs | None = None,
        batch: AxisPairs = ((), ()),
        dtype: Any = None,
    ) -> Value:
        """Sums products over the `contracting` axes, for each index of the `batch` axes.

        Without `contracting` this is a matrix product, as NumPy's `matmul` is, but it stretches no
        axis of size 1.
        """
        lhs, rhs = self._typed_alike([lhs, rhs])
        dtype = _product_dtype(lhs, rhs, dtype)
        if contracting is None and batch == ((), ()) and min(lhs.rank, rhs.rank) >= 2:
            return self._matrix_product(lhs, rhs, dtype)
        if contracting is None:
            contracting = lhs.rank - 1, max(rhs.rank - 2, 0)
        return self.emit(ops.Dot(dtype, *_paired(contracting, batch)), lhs, rhs)

    def _matrix_product(self, lhs: Value, rhs: Value, dtype: DType) -> Value:
        """The leading axes pair up from the last. Those that only one operand has come first."""
        shared, extra = min(lhs.rank, rhs.rank) - 2, abs(lhs.rank - rhs.rank)
        batch = [tuple(range(x.rank - 2 - shared, x.rank - 2)) for x in (lhs, rhs)]
        product = self.emit(ops.Dot(dtype, (lhs.rank - 1,), (rhs.rank - 2,), *batch), lhs, rhs)
        first = shared + (rhs.rank > lhs.rank)  # A dot has the batch, then lhs's axes, then rhs's.
        if not (first and extra):
            return product
        order = (*range(first, first + extra), *range(first), *range(first + extra, product.rank))
        return self.emit(ops.Transpose(order), product)

    def ragged_dot(
        self,
        lhs: Operand,
        rhs: Operand,
        group_sizes: Operand,
        contracting: AxisPairs = (1, 1),
        batch: AxisPairs = ((), ()),
        ragged_axis: int = 0,
        group_axes: Ints = 0,
        dtype: Any = None,
    ) -> Value:
        """A dot whose `ragged_axis` is cut into groups; by default [m,k] x [g,k,n] -> [m,n]."""
        lhs, rhs = self._typed_alike([lhs, rhs])
        axes = *_paired(contracting, batch), ints(ragged_axis), ints(group_axes)
        op = ops.RaggedDot(_product_dtype(lhs, rhs, dtype), *axes)
        return self.emit(op, lhs, rhs, group_sizes)

    def scaled_dot(
        self,
        lhs: Operand,
        rhs: Operand,
        lhs_scale: Operand,
        rhs_scale: Operand,
        contracting: AxisPairs,
        batch: AxisPairs = ((), ()),
        dtype: Any = "f32",
    ) -> Value:
        """A dot of operands that are first multiplied by one scale for each block of elements."""
        op = ops.ScaledDot(as_dtype(dtype), *_paired(contracting, batch))
        return self.emit(op, lhs, rhs, lhs_scale, rhs_scale)

    def dot_general(
        self,
        operands: Sequence[Operand],
        contracting: AxisPairs,
        batch: AxisPairs = ((), ()),
        scaling: tuple[BlockScaling | None, BlockScaling | None] = (None, None),
        sparsity: tuple[Sparsity | None, Sparsity | None] = (None, None),
        dtype: Any = "f32",
    ) -> Value:
        """A dot of the first two operands. `scaling` and `sparsity` name the others by position."""
        axes: list[Any] = [*_paired(contracting, batch), tuple(scaling), tuple(sparsity)]
        return self.emit(ops.DotGeneral(as_dtype(dtype), *axes), *operands)

    def convolution(
        self,
        x: Operand,
        kernel: Operand,
        strides: Ints = 1,
        padding: Padding = "VALID",
        *,
        dim_labels: str | None = None,
        lhs_dilation: Ints = 1,
        rhs_dilation: Ints = 1,
        reversal: Ints = False,
        feature_group_count: int = 1,
        batch_group_count: int = 1,
        dtype: Any = None,
    ) -> Value:
        """Slides `kernel` over `x`. `dim_labels` defaults to features first: `bf01_oi01->bf01`."""
        x, kernel = self._typed_alike([x, kernel])
        digits = "".join(map(str, range(x.rank - 2)))
        try:
            axes = DIM_LABELS.read(dim_labels or f"bf{digits}_oi{digits}->bf{digits}")
        except ValueError:
            fix = f"write them like {DIM_LABELS.example}"
            raise ShapeError(f"cannot read dim_labels {dim_labels!r}", fix=fix) from None
        check_axes(axes.input_spatial, x.rank, "the input's spatial axes")
        check_axes(axes.kernel_spatial, kernel.rank, "the kernel's spatial axes")
        dims = [x.dims[axis] for axis in axes.input_spatial]
        sizes = [kernel.dims[axis] for axis in axes.kernel_spatial]
        window = make_window(dims, sizes, strides, padding, lhs_dilation, rhs_dilation, reversal)
        groups = integer(feature_group_count), integer(batch_group_count)
        op = ops.Convolution(_product_dtype(x, kernel, dtype), window, axes, *groups)
        return self.emit(op, x, kernel)

    def fft(self, x: Operand, fft_type: str, fft_length: Ints) -> Value:
        """An FFT, IFFT, RFFT or IRFFT over the last `len(fft_length)` axes."""
        return self.emit(ops.Fft(str(fft_type).upper(), ints(fft_length)), x)

    def cholesky(self, a: Operand, lower: bool = True) -> Value:
        """The triangular factor of each positive definite matrix in `a`."""
        return self.emit(ops.Cholesky(lower), a)

    def triangular_solve(
        self,
        a: Operand,
        b: Operand,
        *,
        left_side: bool = True,
        lower: bool = True,
        unit_diagonal: bool = False,
        transpose_a: str = "NO_TRANSPOSE",
    ) -> Value:
        """Solves `op(a) x = b` or `x op(a) = b`; op is NO_TRANSPOSE, TRANSPOSE or ADJOINT."""
        return self.emit(ops.TriangularSolve(left_side, lower, unit_diagonal, transpose_a), a, b)

    def batch_norm_inference(
        self,
        x: Operand,
        scale: Operand,
        offset: Operand,
        mean: Operand,
        variance: Operand,
        epsilon: float,
        feature_index: int,
    ) -> Value:
        """(x - mean) / sqrt(variance + epsilon) * scale + offset, for each feature."""
        op = ops.BatchNormInference(float(epsilon), integer(feature_index))
        return self.emit(op, *self._typed_alike([x, scale, offset, mean, variance]))

    def batch_norm_training(
        self, x: Operand, scale: Operand, offset: Operand, epsilon: float, feature_index: int
    ) -> Value:
        """Normalizes by the batch's own statistics. Returns (output, mean, variance)."""
        op = ops.BatchNormTraining(float(epsilon), integer(feature_index))
        return self.emit(op, *self._typed_alike([x, scale, offset]))

    def batch_norm_grad(
        self,
        x: Operand,
        scale: Operand,
        mean: Operand,
        variance: Operand,
        grad: Operand,
        epsilon: float,
        feature_index: int,
    ) -> Value:
        """The gradients of `batch_norm_training` for its (x, scale, offset)."""
        op = ops.BatchNormGrad(float(epsilon), integer(feature_index))
        return self.emit(op, *self._typed_alike([x, scale, mean, variance, grad]))

    def rng(
        self, shape: Shape | str, a: Operand, b: Operand, distribution: str = "rng_uniform"
    ) -> Value:
        """Samples from [a, b), or with `rng_normal` around mean a with standard deviation b."""
        shape = as_shape(shape)[0]
        operands = self.value(a, shape.dtype), self.value(b, shape.dtype)
        return self.emit(ops.Rng(shape, distribution), *operands)

    def multinomial(
        self, logits: Operand, num_samples: int, seed: Operand, dtype: Any = "s64"
    ) -> Value:
        """Class indices [batch, num_samples], drawn from logits [batch, classes].

        `seed` is an integer scalar. Equal seeds give equal samples, so a loop should vary it.
        """
        logits, seed = self.value(logits), self.value(seed, U64)
        if seed.dtype.is_integer and seed.dtype is not U64:
            seed = self.emit(ops.Convert(U64), seed)
        op = ops.Multinomial(integer(num_samples), as_dtype(dtype))
        shape = infer_shape(op, [logits.shape, seed.shape])
        return self.emit(ops.CustomCall(op.opcode, shape), logits, seed)

    def rng_bit_generator(
        self, state: Operand, shape: Shape | str, algorithm: str = "rng_default"
    ) -> Value:
        """Returns (next state, random bits), by `rng_three_fry` or `rng_philox`, the default."""
        return self.emit(ops.RngBitGenerator(as_shape(shape)[0], algorithm), state)

    def rng_get_and_update_state(self, delta: int) -> Value:
        """The 128-bit counter behind `rng` as u64[2]; it then advances by `delta`."""
        return self.emit(ops.RngGetAndUpdateState(integer(delta)))
