"""hlite inside a larger program: threads, forks, other libraries, and memory over time."""

import ctypes.util
import gc
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hlite
from hlite.support.core import core, supported_isas
from hlite.support.gc_pause import gc_paused
from modules import long_sum, traced
from subprocesses import run_python

linux_only = pytest.mark.skipif(not os.path.exists("/proc/self/statm"), reason="reads /proc")
needs_openmp = pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="needs libgomp")


def threaded_work(b, x):
    return b.reduce(x @ x, 0, b.add, [0])


def test_many_threads_call_one_executable():
    run = hlite.compile(traced(threaded_work, "f32[128,128]"), threads=2)

    def call(number):
        return set(run(np.full((128, 128), number, np.float32)).tolist())

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(32))) == [{128 * 128 * n * n} for n in range(32)]


def test_a_child_forked_after_a_threaded_run_works():
    script = """
        import os, numpy as np, hlite
        from test_processes import traced, threaded_work
        run = hlite.compile(traced(threaded_work, "f32[256,256]"), threads=2)
        x = np.ones((256, 256), "f")
        run(x)
        if os.fork() == 0:
            os._exit(int(run(x)[0] != 65536))
        print(os.wait()[1], run(x)[0])
    """
    assert run_python(script) == "0 65536.0"


@linux_only
@needs_openmp
@pytest.mark.parametrize("parent_runs", [False, True])
def test_a_child_forked_after_openmp_was_used_has_threads_and_exits(parent_runs):
    script = f"""
        import ctypes, os, signal, sys, numpy as np, hlite
        from test_processes import traced, threaded_work
        run = hlite.compile(traced(threaded_work, "f32[256,256]"), threads=3)
        x = np.ones((256, 256), "f")
        if {parent_runs}:
            run(x)
        libc, openmp = ctypes.CDLL(None), ctypes.CDLL("libgomp.so.1")
        openmp.GOMP_parallel(libc.getpid, None, 3, 0)
        if os.fork() == 0:
            signal.alarm(60)
            print(run(x)[0], len(os.listdir("/proc/self/task")))
            sys.exit()
        print(os.wait()[1])
    """
    assert run_python(script).split() == ["65536.0", "3", "0"]


def test_a_child_forked_during_a_compile_collects_garbage():
    script = """
        import gc, os, threading, hlite.text.reader
        reading, forked = threading.Event(), threading.Event()
        def read_slowly(*_):
            reading.set()
            forked.wait()
        hlite.text.reader.read_hlo = read_slowly
        threading.Thread(target=lambda: hlite.parse("ENTRY e { x = f32[] parameter(0) }")).start()
        reading.wait()
        if os.fork() == 0:
            os._exit(gc.isenabled())
        print(gc.isenabled(), os.waitstatus_to_exitcode(os.wait()[1]))
        forked.set()
    """
    assert run_python(script) == "False 1"


@pytest.mark.parametrize("was_on", [False, True])
def test_overlapping_pauses_leave_the_collector_as_it_was(was_on):
    first, second = gc_paused(), gc_paused()
    try:
        gc.enable() if was_on else gc.disable()
        first.__enter__(), second.__enter__()
        assert not gc.isenabled()
        first.__exit__(None, None, None), second.__exit__(None, None, None)
        assert gc.isenabled() == was_on
    finally:
        gc.enable()


@linux_only
def test_helpers_end_with_the_thread_that_called():
    script = """
        import os, threading, time, numpy as np, hlite
        from test_processes import traced, threaded_work
        run = hlite.compile(traced(threaded_work, "f32[256,256]"), threads=4)
        count = lambda: len(os.listdir("/proc/self/task"))
        before, x = count(), np.ones((256, 256), "f")
        threading.Thread(target=lambda: (run(x), print(count() - before))).start()
        while threading.active_count() > 1 or count() > before:
            time.sleep(0.01)
    """
    assert run_python(script) == "4"


@linux_only
def test_when_no_thread_can_be_started():
    script = """
        import os, resource, threading, numpy as np, hlite
        from test_processes import traced, threaded_work
        module, x = traced(threaded_work, "f32[256,256]"), np.ones((256, 256), "f")
        run, run_replicas = hlite.compile(module, threads=64), hlite.run_replicas
        threading.stack_size(8 << 20)
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        for spare in 6 << 20, 22 << 20:  # Room for no stack, and then for two.
            resource.setrlimit(resource.RLIMIT_AS, (mapped + spare, resource.RLIM_INFINITY))
            try:
                run_replicas(module, [[x]] * 4)
            except hlite.LimitError as error:
                print(error.message)
            for thread in set(threading.enumerate()) - {threading.current_thread()}:
                thread.join()
            print(set(run(x).tolist()))
    """
    refusal = "the system cannot start a thread for each of 4 replicas"
    assert run_python(script).splitlines() == [refusal, "{65536.0}"] * 2


def test_a_signal_handler_may_call_while_a_loop_is_shared_out():
    inner = hlite.compile(traced(threaded_work, "f32[128,128]"), threads=2)
    outer = hlite.compile(traced(long_sum, "s32[]"), threads=2)

    def handler(*_):
        raise StopIteration(inner(np.ones((128, 128), np.float32))[0])

    previous = signal.signal(signal.SIGVTALRM, handler)
    try:
        with pytest.raises(StopIteration, match="16384"):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            outer(1)
    finally:
        signal.signal(signal.SIGVTALRM, previous)


@linux_only
@needs_openmp
@pytest.mark.parametrize("variable", ["OMP_PROC_BIND=true", "OMP_PLACES=threads"])
@pytest.mark.parametrize("other_library", ["", "ctypes.CDLL('libgomp.so.1')"])
def test_openmp_pinning_leaves_every_processor(variable, other_library):
    script = f"""
        import ctypes, os, numpy as np, hlite
        from hlite.support.core import usable_processors
        from test_processes import traced, threaded_work
        allowed, tasks = os.sched_getaffinity(0), set(os.listdir("/proc/self/task"))
        {other_library}
        hlite.compile(traced(threaded_work, "f32[256,256]"), threads=2)(np.ones((256, 256), "f"))
        (helper,) = set(os.listdir("/proc/self/task")) - tasks
        print(usable_processors() == os.sched_getaffinity(int(helper)) == allowed)
    """
    assert run_python(script, **dict([variable.split("=")])) == "True"


def test_other_numerical_libraries_share_the_process():
    script = """
        import importlib.util, jax.numpy, numpy as np, scipy.linalg.blas, hlite
        from test_processes import traced, threaded_work
        run, x = hlite.compile(traced(threaded_work, "f32[256,256]")), np.ones((256, 256), "f")
        peers = [lambda: jax.numpy.dot(x, x), lambda: scipy.linalg.blas.sgemm(1, x, x)]
        if importlib.util.find_spec("torch"):
            import torch
            peers.append(lambda: torch.from_numpy(x) @ torch.from_numpy(x))
        print({(float(run(x)[0]), float(peer()[0, 0])) for peer in peers * 2})
    """
    assert run_python(script) == "{(65536.0, 256.0)}"


@linux_only
def test_the_default_thread_count_follows_the_environment_and_affinity():
    script = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        from hlite.support.core import default_threads
        print(default_threads())
    """
    assert run_python(script, OMP_NUM_THREADS="") == "1"
    assert run_python(script, OMP_NUM_THREADS="3,2") == "3"


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/cpu.max": "250000 100000"}, {3}),
        ({"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "max 100000"}, set()),
        (
            {
                "proc/self/cgroup": "3:cpuset:/other\n2:cpu,cpuacct:/a:b",
                "sys/fs/cgroup/cpuset/other/cpu.max": "100 100",
                "sys/fs/cgroup/cpu,cpuacct/a:b/cpu.cfs_quota_us": "400",
                "sys/fs/cgroup/cpu,cpuacct/a:b/cpu.cfs_period_us": "100",
            },
            {4},
        ),
        (
            {
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100",
            },
            {1},
        ),
        (
            {
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100",
            },
            set(),
        ),
    ],
)
def test_container_quotas(tmp_path, files, cores):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert set(core().quota_cores(bytes(tmp_path))) == cores


@linux_only
def test_memory_stays_flat_over_many_calls_and_compiles():
    script = """
        import numpy as np, hlite
        from test_processes import traced, threaded_work
        def resident_after(compiles, calls, first):
            for size in range(first, first + compiles):
                hlite.compile(hlite.parse(str(traced(threaded_work, f"f32[{size},{size}]"))))
            run, x = hlite.compile(traced(threaded_work, "f32[8,8]")), np.ones((8, 8), "f")
            for _ in range(calls):
                run(x)
            return int(open("/proc/self/statm").read().split()[1]) * 4096
        before = resident_after(1100, 1000, 1)  # This fills the bounded caches.
        print(resident_after(1000, 100_000, 1101) - before)
    """
    assert int(run_python(script)) < 2 << 20


@pytest.mark.parametrize("isa", supported_isas())
def test_each_instruction_set_can_be_forced(isa):
    script = """
        import re
        from random_programs import SIZES, check_program
        for seed in range(25):
            for sizes in SIZES:
                check_program(seed, sizes)
        print(*sorted(set(re.findall(r"libhlite_([a-z0-9]+)", open("/proc/self/maps").read()))))
    """
    assert run_python(script, HLITE_ISA=isa) == f"{isa} runtime"


def test_an_unknown_instruction_set_is_refused():
    script = """
        import hlite
        try:
            hlite.compile(hlite.parse("ENTRY e { ROOT x = f32[] parameter(0) }"))
        except hlite.UnsupportedError as error:
            print(error)
    """
    assert "HLITE_ISA is 'mmx'" in run_python(script, HLITE_ISA="mmx")
