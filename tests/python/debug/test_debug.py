"""Each debugging tool finds the fault that was planted for it."""

import shutil
import tracemalloc
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest

import hlite
import planted_faults as planted
from hlite import debug
from hlite.debug.minifier import instruction_count
from hlite.debug.xla import XlaExecutable
from hlite.passes import folds
from hlite.passes.trees import leaves
from modules import traced

DIALECTS = ("hlo", "stablehlo")
SIGNED = np.float32([[4, -1, 9], [16, 25, -36]])


def assert_is_planted(site, opcode, fault):
    assert (site.instruction.opcode, site.source.line) == (opcode, planted.line_of(fault))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_nan_names_the_iteration_element_and_operand(dialect):
    module, arguments = planted.scan(dialect)
    (finding,) = debug.nan(module, *arguments)
    assert_is_planted(finding.site, "sqrt", "scan")
    assert (finding.site.iterations, finding.index) == ((37,), (2,))
    assert [operand.value for operand in finding.operands] == [-0.5]
    assert finding.results == [1, 2]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_nan_behind_a_where_is_blamed_only_in_the_gradient(dialect):
    module, arguments = planted.where(False, dialect)
    assert debug.nan(module, *arguments) == []
    (masked,) = debug.nan(module, *arguments, all=True)
    assert_is_planted(masked.site, "sqrt", "where")
    assert masked.results == []

    module, arguments = planted.where(True, dialect)
    (finding,) = debug.nan(module, *arguments)
    assert_is_planted(finding.site, "sqrt", "where")
    assert (finding.index, finding.operands[0].value) == ((1, 1), -4)


def first_row(b, x):
    return b.slice(x, [0, 0], [1, x.dims[1]])


def masked_then_kept(b, x):
    """Row 1 gets a NaN from `sqrt`, and row 0 a later one from `log`."""
    rows = b.iota("s32[2,3]", 0)
    early = b.sqrt(x)
    return b.select(rows > 0, early, b.log(x))


BLAME = {
    # name: (function of SIGNED, inf, opcode, index)
    "sliced_away": (lambda b, x: b.slice(b.sqrt(x), [1, 0], [2, 3]), False, "sqrt", (1, 2)),
    "row_of_a_select": (lambda b, x: first_row(b, masked_then_kept(b, x)), False, "log", (0, 1)),
    "other_row_of_a_dot": (
        lambda b, x: first_row(b, masked_then_kept(b, x) @ np.ones((3, 2), np.float32)),
        False, "log", (0, 1),
    ),
    "other_row_of_a_sum": (
        lambda b, x: b.slice(b.reduce(masked_then_kept(b, x), 0.0, b.add, 1), [0], [1]),
        False, "log", (0, 1),
    ),
    "earlier_of_two": (masked_then_kept, False, "sqrt", (1, 2)),
    "narrow_type": (lambda b, x: b.sqrt(b.convert(x, "bf16")), False, "sqrt", (0, 1)),
    "inside_a_fusion": (lambda b, x: b.fusion(b.rsqrt, x), False, "rsqrt", (0, 1)),
    "written_in": (lambda b, x: b.select(x > 0, x, np.nan), False, "select", (0, 1)),
    "infinite_operands": (lambda b, x: (y := b.exponential(4 * x)) - y, False, "subtract", (1, 1)),
    "overflow_behind_a_nan": (
        lambda b, x: (y := b.exponential(4 * x)) - y, True, "exponential", (1, 1),
    ),
    "made_by_a_dot": (
        lambda b, x: b.exponential(4 * x) @ np.zeros((3, 1), np.float32), False, "dot", (1, 0),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", BLAME)
def test_nan_blames_the_element_that_arrives(name):
    function, inf, opcode, index = BLAME[name]
    (finding,) = debug.nan(traced(function, SIGNED), SIGNED, inf=inf)
    assert (finding.site.instruction.opcode, finding.index) == (opcode, index)


def test_nan_in_an_argument_is_blamed_on_its_parameter():
    x = np.float32([1, np.nan])
    (finding,) = debug.nan(traced(lambda b, x: x + 1, x), x)
    assert (finding.site.instruction.opcode, finding.index) == ("parameter", (1,))


def test_trace_sums_up_a_loop_and_keeps_one_iteration():
    module, arguments = planted.scan()
    (root,) = debug.trace(module, *arguments, ops="sqrt").intermediates
    # The budgets 36.5 and 50 are negative from iterations 37 and 51 on.
    assert (root.runs, root.summary.nans, root.summary.infinities) == (60, 23 + 9, 0)
    assert (root.summary.minimum, root.summary.maximum) == (0, np.sqrt(np.float32(90)))
    kept = debug.trace(module, *arguments, names="sqrt.*", iteration=6, keep=True).values
    np.testing.assert_array_equal(*kept.values(), np.sqrt(arguments[0] - 6))


def test_trace_memory_does_not_grow_with_a_loop():
    def peak(trips):
        x = np.ones(1000, np.float32)
        module = traced(
            lambda b, x: b.while_(lambda i, x: i < trips, lambda i, x: (i + 1, x * 0.5), (0, x)), x
        )
        tracemalloc.start()
        debug.trace(module, x, keep=True)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(5) + 100_000 > peak(300)


def test_trace_follows_dynamic_sizes():
    module = hlite.parse("ENTRY e { x = f32[<=4] parameter(0) ROOT y = f32[<=4] negate(x) }")
    (negated,) = debug.trace(module, np.float32([2, 3]), ops="negate").intermediates
    assert negated.summary.minimum == -3


def test_an_endless_loop_stops_at_the_timeout():
    module = traced(lambda b, x: b.while_(lambda x: x > 0, lambda x: x, x), np.float32(1))
    with pytest.raises(hlite.LimitError):
        debug.trace(module, 1.0, timeout=0.05)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(("dtype", "against"), [("bfloat16", "f64"), ("float32", "bf16")])
def test_diff_blames_the_variance_that_cancels(dtype, against, dialect):
    module, arguments = planted.variance(dtype, dialect)
    found = debug.diff(module, *arguments, against=against)
    assert not found.matches
    assert_is_planted(found.ranking[0].site, "subtract", "variance")


@pytest.mark.parametrize(
    ("against", "rounding"), [("evaluate", set()), ("xla", set()), ("f64", {"sqrt", "multiply"})]
)
def test_diff_matches_a_sound_program(against, rounding):
    """Only the roots and their squares are inexact, and every engine rounds them correctly."""
    module, arguments = planted.where(False)
    found = debug.diff(module, *arguments, against=against)
    assert found.matches
    assert {each.site.instruction.opcode for each in found.ranking} == rounding
    assert all(0 < each.added < 2**-24 for each in found.ranking)


def test_diff_blames_the_op_that_compile_gets_wrong(monkeypatch):
    monkeypatch.setattr(folds, "_product", lambda e, axes, array, init: init)
    module = traced(lambda b, x: -b.reduce(b.abs(x), 1, b.multiply, [0, 1]), SIGNED)
    found = debug.diff(module, SIGNED, against="evaluate")
    assert not found.matches
    assert [each.site.instruction.opcode for each in found.ranking] == ["reduce"]


def test_diff_blames_the_op_on_which_xla_differs():
    """XLA:CPU flushes subnormal results to zero."""
    x = np.float32([1e-20, 2e-20])
    module = traced(lambda b, x: -(b.abs(x) * x) * 1e30, x)
    found = debug.diff(module, x, against="xla", atol=0)
    assert found.ranking[0].site.instruction.opcode == "multiply"
    assert found.ranking[0].added == 1


def test_diff_of_two_modules_blames_the_changed_instruction():
    module, arguments = planted.variance("float32")
    changed = hlite.parse(str(module).replace(" abs(", " negate("))
    found = debug.diff(module, *arguments, against=changed)
    assert not found.matches
    assert found.ranking[0].site.instruction.opcode == "abs"


def test_diff_tells_apart_integers_that_doubles_cannot():
    x = np.int64([2**62, 5])
    ours, theirs = traced(lambda b, x: x + 0, x), traced(lambda b, x: x | 1, x)
    (result,) = debug.diff(ours, x, against=theirs).results
    assert (result.mismatches, result.worst, result.theirs) == (1, (0,), 2**62 + 1)


def test_xla_takes_tuples_and_doubles():
    module = traced(lambda b, pair: (pair[1][0] + 1, (pair[0] / 3,)), "(f64[2], (s64[]))")
    count, (thirds,) = XlaExecutable(module)((np.float64([1, 2]), (np.int64(2**40),)))
    assert (count, thirds.tolist()) == (2**40 + 1, [1 / 3, 2 / 3])


MINIFIED = {"scan": (planted.scan, "sqrt"), "training": (planted.training_step, "log")}


@pytest.mark.parametrize("fault", MINIFIED)
def test_minify_keeps_only_the_planted_nan(fault):
    program, opcode = MINIFIED[fault]
    module, arguments = program()
    assert instruction_count(module) > (2000 if fault == "training" else 30)
    small = debug.minify(module, *arguments)
    assert instruction_count(small.module) <= 3
    (argument,) = small.arguments
    assert argument.size == 1 and np.isfinite(argument).all()
    assert_is_planted(debug.nan(small.module, *small.arguments)[0].site, opcode, fault)
    assert np.isnan(*leaves(XlaExecutable(small.module)(*small.arguments)))


def test_minify_keeps_a_mismatch():
    module, arguments = planted.variance("bfloat16")
    tolerances = {"rtol": 0.3, "atol": 0.3}
    small = debug.minify(module, *arguments, fails="f64", **tolerances)
    assert instruction_count(small.module) <= 10
    assert not debug.diff(small.module, *small.arguments, against="f64", **tolerances).matches


def test_minify_needs_no_run_of_the_module_for_a_test_of_its_text():
    def function(b, x):
        branches = [lambda x: b.custom_call("unknown", [x + 1], x.shape) * 2, b.negate]
        return b.tanh(b.conditional(b.constant(True), branches, [x * x, x]))

    small = debug.minify(traced(function, SIGNED), SIGNED, fails=lambda m, *_: "unknown" in str(m))
    assert [x.opcode for x in small.module.entry.instructions] == ["parameter", "custom-call"]


def test_minify_gives_none_for_a_sound_program():
    module, arguments = planted.where(False)
    assert debug.minify(module, *arguments) is None


def test_profile_counts_the_runs_work_and_memory_of_steps():
    def function(b, x):
        return b.while_(lambda i, y: i < 20, lambda i, y: (i + 1, b.tanh(y @ x)), (0, x))[1]

    x = np.ones((64, 64), np.float32)
    found = debug.profile(traced(function, x), x, seconds=0)
    (dot,) = [step for step in found.steps if step.kind == "dot"]
    assert (dot.runs, dot.flops, dot.bytes) == (20, 20 * 2 * 64**3, 20 * 3 * x.nbytes)
    assert (found.memory.arguments, found.memory.results) == (x.nbytes, x.nbytes)
    assert sum(line.seconds for line in found.lines()) == pytest.approx(found.seconds)
    assert function.__code__.co_firstlineno + 1 in [line.source.line for line in found.lines()]
    events = found.trace_events()["traceEvents"]
    assert len(events) == sum(step.runs for step in found.steps)
    assert all(a["ts"] + a["dur"] == pytest.approx(b["ts"]) for a, b in pairwise(events))


def test_profile_sees_inside_a_scalar_program():
    def function(b, x):
        def inner(y):
            return b.while_(lambda j, _: j < 500, lambda j, z: (j + 1, b.sine(z)), (0, y))[1]

        def trip(i, y):
            return i + 1, b.conditional(i % 4 == 0, [inner, lambda y: y + 1], [y, y])

        return b.while_(lambda i, _: i < 40, trip, (0, x))[1]

    x = np.float32(1)
    found = debug.profile(traced(function, x), x, seconds=0.05)
    assert sorted(step.runs for step in found.steps) == [1, 10, 30, 40, 5000]
    slowest = max(found.steps, key=lambda step: step.seconds)
    assert (slowest.kind, slowest.runs, slowest.flops) == ("in scalar-program", 5000, 5000)
    assert "sine" in [site.instruction.opcode for site in slowest.sites]


def test_graph_has_clusters_and_can_be_cut():
    module, _ = planted.scan()
    whole = debug.graph(module).source
    (loop,) = [x for x in module.entry.instructions if x.opcode == "while"]
    assert all(f"label={x.name}" in whole.replace('"', "") for x in loop.op.computations)
    name = next(x.name for c in module.computations for x in c.instructions if x.opcode == "sqrt")
    near = debug.graph(module, around=name, radius=1).source
    assert near.count("subgraph") == 1 and "tanh" in near and "reduce" not in near


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
@pytest.mark.parametrize(
    "text", ['"] evil [URL="x', "<<b>x</b>>", "\\N\\G\\", "&lt;&#0;", "</svg>"]
)
def test_names_stay_text_in_a_picture(text):
    b = hlite.Builder(text)
    module = b.build(b.custom_call(text, [b.parameter("f32[]", text)], "f32[]"))
    picture = ElementTree.fromstring(module._repr_svg_())
    texts = [node.text for node in picture.iter("{http://www.w3.org/2000/svg}text")]
    assert {text, f"%{text}", f"custom-call {text}"} <= set(texts)
    assert not any("href" in name for node in picture.iter() for name in node.attrib)


def test_a_notebook_shows_text_without_graphviz(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert planted.scan()[0]._repr_svg_() is None
