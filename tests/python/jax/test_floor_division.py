"""JAX's `//` and `%` by a constant keep their values through the rewrites that shorten them."""

import jax
import numpy as np
import pytest

import hlite
from hlite.cpu.regions import run_region
from hlite.passes.flatten import flatten

DIVISORS = [1, 2, 3, 7, 64, 127, -1, -4, -7]


@pytest.mark.parametrize("dtype", [np.int8, np.int32])
def test_values_match_numpy(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.array([low, low + 1, *range(-70, 70), high - 1, high], dtype)
    lowered = jax.jit(lambda x: [[x // d, x % d] for d in DIVISORS]).lower(x)
    with np.errstate(over="ignore"):
        wanted = [each for d in DIVISORS for each in divmod(x, dtype(d))]
    np.testing.assert_array_equal(hlite.compile(hlite.parse(lowered.as_text()))(x), wanted)


@pytest.mark.parametrize("dims", [(), (5,)])
def test_a_power_of_two_takes_one_op(dims):
    lowered = jax.jit(lambda x: (x // 8, x % 8)).lower(np.zeros(dims, np.int32))
    region = flatten(hlite.parse(lowered.as_text()).entry, run_region)
    opcodes = [each.opcode for each in region.instructions if each.op.is_elementwise]
    assert opcodes == ["shift-right-arithmetic", "and"]


def test_a_weakly_typed_scalar_is_shifted_too():
    lowered = jax.jit(lambda x: x // 2).lower(7)
    region = flatten(hlite.parse(lowered.as_text()).entry, run_region)
    assert "divide" not in [each.opcode for each in region.instructions]
