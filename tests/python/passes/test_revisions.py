"""Revisions keep every bit: the fuzzer's programs for them, and the corners of signed zero."""

import sys
from pathlib import Path

import numpy as np
import pytest

import hlite
from modules import traced

sys.path.append(str(Path(__file__).parents[2] / "fuzz"))

import trial
from choices import Chooser
from rewritable import Rewritable


def test_engines_agree_on_programs_that_invite_rewrites(monkeypatch):
    monkeypatch.setattr(trial, "RUN_SECONDS", 60)
    choosers = map(Chooser, range(150))
    outcomes = [trial.run_trial(str(Rewritable(each).module()), each) for each in choosers]
    assert outcomes.count("compared") > 120


def placed(block, at):
    array = np.zeros(8192, np.float32)
    array[at : at + len(block)] = block
    return array


def sparse(b, block, at):
    return b.dynamic_update_slice(b.full([8192], 0, "f32"), block, [at])


@pytest.mark.parametrize("starts", [(0, 0, 0), (0, 2, 1), (0, 9, 1), (5, 0, 5)])
def test_a_sum_is_negative_zero_only_where_all_its_terms_are(starts):
    def program(b, block, i, j, k):
        return sparse(b, block, i) + sparse(b, block, j) + sparse(b, block, k)

    run = hlite.compile(traced(program, "f32[4]", "s32[]", "s32[]", "s32[]"))
    block = np.float32([-0.0] * 4)
    first, second, third = (placed(block, at) for at in starts)
    hlite.testing.assert_equal(run(block, *starts), first + second + third)


@pytest.mark.parametrize("trips", [0, 1, 2, 3])
def test_a_loop_clears_the_negative_zeros_that_it_starts_with(trips):
    def program(b, total, block, count):
        def body(state):
            return state[0] + 1, state[1] + sparse(b, block, state[0])

        return b.while_(lambda state: state[0] < count, body, (0, total))[1]

    run = hlite.compile(traced(program, "f32[8192]", "f32[2]", "s32[]"))
    total, block = np.float32([-0.0] * 8192), np.float32([-0.0] * 2)
    expected = sum((placed(block, at) for at in range(trips)), total)
    hlite.testing.assert_equal(run(total, block, trips), expected)


def test_terms_that_overlap_are_rounded_before_they_join_the_total():
    def program(b, large, small, at):
        return sparse(b, large, at) + (sparse(b, small, at) + sparse(b, small, at + 1))

    run = hlite.compile(traced(program, "f32[2]", "f32[2]", "s32[]"))
    result = run(np.float32([2**24] * 2), np.float32([1, 1]), 7)
    assert result[6:11].tolist() == [0, 2**24, 2**24 + 2, 1, 0]


@pytest.mark.parametrize("scale", [0.5, -0.5, 0.0, np.inf, np.nan])
@pytest.mark.parametrize("sign", [np.add, np.subtract])
def test_a_scaled_zero_still_changes_what_it_would(sign, scale):
    def program(b, x, block, at, scale):
        step = sparse(b, block, at) * b.broadcast(scale, [8192])
        return x + step if sign is np.add else x - step

    run = hlite.compile(traced(program, "f32[8192]", "f32[2]", "s32[]", "f32[]"))
    x, block = np.float32([-0.0, 0.0, 3, -1] * 2048), np.float32([-0.0, 2])
    with np.errstate(invalid="ignore"):
        expected = sign(x, placed(block, 4) * np.float32(scale))
    hlite.testing.assert_equal(run(x, block, 4, scale), expected)
