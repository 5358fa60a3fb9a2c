"""Random valid modules over every kernel, type and kind of view."""

import contextlib
import math

import hlite
from choices import MOST_ELEMENTS
from hlite.ir import F32, F64, PRED, S32, U64, Computation, Module, Shape, ops
from random_programs import apply, constant, elements, function, make

SIMPLE = ["add", "subtract", "multiply", "maximum", "minimum", "negate", "abs", "select", "clamp"]
COMBINERS = ["add", "add", "add", "maximum", "maximum", "minimum", "multiply", "and", "or", "xor"]


class Program:
    """One computation in the making. Only the entry, which has no `state`, can add parameters."""

    def __init__(self, choose, state=(), depth=0):
        self.choose, self.depth = choose, depth
        self.pool, self.parameters = list(state), []
        self.inner_moves = [MOVES, UPDATES]

    def module(self):
        while not self.pool:
            with contextlib.suppress(hlite.LimitError):
                self.pool.append(self.value(Shape(self.choose.dtype(), self.choose.dims())))
        self.grow(self.choose.choice([1, 2, 4, 8]), UPDATES if self.choose.chance(0.15) else MOVES)
        root = make(ops.Tuple(), self.pool[-1], *self.choose.subset(self.pool[1:], 0.4))
        return Module("fuzz", Computation.from_root("main", self.parameters, root))

    def grow(self, count, moves):
        choose, wanted = self.choose, len(self.pool) + count
        for _ in range(4 * count):
            x = self.pool[-1] if choose.chance(0.6) else choose.choice(self.pool)
            with contextlib.suppress(hlite.ShapeError, hlite.LimitError):
                made = choose.choice(moves)(self, x)
                for each in elements(made) if made.shape.is_tuple else [made]:
                    self.pool += [each] * (each.shape.size <= 4 * MOST_ELEMENTS)
            if len(self.pool) >= wanted:
                return

    def value(self, shape):
        """Something of that shape: an earlier value, a view, a constant or a parameter."""
        choose, dims, axes = self.choose, shape.dims, range(shape.rank)
        if shape.size > 4 * MOST_ELEMENTS:
            raise hlite.LimitError("too large to be quick")
        alike = [each for each in self.pool if each.shape.dims == dims]
        if alike and choose.chance(0.4):
            found = self.stirred(choose.choice(alike))
            return found if found.shape is shape else make(ops.Convert(shape.dtype), found)
        if math.prod(filter(None, dims)) < 20 and (self.depth or choose.chance(0.4)):
            return make(ops.Constant.of(choose.array(shape, whole=choose.chance(0.8))))
        match choose.randrange(7 if self.depth else 16) if dims else None:
            case 0 | 1:
                kept = choose.subset(axes)
                source = self.value(shape.with_dims([dims[axis] for axis in kept]))
                return make(ops.Broadcast(dims, kept), source)
            case 2:
                order = choose.shuffled(axes)
                source = self.value(shape.with_dims([dims[order.index(axis)] for axis in axes]))
                return make(ops.Transpose(order), source)
            case 3:
                return make(ops.Reverse(choose.subset(axes)), self.value(shape))
            case 4:
                steps = tuple(choose.choice([1, 1, 2]) for _ in dims)
                limits = tuple(1 + size * step for size, step in zip(dims, steps))
                source = self.value(shape.with_dims(limits))
                return make(ops.Slice((1,) * len(dims), limits, steps), source)
            case choice if choice == 5 or self.depth:
                return make(ops.Iota(shape, choose.choice(axes)))
        self.parameters.append(make(ops.Parameter(len(self.parameters), shape)))
        return self.parameters[-1]

    def like(self, x, dims):
        return self.value(x.shape.with_dims(dims))

    def at_least(self, x, rank):
        return x if x.shape.rank >= rank else self.like(x, self.choose.dims(rank))

    def several(self, x):
        count = self.choose.choice([0, 0, 0, 1, 2])
        return [x, *(self.value(x.shape.with_dtype(self.choose.dtype())) for _ in range(count))]

    def combiner(self, arrays):
        choose = self.choose

        def combine(a, b):
            if choose.chance(0.85):
                return apply(choose.choice(COMBINERS), a, b)
            return choose.choice([a, b, apply("select", make(ops.Compare("LT"), a, b), b, a)])

        def body(*scalars):
            results = list(map(combine, scalars, scalars[len(arrays) :]))
            return results[0] if len(results) == 1 else make(ops.Tuple(), *results)

        return function([Shape(each.shape.dtype) for each in arrays] * 2, body)

    def comparison(self):
        return ops.Compare(self.choose.choice(ops.Compare.DIRECTIONS), self.choose.chance(0.3))

    def window(self, dims):
        integer = self.choose.integer
        return tuple(
            ops.WindowAxis(1)
            if self.choose.chance(0.3)
            else ops.WindowAxis(size, 1, size - 1)
            if self.choose.chance(0.1) and 0 < size < 200
            else ops.WindowAxis(
                *(integer(1, 2, 3, 3, 5), integer(1, 1, 2, 3)),
                *(integer(0, 0, 1, 2, 6, -1), integer(0, 0, 1, 2, 6, -1)),
                *(integer(1, 1, 1, 1, 2, 3), integer(1, 1, 1, 1, 2, 3)),
            )
            for size in dims
        )

    def starts(self, x):
        index = Shape(self.choose.index_type())
        return [self.value(index) for _ in x.shape.dims]

    def block(self, x):
        return tuple(self.choose.choice([n, min(n, 1), n // 2 + n % 2]) for n in x.shape.dims)

    def addressing(self, x):
        """Indices into `x`, and the attributes of a gather that uses them."""
        choose, axes, sizes = self.choose, range(x.shape.rank), list(self.block(x))
        batching = choose.subset(axes, 0.12)
        others = [axis for axis in axes if axis not in batching]
        indexed, collapsed = choose.shuffled(choose.subset(others, 0.6)), choose.subset(others)
        for axis in batching + collapsed:
            sizes[axis] = min(1, x.shape.dims[axis])
        dims = [*(x.shape.dims[axis] for axis in batching), *choose.dims(choose.randrange(3))]
        kept = len(others) - len(collapsed)
        offsets = tuple(sorted(choose.sample(range(len(dims) + kept), kept)))
        vector_axis = choose.randint(len(batching), len(dims))
        dims.insert(vector_axis, len(indexed))
        attributes = offsets, collapsed, indexed, vector_axis, tuple(sizes)
        gather = ops.Gather(*attributes, batching, tuple(range(len(batching))), choose.chance(0.2))
        return self.value(Shape(choose.index_type(), dims)), gather

    def inner(self, state):
        """New values for the elements of `state`, computed from them."""
        program = type(self)(self.choose, state, self.depth + 1)
        program.grow(4 if self.depth < 2 else 0, self.choose.choice(self.inner_moves))
        alike = ([each for each in program.pool if each.shape is x.shape] for x in state)
        return [self.stirred(self.choose.choice(values[-3:])) for values in alike]

    def stirred(self, x):
        """`x` or a view of it with the same shape, which is fatal to a careless update in place."""
        axes = self.choose.subset(range(x.shape.rank))
        return make(ops.Reverse(axes), x) if self.choose.chance(0.3) else x


MOVES = []
"""Each proposes an op on `x`, often with odd attributes. What a shape rule refuses is dropped."""


def move(weight=1):
    def register(propose):
        MOVES.extend([propose] * weight)
        return propose

    return register


@move(7)
def elementwise(p, x):
    op = ops.ELEMENTWISE[p.choose.choice(SIMPLE if p.choose.chance(0.5) else [*ops.ELEMENTWISE])]
    operands = p.choose.shuffled([x, *(p.value(x.shape) for _ in range(op.arity - 1))])
    if op.opcode == "select":
        operands = make(p.comparison(), *operands[:2]), *operands[1:]
    return make(op, *operands)


@move(2)
def convert(p, x):
    dtype, integer = p.choose.dtype(), p.choose.integer
    rounding = ops.ReducePrecision(integer(1, 2, 5, 8, 11), integer(0, 1, 7, 23, 52))
    return make(p.choose.choice([ops.Convert(dtype), ops.BitcastConvert(dtype), rounding]), x)


@move(4)
def view(p, x):
    choose, dims, axes = p.choose, x.shape.dims, range(x.shape.rank)
    cut = choose.randint(0, len(dims))
    wider = (*dims[:cut], choose.size(), *dims[cut:])
    starts = tuple(choose.randint(0, size // 2) for size in dims)
    views = [
        ops.Transpose(choose.shuffled(axes)),
        ops.Reverse(choose.subset(axes)),
        ops.Reshape(choose.shuffled(dims)),
        ops.Reshape((math.prod(dims[:cut]), math.prod(dims[cut:]))),
        ops.Slice(starts, dims, tuple(choose.integer(1, 1, 2, 3) for _ in dims)),
        ops.Broadcast(wider, tuple(axis + (axis >= cut) for axis in axes)),
        ops.Bitcast(x.shape, choose.shuffled(axes), choose.shuffled(axes)),
    ]
    return make(choose.choice(views), x)


@move()
def concatenate(p, x):
    x = p.at_least(x, 1)
    dims, axis = x.shape.dims, p.choose.randrange(x.shape.rank)
    others = [p.like(x, (*dims[:axis], size, *dims[axis + 1 :])) for size in p.choose.dims(2)]
    return make(ops.Concatenate(axis), *p.choose.choices([x, *others], k=p.choose.randint(1, 5)))


@move()
def pad(p, x):
    usual = (0, 0, 1, 3, -1, -4), (0, 0, 1, 3, -1, -4), (0, 0, 0, 1, 2)
    amounts = [tuple(p.choose.integer(*each) for _ in x.shape.dims) for each in usual]
    return make(ops.Pad(*amounts), x, p.like(x, ()))


@move()
def dynamic_slice(p, x):
    return make(ops.DynamicSlice(p.block(x)), x, *p.starts(x))


@move()
def dynamic_update_slice(p, x):
    return make(ops.DynamicUpdateSlice(), x, p.like(x, p.block(x)), *p.starts(x))


@move(2)
def gather(p, x):
    indices, op = p.addressing(x)
    return make(op, x, indices)


@move(2)
def scatter(p, x):
    (indices, mirror), inputs = p.addressing(x), p.several(x)
    updates = [p.like(each, make(mirror, x, indices).shape.dims) for each in inputs]
    op = ops.Scatter(
        *(mirror.offset_dims, mirror.collapsed_slice_dims, mirror.start_index_map),
        *(mirror.index_vector_dim, p.combiner(inputs)),
        *(mirror.operand_batching_dims, mirror.start_indices_batching_dims),
        *(p.choose.chance(0.1), p.choose.chance(0.1)),
    )
    return make(op, *inputs, indices, *updates)


@move(3)
def reduce(p, x):
    inputs, axes = p.several(x), p.choose.subset(range(x.shape.rank))
    op = ops.Reduce(axes, p.combiner(inputs))
    folded = make(op, *inputs, *(p.like(each, ()) for each in inputs))
    if len(inputs) > 1 or p.choose.chance(0.6):
        return folded
    kept = tuple(axis for axis in range(x.shape.rank) if axis not in axes)
    return apply("maximum", x, make(ops.Broadcast(x.shape.dims, kept), folded))


@move(2)
def reduce_window(p, x):
    inputs = p.several(x)
    op = ops.ReduceWindow(p.window(x.shape.dims), p.combiner(inputs))
    return make(op, *inputs, *(p.like(each, ()) for each in inputs))


@move()
def select_and_scatter(p, x):
    window = tuple(a._replace(base_dilation=1, window_dilation=1) for a in p.window(x.shape.dims))
    positions = make(ops.ReduceWindow(window, p.combiner([x])), x, p.like(x, ())).shape
    select = function([Shape(x.shape.dtype)] * 2, lambda a, b: make(p.comparison(), a, b))
    op = ops.SelectAndScatter(window, select, p.combiner([x]))
    return make(op, x, p.value(positions), p.like(x, ()))


@move(3)
def dot(p, x):
    choose, axes = p.choose, p.choose.shuffled(range(x.shape.rank))
    batch = choose.subset(axes, 0.2)
    summed = choose.subset([axis for axis in axes if axis not in batch], 0.6)
    dims = [*(x.shape.dims[axis] for axis in batch + summed), *choose.dims(choose.randrange(3))]
    places = choose.shuffled(range(len(dims)))
    rhs = p.like(x, [dims[places.index(axis)] for axis in range(len(dims))])
    dtype = x.shape.dtype if choose.chance(0.85) else choose.dtype()
    paired = places[len(batch) :][: len(summed)]
    return make(ops.Dot(dtype, summed, paired, batch, places[: len(batch)]), x, rhs)


@move(3)
def convolution(p, x):
    choose, x = p.choose, p.at_least(x, p.choose.choice([2, 3, 4, 4]))
    lhs, rhs, out = (choose.shuffled(range(x.shape.rank)) for _ in range(3))
    batch, features, *spatial = (x.shape.dims[axis] for axis in lhs)
    window = tuple(axis._replace(reversed=choose.chance(0.2)) for axis in p.window(spatial))
    groups = choose.choice([(1, 1), (1, 1), (features or 1, 1), (2, 1), (1, 2), (1, batch or 1)])
    outputs = max(groups) * choose.choice([1, choose.size()])
    sizes = [features // groups[0], outputs, *(axis.size for axis in window)]
    kernel = p.like(x, [sizes[rhs.index(axis)] for axis in range(len(rhs))])
    axes = ops.ConvolutionAxes(*lhs[:2], lhs[2:], *rhs[:2], rhs[2:], *out[:2], out[2:])
    return make(ops.Convolution(x.shape.dtype, window, axes, *groups), x, kernel)


@move(2)
def sort(p, x):
    inputs = p.several(p.at_least(x, 1))
    scalars = [Shape(each.shape.dtype) for each in inputs for _ in range(2)]
    less = function(scalars, lambda a, b, *_: make(p.comparison(), a, b))
    return make(ops.Sort(p.choose.randrange(inputs[0].shape.rank), less), *inputs)


@move()
def top_k(p, x):
    return make(ops.TopK(p.choose.size(), p.choose.chance(0.5)), x)


@move()
def linear_algebra(p, x):
    choose, x = p.choose, p.at_least(x, 2)
    *batch, rows, columns = x.shape.dims
    left, lower, unit = (choose.chance(0.5) for _ in range(3))
    square = p.like(x, (*batch, *[rows if left else columns] * 2))
    match choose.randrange(4):
        case 0:
            return make(ops.Cholesky(lower), square)
        case 1:
            return make(ops.Fft(choose.choice(ops.Fft.TYPES), x.shape.dims[-1 - left :]), x)
    op = ops.TriangularSolve(left, lower, unit, choose.choice(ops.TriangularSolve.TRANSPOSES))
    return make(op, square, x)


@move()
def randomness(p, x):
    choose = p.choose
    match choose.randrange(3):
        case 0:
            op = ops.RngBitGenerator(x.shape, choose.choice(ops.RngBitGenerator.ALGORITHMS))
            return make(op, p.value(Shape(U64, [choose.randint(2, 3)])))
        case 1:
            op = ops.Rng(x.shape, choose.choice(ops.Rng.DISTRIBUTIONS))
            return make(op, p.like(x, ()), p.like(x, ()))
    logits = p.value(Shape(choose.choice([F32, F64, x.shape.dtype]), choose.dims(2)))
    return make(ops.Multinomial(choose.size(), S32), logits, p.value(Shape(U64)))


@move()
def bounded(p, x):
    x = p.at_least(x, 1)
    op = ops.SetDimensionSize(p.choose.randrange(x.shape.rank))
    return p.choose.choice(MOVES)(p, make(op, x, p.value(Shape(S32))))


@move()
def vast(p, x):
    """A move on a broadcast that is far too large to store."""
    cut = p.choose.randint(0, x.shape.rank)
    size = p.choose.choice([2**31 - 1, 2**31, 2**32 + 1, 2**36])
    kept = tuple(axis + (axis >= cut) for axis in range(x.shape.rank))
    wide = make(ops.Broadcast((*x.shape.dims[:cut], size, *x.shape.dims[cut:]), kept), x)
    result = p.choose.choice(MOVES)(p, wide)
    ends = result.shape.dims
    if result.shape.size > MOST_ELEMENTS:
        return make(ops.Slice(tuple(max(n - 2, 0) for n in ends), ends, (1,) * len(ends)), result)
    return result


@move(2)
def loop(p, x):
    state = make(ops.Tuple(), constant(0), x, *p.choose.choices(p.pool, k=2))
    trips = constant(p.choose.choice([0, 1, 2, 3, 9]))

    def body(packed):
        carried = elements(packed)
        return make(ops.Tuple(), apply("add", carried[0], constant(1)), *p.inner(carried)[1:])

    test = function([state.shape], lambda s: make(ops.Compare("LT"), elements(s)[0], trips))
    return make(ops.While(test, function([state.shape], body)), state)


@move()
def branch(p, x):
    state = make(ops.Tuple(), x, p.choose.choice(p.pool))

    def body(packed):
        return make(ops.Tuple(), *p.inner(elements(packed)))

    branches = function([state.shape], body), function([state.shape], body)
    selector = p.value(Shape(p.choose.choice([S32, PRED])))
    return make(ops.Conditional(branches), selector, state, state)


UPDATES = [elementwise, elementwise, dynamic_update_slice, scatter, reduce, loop, branch]
"""Moves that tend to keep a shape, so that values compete for the same memory."""
