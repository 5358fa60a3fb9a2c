"""The benchmarks' harness: how times add up to figures, and that a wrong result is never one."""

import numpy as np
import pytest

from harness import report
from harness.race import HLITE, NUMPY, XLA, WrongResult
from harness.results import Run, Standing, keep
from harness.runner import Runner
from races import RACES


def add_run(folder, engine, seconds, race="scripts", failures=(), **setup):
    setup = {"machine": "2 cores of a test", "version": "1.0", "isa": "avx2"} | setup
    times = {case: {"run": each, "start": 1.0} for case, each in seconds.items()}
    keep(Run(race, 3, engine, setup, times, dict.fromkeys(failures, "wrong")), folder)


@pytest.fixture
def raced(tmp_path):
    """XLA is slower by 8, 2 and 1/2."""
    add_run(tmp_path, "xla", {"a": 8, "b": 2, "c": 1})
    for seconds in 50, 0.1, 1, 3:
        add_run(tmp_path, "hlite", {"a": seconds, "b": 1})
    add_run(tmp_path, "hlite", {"c": 2})
    return tmp_path


def ratios(folder, race="scripts"):
    return Standing(RACES[race], folder).comparisons()[0].ratios


def test_separate_runs_add_up_to_the_median_of_the_latest_three(raced):
    assert ratios(raced) == {"a": 8, "b": 2, "c": 0.5}
    assert Standing(RACES["scripts"], raced).is_whole


def test_another_build_starts_anew(raced):
    add_run(raced, "hlite", {"b": 4}, build="another")
    assert ratios(raced)["b"] == 0.5


def test_another_machine_s_peers_do_not_count(raced):
    add_run(raced, "hlite", {"a": 1, "b": 1, "c": 1}, machine="another")
    assert not Standing(RACES["scripts"], raced).comparisons()


def test_a_race_with_a_failure_is_not_whole(raced):
    add_run(raced, "hlite", {}, failures=["c"])
    assert not Standing(RACES["scripts"], raced).is_whole


def test_the_faster_peer_counts(tmp_path):
    for engine, a, b in ("onnxruntime", 2, 9), ("openvino", 7, 3), ("hlite", 1, 1):
        add_run(tmp_path, engine, {"a": a, "b": b}, race="models")
    assert ratios(tmp_path, "models") == {"a": 2, "b": 3}


def test_the_pages_get_the_figures_between_their_marks(raced, pytestconfig):
    (raced / "docs").mkdir()
    for page in "README.md", "docs/performance.md":
        (raced / page).write_bytes((pytestconfig.rootpath / page).read_bytes())
    add_run(raced, "newest-xla", {"a": 3, "b": 3, "c": 6}, version="2.0")
    report.write_pages([Standing(RACES["scripts"], raced)], raced)
    readme = (raced / "README.md").read_text()
    assert "| XLA:CPU 2.0 | **3.0x** | 3.0x | 3.0x |" in readme
    assert "| XLA:CPU 1.0 | 2.0x | 2.0x | 0.50x |" in readme
    assert "On 2 cores of a test with AVX2. Each time is the median of 1 to 3 runs." in readme
    assert "whole models" not in readme and "## Limits" in readme
    assert (
        "| `c` | 2.00 s | 6.00 s | 3.0x | 1.00 s | 0.50x |"
        in (raced / "docs/performance.md").read_text()
    )


def test_results_are_checked_by_a_peer_s(tmp_path):
    check, ones = RACES["models"].check, np.ones(3, np.float32)
    with pytest.raises(WrongResult, match="no peer"):
        check(HLITE, "case", tmp_path, [ones])
    check(XLA, "case", tmp_path, [ones])
    check(HLITE, "case", tmp_path, [ones * 1.001])
    for wrong in [ones * 1.01], [ones * np.nan], [ones[:1]], [ones, ones]:
        with pytest.raises(WrongResult, match="differs from XLA:CPU's"):
            check(HLITE, "case", tmp_path, wrong)


def test_a_small_race_runs(tmp_path):
    race, runner = RACES["sampling"], Runner(tmp_path, None)
    cases = runner.prepare(race, [])
    runner.run(race, cases[:1], len(cases), [NUMPY, HLITE], rounds=1)
    (comparison,) = Standing(race, tmp_path).comparisons()
    assert not runner.failures
    assert (comparison.rival, list(comparison.ratios)) == (f"NumPy {np.__version__}", cases[:1])
