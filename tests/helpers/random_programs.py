"""Seeded random programs of views, updates, folds and control flow, with a NumPy interpreter.

Values are s32, so every sum is exact in any order and the comparison can be too.
"""

import math
import random

import numpy as np

import hlite
from hlite.ir import S32, Computation, Instruction, Module, Shape, ops

SIZES = {"tiny": (1, 2, 3, 4), "mixed": (1, 2, 5, 16, 33), "large": (2, 3, 40, 300, 1100)}
MOST_ELEMENTS = 200_000
BINARY = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "xor": np.bitwise_xor,
}


def make(op, *operands):
    return Instruction(op, operands, ops.infer_shape(op, [each.shape for each in operands]))


def apply(opcode, *operands):
    return make(ops.ELEMENTWISE[opcode], *operands)


def constant(value):
    return make(ops.Constant.of(np.array(value, np.int32)))


def function(shapes, body):
    parameters = [make(ops.Parameter(index, shape)) for index, shape in enumerate(shapes)]
    return Computation.from_root("f", parameters, body(*parameters))


def elements(value):
    return [make(ops.GetTupleElement(i), value) for i in range(len(value.shape.elements))]


def cast(value, dtype):
    return value if value.shape.dtype is dtype else make(ops.Convert(dtype), value)


def combiner(opcode, dtype):
    return function([Shape(dtype)] * 2, lambda a, b: apply(opcode, a, b))


class Generator:
    dtypes = (S32,)

    def __init__(self, seed, sizes):
        self.random = random.Random(seed)
        self.sizes = sizes

    def dims(self):
        while True:
            dims = tuple(self.random.choices(self.sizes, k=self.random.randint(0, 3)))
            if math.prod(dims) <= MOST_ELEMENTS:
                return dims

    def module(self):
        shapes = [Shape(self.random.choice(self.dtypes), self.dims()) for _ in range(2)] * 2

        def body(*parameters):
            pool = self.grow(list(parameters), 25, depth=0)
            return make(ops.Tuple(), pool[-1], *self.random.choices(pool, k=4))

        return Module("random", function(shapes, body))

    def pick(self, pool):
        return self.random.choice(pool[-3:] if self.random.random() < 0.6 else pool)

    def like(self, pool, x):
        return cast(self.shaped(pool, x.shape.dims), x.shape.dtype)

    def shaped(self, pool, dims):
        """A value of the given dimensions; often a view of a larger one."""
        same = [each for each in pool if each.shape.dims == dims]
        larger = [
            each
            for each in pool
            if each.shape.rank == len(dims) and all(map(int.__ge__, each.shape.dims, dims))
        ]
        if same and self.random.random() < 0.8:
            return self.pick(same)
        if larger and dims:
            source = self.pick(larger)
            starts = [self.index(pool) for _ in dims]
            return make(ops.DynamicSlice(dims), source, *starts)
        if dims and self.random.random() < 0.5:
            return make(ops.Iota(Shape(S32, dims), self.random.randrange(len(dims))))
        return make(ops.Broadcast(dims, ()), self.index(pool))

    def index(self, pool):
        if self.random.random() < 0.4:
            return constant(self.random.randint(-1, 4))
        x = self.pick(pool)
        ones = (1,) * x.shape.rank
        first = make(ops.Reshape(()), make(ops.Slice((0,) * len(ones), ones, ones), x))
        return apply("remainder", cast(first, S32), constant(5))

    def moves(self):
        moves = [self.binary] * 5 + [self.update, self.normalise, self.scatter] * 2
        return [*moves, self.select, self.fold, self.view, self.view, self.concatenate, self.pad]

    def grow(self, pool, count, depth):
        moves = self.moves()
        for _ in range(count):
            if depth < 2 and self.random.random() < 0.07:
                pool += self.random.choice([self.loop, self.loop, self.branch])(pool, depth + 1)
            elif (value := self.random.choice(moves)(pool, self.pick(pool))).shape.size > 0:
                pool += [value] * (value.shape.size <= MOST_ELEMENTS and value.shape.rank < 5)
        return pool

    def binary(self, pool, x):
        op = ops.ELEMENTWISE[self.random.choice(list(BINARY))]
        return make(op, x, self.like(pool, x))

    def select(self, pool, x):
        y, z = self.like(pool, x), self.like(pool, x)
        return apply("select", make(ops.Compare("LT"), x, y), z, x)

    def axes(self, x):
        return tuple(axis for axis in range(x.shape.rank) if self.random.random() < 0.5)

    def fold(self, pool, x, axes=None):
        opcode = self.random.choice(["add", "maximum", "xor"])
        axes = self.axes(x) if axes is None else axes
        return make(ops.Reduce(axes, combiner(opcode, S32)), x, self.index(pool))

    def normalise(self, pool, x):
        axes = self.axes(x)
        pool.append(self.fold(pool, x, axes))
        kept = tuple(axis for axis in range(x.shape.rank) if axis not in axes)
        pool.append(make(ops.Broadcast(x.shape.dims, kept), self.binary(pool, pool[-1])))
        return self.subtract(x, pool[-1])

    def subtract(self, x, y):
        return apply("subtract", x, y)

    def view(self, pool, x):
        rng, dims = self.random, x.shape.dims
        starts = tuple(rng.randrange(min(size, 3)) for size in dims)
        at = rng.randint(0, len(dims))
        wider = (*dims[:at], rng.choice(self.sizes), *dims[at:])
        views = [
            ops.Transpose(tuple(rng.sample(range(len(dims)), len(dims)))),
            ops.Reverse(self.axes(x)),
            ops.Reshape(tuple(rng.sample(dims, len(dims)))),
            ops.Reshape((math.prod(dims[:at]), math.prod(dims[at:]))),
            ops.Slice(starts, dims, tuple(rng.choice([1, 1, 2]) for _ in dims)),
            ops.Broadcast(wider, tuple(axis for axis in range(len(wider)) if axis != at)),
        ]
        return make(rng.choice(views), x)

    def block(self, pool, x):
        dims = tuple(self.random.choice([n, max(n - 1, 1), 1]) for n in x.shape.dims)
        update = cast(self.shaped(pool, dims), x.shape.dtype)
        return self.binary(pool, update) if self.random.random() < 0.5 else update

    def update(self, pool, x):
        starts = [self.index(pool) for _ in x.shape.dims]
        return make(ops.DynamicUpdateSlice(), x, self.block(pool, x), *starts)

    def scatter(self, pool, x):
        if not x.shape.rank:
            return x
        place = make(ops.Reshape((1,)), self.index(pool))
        op = ops.Scatter(tuple(range(x.shape.rank)), (), (0,), 0, combiner("add", x.shape.dtype))
        return make(op, x, place, self.block(pool, x))

    def concatenate(self, pool, x):
        if not x.shape.rank:
            return x
        other = self.binary(pool, self.like(pool, x))
        return make(ops.Concatenate(self.random.randrange(x.shape.rank)), other, x)

    def pad(self, pool, x):
        def amounts(choices):
            return tuple(self.random.choice(choices[size == 1 :]) for size in x.shape.dims)

        op = ops.Pad(amounts([-1, 0, 2]), amounts([-1, 0, 1]), amounts([0, 0, 0, 1]))
        return make(op, x, cast(self.index(pool), x.shape.dtype))

    def next_state(self, state, depth):
        pool = self.grow(list(state), 6, depth)
        keep = [self.random.random() < 0.2 for _ in state]
        return [x if same else self.like(pool, x) for x, same in zip(state, keep)]

    def loop(self, pool, depth):
        state = make(ops.Tuple(), constant(0), *[self.pick(pool) for _ in range(3)])
        direction, limit = self.random.choice(["LT", "LE"]), constant(self.random.randint(0, 3))

        def body(packed):
            counter, *rest = elements(packed)
            following = apply("add", counter, constant(1))
            return make(ops.Tuple(), following, *self.next_state([counter, *rest], depth)[1:])

        test = function(
            [state.shape], lambda s: make(ops.Compare(direction), elements(s)[0], limit)
        )
        return elements(make(ops.While(test, function([state.shape], body)), state))[1:]

    def branch(self, pool, depth):
        state = make(ops.Tuple(), self.pick(pool), self.pick(pool))

        def body(packed):
            return make(ops.Tuple(), *self.next_state(elements(packed), depth))

        branches = tuple(function([state.shape], body) for _ in range(3))
        return elements(make(ops.Conditional(branches), self.index(pool), state, state, state))


def interpret(computation, *arguments):
    values = dict(zip(computation.parameters, arguments))
    for each in computation.instructions:
        if each not in values:
            with np.errstate(over="ignore"):
                values[each] = _apply(each.op, *[values[x] for x in each.operands])
    return values[computation.root]


def _window(array, dims, starts):
    firsts = [min(max(int(s), 0), n - d) for s, n, d in zip(starts, array.shape, dims)]
    return tuple(slice(first, first + size) for first, size in zip(firsts, dims))


def _pad(op, array, filler):
    for axis, (low, high, gap) in enumerate(zip(op.low, op.high, op.interior)):
        array = np.moveaxis(array, axis, 0)
        length = (len(array) - 1) * (gap + 1) + 1 if len(array) else 0
        spread = np.full((length + 6, *array.shape[1:]), filler)
        spread[3 : 3 + length : gap + 1] = array
        array = np.moveaxis(spread[3 - low : 3 + length + high], 0, axis)
    return array


def _apply(op, *xs):
    match op:
        case ops.Constant():
            return op.value
        case ops.Iota():
            return np.indices(op.shape.dims, np.int32)[op.axis]
        case ops.Elementwise():
            return {**BINARY, "remainder": np.fmod, "select": np.where}[op.opcode](*xs)
        case ops.Compare():
            return {"LT": np.less, "LE": np.less_equal}[op.direction](*xs)
        case ops.Reduce():
            combine = BINARY[op.computation.root.opcode]
            return combine.reduce(xs[0], op.axes, np.int32, initial=xs[1])
        case ops.Broadcast():
            spaced = [size if axis in op.axes else 1 for axis, size in enumerate(op.dims)]
            return np.broadcast_to(np.reshape(xs[0], spaced), op.dims)
        case ops.Reshape():
            return np.reshape(xs[0], op.dims)
        case ops.Transpose():
            return np.transpose(xs[0], op.permutation)
        case ops.Reverse():
            return np.flip(xs[0], op.axes)
        case ops.Slice():
            return xs[0][tuple(map(slice, op.starts, op.limits, op.strides))]
        case ops.DynamicSlice():
            return xs[0][_window(xs[0], op.sizes, xs[1:])]
        case ops.DynamicUpdateSlice():
            result = np.array(xs[0])
            result[_window(result, xs[1].shape, xs[2:])] = xs[1]
            return result
        case ops.Scatter():
            result, (first,), update = np.array(xs[0]), xs[1], xs[2]
            if 0 <= first <= len(result) - len(update):
                result[_window(result, update.shape, [first] + [0] * update.ndim)] += update
            return result
        case ops.Concatenate():
            return np.concatenate(xs, op.axis)
        case ops.Pad():
            return _pad(op, *xs)
        case ops.Tuple():
            return xs
        case ops.GetTupleElement():
            return xs[0][op.index]
        case ops.Conditional():
            chosen = int(xs[0]) if 0 <= xs[0] < len(op.branches) else -1
            return interpret(op.branches[chosen], xs[1:][chosen])
        case ops.While():
            (state,) = xs
            while interpret(op.condition, state):
                state = interpret(op.body, state)
            return state
    raise NotImplementedError(op)


def check_program(seed, sizes):
    module = Generator(seed, SIZES[sizes]).module()
    rng = np.random.default_rng(seed)
    arguments = [rng.integers(-99, 99, s.dims, np.int32) for s in module.entry.parameter_shapes]
    expected = interpret(module.entry, *[each.copy() for each in arguments])
    engines = {
        "evaluate": (lambda *xs: hlite.evaluate(module, *xs), ()),
        "compile": (hlite.compile(module), ()),
        "donate": (hlite.compile(module, donate=(0, 1)), (0, 1)),
    }
    for engine, (run, donated) in engines.items():
        given = [each.copy() for each in arguments]
        results = run(*given)
        context = f"{engine}, seed {seed}"
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_array_equal(result, np.asarray(wanted), context, strict=True)
        for position in set(range(len(given))) - set(donated):
            np.testing.assert_array_equal(given[position], arguments[position], context)
            assert not any(np.shares_memory(given[position], result) for result in results)
