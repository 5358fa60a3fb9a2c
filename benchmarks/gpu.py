#!/usr/bin/env python3
"""Race hlite against JAX on the same GPU.

    gpu.py [NAME_OR_GROUP ...] [--seconds LIMIT]

The groups are `origin` (a loop over 400 MB of state, a sum of 2^25 values, and sampling), those of
the CPU race, and `large`, at sizes that fill a GPU. They run in that order, in a child process that
is replaced if a workload takes longer than the limit.

Arguments and results stay on the GPU, each call is waited for, and neither engine uses TF32. A
ratio is JAX's time over hlite's, so above 1 hlite is faster. It is the median of three rounds, in
which the engines take turns. A wrong result fails the race.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ["HLITE_CUDA_CACHE"] = ""  # Compile times are those of a first run.

import jax
import jax.numpy as jnp
import numpy as np

import hlite
from harness.timing import agrees, leaves, steady_seconds
from hlite.cuda import to_device
from hlite.cuda.core import device
from races.sampling import SHAPES
from workloads import core, large

ROUNDS, SECONDS_A_ROUND = 3, 0.05
ORIGIN = ("while_update_400mb", "sum_2_25")
SCALAR_TRIPS = 10_000  # The CPU race's million would take JAX many seconds a call.


class Contestant:
    """Calls alternate between two copies of the arguments."""

    def __init__(self, build, place, arguments):
        began = time.perf_counter()
        self._call = build()
        self.compile_seconds = time.perf_counter() - began
        self._copies = [[place(x) for x in arguments] for _ in range(2)]

    def result(self):
        return [np.asarray(x) for x in leaves(self._call(*self._copies[0]))]

    def seconds(self):
        return steady_seconds(self._call, SECONDS_A_ROUND, self._copies, range(1, 100_000))


def with_jax(lowered, arguments):
    def build():
        compiled = lowered.compile()

        def call(*xs):
            results = compiled(*xs)
            results[0].block_until_ready()  # They are all ready together.
            return results

        return call

    return Contestant(build, jnp.array, arguments)


def with_hlite(module, arguments):
    return Contestant(lambda: hlite.compile(module, device="cuda"), to_device, arguments)


def sampling(batch, classes, samples):
    """JAX searches a cumulative sum: its `categorical` takes time classes * samples."""

    def draw(logits, key):
        totals = jnp.exp(logits - logits.max(1, keepdims=True)).cumsum(1)
        targets = jax.random.uniform(key, (batch, samples)) * totals[:, -1:]
        return [jax.vmap(jnp.searchsorted)(totals, targets)]

    logits, key = np.random.default_rng(0).random((batch, classes), np.float32), np.uint32([0, 1])
    b = hlite.Builder("sampling")
    parameters = b.parameter(f"f32[{batch},{classes}]"), b.parameter("u64[]")
    module = b.build(b.multinomial(parameters[0], samples, parameters[1]))
    theirs = with_jax(jax.jit(draw).lower(logits, key), [logits, key])
    ours, on_cpu = with_hlite(module, [logits, np.uint64(1)]), hlite.multinomial(logits, samples, 1)
    return theirs, ours, lambda: np.mean(ours.result()[0] == on_cpu) >= 0.7


def program(workload):
    jitted, arguments = workload.flattened()
    if workload.name == "while_scalar":
        arguments[1] = np.int32(SCALAR_TRIPS)
    traced = jitted.trace(*arguments)
    theirs = with_jax(traced.lower(), arguments)
    # The GPU's own lowering calls cuSOLVER by name.
    ours = with_hlite(hlite.parse(traced.lower(lowering_platforms=("cpu",)).as_text()), arguments)

    def is_right():
        pairs = zip(ours.result(), theirs.result(), strict=True)
        return all(agrees(got, wanted, workload.rtol) for got, wanted in pairs)

    return theirs, ours, is_right


def races():
    """For each name: its group, whether it needs 64-bit types, and what prepares it."""
    table = {
        each.name: (each.group, each.x64, lambda each=each: program(each))
        for each in (core.WORKLOADS | large.WORKLOADS).values()
    }
    first = {name: ("origin", *table.pop(name)[1:]) for name in ORIGIN}
    for shape in SHAPES:
        name = f"sample_{'_'.join(map(str, shape))}"
        first[name] = "origin", False, lambda shape=shape: sampling(*shape)
    return first | table


def race(name):
    _, x64, prepare = races()[name]
    with jax.enable_x64(x64), jax.default_matmul_precision("highest"):
        theirs, ours, is_right = prepare()
        was_right = is_right()
        rounds = [(theirs.seconds(), ours.seconds()) for _ in range(ROUNDS)]
        if not (was_right and is_right()):  # A later call may replay a graph; the first does not.
            raise ValueError("the result is wrong")
    middle = sorted(rounds, key=lambda times: times[0] / times[1])[ROUNDS // 2]
    return theirs.compile_seconds, ours.compile_seconds, *middle


def describe_machine():
    if jax.default_backend() != "gpu" or "not a GPU" in device().name:
        sys.exit("both JAX and hlite need a real GPU")
    return f"{device().name}, JAX {jax.__version__}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("wanted", nargs="*")
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    print(describe_machine())
    print(f"{'':24}{'JAX compile':>12}{'compile':>10}{'JAX run':>13}{'run':>13}{'ratio':>8}")
    context, ratios, failures = multiprocessing.get_context("spawn"), {}, 0
    child = context.Pool(1)
    for name, (group, _, _) in races().items():
        if options.wanted and not {name, group} & set(options.wanted):
            continue
        try:
            *compiles, theirs, ours = child.apply_async(race, [name]).get(options.seconds)
        except Exception as error:
            failures += 1
            print(f"{name:24}FAILED {error!r:.300}", flush=True)
            child.terminate()  # After a fault in a kernel, every later call would fail too.
            child = context.Pool(1)
            continue
        ratios.setdefault(group, []).append(theirs / ours)
        print(
            f"{name:24}{compiles[0]:10.2f} s{compiles[1]:8.2f} s"
            f"{theirs * 1e6:10.1f} us{ours * 1e6:10.1f} us{theirs / ours:7.2f}x",
            flush=True,
        )
    child.terminate()
    for group, each in ratios.items():
        mean, median = statistics.geometric_mean(each), statistics.median(each)
        print(f"{group:8} geomean {mean:.2f}x, median {median:.2f}x, worst {min(each):.2f}x")
    print(f"{failures} failed")
    return int(failures > 0 or not ratios)


if __name__ == "__main__":
    sys.exit(main())
