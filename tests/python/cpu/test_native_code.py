"""Machine code, and what runs in its place. `evaluate` has none in its fusions."""

import os
import random
import sys

import numpy as np
import pytest

import hlite
from hlite.support.core import core
from modules import traced
from subprocesses import run_python

LOOP_AND_FUSION = """
import numpy as np, hlite
from hlite.support.core import core
b = hlite.Builder("f")
n, x = b.parameter("s32[]"), b.parameter("s32[1000]")
total = b.while_(lambda s: s[0] < n, lambda s: (s[0] + 1, s[1] + s[0]), (0, 0))[1]
result = hlite.compile(b.build((x * 3 + total) * x))(np.int32(101), np.arange(1000, dtype="i4"))
assert result.tolist() == [(i * 3 + 5050) * i for i in range(1000)]
assert core().native_code() == ""
"""

# PR_SET_MDWE, with PR_MDWE_REFUSE_EXEC_GAIN: no page of this process may become executable.
REFUSE_EXECUTABLE_MEMORY = """
import ctypes
if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) != 0:
    print("cannot")
    raise SystemExit
"""


def test_machine_code_can_be_turned_off():
    run_python(LOOP_AND_FUSION, HLITE_NATIVE="0")


@pytest.mark.skipif(sys.platform != "linux", reason="the refusal is a feature of Linux")
def test_programs_run_where_executable_memory_is_refused():
    if "cannot" in run_python(REFUSE_EXECUTABLE_MEMORY + LOOP_AND_FUSION):
        pytest.skip("this kernel cannot refuse it")


def test_machine_code_is_made_wherever_the_kernels_suit_it():
    family = {"avx2": "x86-64", "avx512": "x86-64", "neon": "aarch64", "baseline": ""}
    is_off = os.environ.get("HLITE_NATIVE") == "0"
    assert core().native_code() == ("" if is_off else family[core().active_isa()])


TYPES = ["f32", "f32", "f64", "bf16", "s32", "u8", "s16", "s64"]


OPERATIONS = [
    lambda b, u, v: u + v,
    lambda b, u, v: v - u * 3,
    lambda b, u, v: b.minimum(u, v),
    lambda b, u, v: b.select(u < v, u + 1, v),
    lambda b, u, v: b.select((u > 2) & (v != 1), u, v * v),
    lambda b, u, v: b.tanh(u.astype("f32")) * 9,
]


def random_fusion(seed):
    """Cheap ops of mixed widths, with reads and functions between them that are not joined."""
    rng = random.Random(seed)
    dims = rows, columns = rng.choice([(1, 2999), (7, 301), (90, 37)])

    def program(b, x, turned, row, scale):
        reads = [
            lambda: x,
            lambda: b.transpose(turned, (1, 0)),
            lambda: b.broadcast(row, dims, (1,)),
            lambda: b.broadcast(scale, dims),
            lambda: b.iota(f"f32[{rows},{columns}]", 1),
        ]
        values = [x]
        for _ in range(rng.randrange(3, 24)):
            dtype = rng.choice([*TYPES, *[values[-1].shape.dtype.name] * 8])
            other = rng.choice(values) if rng.random() < 0.6 else rng.choice(reads)()
            operands = rng.choice(values[-2:]).astype(dtype), other.astype(dtype)
            values.append(rng.choice(OPERATIONS)(b, *operands))
        return values[-1].astype("f32"), *rng.sample(values[1:], 2)

    shapes = f"f32[{rows},{columns}]", f"f32[{columns},{rows}]", f"f32[{columns}]", "f32[]"
    return traced(program, *shapes)


@pytest.mark.parametrize("seed", range(40))
def test_joined_loops_give_the_bits_of_single_ops(seed):
    module = random_fusion(seed)
    arguments = [np.array(each * 9) for each in hlite.random_arguments(module, seed=seed)]
    expected = hlite.evaluate(module, *arguments)
    for got, wanted in zip(hlite.compile(module, donate=(0,))(*arguments), expected, strict=True):
        np.testing.assert_array_equal(got.astype("f8"), wanted.astype("f8"))
