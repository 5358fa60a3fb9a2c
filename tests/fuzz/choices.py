"""Random sizes, types, integers and arrays, biased towards the ones that break programs."""

import math
import random

import numpy as np

from hlite.ir import F32, F64, S32, as_dtype
from hlite.ir.types import DTYPES

ARRAY_TYPES = [dtype for dtype in DTYPES.values() if dtype.bits]
INTEGER_TYPES = [dtype for dtype in ARRAY_TYPES if dtype.is_integer]
COMMON_TYPES = [F32, F32, F32, F64, S32, S32, *map(as_dtype, "pred u8 s64 bf16 f16 c64".split())]
EXTREMES = [
    sign * (2**power + step)
    for power in (7, 8, 16, 31, 32, 40, 55, 56, 62, 63, 64)
    for step in (-1, 0, 1)
    for sign in (1, 1, -1)
]
SCALES = [(0, 1, 1, 2, 2, 3, 3, 4, 5), (1, 2, 3, 7, 8, 15, 16, 17, 33), (1, 2, 3, 65, 130, 1030)]
MOST_ELEMENTS = 80_000


class Chooser(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.sizes = self.choice(SCALES)
        self.share_of_extremes = self.choice([0, 0.02, 0.02, 0.2])

    def chance(self, probability):
        return self.random() < probability

    def size(self):
        return self.choice(self.sizes) if self.chance(0.98) else 0

    def dims(self, rank=None):
        if rank is None:
            rank = self.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 5] if self.chance(0.97) else [9, 20, 63])
        dims = [self.size() for _ in range(rank)]
        while math.prod(dims) > MOST_ELEMENTS:
            at = self.randrange(rank)
            dims[at] = self.randint(1, min(3, dims[at]))
        return tuple(dims)

    def integer(self, *usual):
        return self.choice(EXTREMES if self.chance(self.share_of_extremes) else usual)

    def dtype(self):
        return self.choice(COMMON_TYPES if self.chance(0.75) else ARRAY_TYPES)

    def index_type(self):
        return S32 if self.chance(0.5) else self.choice(INTEGER_TYPES)

    def shuffled(self, items):
        return tuple(self.sample(list(items), len(items)))

    def subset(self, items, probability=0.5):
        return tuple(each for each in items if self.chance(probability))

    def array(self, shape, *, whole):
        """Small whole numbers or, unless `whole`, some of any bit pattern among them."""
        numbers, dtype = np.random.default_rng(self.getrandbits(32)), shape.dtype
        low = -2 if dtype.kind in ("signed", "float", "complex") else 0
        values = numbers.integers(low, 4, shape.size, np.int8).astype(dtype.numpy)
        if dtype.is_float and self.chance(0.3):
            values[numbers.random(shape.size) < self.choice([0.3, 1])] = -0.0
        if not whole and dtype.kind != "pred" and dtype.bits >= 8:
            wild = np.frombuffer(numbers.bytes(shape.nbytes), dtype.numpy)
            np.copyto(values, wild, where=numbers.random(shape.size) < self.choice([0.1, 1]))
        return values.reshape(shape.dims)
