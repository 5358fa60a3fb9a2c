"""libhlite, through ctypes and from real C programs."""

import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest

import c_library
import hlite
import shipped_model
from c_library import CError, Model
from hlite.cli import main
from hlite.testing import assert_equal
from modules import ramp
from saved_bytes import join_file, split_file
from shipped_model import WEIGHTS, arguments
from subprocesses import run_python

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("c") / "model.hlite"
    run = hlite.compile(hlite.parse(shipped_model.text()), donate="total")
    run.bind(WEIGHTS, quantize="int8").save(path, shapes=[{"length": 1}, {"length": 300}])
    return path


def refusal(status, message, action):
    with pytest.raises(CError, match=message) as caught:
        action()
    assert caught.value.status == status


def test_it_lists_its_arrays_and_gives_python_s_bits(saved):
    with Model(saved) as model:
        listed = [(x.name, x.type, x.dims, x.bytes) for x in model.inputs(1) + model.outputs(0)]
        assert model.plan_count() == 2
        assert listed == [
            (b"ids", b"s32", (300,), 1200),
            (b"total", b"f32", (8,), 32),
            (b"result['logits']", b"f32", (1, 150), 600),
            (b"result['total']", b"f32", (8,), 32),
        ]
        assert not c_library.library().hlite_input(model.handle, 2, 0)
        for length in (300, 1):
            ids, total = arguments(length)
            assert_equal(model(ids, total), hlite.open(saved)(*arguments(length)))
            assert_equal(total, arguments(length)[1])


@pytest.mark.parametrize("donate", [(), (0,), (0, 1)])
def test_outputs_may_be_given_the_memory_of_inputs(donate, tmp_path):
    b = hlite.Builder("swap")
    x, y = b.parameter("f32[300]"), b.parameter("f32[300]")
    hlite.compile(b.build((x + y, b.reverse(x, [0]))), donate=donate).save(tmp_path / "m.hlite")
    with Model(tmp_path / "m.hlite") as model:
        for first, second in [(0, 1), (1, 0), (0, 2), (2, 0)]:
            arrays = [ramp(300), 2 * ramp(300), ramp(300)]
            model.run(arrays[:2], [arrays[first], arrays[second]])
            assert_equal((arrays[first], arrays[second]), (3 * ramp(300), ramp(300)[::-1]))
        same, other = ramp(300), ramp(300)
        model.run([same, same], [same, other])
        assert_equal((same, other), (2 * ramp(300), ramp(300)[::-1]))


def test_wrong_calls(saved):
    (ids, total), logits = arguments(1), np.empty(150, np.float32)
    crooked = np.zeros(33, np.uint8)[1:]
    with Model(saved) as model:
        for message, call in {
            "expected 2 inputs, but got 1": ([ids], [logits, total]),
            "input total takes 32 bytes, but got 28": ([ids, total[1:]], [logits, total]),
            r"output result\['logits'\] takes 600": ([ids, total], [logits[1:], total]),
            "not aligned to 4": ([ids, crooked], [logits, total]),
            "overlaps another output": ([ids, total], [logits, logits]),
            "no plan of that number": ([ids, total], [logits, total], 2),
        }.items():
            refusal(c_library.ARGUMENT, message, lambda call=call: model.run(*call))
        command = (
            r"hlite pack \S*model.hlite -o repacked.hlite --shape 's32\[5\]' --shape 'f32\[8\]'"
        )
        refusal(c_library.NO_PLAN, command, lambda: model(*arguments(5)))
    refusal(c_library.ARGUMENT, "threads", lambda: Model(saved, threads=-1))


def test_files_that_it_refuses(saved, tmp_path):
    path = tmp_path / "m.hlite"
    refusal(c_library.FILE, "m.hlite: cannot read the file: No such file", lambda: Model(path))
    refusal(c_library.FILE, "not a .hlite file", lambda: Model(tmp_path))
    path.write_bytes(saved.read_bytes()[:-64])
    refusal(c_library.FILE, "cut short", lambda: Model(path))
    b = hlite.Builder("handled")
    module = b.build(b.custom_call("twice", [b.parameter("f32[3]")], "f32[3]"))
    hlite.compile(module, custom_calls={"twice": lambda _, x: 2 * x}).save(path)
    refusal(c_library.UNSUPPORTED, "needs Python, to run twice", lambda: Model(path))


@pytest.mark.parametrize("fault", ["another build", "no plan for any"])
def test_the_command_that_it_names_mends_the_file(saved, fault, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if fault == "another build":
        data, manifest, cache = split_file(saved.read_bytes())
        Path("m.hlite").write_bytes(join_file(data, manifest, cache[:-1] + b"x"))
    else:
        hlite.open(saved).save("m.hlite", shapes=[])
    with pytest.raises(CError, match=fault) as caught:
        Model(Path("m.hlite"))
    assert caught.value.status == c_library.NO_PLAN
    assert main(str(caught.value).partition("fix: hlite ")[2].split()) == 0
    with Model(Path("repacked.hlite")) as model:
        assert_equal(model(*arguments(1)), hlite.open(saved)(*arguments(1)))


def test_a_run_stops_at_its_timeout(tmp_path):
    b = hlite.Builder("endless")
    module = b.build(b.while_(lambda x: x > 0, lambda x: x + 1, b.parameter("f32[]")))
    hlite.compile(module).save(tmp_path / "m.hlite")
    with Model(tmp_path / "m.hlite", timeout=0.01) as model:
        refusal(c_library.LIMIT, "timeout", lambda: model(np.ones((), np.float32)))


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="reads /proc")
def test_its_default_for_threads_is_python_s(tmp_path):
    b = hlite.Builder()
    hlite.compile(b.build(b.tanh(b.parameter("f32[4000000]")))).save(tmp_path / "m.hlite")
    script = f"""
        import os, numpy as np
        from c_library import Model
        before = len(os.listdir("/proc/self/task"))
        with Model({bytes(tmp_path / "m.hlite")}) as model:
            model(np.ones(4_000_000, np.float32))
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert [run_python(script, OMP_NUM_THREADS=count) for count in "15"] == ["0", "4"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it replaces glibc's allocator")
def test_steady_calls_from_many_threads_allocate_nothing(saved, tmp_path, capsys):
    assert main(["info", "--cflags", "--libs"]) == 0
    flags, program = capsys.readouterr().out.split(), tmp_path / "steady"
    subprocess.run(["cc", ROOT / "tests/c/steady_calls.c", *flags, "-o", program], check=True)
    printed = subprocess.run([program, saved], check=True, capture_output=True, text=True).stdout
    assert printed == "0 allocations, threads agree\n"
