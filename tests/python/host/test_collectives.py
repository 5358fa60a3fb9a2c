"""Collectives, on threads of this process and on MPI ranks of this machine."""

import os
import pickle
import re
import shutil
import subprocess
import sys
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import collective_cases
import hlite
from hlite.cli import main
from hlite.passes.trees import leaves
from modules import traced
from subprocesses import run_python

COUNTS = (2, 4)
CASES = {count: collective_cases.cases(count) for count in COUNTS}
FAILURES = {count: collective_cases.failures(count) for count in COUNTS}
SHARDED = (
    "data_parallel",
    "tensor_parallel",
    "matmul_on_a_square",
    "shard_map",
    "with_a_large_constant",
)
ADD = "add { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }"


def named(table):
    return [(count, name) for count in COUNTS for name in table[count]]


def hlo(instruction):
    return f"HloModule m {ADD} ENTRY e {{ x = f32[4] parameter(0)\n ROOT y = {instruction} }}"


def assert_same_bits(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        for array, other in zip(leaves(result), wanted, strict=True):
            assert (array.dtype, array.shape) == (other.dtype, other.shape)
            assert array.tobytes() == other.tobytes()


def mpiexec(count, *arguments):
    """The mpich wheel puts its launcher beside Python. Every rank starts on this machine."""
    pytest.importorskip("mpi4py")
    launcher = shutil.which("mpiexec", path=str(Path(sys.executable).parent))
    if launcher is None:
        pytest.skip("the mpich wheel is not installed")
    finished = subprocess.run(
        [launcher, "-n", str(count), sys.executable, "-m", "mpi4py", *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "MPIEXEC_TIMEOUT": "120"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    pytest.importorskip("jax")
    path = tmp_path_factory.mktemp("sharded") / "programs"
    run_python(
        f"import sharded_programs; sharded_programs.save({str(path)!r})",
        XLA_FLAGS="--xla_force_host_platform_device_count=4",
        JAX_PLATFORMS="cpu",
    )
    return pickle.loads(path.read_bytes())


@pytest.fixture(scope="module")
def on_mpi(tmp_path_factory, sharded):
    """One launch for each count. Failures go first, to show that they leave the ranks usable."""

    @cache
    def launch(count):
        folder = tmp_path_factory.mktemp("mpi")
        cases = FAILURES[count] | CASES[count] | (sharded[0] if count == 4 else {})
        (folder / "cases").write_bytes(pickle.dumps(cases))
        mpiexec(count, collective_cases.__file__, folder)
        return [pickle.loads((folder / str(rank)).read_bytes()) for rank in range(count)]

    return lambda count, name: [outcomes[name] for outcomes in launch(count)]


@pytest.mark.parametrize(("count", "name"), named(CASES))
def test_threads_follow_the_specification(count, name):
    text, arguments, expected = CASES[count][name]
    printed = str(hlite.parse(text))
    assert_same_bits(hlite.run_replicas(hlite.parse(printed), arguments), expected)


@pytest.mark.parametrize(("count", "name"), named(CASES))
def test_ranks_follow_the_specification(on_mpi, count, name):
    assert_same_bits(on_mpi(count, name), CASES[count][name][2])


RANDOM = """HloModule m, {counts} ENTRY e {{
  a = f32[] constant(0)  b = f32[] constant(1)
  x = f32[50] rng(a, b), distribution={distribution}
  y = f32[50] rng(a, b), distribution={distribution}
  ROOT z = f32[100] concatenate(x, y), dimensions={{0}} }}"""


@pytest.mark.parametrize("distribution", ["rng_uniform", "rng_normal"])
@pytest.mark.parametrize("counts", ["replica_count=4", "replica_count=2, num_partitions=2"])
def test_each_process_has_its_own_random_stream(counts, distribution):
    module = hlite.parse(RANDOM.format(counts=counts, distribution=distribution))
    results = hlite.run_replicas(module, [[]] * 4)
    assert len(np.unique(results)) == 400
    np.testing.assert_array_equal(results, hlite.run_replicas(module, [[]] * 4))


def test_long_messages_travel_as_blocks_and_a_rest():
    """Blocks of 1,000 bytes stand in for those of 1 GiB."""
    script = """if True:
        import numpy as np, hlite, hlite.host.collectives.mpi
        from mpi4py.MPI import COMM_WORLD as world
        hlite.host.collectives.mpi._BLOCK_BYTES = 1000
        for size in 999, 1000, 3000, 345_678:
            b = hlite.Builder()
            swap = b.collective_permute(b.parameter(f"u8[{size}]"), [(0, 1), (1, 0)])
            sent = np.random.default_rng(size).integers(256, size=(2, size), dtype="u1")
            received = hlite.compile(b.build(swap), communicator=world)(sent[world.rank])
            print(int(np.array_equal(received, sent[1 - world.rank])), end="")
    """
    assert mpiexec(2, "-c", script) == "1" * 8


@pytest.mark.parametrize("name", [*SHARDED, "exported_shard_map", "exported_pmap"])
def test_sharded_programs_give_jax_results_and_the_same_bits_both_ways(sharded, on_mpi, name):
    text, arguments, expected = sharded[0][name]
    results = hlite.run_replicas(hlite.parse(text), arguments)
    for result, wanted in zip(results, expected, strict=True):
        for array, other in zip(leaves(result), wanted, strict=True):
            np.testing.assert_allclose(array, other, rtol=1e-5, atol=1e-5)
    assert_same_bits(on_mpi(4, name), map(leaves, results))


@pytest.mark.parametrize("name", SHARDED)
def test_unpartitioned_programs_are_refused(sharded, name):
    hlo, stablehlo = sharded[1][name]
    for text in [hlo] if name == "shard_map" else [hlo, stablehlo]:
        with pytest.raises(hlite.UnsupportedError, match=r"hlite\.jax\.partition"):
            hlite.run_replicas(hlite.parse(text), [[]] * 4)


def test_one_process_runs_an_annotated_program_but_not_a_shard_map(sharded):
    a, b = np.ones((8, 12), np.float32), np.ones((12, 6), np.float32)
    for text in sharded[1]["matmul_on_a_square"]:
        np.testing.assert_array_equal(hlite.compile(hlite.parse(text))(a, b), a @ b)
    for text in sharded[1]["shard_map"]:
        with pytest.raises(hlite.UnsupportedError, match="has not been partitioned"):
            hlite.compile(hlite.parse(text))


@pytest.mark.parametrize(("count", "name"), named(FAILURES))
def test_a_failing_thread_stops_the_others(count, name):
    text, arguments, message = FAILURES[count][name]
    with pytest.raises(hlite.Error, match=message):
        hlite.run_replicas(hlite.parse(text), arguments, custom_calls=collective_cases.HANDLERS)


@pytest.mark.parametrize(("count", "name"), named(FAILURES))
def test_a_failing_rank_stops_the_others(on_mpi, count, name):
    message = FAILURES[count][name][2]
    assert [message in outcome for outcome in on_mpi(count, name)] == [True] * count


def test_threads_that_wait_in_a_circle_fail():
    b = hlite.Builder()
    x = b.parameter("f32[]")
    branches = [
        lambda x, pair=((rank + 1) % 3, rank): b.collective_permute(x, [pair]) for rank in range(3)
    ]
    module = b.build(b.conditional(b.convert(b.replica_id(), "s32"), branches, [x] * 3))
    with pytest.raises(hlite.ExecutionError, match="every rank is waiting"):
        hlite.run_replicas(module, [[1.0]] * 3)


def test_an_all_reduce_holds_little_more_than_its_operand():
    module = traced(lambda b, x: b.all_reduce(x, b.add), "f32[500000]")
    x, count = np.ones(500_000, np.float32), 8
    tracemalloc.start()
    results = hlite.run_replicas(module, [[x]] * count)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(result == count).all() for result in results] == [True] * count
    assert peak < 3 * x.nbytes * count


def test_one_process_is_a_grid_of_one():
    run = hlite.compile(hlite.parse(hlo("f32[4] all-reduce(x), to_apply=add")))
    x = np.float32([1, 2, 3, 4])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(run))(x), x)


GROUPS = {
    "{{0,2}, {1,3}}": "02 13",
    "[2,4]<=[8]": "0123 4567",
    "[4,2]<=[2,2,2]T(2,0,1)": "02 46 13 57",
    "mesh['a'=2,'b'=4] {'a'}": "04 15 26 37",
    "mesh['a'=2,'b'=2,'c'=2] {'c','a'}": "0415 2637",
    "mesh['a'=2,'b'=1,'c'=4], device_ids=([4,2]T(1,0)) {'c'}": "0246 1357",
    "mesh['a'=2,'b'=2], device_ids=(0,2,3,1) {'b'}": "02 31",
    "mesh['a'=8] {'a':(2)2}": "02 13 46 57",
    "mesh['a'=8] {'a':(4)2,'a':(1)2}": "0415 2637",
}


@pytest.mark.parametrize("text", GROUPS)
def test_every_form_of_groups(text):
    module = hlite.parse(hlo(f"f32[4] all-reduce(x), replica_groups={text}, to_apply=add"))
    expected = tuple(tuple(map(int, group)) for group in GROUPS[text].split())
    assert module.entry.root.op.groups == expected


@pytest.mark.parametrize("name", CASES[4])
def test_xla_reads_the_printed_text(name):
    jaxlib_hlo = pytest.importorskip("jaxlib._hlo")
    is_new = name.startswith("collective_reduce") or name.endswith("with_a_root")
    if is_new and not hasattr(jaxlib_hlo.HloOpcode, "kCollectiveReduce"):
        pytest.skip("needs a newer XLA")
    module = hlite.parse(CASES[4][name][0])
    again = hlite.parse(jaxlib_hlo.hlo_module_from_text(str(module)).to_string())
    assert again.entry.root.shape is module.entry.root.shape


REFUSED = {
    # name: (instruction, processes, message)
    "repeated_id": ("f32[4] all-reduce(x), replica_groups={{0,0}}, to_apply=add", 2, "0 repeats"),
    "id_too_high": ("f32[4] all-reduce(x), replica_groups={{0,2}}, to_apply=add", 2, "replica 2"),
    "id_left_out": ("f32[4] all-reduce(x), replica_groups={{0,1}}, to_apply=add", 3, "2 of 3"),
    "global_ids": ("f32[4] all-reduce(x), use_global_device_ids=true, to_apply=add", 2, "channel"),
    "gather_size": ("f32[8] all-gather(x), dimensions={0}", 3, "a group of 3"),
    "gather_part": ("f32[6] all-gather(x), dimensions={0}", 2, "not made of parts"),
    "scatter_size": ("f32[2] reduce-scatter(x), dimensions={0}, to_apply=add", 4, "group of 4"),
    "uneven_split": ("f32[4] all-to-all(x), dimensions={0}", 3, "a group of 3"),
    "two_into_1": ("f32[4] collective-permute(x), source_target_pairs={{0,1},{1,1}}", 2, "targets"),
    "bad_iota": ("f32[4] collective-broadcast(x), replica_groups=[2,2]<=[5]", 4, "cannot read"),
    "bad_axis": ("f32[4] collective-broadcast(x), replica_groups=mesh['a'=2] {'b'}", 2, "cannot"),
    "huge": ("f32[4] collective-broadcast(x), replica_groups=[1,9]<=[99999,99999]", 2, "limit"),
}  # fmt: skip


@pytest.mark.parametrize("name", REFUSED)
def test_refused_before_anything_runs(name):
    instruction, count, message = REFUSED[name]
    with pytest.raises(hlite.Error, match=message):
        hlite.run_replicas(hlite.parse(hlo(instruction)), [[]] * count)


def test_plain_compile_says_how_to_run_replicas():
    with pytest.raises(hlite.ArgumentError, match="--replicas 2"):
        hlite.compile(hlite.parse(CASES[2]["all_reduce_f32"][0]))


def test_command_deals_out_a_leading_axis(tmp_path):
    (tmp_path / "m.hlo").write_text(hlo("f32[4] all-reduce(x), to_apply=add"))
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    for given, total in (x, x.sum(0)), (x[1], 3 * x[1]):
        np.save(tmp_path / "x.npy", given)
        files = [str(tmp_path / name) for name in ("m.hlo", "x.npy", "out.npy")]
        assert main(["run", *files[:2], "--replicas", "3", "-o", files[2]]) == 0
        np.testing.assert_array_equal(np.load(files[2]), [total] * 3)


def test_example_trains_alike_on_one_thread_and_two_ranks():
    script = Path(__file__).parents[3] / "examples/data_parallel/train.py"

    def alone(steps):
        options = ["--replicas", "1", "--batch", "64", "--steps", str(steps)]
        return run_python(
            f"import runpy, sys; sys.argv[1:] = {options}; "
            f"runpy.run_path({str(script)!r}, run_name='__main__')"
        )

    outputs = alone(1), alone(5), mpiexec(2, script, "--mpi", "--batch", "64", "--steps", "5")
    first, last, on_ranks = [float(re.search(r"loss ([\d.]+)", text)[1]) for text in outputs]
    assert last < first / 2
    assert on_ranks == pytest.approx(last, rel=1e-4)
