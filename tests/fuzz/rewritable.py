"""Random modules in the shapes that `compile` rewrites most boldly, on arrays large enough for it.

They take small parts of computed arrays, guard and add up small updates, and shift and join arrays.
"""

import contextlib
import math

import hlite
import programs
from hlite.ir import C64, F32, F64, PRED, S32, Computation, Module, Shape, ops
from programs import Program
from random_programs import apply, constant, elements, function, make

LENGTHS = 1, 2, 3, 4, 5, 8, 12, 17, 32, 40, 64, 96, 130, 300, 1030, 5000


class Rewritable(Program):
    def __init__(self, choose, state=(), depth=0):
        super().__init__(choose, state, depth)
        self.inner_moves = [UPDATING, UPDATING, TAKING]

    def module(self):
        while True:
            with contextlib.suppress(hlite.LimitError):
                return type(self)(self.choose)._module()

    def _module(self):
        choose, dims = self.choose, ()
        choose.share_of_extremes, choose.sizes = 0, (1, 2, 3, 4, 7)
        while not 4096 <= math.prod(dims) <= 40_000:
            dims = tuple(choose.choices(LENGTHS, k=choose.choice([1, 2, 2, 3, 3, 4])))
        dtype = choose.choice([F32, F32, F32, F64, S32, C64, choose.dtype()])
        self.pool.append(self.value(Shape(dtype, dims)))
        moves = choose.choice([TAKING, UPDATING, JOINING])
        self.grow(choose.choice([1, 2, 4, 6]), moves)
        results = [self.pool[-1], *choose.subset(self.pool[1:], 0.1)]
        if moves is TAKING:
            results[:1] = [part(self, self.pool[-1]) for _ in range(choose.choice([1, 1, 3]))]
        root = make(ops.Tuple(), *results)
        return Module("fuzz", Computation.from_root("main", self.parameters, root))

    def block(self, x):
        return tuple(self.choose.choice([n, 1, min(n, 2), -(-n // 8)]) for n in x.shape.dims)

    def starts(self, x):
        """Near each other, so that windows overlap, and some of them constant."""
        choose, dtype = self.choose, self.choose.index_type()
        counters = [each for each in self.pool if each.shape is Shape(dtype)]
        return [
            choose.choice(counters) if counters and choose.chance(0.5) else self.value(Shape(dtype))
            for _ in x.shape.dims
        ]

    def combiner(self, arrays):
        if len(arrays) > 1 or self.choose.chance(0.3):
            return super().combiner(arrays)
        return function([Shape(arrays[0].shape.dtype)] * 2, lambda a, b: apply("add", a, b))

    def several(self, x):
        return [x]


def repeated(scalar, dims):
    return make(ops.Broadcast(dims, ()), scalar)


def zeros_like(x):
    return repeated(make(ops.Convert(x.shape.dtype), constant(0)), x.shape.dims)


def static_part(p, x):
    bounds = []
    for length, size in zip(x.shape.dims, p.block(x)):
        step = p.choose.randint(1, min(length // max(size, 1), 5) or 1)
        start = p.choose.randint(0, max(length - (size - 1) * step - 1, 0))
        bounds.append((start, min(start + size * step, length), step))
    return make(ops.Slice(*map(tuple, zip(*bounds))), x) if bounds else x


def part(p, x):
    if not x.shape.size:
        return x
    return p.choose.choice([static_part, programs.dynamic_slice, programs.gather])(p, x)


def regroup(p, x):
    """A reshape that cuts the elements into other factors."""
    rest, dims = x.shape.size, []
    for _ in range(p.choose.randrange(4)):
        dims.append(p.choose.choice([n for n in LENGTHS if rest % n == 0]))
        rest //= dims[-1]
    return make(ops.Reshape(p.choose.shuffled([*dims, rest])), x)


def fold_wider(p, x):
    """A reduction or a dot whose result has the sizes of `x`."""
    cut = p.choose.randint(0, x.shape.rank)
    dims, depth = x.shape.dims, p.choose.choice([2, 3, 4, 9])
    if dims and p.choose.chance(0.15):
        axis = p.choose.randrange(len(dims))
        window = [ops.WindowAxis(1)] * len(dims)
        window[axis] = ops.WindowAxis(dims[axis], 1, dims[axis] - 1)
        totals = make(ops.Convert(S32), x)
        if dims[axis] < 200:
            op = ops.ReduceWindow(tuple(window), p.combiner([totals]))
            return make(op, totals, constant(0))
    if p.choose.chance(0.6):
        wider = p.like(x, (*dims[:cut], depth, *dims[cut:]))
        return make(ops.Reduce((cut,), p.combiner([x])), wider, p.like(x, ()))
    batch = tuple(range(p.choose.randint(0, cut)))
    sides = (*dims[:cut], depth), (*dims[: len(batch)], depth, *dims[cut:])
    op = ops.Dot(x.shape.dtype, (cut,), (len(batch),), batch, batch)
    return make(op, *(p.like(x, side) for side in sides))


def placed(p, x):
    """A block among zeros."""
    block = p.block(x)
    gaps = tuple(p.choose.choice([0, 0, 2]) * (3 * m < n) for n, m in zip(x.shape.dims, block))
    rooms = [n - m - (m - 1) * gap for n, m, gap in zip(x.shape.dims, block, gaps)]
    lows = tuple(p.choose.randint(0, min(max(room, 0), 3)) for room in rooms)
    highs = tuple(room - low for room, low in zip(rooms, lows))
    zero = make(ops.Convert(x.shape.dtype), constant(0))
    return make(ops.Pad(lows, highs, gaps), p.like(x, block), zero)


def updated(p, x):
    for _ in range(p.choose.choice([1, 1, 1, 2])):
        x = p.choose.choice([programs.dynamic_update_slice, programs.scatter])(p, x)
    return x


def either(p, a, b):
    branches = tuple(function([a.shape], lambda x: x) for _ in range(2))
    return make(ops.Conditional(branches), p.value(Shape(PRED)), a, b)


def sparse_sum(p, x):
    def term(depth):
        if depth < 2 and p.choose.chance(0.25):
            return apply("add", term(depth + 1), term(depth + 1))
        if depth == 0 and p.choose.chance(0.15):
            return either(p, term(1), p.choose.choice([zeros_like(x), term(1)]))
        return placed(p, x) if p.choose.chance(0.3) else updated(p, zeros_like(x))

    for _ in range(p.choose.choice([1, 2, 3])):
        x = apply("add", *p.choose.shuffled([x, term(0)]))
    return x


def descend(p, x):
    term = placed(p, x) if p.choose.chance(0.3) else updated(p, zeros_like(x))
    for _ in range(p.choose.choice([0, 1, 1, 2])):
        scale = repeated(p.value(Shape(x.shape.dtype)), x.shape.dims)
        term = apply(p.choose.choice(["multiply", "divide"]), *p.choose.shuffled([term, scale]))
    return apply(p.choose.choice(["add", "subtract"]), x, term)


def masked(p, x):
    """Rows are chosen by comparing their numbers with a loop's counter."""
    if not x.shape.rank:
        return x
    dims, direction = x.shape.dims, p.choose.choice(["EQ", "EQ", "NE"])
    tests = []
    for _ in range(p.choose.choice([1, 1, 2])):
        index = apply("add", p.pool[0], constant(p.choose.choice([0, 1, -1, 60])))
        numbers = make(ops.Iota(Shape(S32, dims), p.choose.randrange(len(dims))))
        tests.append(make(ops.Compare(direction), numbers, repeated(index, dims)))
    sides = [apply("multiply", x, p.pool[1]), x]
    mask = apply("and", *tests) if len(tests) > 1 else tests[0]
    return apply("select", mask, *(sides if direction == "EQ" else sides[::-1]))


def add_inner_loop(p, x):
    return x if p.depth > 1 else apply("add", x, summing_loop(p, zeros_like(x), p.pool[1]))


def sum_from_zero(p, x):
    p.pool.append(p.choose.choice([zeros_like(x), placed(p, x)]))
    return p.choose.choice([sparse_sum, summing_loop])(p, p.pool[-1])


def summing_loop(p, x, source=None):
    """Its blocks come from an array that the loop only passes on."""
    state = make(ops.Tuple(), constant(0), x, source or p.value(x.shape))

    def body(packed):
        counter, total, source = elements(packed)
        inner = Rewritable(p.choose, [counter, source], p.depth + 1)
        inner.like = lambda _, dims: _some_of(inner, source, dims)
        for _ in range(p.choose.choice([1, 2])):
            moves = [sparse_sum, sparse_sum, updated, guarded, descend, masked, add_inner_loop]
            total = p.choose.choice(moves)(inner, total)
        return make(ops.Tuple(), apply("add", counter, constant(1)), total, source)

    trips = constant(p.choose.choice([0, 1, 2, 9]))
    test = function([state.shape], lambda s: make(ops.Compare("LT"), elements(s)[0], trips))
    return elements(make(ops.While(test, function([state.shape], body)), state))[1]


def _some_of(p, source, dims):
    line = make(ops.Reshape((source.shape.size,)), source)
    return make(ops.Reshape(dims), make(ops.DynamicSlice((math.prod(dims),)), line, p.pool[0]))


def guarded(p, x):
    kept = p.choose.subset(range(x.shape.rank), 0.3)
    choice = p.value(Shape(PRED, [x.shape.dims[axis] for axis in kept]))
    other = p.choose.choice([updated, guarded])(p, x) if p.choose.chance(0.3) else x
    update = p.choose.choice([updated, updated, update_with_old_part])
    sides = p.choose.shuffled([update(p, updated(p, x) if p.choose.chance(0.3) else x), other])
    return apply("select", make(ops.Broadcast(x.shape.dims, kept), choice), *sides)


def update_with_old_part(p, x):
    """A part of an array is still wanted once the array has been updated."""
    old = make(ops.DynamicSlice(p.block(x)), x, *p.starts(x))
    new = p.choose.choice([updated, summing_loop])(p, x)
    mixed = apply("add", old, make(ops.DynamicSlice(old.shape.dims), new, *p.starts(x)))
    return make(ops.DynamicUpdateSlice(), new, mixed, *p.starts(x))


def fold_to_few(p, x):
    axes = p.choose.subset(range(x.shape.rank))
    return make(ops.Reduce(axes, p.combiner([x])), x, p.like(x, ()))


def shifted(p, x):
    """An array and the same one rolled, or padded and cut back, as in a stencil."""
    dims, ones, moved = x.shape.dims, (1,) * x.shape.rank, x
    for axis in p.choose.subset(range(x.shape.rank), 0.6) if x.shape.size else ():

        def along(number, others, axis=axis):
            return (*others[:axis], number, *others[axis + 1 :])

        zeros, at = (0,) * len(dims), p.choose.choice([1, dims[axis] - 1, dims[axis] // 2])
        if p.choose.chance(0.6):
            head = make(ops.Slice(zeros, along(at, dims), ones), moved)
            tail = make(ops.Slice(along(at, zeros), dims, ones), moved)
            moved = make(ops.Concatenate(axis), tail, p.stirred(head))
        else:
            wide = make(ops.Pad(along(1, zeros), along(1, zeros), zeros), moved, p.like(x, ()))
            at = p.choose.randrange(3)
            moved = make(ops.Slice(along(at, zeros), along(at + dims[axis], dims), ones), wide)
    return apply(p.choose.choice(["add", "maximum", "multiply"]), x, moved)


def stack(p, x):
    cut = p.choose.randint(0, x.shape.rank)
    layer = ops.Reshape((*x.shape.dims[:cut], 1, *x.shape.dims[cut:]))
    layers = [x, *(p.value(x.shape) for _ in range(p.choose.randint(1, 3)))]
    layers = [apply("maximum", x, each) if p.choose.chance(0.6) else each for each in layers]
    return make(ops.Concatenate(cut), *(make(layer, each) for each in layers))


def interleave(p, x):
    x = p.at_least(x, 1)
    axis, none = p.choose.randrange(x.shape.rank), (0,) * x.shape.rank
    gaps = (*none[:axis], 1, *none[axis + 1 :])
    evens = make(ops.Pad(none, gaps, gaps), x, p.like(x, ()))
    odds = make(ops.Pad(gaps, none, gaps), p.value(x.shape), p.like(x, ()))
    return apply("add", *p.choose.shuffled([evens, odds]))


def repeat(p, x):
    """Each index of an axis twice or thrice in a row."""
    x = p.at_least(x, 1)
    dims, axis, count = x.shape.dims, p.choose.randrange(x.shape.rank), p.choose.randint(2, 3)
    kept = tuple(each + (each > axis) for each in range(len(dims)))
    wider = make(ops.Broadcast((*dims[: axis + 1], count, *dims[axis + 1 :]), kept), x)
    longer = make(ops.Reshape((*dims[:axis], dims[axis] * count, *dims[axis + 1 :])), wider)
    return repeat(p, longer) if p.choose.chance(0.4) else longer


def gather_elements(p, x):
    """As many as `x` has, of which some axes may be batches."""
    choose, axes = p.choose, range(x.shape.rank)
    batching = choose.subset(axes, 0.2)
    others = [axis for axis in axes if axis not in batching]
    indexed, at = choose.shuffled(choose.subset(others, 0.8)), choose.randint(0, len(axes))
    dims = (*x.shape.dims[:at], len(indexed), *x.shape.dims[at:])
    indices = p.value(Shape(choose.index_type(), dims))
    paired = tuple(axis + (axis >= at) for axis in batching)
    op = ops.Gather((), tuple(others), indexed, at, (1,) * len(axes), batching, paired)
    return make(op, x, apply("multiply", indices, indices) if choose.chance(0.5) else indices)


def divide_by_constant(p, x):
    x = make(ops.Convert(p.choose.choice([x.shape.dtype, p.choose.index_type()])), x)
    number = p.choose.choice([0, 1, -1, 2, 3, -7, 7, 10, 64, 641, 2**31 - 1, -(2**31)])
    divisor = repeated(make(ops.Convert(x.shape.dtype), constant(number)), x.shape.dims)
    shifts = ["shift-left", "shift-right-logical", "shift-right-arithmetic"]
    return apply(p.choose.choice(["divide", "remainder", p.choose.choice(shifts)]), x, divisor)


_COMPUTING = [
    *[programs.elementwise, programs.elementwise, programs.view] * 2,
    *[programs.convert, regroup, repeat, gather_elements, divide_by_constant],
]
_JOINS = [programs.concatenate, programs.pad, shifted, stack, interleave]
TAKING = [
    *_COMPUTING * 2,
    *_JOINS,
    fold_wider,
    fold_wider,
    fold_wider,
    fold_to_few,
    programs.gather,
    part,
    programs.loop,
]
JOINING = [*_COMPUTING, *_JOINS * 2, shifted, programs.reduce, programs.reduce, programs.loop]
UPDATING = [
    *[sparse_sum, sum_from_zero, summing_loop, guarded, update_with_old_part] * 2,
    *[updated, descend, programs.elementwise, programs.loop, programs.branch],
]
