"""The race on whole JAX scripts. The harness chooses their backend by JAX_PLATFORMS."""

import time
from pathlib import Path

import numpy as np

from harness.race import HLITE, NEWEST_XLA, XLA, Engine, Race
from harness.timing import Timing
from workloads.scripts import SCRIPTS


class Scripts(Race):
    name = "scripts"
    subject = "whole JAX scripts, with tracing and compiling"
    method = """\
Scripts that use NumPyro, Diffrax, Equinox, Flax, Optimistix and MJX run unchanged, each in a new
process with no compilation cache. A time is what a user waits after the imports: tracing, compiling
and running. hlite is the backend of the older JAX."""
    sources = ("scripts",)
    rivals = (NEWEST_XLA,), (XLA,)
    process_per_case = True

    def cases(self) -> list[str]:
        return list(SCRIPTS)

    def time(self, engine: Engine, case: str, folder: Path) -> Timing:
        import jax

        stages = SCRIPTS[case][0]()
        next(stages)
        began = time.perf_counter()
        numbers = np.asarray(next(stages), np.float64)
        seconds = time.perf_counter() - began
        kind = jax.numpy.zeros(1).device.device_kind
        if kind != ("hlite" if engine == HLITE else "cpu"):
            raise RuntimeError(f"the script ran on a device of the kind {kind}")
        return Timing([numbers], seconds)

    def agrees(self, case: str, folder: Path, got: np.ndarray, wanted: np.ndarray) -> bool:
        return got.shape == wanted.shape and np.allclose(got, wanted, SCRIPTS[case][1], 0)
