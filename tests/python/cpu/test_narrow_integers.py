"""Fusions of bytes and 16-bit integers, which generated loops compute in their own lanes."""

import numpy as np
import pytest

import hlite


def truncated_quotient(x, divisor):
    return np.fix(x / np.float64(divisor)).astype(x.dtype)


def other_width(dtype):
    return np.dtype(f"{dtype.kind}{3 - dtype.itemsize}")


# Each takes the builder or NumPy, two arrays and a number from 2 to 7.
STEPS = [
    lambda xp, x, y, k: x + y,
    lambda xp, x, y, k: x * y - k,
    lambda xp, x, y, k: (x << k) ^ (y >> k),
    lambda xp, x, y, k: xp.maximum(x, y) | xp.minimum(-x, y),
    lambda xp, x, y, k: abs(x) & ~y,
    lambda xp, x, y, k: xp.where((x < y) & (x != k), x, y - x),
    lambda xp, x, y, k: xp.where((x >= y) | (y == k), x * k, y),
    lambda xp, x, y, k: xp.quotient(x, k) + y,
    lambda xp, x, y, k: xp.to(xp.to(x, True) * xp.to(y, True) >> k, False),
]


class OnBuilder:
    def __init__(self, b, dtype):
        self.maximum, self.minimum, self.where = b.maximum, b.minimum, b.select
        self.quotient = b.divide
        self.to = lambda x, is_other: b.convert(x, other_width(dtype) if is_other else dtype)


class OnNumpy:
    def __init__(self, dtype):
        self.maximum, self.minimum, self.where = np.maximum, np.minimum, np.where
        self.quotient = truncated_quotient
        self.to = lambda x, is_other: x.astype(other_width(dtype) if is_other else dtype)


@pytest.mark.parametrize("name", ["u1", "i1", "u2", "i2"])
def test_random_chains(name):
    numbers, dtype = np.random.default_rng(0), np.dtype(name)
    x, y = np.frombuffer(numbers.bytes(2 * 5003 * dtype.itemsize), dtype).reshape(2, -1)
    for _ in range(25):
        chain = [(numbers.choice(STEPS), int(numbers.integers(2, 8))) for _ in range(3)]

        def follow(xp, x, y, single, chain=chain):
            y = y + single
            for step, k in chain:
                x, y = step(xp, x, y, k), x
            return x

        b, element = hlite.Builder(), hlite.ir.dtype_from_numpy(dtype)
        parameters = [b.parameter(hlite.Shape(element, dims)) for dims in (x.shape, y.shape, ())]
        run = hlite.compile(b.build(follow(OnBuilder(b, dtype), *parameters)))
        np.testing.assert_array_equal(run(x, y, x[0]), follow(OnNumpy(dtype), x, y, x[0]))
