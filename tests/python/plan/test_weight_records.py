"""The loader refuses each product with weights that could leave its memory."""

import pytest
from test_loader import assert_refused, plan_of, view

from hlite.cpu.plan import load_plan
from hlite.plan.schema.weights import (
    Adjustment,
    IntegerDot,
    Nibbles,
    RaggedDot,
    Stored,
    WeightedDot,
    WeightOp,
    Weights,
)


def stored(text, **changes):
    return Stored(view(text, 2, **changes), 0)


SCALE = Adjustment(WeightOp.MULTIPLY, stored("f32[3,2]"))
WEIGHTS = Weights(stored("s8[3,2]"), None, [SCALE], 0, 1)
PLAIN = WEIGHTS.replace(adjustments=[])
DOT = WeightedDot(view("f32[4,2]"), view("f32[4,3]", 1), WEIGHTS, None)
INTEGERS = IntegerDot(view("s32[4,2]"), view("s8[4,3]", 1), PLAIN, None)
RAGGED = RaggedDot(DOT.out, DOT.activations, WEIGHTS, view("s64[1]", 3), False)


def dot_with(**changes):
    return DOT.replace(weights=WEIGHTS.replace(**changes))


def test_the_sound_steps_load():
    paired = dot_with(codes=stored("u8[3,2]", strides=(1, 0)), nibbles=Nibbles(1, True))
    load_plan(plan_of(DOT, paired, INTEGERS, RAGGED, RAGGED.replace(cuts_depth=True)))


REFUSALS = {
    # name: part of the message, and the step
    "small_output": ("dimensions differ", DOT.replace(out=view("f32[3,2]"))),
    "few_activations": ("dimensions differ", DOT.replace(activations=view("f32[4,2]", 1))),
    "narrow_output": ("types", DOT.replace(out=view("f16[4,2]"))),
    "reversed_output": ("not contiguous", DOT.replace(out=view("f32[4,2]", 4, strides=(-2, 1)))),
    "empty_codes": ("empty", dot_with(codes=stored("s8[0,2]"))),
    "too_few_axes": ("lack axes", dot_with(batch_rank=2)),
    "wide_codes": ("cannot be widened", dot_with(codes=stored("f64[3,2]"))),
    "nibbles_with_a_stride": ("nibbles", dot_with(nibbles=Nibbles(1, True))),
    "nibbles_along_no_axis": ("nibbles", dot_with(nibbles=Nibbles(2, True))),
    "no_factors": ("do not fit", dot_with(adjustments=[SCALE.replace(factors=None)])),
    "few_factors": ("do not fit", dot_with(adjustments=[SCALE.replace(factors=stored("f32[2]"))])),
    "wide_factors": ("widened", dot_with(adjustments=[SCALE.replace(factors=stored("c64[3,2]"))])),
    "many_ops": ("too many", dot_with(adjustments=[SCALE] * 9)),
    "scaled_integers": ("types", INTEGERS.replace(weights=WEIGHTS)),
    "wide_integers": (
        "another type",
        INTEGERS.replace(weights=PLAIN.replace(codes=stored("s16[3,2]"))),
    ),
    "more_groups_than_matrices": ("differ", RAGGED.replace(group_sizes=view("s64[2]", 3))),
    "more_groups_than_results": (
        "differ",
        RAGGED.replace(group_sizes=view("s64[2]", 3), cuts_depth=True),
    ),
    "narrow_sizes": ("types", RAGGED.replace(group_sizes=view("s8[1]", 3))),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_faulty_step_is_refused(name):
    message, step = REFUSALS[name]
    assert_refused(plan_of(step), message)
