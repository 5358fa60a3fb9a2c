"""`save` and `hlite.open`: what a file keeps, when its plans are used, and files that are wrong."""

import json
import pickle

import numpy as np
import pytest

import hlite
import shipped_model
from hlite.api import pipeline
from hlite.support.core import supported_isas
from hlite.testing import assert_equal, assert_near
from modules import ramp
from saved_bytes import join_file, split_file
from shipped_model import WEIGHTS, arguments, expected
from subprocesses import run_python


@pytest.fixture(scope="module")
def bound():
    return hlite.compile(hlite.parse(shipped_model.text())).bind(WEIGHTS)


@pytest.fixture(scope="module")
def saved(bound, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.hlite"
    bound.save(path, shapes=[{"length": 3}, arguments(40)])
    return path


@pytest.fixture
def compilations(monkeypatch):
    modules, compile_program = [], pipeline.compile_program
    monkeypatch.setattr(
        pipeline,
        "compile_program",
        lambda *given: modules.append(given) or compile_program(*given),
    )
    return modules


def rewritten(path, folder, change):
    """`change` edits the data, the manifest and the cache, and the checksums follow."""
    (folder / "changed.hlite").write_bytes(join_file(*change(*split_file(path.read_bytes()))))
    return folder / "changed.hlite"


def test_saved_plans_serve_their_shapes_and_others_are_compiled(bound, saved, compilations):
    run = hlite.open(saved)
    results = {length: run(*arguments(length)) for length in (3, 40)}
    assert not compilations
    results[7] = run(*arguments(7))
    assert len(compilations) == 1
    for length, result in results.items():
        assert_near(result, expected(length), atol=1e-4)
        assert_equal(result, bound(*arguments(length)))


def test_weights_are_stored_once_and_mapped(saved):
    data, _, cache = split_file(saved.read_bytes())
    arrays = sum(x.nbytes for x in (*WEIGHTS.values(), shipped_model.CLOSED_OVER))
    assert len(data) < arrays + len(shipped_model.text()) - shipped_model.CLOSED_OVER.nbytes
    assert shipped_model.CLOSED_OVER.tobytes() not in cache
    weights = hlite.open(saved)._settings.weights
    assert not any(x.flags.writeable or x.flags.owndata for w in weights.values() for x in w.arrays)


def flipped(part, at):
    return part[:at] + bytes([part[at] ^ 1]) + part[at + 1 :]


USELESS_CACHES = {
    "none": lambda data, manifest, cache: (data, manifest),
    "another_build": lambda data, manifest, cache: (data, manifest, flipped(cache, len(cache) - 1)),
    "another_manifest": lambda data, text, cache: (data, text.replace(b"jit_", b"JIT_"), cache),
    "damaged_plan": lambda data, manifest, cache: (data, manifest, flipped(cache, 200)),
    "damaged_index": lambda data, text, cache: (data, text, flipped(cache, len(cache) - 100)),
}


@pytest.mark.parametrize("name", USELESS_CACHES)
def test_plans_that_cannot_be_trusted_are_made_again(saved, name, tmp_path, compilations):
    result = hlite.open(rewritten(saved, tmp_path, USELESS_CACHES[name]))(*arguments(3))
    assert len(compilations) == 1
    assert_equal(result, hlite.open(saved)(*arguments(3)))


def test_options_that_change_a_plan_do_not_meet_the_saved_one(bound, tmp_path):
    donating = hlite.compile(hlite.parse(shipped_model.text()), donate="total", structured=True)
    donating.bind(WEIGHTS).save(tmp_path / "m.hlite", shapes={"length": 3})
    ids, total = arguments(3)
    assert not np.shares_memory(
        hlite.open(tmp_path / "m.hlite", donate=())(ids, total)["total"], total
    )
    assert_equal(total, arguments(3)[1])
    assert np.shares_memory(hlite.open(tmp_path / "m.hlite")(ids, total=total)["total"], total)
    with pytest.raises(hlite.ArgumentError, match="is bound"):
        hlite.open(tmp_path / "m.hlite", donate="up")


def test_an_opened_file_binds_pickles_and_saves_over_itself(saved, tmp_path):
    path, (ids, total) = tmp_path / "m.hlite", arguments(3)
    hlite.open(saved).save(path)
    assert path.read_bytes() == saved.read_bytes()
    run = hlite.open(path)
    run.bind({"total": total}).save(path)
    for result in (
        run(ids, total),
        pickle.loads(pickle.dumps(run))(ids, total),
        hlite.open(path)(ids),
    ):
        assert_near(result, expected(3), atol=1e-4)


def test_a_built_module_keeps_tuples_bounds_narrow_types_and_constants(tmp_path):
    b = hlite.Builder("odd")
    pair, bounded = b.parameter("(bf16[2], s4[3])"), b.parameter("f32[<=5]")
    nans = np.uint32([0x7FC01234, 0xFFC00001] * 200).view(np.float32)
    module = b.build((pair, bounded + bounded, b.constant(nans), b.constant(nans[:2])))
    values = hlite.random_arguments(module)[0], ramp(3)
    for bound in ([], [0], [0, 1]):
        hlite.compile(module).bind({at: values[at] for at in bound}).save(tmp_path / "m.hlite")
        results = hlite.open(tmp_path / "m.hlite")(*values[len(bound) :])
        assert_equal(results[:2], (values[0], 2 * ramp(3)))
        assert [x.tobytes() for x in results[2:]] == [nans.tobytes(), nans[:2].tobytes()]
    assert __file__.encode() not in (tmp_path / "m.hlite").read_bytes()


def test_handlers_are_given_again(tmp_path):
    b = hlite.Builder("handled")
    module = b.build(b.custom_call("twice", [b.parameter("f32[3]")], "f32[3]"))
    hlite.compile(module, custom_calls={"twice": lambda _, x: 2 * x}).save(tmp_path / "m.hlite")
    run = hlite.open(tmp_path / "m.hlite", custom_calls={"twice": lambda _, x: x + x})
    assert_equal(run(ramp(3)), 2 * ramp(3))
    with pytest.raises(hlite.UnsupportedError, match="twice"):
        hlite.open(tmp_path / "m.hlite")(ramp(3))


@pytest.mark.parametrize("isa", supported_isas())
def test_plans_run_on_every_instruction_set(saved, isa, tmp_path):
    script = f"""
        import sys, numpy as np, hlite
        ids = np.int32({arguments(40)[0].tolist()})
        np.save({str(tmp_path / "out")!r}, hlite.open({str(saved)!r})(ids, np.ones(8, "f"))[0])
        assert "hlite.api.pipeline" not in sys.modules
    """
    run_python(script, HLITE_ISA=isa, HLITE_NATIVE="0")
    assert_near(np.load(tmp_path / "out.npy"), expected(40)[0], atol=1e-4)


def with_manifest(edit):
    def change(content):
        data, text, _ = split_file(content)
        edit(manifest := json.loads(text))
        return join_file(data, json.dumps(manifest).encode())

    return change


WRONG_FILES = {
    "empty": (lambda content: b"", "not a .hlite file"),
    "text": (lambda content: b"HloModule m", "not a .hlite file"),
    "header_cut": (lambda content: content[:20], "cut short"),
    "end_cut": (lambda content: content[:-1], "cut short"),
    "longer": (lambda content: content + b"\n", "past its end"),
    "weights": (lambda content: flipped(content, 100_000), "module and weights"),
    "manifest": (lambda content: content.replace(b'"results"', b'"resultz"'), "its manifest"),
    "newer": (lambda content: join_file(*split_file(content), version=2), "upgrade hlite"),
    "no_field": (with_manifest(lambda m: m.pop("module")), "manifest is wrong"),
    "far_array": (with_manifest(lambda m: m["module"].update(bytes=2**40)), "outside the data"),
    "wrong_weight": (with_manifest(lambda m: m["parameters"][0].update(type="f32[3]")), "not fit"),
}


@pytest.mark.parametrize("name", WRONG_FILES)
def test_wrong_files(saved, name, tmp_path):
    change, message = WRONG_FILES[name]
    (tmp_path / "wrong.hlite").write_bytes(change(saved.read_bytes()))
    with pytest.raises(hlite.Error, match=f"(?s)wrong.hlite: .*{message}"):
        hlite.open(tmp_path / "wrong.hlite")


def test_a_failed_save_leaves_the_old_file(bound, saved):
    before = saved.read_bytes()
    with pytest.raises(hlite.ShapeError, match="Expected value >= 1"):
        bound.save(saved, shapes=[{"length": 0}])
    with pytest.raises(hlite.ParseError, match=r"hlite\.open"):
        hlite.load(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]
