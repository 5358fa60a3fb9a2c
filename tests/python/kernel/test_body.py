"""The primitives, and the IR that is made of them."""

import pytest

from hlite.ir import BF16, C64, F32, PRED, S8, S32, U8, U32, ops
from hlite.kernel.body import Assign, Body, Branch, walk
from hlite.kernel.cleanup import remove_dead
from hlite.kernel.primitives import primitive
from hlite.kernel.shortcuts import ROUND_TRIPS

ADD, SELECT = ops.ELEMENTWISE["add"], ops.ELEMENTWISE["select"]

PRIMITIVES = {
    # name: (what it is asked for by, operands, result)
    "add.32": (("add", S32), (U32, U32), U32),
    "less.s32": (("less", S32), (S32, S32), PRED),
    "abs.c64": (("abs", C64), (C64,), F32),
    "select.8": (("select", PRED), (PRED, U8, U8), U8),
    "extend.s8.32": (("extend", S8, S32), (S8,), U32),
    "truncate.32.8": (("truncate", S32, S8), (U32,), U8),
    "erf_inv.f32": (("erf_inv", F32), (F32,), F32),
}


@pytest.mark.parametrize("name", PRIMITIVES)
def test_a_primitive_knows_its_types(name):
    request, operands, result = PRIMITIVES[name]
    found = primitive(*request)
    assert (found.name, found.operands, found.result) == (name, operands, result)


def names(body):
    return [each.op.name for each in body.statements]


def test_equal_work_is_one_value_whatever_its_sign():
    body = Body()
    x, y = body.new_values(S32, 2)
    assert body.apply(ADD, S32, x, y) == body.apply(ADD, U32, x, y)
    assert body.integer(-1, S32) == body.integer(2**32 - 1, U32)
    assert names(body) == ["add.32"]


def test_one_statement_computes_all_elements():
    body = Body()
    xs, ys = body.new_values(S32, 3), body.new_values(S32, 3)
    sums = body.compute_all(primitive("add", S32), [xs, ys])
    assert body.statements == [(primitive("add", S32), sums, xs + ys)]


def test_work_on_broadcasts_is_done_once():
    body = Body()
    x, y = body.new_values(S32, 2)
    sums = body.compute_all(primitive("add", S32), [[x] * 3, [y] * 3])
    assert sums == [body.apply(ADD, S32, x, y)] * 3


def test_work_is_not_shared_past_an_assignment_or_out_of_a_block():
    body = Body()
    x, y = body.new_values(S32, 2)
    first = body.apply(ADD, S32, x, y)
    body.assign([x], [first])
    with body.inside(body.branch(y, 2)[0]):
        second = body.apply(ADD, S32, x, y)
    assert len({first, second, body.apply(ADD, S32, x, y)}) == 3


def test_dead_work_goes_from_inside_blocks():
    body = Body()
    x, used, unused = body.new_values(S32, 3)
    with body.inside(body.branch(x, 2)[1]):
        body.assign([used, unused], [x, body.apply(ADD, S32, x, x)])
    remove_dead(body, [used])
    branch, assignment = walk(body.statements)
    assert (type(branch.op), type(assignment.op)) == (Branch, Assign)
    assert (assignment.outputs, assignment.inputs) == ([used], [x])


@pytest.mark.parametrize(
    ("shortcuts", "expected"),
    [
        (None, ["convert.f32.bf16", "convert.bf16.f32"]),
        (ROUND_TRIPS, ["round_to_bf16.f32"]),
    ],
)
def test_a_device_gets_only_the_shortcuts_that_it_asks_for(shortcuts, expected):
    body = Body(shortcuts)
    (x,) = body.new_values(F32)
    rounded = body.apply(ops.Convert(F32), BF16, body.apply(ops.Convert(BF16), F32, x))
    remove_dead(body, [rounded])
    assert names(body) == expected
