"""The races against XLA:CPU on one JAX function at a time."""

import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from harness.race import HLITE, NEWEST_XLA, XLA, Engine, Race, read_pickle, write_pickle
from harness.timing import Timing, agrees, leaves, steady_seconds


def _compile_and_time(build: Callable[[], Callable], argument_sets: list[list[Any]]) -> Timing:
    began = time.perf_counter()
    call = build()
    compiling = time.perf_counter() - began
    result = [np.array(x) for x in leaves(call(*argument_sets[0]))]
    return Timing(result, steady_seconds(call, 0.4, argument_sets, range(3, 300)), compiling)


@cache
def _started_jax() -> Any:
    import jax

    jax.jit(lambda x: x + 1)(1.0).block_until_ready()
    return jax


class Programs(Race):
    """hlite's process never imports JAX: it reads the text and the arguments that were prepared."""

    rivals = (NEWEST_XLA,), (XLA,)
    start = "Compile"
    dialect = "stablehlo"

    @property
    def sources(self) -> tuple[str, ...]:
        return "common", self.name

    def _workloads(self) -> dict[str, Any]:
        return import_module(f"workloads.{self.name}").WORKLOADS

    def cases(self) -> list[str]:
        return list(self._workloads())

    def prepare(self, case: str, folder: Path) -> None:
        import jax

        workload = self._workloads()[case]
        with jax.enable_x64(workload.x64):
            jitted, arguments = workload.flattened()
            (folder / "program").write_text(jitted.lower(*arguments).as_text(dialect=self.dialect))
        write_pickle(folder / "arguments.pickle", [np.asarray(x) for x in arguments])
        (folder / "rtol").write_text(repr(workload.rtol))

    def time(self, engine: Engine, case: str, folder: Path) -> Timing:
        return self._time_hlite(folder) if engine == HLITE else self._time_xla(case)

    def _time_hlite(self, folder: Path) -> Timing:
        import hlite

        text, arguments = (folder / "program").read_text(), read_pickle(folder / "arguments.pickle")
        copies = [[np.array(x) for x in arguments] for _ in range(2)]
        return _compile_and_time(lambda: hlite.compile(hlite.parse(text)), copies)

    def _time_xla(self, case: str) -> Timing:
        """Each JAX traces for itself, so that its XLA gets the program that its users would."""
        jax, workload = _started_jax(), self._workloads()[case]

        def build() -> Callable:
            compiled = lowered.compile()
            return lambda *xs: jax.block_until_ready(compiled(*xs))

        with jax.enable_x64(workload.x64):
            jitted, arguments = workload.flattened()
            lowered = jitted.lower(*arguments)
            copies = [[jax.numpy.array(x) for x in arguments] for _ in range(2)]
            return _compile_and_time(build, jax.block_until_ready(copies))

    def agrees(self, case: str, folder: Path, got: np.ndarray, wanted: np.ndarray) -> bool:
        return agrees(got, wanted, float((folder / "rtol").read_text()))


class Core(Programs):
    name = "core"
    subject = "programs, from single ops to training steps"
    method = "Fusions, products, convolutions, indexing, loops and small models, from HLO text."
    dialect = "hlo"


class Library(Programs):
    name = "library"
    subject = "functions of JAX's library"
    method = (
        "Functions of `jax.numpy`, `jax.scipy`, `jax.nn` and `jax.random`, from StableHLO text."
    )


class Loops(Programs):
    name = "loops"
    subject = "long loops of small values"
    method = "Solvers, samplers and filters, from StableHLO text."


class Eager(Programs):
    name = "eager"
    subject = "single ops on small arrays"
    method = "What eager code waits for at each new op and shape, from StableHLO text."
    in_readme = False


class Awkward(Programs):
    name = "awkward"
    subject = "programs of awkward shapes"
    method = "Odd sizes, f64, channel-first layouts and leading axes, from StableHLO text."
    in_readme = False
