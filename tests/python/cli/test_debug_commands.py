"""The debugging commands, run on the example of docs/debugging.md."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import hlite
from hlite.cli import main

FOLDER = Path(__file__).parents[3] / "examples/nan_hunt"
MODULE, LEVELS = str(FOLDER / "tanks.hlo"), str(FOLDER / "levels.npy")


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(name, *options, status=0, inputs=(MODULE, LEVELS)):
        assert main([name, *inputs, *options]) == status
        printed = capsys.readouterr()
        if "--json" in options:
            return json.loads(printed.out, parse_constant=pytest.fail)
        return printed.err if status == 2 else printed.out

    return run


def first_dry_iteration():
    level, iteration = np.load(LEVELS)[0], 0
    while level >= 0:
        level, iteration = level - np.float32(0.05) * np.sqrt(level), iteration + 1
    return iteration, level


def test_nan(command):
    iteration, level = first_dry_iteration()
    assert f"iteration {iteration}" in command("nan", status=1)
    (finding,) = command("nan", "--json", status=1)["findings"]
    assert (finding["instruction"]["opcode"], finding["instruction"]["file"]) == (
        "sqrt",
        "tanks.py",
    )
    assert (finding["iterations"], finding["value"]) == ([iteration], "nan")
    assert np.float32(finding["operands"][0]["value"]) == level
    assert "No infinity" in command("nan", "--inf")


def test_trace(command):
    header, row = command(
        "trace", "--op", "sqrt", "--iteration", "0", "-o", "kept.npz"
    ).splitlines()
    assert dict(zip(header.split(), row.split()))["runs"] == "1"
    np.testing.assert_array_equal(np.load("kept.npz")[row.split()[0][1:]], np.sqrt(np.load(LEVELS)))
    assert any(each["nans"] for each in command("trace", "--json")["intermediates"])


def test_diff(command):
    np.save("full.npy", np.float32([90, 80, 70]))
    inputs = MODULE, "full.npy"
    assert command("diff", "--against", "f64", inputs=inputs).startswith("Match")
    assert command("diff", "--against", "bf16", inputs=inputs, status=1).startswith("MISMATCH")
    Path("other.hlo").write_text(Path(MODULE).read_text().replace(" sqrt(", " cbrt("))
    report = command("diff", "--json", inputs=(MODULE, "other.hlo", "full.npy"), status=1)
    assert report["ranking"][0]["instruction"]["opcode"] == "sqrt"


def test_minify_writes_a_reproducer_that_runs(command):
    report = command("minify", "--json", status=1)
    assert report["instructions"] == 2
    assert "sqrt" in command("nan", inputs=(report["module"], report["arguments"]), status=1)


def test_minify_with_a_command(command):
    script = "import sys; sys.exit(3 * (' concatenate(' in open(sys.argv[1]).read()))"
    test = shlex.join([sys.executable, "-S", "-c", script])
    command("minify", "--command", test, "-o", "small.hlo", status=1)
    opcodes = {each.opcode for each in hlite.load("small.hlo").entry.instructions}
    assert opcodes - {"parameter", "constant"} == {"concatenate"}


def test_profile(command):
    assert "tanks.py:" in command("profile", "--seconds", "0", "--trace", "trace.json")
    assert json.loads(Path("trace.json").read_text())["traceEvents"][0]["ph"] == "X"
    report = command("profile", "--seconds", "0", "--json")
    assert sum(step["seconds"] for step in report["steps"]) == pytest.approx(report["seconds"])


def test_graph(command, monkeypatch):
    assert command("graph", inputs=[MODULE]).startswith("digraph")
    assert " µs" in command("graph", "--time", "--json")["dot"]
    monkeypatch.setenv("PATH", "")
    assert "install Graphviz" in command("graph", "-o", "picture.svg", status=2)
    assert not Path("picture.svg").exists()


def test_bench(command):
    pytest.importorskip("jax")
    assert "The results match" in command("bench", "--against", "xla", "--seconds", "0")
    (timing,) = command("bench", "--seconds", "0", "--json")["timings"]
    assert (timing["engine"], timing["runs"]) == ("hlite", 3)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_names_cannot_steer_the_terminal(command, monkeypatch, is_terminal):
    metadata = r'metadata={source_file="\033[2J[red]x" source_line=1}'
    Path("m.hlo").write_text(f"ENTRY e {{ ROOT x = f32[] constant(nan), {metadata} }}")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    for printed in command("trace", inputs=["m.hlo"]), command("nan", inputs=["m.hlo"], status=1):
        assert "\x1b[2J" not in printed and "[red]x:1" in printed


BAD_INPUT = {
    "diff": "nothing to compare",
    "diff --against f64 --rtol -1": "negative",
    "trace --op nothing": "fits the filters",
    "graph --around nothing": "no instruction named",
    "graph -o picture.pdf": ".png, .svg or .dot",
    "profile --seconds nan": "length of time",
    "minify --command ./absent": "cannot run",
}


@pytest.mark.parametrize("words", BAD_INPUT)
def test_bad_input(command, words):
    assert BAD_INPUT[words] in command(*words.split(), status=2)


def test_a_result_prints_as_the_commands_report(command):
    module, levels = hlite.load(MODULE), np.load(LEVELS)
    assert command("nan", status=1) == f"{hlite.debug.nan(module, levels)}\n"
    assert command("trace", "--op", "sqrt") == f"{hlite.debug.trace(module, levels, ops='sqrt')}\n"
    found = hlite.debug.diff(module, levels, against="evaluate")
    assert command("diff", "--against", "evaluate") == f"{found}\n"
    assert command("minify", status=1).startswith(f"{hlite.debug.minify(module, levels)}\n")


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graph_writes_a_png(command):
    command("graph", "--around", "tanks.py:11", "-o", "picture.PNG")
    assert Path("picture.PNG").read_bytes().startswith(b"\x89PNG\r\n\x1a\n")


def test_results_go_by_their_paths_with_made_up_arguments(command):
    Path("m.mlir").write_text("""
        func.func @main(%x: tensor<?xf32>) -> (tensor<?xf32> {jax.result_info = "result['y']"}) {
          %signed = stablehlo.negate %x : tensor<?xf32>
          %0 = stablehlo.log %signed : tensor<?xf32>
          return %0 : tensor<?xf32>
        }""")
    assert "result['y']" in command("nan", "--random", inputs=["m.mlir"], status=1)


def test_show_prints_the_unique_names_that_reports_use(command):
    Path("m.mlir").write_text("""
        func.func @main(%x: tensor<f32>) -> tensor<f32> {
          %0 = stablehlo.sqrt %x : tensor<f32>
          %1 = stablehlo.negate %0 : tensor<f32>
          %2 = call @root(%1) : (tensor<f32>) -> tensor<f32>
          return %2 : tensor<f32>
        }
        func.func @root(%x: tensor<f32>) -> tensor<f32> {
          %0 = stablehlo.sqrt %x : tensor<f32>
          return %0 : tensor<f32>
        }""")
    np.save("x.npy", np.float32(4))
    shown = hlite.parse(command("show", inputs=["m.mlir"]))
    names = [x.name for computation in shown.computations for x in computation.instructions]
    assert len(set(names)) == len(names)
    (finding,) = command("nan", "--json", inputs=["m.mlir", "x.npy"], status=1)["findings"]
    assert finding["instruction"]["name"] == shown["root"].root.name
