"""The memory limit is the container's, and running out is a `LimitError`."""

import os

import pytest

from hlite.support.machine import memory_limits
from subprocesses import run_python

pytestmark = pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="reads /proc")

V2, V1 = "sys/fs/cgroup", "sys/fs/cgroup/memory"
SWAP = {"proc/meminfo": "MemTotal: 9 kB\nSwapTotal:  8 kB\nSwapFree: 1 kB"}
GROUPS = {
    # name: (files, [(size, swap, usage file, key)])
    "none": ({}, []),
    "unlimited_v2": ({"proc/self/cgroup": "0::/", f"{V2}/memory.max": "max"}, []),
    "unlimited_v1": ({f"{V1}/memory.limit_in_bytes": "9223372036854771712"}, []),
    "v2_own_namespace": (
        {"proc/self/cgroup": "0::/", f"{V2}/memory.max": "5000"},
        [(5000, 0, f"{V2}/memory.stat", "anon")],
    ),
    "v2_limit_on_a_parent": (
        {"proc/self/cgroup": "0::/a/b", f"{V2}/a/memory.max": "700", f"{V2}/a/b/memory.max": "max"},
        [(700, 0, f"{V2}/a/memory.stat", "anon")],
    ),
    "v2_swap": (
        {**SWAP, f"{V2}/memory.max": "5000", f"{V2}/memory.swap.max": "max"},
        [(5000, 8192, f"{V2}/memory.stat", "anon")],
    ),
    "v1_group_mounted_as_the_root": (
        {"proc/self/cgroup": "4:memory:/docker/f00d", f"{V1}/memory.limit_in_bytes": "600"},
        [(600, 0, f"{V1}/memory.stat", "total_rss")],
    ),
    "v1_swap": (
        {
            **SWAP,
            "proc/self/cgroup": "5:cpu:/other\n4:memory:/job\n0::/",
            f"{V1}/job/memory.limit_in_bytes": "600",
            f"{V1}/job/memory.memsw.limit_in_bytes": "900",
        },
        [(600, 300, f"{V1}/job/memory.stat", "total_rss")],
    ),
}


@pytest.mark.parametrize("name", GROUPS)
def test_limits_of_control_groups(tmp_path, name):
    files, expected = GROUPS[name]
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text + "\n")
    found = [
        (x.size, x.swap, os.path.relpath(x.usage_file.decode(), tmp_path), x.usage_key)
        for x in memory_limits(bytes(tmp_path))[1:]
    ]
    assert found == expected


PRELUDE = """
import resource, numpy as np, hlite
from hlite.support import machine
from modules import traced

MB = 1 << 20

def status(key):
    return int(open("/proc/self/status").read().partition(key)[2].split()[0]) << 10

def filled(megabytes, count=1):
    program = lambda b, x: tuple(b.broadcast(x + n, [megabytes * MB]) for n in range(count))
    return hlite.compile(traced(program, "u8[]"), threads=1)

def outcome(function, *arguments):
    try:
        function(*arguments)
        return "ran"
    except hlite.LimitError as error:
        return error.message
"""


def in_container(script):
    """Stands in for a container with 200 MiB to spare that holds just this process."""
    container = """
size = status("RssAnon:") + 200 * MB
limit = machine.MemoryLimit(size, "this container", 0, b"/proc/self/status", "RssAnon:")
machine.memory_limits.cache_clear()
machine.memory_limits().append(limit)
"""
    return run_python(PRELUDE + container + script + "\nassert status('VmHWM:') < size + 40 * MB")


def test_a_program_larger_than_the_container_is_refused_when_compiled():
    assert "of memory; this container has" in in_container("print(outcome(filled, 400))")


IN_USE = {
    "beside_other_arrays": "held = np.ones(150 * MB, 'u1'); print(outcome(filled(100), 1))",
    "results_not_yet_written": "held = np.ones(90 * MB, 'u1'); print(outcome(filled(50, 3), 1))",
    "small_results_that_add_up": "print(outcome(list, map(filled(1), [1] * 400)))",
    "bind": "run = hlite.compile(traced(lambda b, x: x[0], f'u8[{120 * MB}]'))\n"
    "print(outcome(run.bind, {0: np.ones(120 * MB, 'u1')}))",
    "strided_argument": "run = hlite.compile(traced(lambda b, x: x[0], f'u8[{120 * MB}]'))\n"
    "print(outcome(run, np.ones(120 * MB, 'u1')[::-1]))",
    "random_arguments": "module = traced(lambda b, x: x, f'bf16[{20 * MB}]')\n"
    "held = np.ones(100 * MB, 'u1'); print(outcome(hlite.random_arguments, module))",
    "fft": "run = hlite.compile(traced(lambda b, x: b.fft(x, 'FFT', [1 << 23]), 'c64[8388608]'))\n"
    "print(outcome(run, np.ones(1 << 23, 'c8')))",
}


@pytest.mark.parametrize("name", IN_USE)
def test_what_is_in_use_counts_against_the_limit(name):
    assert in_container(IN_USE[name]).startswith("out of memory")


def test_memory_that_was_freed_is_there_to_use():
    script = "print({outcome(filled(size), 1) for size in [30, 170, 40, 9, 160, 160, 20, 165]})"
    assert in_container(script) == "{'ran'}"


def test_every_way_of_running_out_of_address_space():
    script = """
size = 100 * MB
first = hlite.compile(traced(lambda b, x: x[:2] + 1, f"u8[{size}]"))
calling = traced(lambda b, x: b.custom_call("f", [x], x.shape), "u8[]")
greedy = hlite.compile(calling, custom_calls={"f": lambda _, x: np.ones(size)})
dense, strided = np.zeros(size, "u1"), np.broadcast_to(np.uint8(1), size)
attempts = [
    (filled(100), 1),
    (first, strided),
    (first.bind, {0: dense}),
    (hlite.evaluate, first.module, strided),
    (hlite.random_arguments, first.module),
    (hlite.multinomial, np.broadcast_to(np.float32(1), (1, size)), 1),
    (hlite.run_replicas, first.module, [[strided]]),
    (hlite.debug.nan, first.module, strided),
    (hlite.debug.trace, first.module, dense),
    (hlite.Literal, strided),
    (greedy, 1),
]
resource.setrlimit(resource.RLIMIT_AS, (status("VmSize:") + 50 * MB, resource.RLIM_INFINITY))
print({" of memory" in outcome(*attempt) for attempt in attempts}, first(dense))
print(outcome(filled, 100_000)[:11], "ulimit -v" in outcome(filled, 100_000))
"""
    assert run_python(PRELUDE + script) == "{True} [1 1]\na run needs True"
