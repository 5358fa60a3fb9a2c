"""`hlite pack`, and the other commands on a .hlite file or on symbolic sizes."""

import os
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import hlite
import shipped_model
from hlite.cli import main
from hlite.testing import assert_near
from shipped_model import WEIGHTS, arguments, expected


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    (folder / "m.mlir").write_text(shipped_model.text())
    save_file({**WEIGHTS, "optimizer.step": np.ones(1)}, folder / "w.safetensors")
    np.savez(folder / "in.npz", *arguments(3))
    paths = [str(folder / name) for name in ("m.mlir", "w.safetensors", "m.hlite")]
    assert main(["pack", *paths[:2], "-o", paths[2], "--shape", "length=2..4"]) == 0
    return folder


@pytest.fixture
def command(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def run(line, status=0):
        assert main(line.split()) == status
        return "".join(capsys.readouterr())

    return run


def test_a_packed_file_runs(command):
    command("run m.hlite in.npz -o out.npz")
    with np.load("out.npz") as out:
        assert_near(out["arr_0"], expected(3)[0], atol=1e-4)


REPORTS = {
    "check m.hlite": "takes ids: s32[length]",
    "check m.hlite --shape length=5": "3 plan(s), which are current",
    "check m.mlir": "note: taking ids as s32[8]",
    "show m.hlite": "tensor<?xi32>",
    "show m.mlir": "tensor<?xi32>",
    "show m.mlir --shape ids=s32[5]": "s32[5]{0} parameter(5)",
    "show m.hlite --plan --shape s32[5] --shape f32[8]": "f32[5,150]",
    "run m.hlite --random --shape length=2": "arr_0: f32[2,150]",
    "nan m.hlite in.npz": "No NaN",
    "trace m.hlite in.npz --op tanh": "f32[3,128]",
    "diff m.hlite in.npz --against evaluate --atol 1e-4 --top 0": "Match",
    "profile m.hlite in.npz --seconds 0.01": "dot",
    "bench m.hlite in.npz --seconds 0.01": "median run",
    "graph m.hlite": "digraph",
}


@pytest.mark.parametrize("line", REPORTS)
def test_commands_take_it_as_it_is(command, line):
    assert REPORTS[line] in command(line)


def test_packing_again_quantizes_and_keeps_the_shapes(command):
    printed = command("pack m.hlite --quantize int4 -o small.hlite")
    assert "4 weight(s) are quantized" in printed and "with 3 plan(s)" in printed
    assert os.path.getsize("small.hlite") < 0.6 * os.path.getsize("m.hlite")
    assert "MISMATCH" in command("diff small.hlite m.hlite in.npz --top 0", status=1)


@pytest.mark.parametrize(
    ("options", "lengths"),
    [
        ("--shape length=9 --shape length=1..2", [9, 1, 2]),
        ("--shape ids=s32[6]", [6]),
        ("--shape s32[6] --shape f32[8] --shape s32[7] --shape f32[8]", [6, 7]),
    ],
)
def test_ways_to_ask_for_plans(command, options, lengths):
    command(f"pack m.hlite -o other.hlite {options}")
    assert [x["ids"].dims[0] for x in hlite.open("other.hlite").saved_shapes] == lengths


REFUSALS = {
    "pack m.hlite -o m.hlite": "would replace the input",
    "pack m.mlir w.safetensors -o x.hlite --shape rows=3": "no symbolic size named 'rows'",
    "pack m.mlir w.safetensors -o x.hlite --shape length=5..1": "cannot read --shape",
    "pack m.mlir w.safetensors -o x.hlite --shape length=1..99999999": "the limit is 10000",
    "pack m.mlir other.npz -o x.hlite": "no parameter named 'stranger'",
    "run m.hlite --random --shape length=1..2": "only `hlite pack`",
    "check m.hlite --entry f": "one function",
}


@pytest.mark.parametrize("line", REFUSALS)
def test_refusals(command, line):
    np.savez("other.npz", stranger=np.ones(1))
    assert REFUSALS[line] in command(line, status=2)
    assert not Path("x.hlite").exists()


def test_check_reads_the_weights_of_a_file_too_large_to_be_read_when_opened(command):
    b = hlite.Builder("large")
    module = b.build(b.parameter("f32[2000000]") + 1)
    hlite.compile(module).bind({0: np.zeros(2_000_000, np.float32)}).save("large.hlite")
    with open("large.hlite", "r+b") as file:
        file.seek(5_000_000)
        file.write(b"x")
    hlite.open("large.hlite")
    for line in ("check large.hlite", "pack large.hlite -o x.hlite"):
        assert "checksum of its module and weights" in command(line, status=2)
