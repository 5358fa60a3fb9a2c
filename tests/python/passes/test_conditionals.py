"""A conditional of a few cheap ops on scalars becomes selects."""

import jax
import numpy as np
import pytest
from jax import lax

import hlite
from hlite.cpu.regions import run_region
from hlite.ir.flat import Switch
from hlite.passes.flatten import flatten
from hlite.testing import assert_equal


def module_of(function, *arguments):
    return hlite.parse(jax.jit(function).lower(*arguments).as_text())


def branches(module):
    region = flatten(module.entry, run_region)
    return any(type(each.op) is Switch for each in region.instructions)


@pytest.mark.parametrize("x", [3.0, -0.0, np.inf, np.nan])
@pytest.mark.parametrize("y", [2.0, -2.0])
def test_only_the_chosen_branch_shows(x, y):
    def function(x, y):
        return lax.cond(y > 0, lambda: (x * y - x, y), lambda: (-x, x))

    x, y = np.float32(x), np.float32(y)
    module = module_of(function, x, y)
    assert not branches(module)
    with np.errstate(invalid="ignore"):
        assert_equal(hlite.compile(module)(x, y), (x * y - x, y) if y > 0 else (-x, x))


@pytest.mark.parametrize(("index", "expected"), [(0, 14), (1, -7), (2, -7), (-1, -7)])
def test_an_index_out_of_range_takes_the_last(index, expected):
    module = hlite.parse("""
        HloModule choice
        twice { x = s32[] parameter(0)  ROOT y = s32[] add(x, x) }
        minus { x = s32[] parameter(0)  ROOT y = s32[] negate(x) }
        ENTRY main {
          i = s32[] parameter(0)
          x = s32[] parameter(1)
          ROOT y = s32[] conditional(i, x, x), branch_computations={twice, minus}
        }""")
    assert not branches(module)
    assert hlite.compile(module)(np.int32(index), np.int32(7)) == expected


@pytest.mark.parametrize(("op", "dims"), [(lax.exp, ()), (lax.neg, (1000,))])
def test_costly_branches_stay(op, dims):
    x = np.ones(dims, np.float32)
    assert branches(module_of(lambda p, x: lax.cond(p, op, lambda x: x, x), True, x))
