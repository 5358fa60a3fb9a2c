"""Builder methods for ops that apply a scalar body across elements.

Each takes one array or a list of them, and then returns one array or a tuple.
"""

from __future__ import annotations

from collections.abc import Sequence

from hlite.builder.core import Body, BuilderCore, Ints, Operand, integer, ints
from hlite.builder.value import Value
from hlite.builder.windows import Padding, make_window
from hlite.ir import Computation, Shape, ops
from hlite.support.errors import ShapeError


class ReductionMethods(BuilderCore):
    def reduce(self, inputs: Operand, inits: Operand, combine: Body, axes: Ints) -> Value:
        """Folds `axes` with `combine(*accumulators, *elements)`, starting from `inits`."""
        operands, combiner = self._reduction(inputs, inits, combine)
        return self.emit(ops.Reduce(ints(axes), combiner), *operands)

    def reduce_window(
        self,
        inputs: Operand,
        inits: Operand,
        combine: Body,
        sizes: Ints,
        strides: Ints = 1,
        padding: Padding = "VALID",
        base_dilation: Ints = 1,
        window_dilation: Ints = 1,
    ) -> Value:
        """Folds the elements under each position of a sliding window."""
        operands, combiner = self._reduction(inputs, inits, combine)
        dims = operands[0].dims
        window = make_window(dims, sizes, strides, padding, base_dilation, window_dilation)
        return self.emit(ops.ReduceWindow(window, combiner), *operands)

    def _reduction(
        self, inputs: Operand, inits: Operand, combine: Body
    ) -> tuple[list[Value], Computation]:
        arrays = self._values(inputs)
        starts = inits if isinstance(inits, list | tuple) else [inits]
        if not arrays or len(starts) != len(arrays):
            raise ShapeError(f"{len(arrays)} input(s) have {len(starts)} initial value(s)")
        scalars = [Shape(array.dtype) for array in arrays]
        arrays += [self.value(start, scalar.dtype) for start, scalar in zip(starts, scalars)]
        return arrays, self.computation(combine, *scalars, *scalars)

    def select_and_scatter(
        self,
        x: Operand,
        source: Operand,
        init: Operand,
        select: Body,
        scatter: Body,
        sizes: Ints,
        strides: Ints = 1,
        padding: Padding = "VALID",
    ) -> Value:
        """Picks an element of `x` under each window position, and scatters `source` there.

        `select(a, b)` is true to keep the earlier element `a`. This is the gradient of pooling.
        """
        x = self.value(x)
        scalar = Shape(x.dtype)
        bodies = [self.computation(body, scalar, scalar) for body in (select, scatter)]
        op = ops.SelectAndScatter(make_window(x.dims, sizes, strides, padding), *bodies)
        return self.emit(op, x, source, self.value(init, x.dtype))

    def map(self, inputs: Operand, function: Body) -> Value:
        """Applies a scalar function to corresponding elements of the inputs."""
        arrays = self._values(inputs)
        body = self.computation(function, *[Shape(array.dtype) for array in arrays])
        return self.emit(ops.Map(body), *arrays)

    def scan(
        self,
        inputs: Operand,
        inits: Sequence[Operand],
        step: Body,
        axis: int = 0,
        reverse: bool = False,
    ) -> Value:
        """Runs `step(*slices, *carries) -> (*outputs, *carries)` along `axis`.

        Returns a tuple of the stacked outputs and the last carries.
        """
        arrays, carries, axis = self._values(inputs), self._values(inits), integer(axis)
        slices = [Shape(each.dtype, each.dims[:axis] + each.dims[axis + 1 :]) for each in arrays]
        body = self.computation(step, *slices, *[carry.shape for carry in carries])
        return self.emit(ops.Scan(axis, len(carries), body, reverse), *arrays, *carries)

    def sort(self, inputs: Operand, axis: int = -1, less: Body | None = None) -> Value:
        """Sorts the inputs together and stably, by default by the first one, ascending.

        `less` takes two elements of the first input, then two of the second, and so on.
        """
        arrays, axis = self._values(inputs), integer(axis)
        if not arrays:
            raise ShapeError("sort: needs at least one operand")
        scalars = [Shape(array.dtype) for array in arrays for _ in range(2)]
        comparator = self.computation(less or (lambda a, b, *_: a < b), *scalars)
        axis += arrays[0].rank if axis < 0 else 0
        return self.emit(ops.Sort(axis, comparator, True), *arrays)

    def topk(self, x: Operand, k: int, largest: bool = True) -> Value:
        """A tuple of the `k` largest or smallest elements of the last axis, and their indices."""
        return self.emit(ops.TopK(integer(k), largest), x)
