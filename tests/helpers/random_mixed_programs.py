"""Seeded random programs over many element types, on which both engines must agree exactly.

Sums and dots take small whole numbers, so their order cannot matter, and no NaN shows its bits.
"""

import numpy as np

from hlite.ir import DTYPES, F32, PRED, S32, Shape, ops
from random_programs import (
    MOST_ELEMENTS,
    Generator,
    apply,
    cast,
    combiner,
    constant,
    function,
    make,
)

SIZES = {
    "tiny": (1, 2, 3, 4),
    "mixed": (1, 2, 5, 16, 33),
    "large": (1, 3, 17, 70, 300),
    "long": (1, 2, 7, 1025, 4500, 17000),
}
TYPES = ["f32"] * 6 + ["f64", "bf16", "s32", "pred"] * 2 + ["f16", "f8e5m2", "f8e4m3fn"]
TYPES += ["s4", "s8", "u8", "u16", "u32", "s64", "u64"]
ORDER = ["maximum", "minimum"]
RING = ["add", "subtract", "multiply"]
BITS = ["and", "or", "xor"]
SHIFTS = ["shift-left", "shift-right-logical", "shift-right-arithmetic"]
INTEGER_FUNCTIONS = ["not", "negate", "popcnt", "count-leading-zeros"]
FLOAT_FUNCTIONS = ["negate", "abs", "floor", "sign", "round-nearest-even", "round-nearest-afz"]
FLOAT_FUNCTIONS += ["tanh", "sine", "erf", "exponential", "log", "rsqrt", "sqrt", "logistic"]
NUMBERS = [0.0, -0.0, 1, -1, 2, 3, 0.5, 0.1, 64, float("inf"), -float("inf")]


def fill(number, shape):
    scalar = make(ops.Constant.of(F32.numpy.type(number)[...]))
    return make(ops.Broadcast(shape.dims, ()), cast(scalar, shape.dtype))


def whole(x):
    """Whole numbers from -3 to 3, in the type of `x`."""
    numbers = cast(x, S32)
    return cast(apply("remainder", numbers, fill(4, numbers.shape)), x.shape.dtype)


class MixedGenerator(Generator):
    dtypes = tuple(DTYPES[name] for name in TYPES)

    def moves(self):
        common = [self.unary, self.convert, self.with_number, self.with_row, self.fold] * 2
        rare = [self.compare, self.bitcast, self.dot, self.gather, self.window, self.sort]
        return [*super().moves(), *common, *rare, self.argmax, self.clamp, self.scatter_slices]

    def binary_opcode(self, dtype):
        if dtype is PRED:
            return self.random.choice(BITS)
        others = [*RING, *RING, "atan2"] if dtype.is_float else [*BITS, *SHIFTS]
        return self.random.choice([*RING, *ORDER, "divide", "remainder", "power", *others])

    def binary(self, pool, x):
        return apply(self.binary_opcode(x.shape.dtype), x, self.like(pool, x))

    def subtract(self, x, y):
        return apply(self.binary_opcode(x.shape.dtype), x, y)

    def with_number(self, pool, x):
        operands = self.random.sample([x, fill(self.random.choice(NUMBERS), x.shape)], 2)
        return apply(self.binary_opcode(x.shape.dtype), *operands)

    def with_row(self, pool, x):
        axes = self.axes(x)
        row = self.shaped(pool, tuple(x.shape.dims[axis] for axis in axes))
        return self.subtract(x, cast(make(ops.Broadcast(x.shape.dims, axes), row), x.shape.dtype))

    def unary(self, pool, x):
        if x.shape.dtype is PRED:
            return apply("not", x)
        functions = FLOAT_FUNCTIONS if x.shape.dtype.is_float else INTEGER_FUNCTIONS
        return apply(self.random.choice(functions), x)

    def clamp(self, pool, x):
        return apply("clamp", self.like(pool, x), x, self.like(pool, x))

    def convert(self, pool, x):
        return cast(x, self.random.choice(self.dtypes))

    def compare(self, pool, x):
        direction = self.random.choice(["LT", "LE", "GT", "GE", "EQ", "NE"])
        return make(ops.Compare(direction), x, self.like(pool, x))

    def without_nan(self, x):
        return apply("select", make(ops.Compare("EQ"), x, x), x, fill(1, x.shape))

    def bitcast(self, pool, x):
        dtype = self.random.choice(self.dtypes)
        if PRED in (dtype, x.shape.dtype) or dtype.bits > x.shape.dtype.bits:
            return x
        return make(ops.BitcastConvert(dtype), self.without_nan(x))

    def reduction(self, pool, x):
        """The operand, the initial value and the combiner of an exact reduction."""
        dtype = x.shape.dtype
        sums = ["add"] * 2 if dtype.bits >= 32 or not dtype.is_float else []
        opcode = self.random.choice(BITS if dtype is PRED else ORDER + sums)
        init = self.random.choice([constant(0), self.index(pool)])
        operand = whole(x) if opcode == "add" and dtype.is_float else x
        return operand, cast(init, dtype), combiner(opcode, dtype)

    def fold(self, pool, x, axes=None):
        x, init, combine = self.reduction(pool, x)
        return make(ops.Reduce(self.axes(x) if axes is None else axes, combine), x, init)

    def window(self, pool, x):
        def axis(size):
            kinds = [ops.WindowAxis(1), ops.WindowAxis(2, stride=2, high=1)]
            scans = [ops.WindowAxis(size, low=size - 1)] * (size < 40)
            return self.random.choice([*kinds, ops.WindowAxis(3, low=1, high=1), *scans])

        x, init, combine = self.reduction(pool, x)
        return make(ops.ReduceWindow(tuple(map(axis, x.shape.dims)), combine), x, init)

    def argmax(self, pool, x):
        if not x.shape.rank:
            return x
        dtype, axis = x.shape.dtype, self.random.randrange(x.shape.rank)

        def larger(a, i, b, j):
            tie = apply("and", make(ops.Compare("EQ"), a, b), make(ops.Compare("LT"), i, j))
            first = apply("or", make(ops.Compare("GT"), a, b), tie)
            return make(ops.Tuple(), apply("select", first, a, b), apply("select", first, i, j))

        op = ops.Reduce((axis,), function([Shape(dtype), Shape(S32)] * 2, larger))
        places = make(ops.Iota(Shape(S32, x.shape.dims), axis))
        found = make(op, self.without_nan(x), places, cast(constant(0), dtype), constant(0))
        return make(ops.GetTupleElement(1), found)

    def dot(self, pool, x):
        dims = x.shape.dims
        if not dims or x.shape.dtype is PRED:
            return x
        axis, columns = self.random.randrange(len(dims)), self.random.choice(self.sizes)
        if columns * max(dims[axis], x.shape.size // dims[axis]) > MOST_ELEMENTS:
            columns = 1
        other = cast(self.shaped(pool, (dims[axis], columns)), x.shape.dtype)
        op = ops.Dot(x.shape.dtype, lhs_contracting_dims=(axis,), rhs_contracting_dims=(0,))
        return make(op, whole(x), whole(other))

    def gather(self, pool, x):
        dims = x.shape.dims
        if not dims:
            return x
        axis = self.random.randrange(len(dims))
        op = ops.Gather(
            offset_dims=tuple(each for each in range(len(dims)) if each != axis),
            collapsed_slice_dims=(axis,),
            start_index_map=(axis,),
            index_vector_dim=1,
            slice_sizes=(*dims[:axis], 1, *dims[axis + 1 :]),
        )
        return make(op, x, cast(self.shaped(pool, (dims[axis],)), S32))

    def scatter_slices(self, pool, x):
        dims = x.shape.dims
        if not dims:
            return x
        axis = self.random.randrange(len(dims))
        x, _, combine = self.reduction(pool, x)
        places = cast(self.shaped(pool, (dims[axis],)), S32)
        window = tuple(each for each in range(len(dims)) if each != axis)
        op = ops.Scatter(window, (axis,), (axis,), 1, combine)
        return make(op, x, places, self.random.choice([x, whole(self.like(pool, x))]))

    def sort(self, pool, x):
        if not x.shape.rank:
            return x
        less = function([Shape(x.shape.dtype)] * 2, lambda a, b: make(ops.Compare("LT"), a, b))
        op = ops.Sort(axis=self.random.randrange(x.shape.rank), computation=less)
        return make(op, self.without_nan(x))


def comparable(result):
    """The bits of each element, with one pattern for every NaN."""
    if result.dtype.kind in "biu":
        return result
    wide = result.astype(np.float64)
    return np.where(np.isnan(wide), np.nan, wide).view(np.uint64)
