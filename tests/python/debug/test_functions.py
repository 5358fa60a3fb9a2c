"""The tools take JAX functions, name things by their paths, and blame the user's lines."""

import logging
import re
from functools import partial
from xml.etree import ElementTree

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hlite
import planted_faults
from hlite import debug
from hlite.debug import stacks
from hlite.ir.metadata import Frame, source_with_stack
from subprocesses import run_python

line_of = partial(planted_faults.line_of, file=__file__)


def draining(t, levels, rate):
    return -rate * jnp.sqrt(levels)  # field


def solve(tanks, controller=None):
    term, controller = diffrax.ODETerm(draining), controller or diffrax.ConstantStepSize()
    given = term, diffrax.Heun(), 0, 10, 1, tanks["levels"], tanks["rate"]
    solution = diffrax.diffeqsolve(*given, stepsize_controller=controller, max_steps=40)  # solve
    return {"levels": solution.ys}


TANKS = {"levels": np.float32([9, 1, 16]), "rate": np.float32(0.45)}


def first_negative_level():
    """Heun's method takes a root at the start of a step, and one at Euler's estimate of its end."""
    level, rate = TANKS["levels"][1], TANKS["rate"]
    for step in range(10):
        if level < 0:
            return step, level
        if (estimate := level - rate * np.sqrt(level)) < 0:
            return step, estimate
        level -= rate * (np.sqrt(level) + np.sqrt(estimate)) / 2


def test_nan_in_a_diffrax_step_is_blamed_on_the_users_line():
    step, level = first_negative_level()
    found = debug.nan(solve, TANKS)
    (finding,) = found
    assert (finding.site.iterations[0], finding.index) == (step, (1,))
    assert finding.operands[0].value == pytest.approx(level, rel=1e-4)
    report = str(found)
    assert f"test_functions.py:{line_of('field')} in draining\n" in report
    assert f"test_functions.py:{line_of('solve')} in solve\n" in report
    assert "return -rate * jnp.sqrt(levels)" in report
    assert report.endswith("reaches    result['levels']")


def test_nan_that_makes_a_solver_give_up(caplog):
    caplog.set_level(logging.CRITICAL)  # JAX logs every callback that raises.
    found = debug.nan(solve, TANKS, diffrax.PIDController(0.1, 0.1))
    assert [finding.site.source.line for finding in found] == [line_of("field")]
    assert "The run then failed: The maximum number of solver steps" in str(found)


def test_a_failure_without_a_nan_is_raised(caplog):
    caplog.set_level(logging.CRITICAL)
    with pytest.raises(hlite.ExecutionError, match="ZeroDivisionError"):
        debug.nan(lambda x: jax.pure_callback(lambda x: 1 // 0, x, x), np.float32(1))


def test_profile_of_a_diffrax_step_has_only_the_users_lines():
    found = debug.profile(solve, TANKS | {"rate": np.float32(0.01)}, seconds=0)
    assert {x.source[1:] for x in found.lines() if x.source.file} == {
        (__file__, line_of("field")),
        (__file__, line_of("solve")),
    }
    assert "(diffrax) AbstractRungeKutta.step" in [group.path[-1] for group in found.calls()]


@jax.jit
def dense(w, x):
    return x @ w  # dense


def network(params, x):
    for index, layer in enumerate(params):
        with jax.named_scope(f"block{index}"):
            x = dense(layer["up"], x)  # up
            x = jax.nn.gelu(x)  # gelu
            x = dense(layer["down"], x)  # down
    return {"out": x}


def network_arguments():
    normal = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    layers = [{"up": normal((96, 96)) / 9, "down": normal((96, 96)) / 9} for _ in range(2)]
    return layers, normal((64, 96))


def as_module(form):
    def make(*arguments):
        if form == "bytecode":
            return hlite.parse(jax.export.export(jax.jit(network))(*arguments).serialize())
        return hlite.parse(jax.jit(network).lower(*arguments).as_text(form, debug_info=True))

    return make


FORMS = {
    "function": lambda *arguments: network,
    "jitted": lambda *arguments: jax.jit(network),
    "jitted_by_hlite": lambda *arguments: hlite.jax.jit(network),
    "lowered": jax.jit(network).lower,
    "export": lambda *arguments: hlite.parse(hlite.jax.export(network, *arguments)),
    **{form: as_module(form) for form in ("stablehlo", "hlo", "bytecode")},
}


@pytest.mark.parametrize("form", FORMS)
def test_profile_tells_the_calls_of_one_helper_apart(form):
    arguments = network_arguments()
    found = debug.profile(FORMS[form](*arguments), *arguments, seconds=0)
    products = [step.main_site.source for step in found.steps if step.kind == "dot"]
    assert [(stacks.layers(x), x.line, x.stack[1].line) for x in products] == [
        ([f"block{index}"], line_of("dense"), line_of(caller))
        for index in range(2)
        for caller in ("up", "down")
    ]
    flops = {
        group.path[-2].line: group.flops
        for group in found.calls()
        if getattr(group.path[-1], "function", "") == "dense"
    }
    # The function that is fused after a product takes only a small part of it.
    both = 2 * 2 * 64 * 96 * 96
    assert flops == pytest.approx({line_of("up"): both, line_of("down"): both}, rel=0.45)
    assert {("block0",), ("block1",)} <= {group.path for group in found.layers()}
    for groups in found.calls(), found.layers():
        outermost = [group.seconds for group in groups if len(group.path) == 1]
        assert sum(outermost) == pytest.approx(found.seconds)


@pytest.mark.parametrize("form", FORMS)
def test_arguments_and_results_go_by_their_paths(form):
    params, x = network_arguments()
    params[1]["up"][2, 3] = np.nan
    report = str(debug.nan(FORMS[form](params, x), params, x))
    assert report.startswith("NaN held by the argument params[1]['up']")
    assert report.endswith("arr_0" if form == "hlo" else "result['out']")


def test_each_step_has_its_own_median(monkeypatch):
    """Each call is held up in another step, so that no one call is typical."""
    calls = iter([[900, 20], [10, 900], [11, 21]])
    real = debug.profiler._Stopwatch

    class Scripted(real):
        totals = property(lambda self: np.array([[n, 1] for n in next(calls)]), lambda *_: None)

    monkeypatch.setattr(debug.profiler, "_Stopwatch", Scripted)
    found = debug.profile(lambda x: x @ x @ x, np.ones((64, 64), np.float32), seconds=0)
    assert [step.seconds for step in found.steps] == pytest.approx([11e-9, 21e-9])


def test_names_are_unique_and_the_graph_knows_them():
    arguments = network_arguments()
    found = debug.trace(network, *arguments, keep=True)
    names = [each.site.instruction.name for each in found.intermediates]
    assert len(set(names)) == len(names) == len(found.values)
    (last,) = debug.trace(network, *arguments, names=names[-1]).intermediates
    assert (last.site.instruction.opcode, last.site.instruction.name[-2:]) == ("dot", "#4")
    drawn = debug.graph(network, *arguments, around=last.site.label, radius=1).source
    labels = re.findall(r'\tn\d+ \[label="(.*?)"', drawn)
    weights, activation, product = labels
    assert weights.startswith("params[1]['down']") and "x = jax.nn.gelu(x)" in activation
    assert "return x @ w" in product and "gives result['out']" in product


@pytest.mark.parametrize(
    ("pattern", "count"), [("block1", 2), (f"test_functions.py:{line_of('up')}", 2), ("block*", 4)]
)
def test_trace_filters_by_scope_and_line(pattern, count):
    found = debug.trace(network, *network_arguments(), names=pattern, ops="dot")
    assert len(found.intermediates) == count


def test_graph_follows_a_value_round_a_loop_and_through_a_branch():
    def function(x):
        def body(_, y):
            return jax.lax.cond(y > 0, jnp.sin, jnp.cos, jnp.tanh(y))

        return jax.lax.fori_loop(0, 5, body, jnp.exp(x))

    x = jax.ShapeDtypeStruct((), np.float32)
    (tanh,) = re.findall(r'"%([\w.]*)\\ntanh', debug.graph(function, x).source)
    drawn = debug.graph(function, x, around=tanh, radius=1).source
    ops = dict(re.findall(r'(n\d+) \[label="%[^\\]*\\n(\w+)', drawn))
    edges = re.findall(r"(n\d+) -> (n\d+)( \[.*next iteration)?", drawn)
    assert {(ops[a], ops[b], bool(again)) for a, b, again in edges} == {
        ("exponential", "tanh", False),
        *[("tanh", op, False) for op in ("sine", "cosine")],
        *[(op, "tanh", True) for op in ("sine", "cosine")],
    }


def test_minify_keeps_the_users_line_for_an_op_in_a_shared_function():
    def function(x):
        return jnp.cumsum(jnp.std(x, axis=0) / jnp.linalg.norm(x, axis=0))  # spread

    x = np.float32([[1, 3e38], [2, 3e38]])
    module, arguments, _ = small = debug.minify(function, x, fails="inf")
    assert f'source_file="test_functions.py" source_line={line_of("spread")}' in str(module)
    assert "return jnp.cumsum(jnp.std(x" in str(small)
    assert debug.nan(hlite.parse(str(module)), *arguments, inf=True)


@jax.tree_util.register_pytree_node_class
class Model:
    """It is changed in place, as those of Flax NNX are."""

    def __init__(self, weight, activation):
        self.weight, self.activation = weight, activation

    def tree_flatten(self):
        return (self.weight, self.activation), None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


def test_a_function_is_called_as_it_would_be_directly():
    def train(model, key, mode, steps):
        for _ in range(steps if mode == "train" else 0):
            model.weight = model.activation(model.weight - 2 - jax.random.uniform(key))
        jax.debug.callback(seen.append, steps, ordered=True)
        return "done", None

    seen, model = [], Model(np.float64([1.0]), jnp.log)
    (finding,) = debug.nan(train, model, jax.random.key(0), "train", 2)
    assert (finding.site.instruction.opcode, finding.result_names[0][:6]) == ("log", "model[")
    assert model.weight == 1 and seen[0] == 2
    assert str(debug.nan(train, model, jax.random.key(0), "test", 2)) == "No NaN reaches a result."


def test_a_lowered_function_has_dropped_its_unused_and_static_arguments():
    x = np.float32([4, -9])
    lowered = jax.jit(lambda unused, x, n: x ** (1 / n), static_argnums=2).lower(x, x, 2)
    (finding,) = debug.nan(lowered, -x, x)
    assert finding.index == (1,) and "= -9.0, from the argument x" in str(finding)
    with pytest.raises(hlite.ArgumentError, match="leaves out static arguments"):
        debug.nan(lowered, x, x, 2)


def test_symbolic_sizes_come_from_the_arguments():
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    module = hlite.parse(hlite.jax.export(jnp.log, rows))
    assert debug.nan(module, np.float32([1, 2, -3]))[0].index == (2,)


def test_diff_of_two_functions_names_the_result():
    def stable(x):
        return {"sum": x.sum(), "softplus": jnp.logaddexp(x, 0)}

    def naive(x):
        return {"sum": x.sum(), "softplus": jnp.log(1 + jnp.exp(x))}

    report = str(debug.diff(stable, np.float32([1, 100]), against=naive))
    assert report.startswith("MISMATCH in 1 of 2 results against jit_naive")
    assert "result['softplus']" in report and "result['sum']" not in report


@pytest.mark.parametrize(
    ("x", "described"),
    [
        ([np.inf, -np.inf], "has only 2 infinite elements, from the argument x"),
        ([np.inf, -np.inf, 1, 2], "is between 1 and 2, but for 2 infinite elements, from"),
    ],
)
def test_a_whole_operand_is_summed_up(x, described):
    report = str(debug.nan(lambda x: x.sum(), np.float32(x)))
    assert described in report and " is 0, a constant" in report


def test_a_gradients_nan_says_so():
    report = str(debug.nan(jax.grad(lambda x: jnp.sqrt(x * x)), np.float32(0)))
    assert "in its gradient" in report


TOOLS = {
    "nan": debug.nan,
    "trace": debug.trace,
    "diff": partial(debug.diff, against="bf16"),
    "minify": debug.minify,
    "profile": partial(debug.profile, seconds=0),
    "bench": partial(debug.bench, seconds=0),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_notebook_shows_the_report_and_names_stay_text(tool):
    found = TOOLS[tool](
        lambda x: {"<b>&$": jnp.log(x["</pre>"])}, {"</pre>": np.float32([-1, 1.1])}
    )
    assert repr(found) == str(found)
    page = ElementTree.fromstring(f"<div>{found._repr_html_()}</div>")
    assert "".join("".join(page.itertext()).split()) == "".join(str(found).split())


@pytest.mark.parametrize(
    ("target", "advice"),
    [
        (lambda: "model.mlir", "hlite.load"),
        (lambda: hlite.compile(planted_faults.scan()[0]), "its `module`"),
        (lambda: jax.jit(jnp.log).lower(1.0).compile(), "its `Lowered`"),
    ],
)
def test_what_is_no_program_is_refused(target, advice):
    with pytest.raises(hlite.ArgumentError, match=advice):
        debug.nan(target(), 1.0)


@pytest.mark.parametrize(
    "file",
    [
        "/opt/env/lib/python3.12/site-packages/flax/linen/linear.py",
        "/usr/local/lib/python3.12/dist-packages/flax/linen/linear.py",
        "C:\\env\\Lib\\site-packages\\flax\\linen\\linear.py",
        "flax/linen/linear.py",
    ],
)
def test_a_librarys_frame_is_passed_over(file):
    stack = Frame("Dense.__call__", file, 9), Frame("f", "/home/me/flax/model.py", 3)
    assert stacks.blaming_the_user("", stack)[1:] == ("/home/me/flax/model.py", 3)
    assert stacks.library_frame(source_with_stack("", stack)).file == "flax/linen/linear.py"
    assert stacks.blaming_the_user("", stack[:1])[1:] == (file, 9)


def test_the_tools_import_no_jax():
    script = """
        import sys, hlite.debug
        hlite.debug.nan(hlite.parse("ENTRY e { ROOT x = f32[] constant(nan) }"))
        print("jax" in sys.modules)
    """
    assert run_python(script) == "False"
