"""What the commands write: never over an input, in half, unnoticed, or with escape codes."""

import os
import pty
import re
import resource
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import hlite
from hlite.cli import COMMANDS, main

MODULE = """ENTRY e {
  x = f32[3000] parameter(0)
  ROOT y = f32[3000] log(x), metadata={source_file="/home/ann/model.py" source_line=7}
}"""
OPTIONS = {"diff": "--against f64", "bench": "--seconds 0", "profile": "--seconds 0"}
OUTPUT_OPTIONS = {"run": "-o", "trace": "-o", "graph": "-o", "profile": "--trace", "minify": "-o"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.dot").write_text(MODULE)  # `graph` writes only to such names.
    with open("x.gv", "wb") as file:
        np.save(file, np.full(3000, -1, np.float32))


def words(name, module="m.dot", arguments="x.gv"):
    others = {"info": [], "check": [module], "show": [module], "pack": [module, "-o", "m.hlite"]}
    inputs = others.get(name, [module, arguments])
    return [name, *inputs, *OPTIONS.get(name, "").split()]


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def launch(arguments, unbuffered="", **options):
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUNBUFFERED": unbuffered}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    line = [sys.executable, "-B", "-m", "hlite", *arguments]
    return subprocess.run(line, env=os.environ | environment, text=True, timeout=120, **options)


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


OTHER_NAMES = {
    "same": lambda path: path,
    "absolute": os.path.abspath,
    "through_a_missing_folder": lambda path: f"none/../{path}",
    "symbolic_link": lambda path: os.symlink(path, "link.dot") or "link.dot",
    "hard_link": lambda path: os.link(path, "link.dot") or "link.dot",
    "linked_folder": lambda path: os.symlink(".", "outputs") or f"outputs/{path}",
}


@pytest.mark.parametrize("other_name", OTHER_NAMES)
@pytest.mark.parametrize("victim", ["m.dot", "x.gv"])
@pytest.mark.parametrize("name", OUTPUT_OPTIONS)
def test_no_output_replaces_an_input(name, victim, other_name, capsys):
    output = OTHER_NAMES[other_name](victim)
    before = contents()
    assert main([*words(name), OUTPUT_OPTIONS[name], output]) == 2
    assert f"would replace the input {victim}" in capsys.readouterr().err
    assert contents() == before


def test_nor_the_standard_input_nor_what_minify_names_itself(capsys):
    os.rename("x.gv", "reproducer.npz")
    Path("check.py").write_text("raise SystemExit(3)")
    before = contents()
    with open("m.dot") as module:
        assert launch(["run", "-", "--random", "-o", "m.dot"], stdin=module).returncode == 2
    assert main(["minify", "m.dot", "reproducer.npz"]) == 2
    check = f"{shlex.quote(sys.executable)} check.py"
    assert main(["minify", "m.dot", "--random", "--command", check, "-o", "check.py"]) == 2
    assert capsys.readouterr().err.count("would replace") == 2 and contents() == before


@pytest.mark.parametrize("name", OUTPUT_OPTIONS)
def test_a_full_disk_leaves_the_old_output(name):
    for old in "out.dot", "out.npz":
        Path(old).write_text("earlier")
    before = contents()
    done = launch([*words(name), OUTPUT_OPTIONS[name], "out.dot"], preexec_fn=small_disk)
    assert done.returncode == 2 and "out.dot: cannot write the file" in done.stderr
    assert contents() == before


@pytest.mark.parametrize("arguments", [*map(words, COMMANDS), ["--help"]], ids=lambda x: x[0])
def test_a_report_that_cannot_be_written(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = launch(arguments, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, "")
    with open("m.dot") as unwritable:
        done = launch(arguments, stdout=unwritable)
    assert done.returncode == 2
    assert re.fullmatch("hlite: error: cannot write the output: .*\n", done.stderr)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_disk_that_fills_during_a_report(unbuffered):
    with open("report", "w") as report:
        done = launch(words("show"), unbuffered, stdout=report, preexec_fn=small_disk)
    assert done.returncode == 2 and "cannot write the output" in done.stderr


@pytest.mark.parametrize(("closed", "module"), [(0, "-"), (1, "m.dot"), (2, "absent")])
def test_a_closed_stream(closed, module):
    done = launch(["check", module], preexec_fn=lambda: os.close(closed))
    assert done.returncode == 2 and "Traceback" not in done.stderr + done.stdout


def test_an_error_that_cannot_be_written():
    with open("m.dot") as unwritable:
        assert launch(["check", "absent"], stderr=unwritable).returncode == 2


STEERING = r"\1B]0;title\07\C2\9B2J\0D"
STEERED = f"""module @"m{STEERING}" {{
  func.func @main(%x: tensor<3000xf32> loc("x{STEERING}")) -> tensor<3000xf32> {{
    %0 = call @"f{STEERING}"(%x) : (tensor<3000xf32>) -> tensor<3000xf32>
    return %0 : tensor<3000xf32>
  }}
  func.func private @"f{STEERING}"(%x: tensor<3000xf32>) -> tensor<3000xf32> {{
    %0 = stablehlo.log %x : tensor<3000xf32> loc("op{STEERING}"("file{STEERING}":1:1))
    return %0 : tensor<3000xf32>
  }}
}}"""
CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")
STEERED_LINES = [
    *(words(name, "s.mlir") for name in COMMANDS if name != "info"),
    ["show", "s.mlir", "--plan"],
    ["show", "s.mlir", "--cuda"],
    ["run", "s.mlir"],
    ["run", "s.mlir", "absent\x1b[2J"],
    ["graph", "s.mlir", "--around", "nothing"],
    ["check", "s.mlir", "surplus\x1b[2J"],
]


@pytest.mark.parametrize("arguments", STEERED_LINES, ids=ascii)
def test_names_carry_no_escape_codes(arguments, capsys):
    Path("s.mlir").write_text(STEERED)
    with suppress(SystemExit):
        main(arguments)
    printed = "".join(capsys.readouterr())
    assert printed and not CONTROLS.search(printed)
    assert hlite.load("s.mlir").name.startswith("m\x1b]")


def test_a_terminal_gets_styles_but_not_the_codes_in_names(monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    Path("s.mlir").write_text(STEERED)
    screen, terminal = pty.openpty()
    done = launch(words("trace", "s.mlir"), stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while part := os.read(screen, 1 << 16):
            shown += part
    os.close(screen)
    assert done.returncode == 0 and b"title" in shown and "─".encode() in shown
    assert b"\x1b]0" not in shown and b"\x07" not in shown and b"\xc2\x9b" not in shown


def test_errors_and_reprs_in_python_carry_none():
    with pytest.raises(hlite.ParseError) as caught:
        hlite.parse("ENTRY e { \x1b[2J }", filename="a\x1b[2J")
    assert not CONTROLS.search(f"{caught.value} {hlite.compile(hlite.parse(STEERED))!r}")


@pytest.mark.parametrize("path", ["/home/ann/model.py", r"C:\\Users\\ann\\model.py"])
def test_a_reproducer_names_no_folder(path, capsys):
    place = f'metadata={{source_file="{path}" source_line=7}}'
    text = f"""f {{ a = f32[] parameter(0)  ROOT b = f32[] log(a), {place} }}
        ENTRY e {{ x = f32[3000] parameter(0)
                   ROOT y = f32[3000] map(x), dimensions={{0}}, to_apply=f, {place} }}"""
    Path("m.dot").write_text(text)
    assert main(words("minify")) == 1
    written = Path("reproducer.hlo").read_text()
    assert written.count('source_file="model.py" source_line=7') == 2
    assert "ann" not in written + capsys.readouterr().out
    assert "ann" in str(hlite.load("m.dot"))


TWO_FUNCTIONS = """
func.func @other(%x: tensor<i32>) -> tensor<i32> { return %x : tensor<i32> }
func.func @wanted(%x: tensor<3000xf32>) -> tensor<3000xf32> {
  %0 = stablehlo.abs %x : tensor<3000xf32>
  return %0 : tensor<3000xf32>
}"""


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"info"}))
def test_every_command_takes_an_entry(name, capsys):
    Path("two.mlir").write_text(TWO_FUNCTIONS)
    assert main(words(name, "two.mlir")) == 2 and "--entry" in capsys.readouterr().err
    assert main([*words(name, "two.mlir"), "--entry", "wanted"]) == 0
