"""Matrix products, beside NumPy's BLAS and the most arithmetic that the cores can do."""

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from harness.race import HLITE, NUMPY, Engine, Race
from harness.timing import Timing, steady_seconds

PEAK = Engine("peak", "FMA peak")

SIZES = "64x64x64 256x256x256 1024x1024x1024 1001x999x1003 20000x64x128 64x64x20000 1x2048x2048"

# For each instruction set, the bytes of a vector and the compiler's flags.
TARGETS = {
    "avx512": (64, "-mavx512f"),
    "avx2": (32, "-mavx2 -mfma"),
    "baseline": (16, ""),
    "neon": (16, ""),
}


@cache
def _peak_flops(is_double: bool) -> float:
    """With the instruction set and the threads that hlite uses."""
    from hlite.support.core import active_isa, default_threads

    vector_bytes, flags = TARGETS[active_isa()]
    flags += f" -O2 -shared -fPIC -ffp-contract=fast -DVECTOR_BYTES={vector_bytes}"
    flags += f" -DREAL={'double' if is_double else 'float'}"
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("fma_peak.c"), f"{folder}/fma_peak.so"
        subprocess.run(
            [os.environ.get("CC", "cc"), *flags.split(), source, "-o", library], check=True
        )
        spin = ctypes.CDLL(library).spin
    spin.argtypes, spin.restype = [ctypes.c_long], ctypes.c_double
    rounds = [10_000_000] * default_threads()
    with ThreadPoolExecutor(len(rounds)) as pool:
        return spin(1) * sum(rounds) / steady_seconds(lambda: list(pool.map(spin, rounds)), 0.3)


def _with_hlite(lhs: np.ndarray, rhs: np.ndarray) -> Callable[..., np.ndarray]:
    import hlite

    b = hlite.Builder("product")
    x, y = (b.parameter(hlite.Literal(each).shape) for each in (lhs, rhs))
    return hlite.compile(b.build(x @ y))


class Products(Race):
    name = "products"
    subject = "matrix products"
    method = """\
A case is named M x N x K, and is in f32 unless it says otherwise. *FMA peak* is the time that its
multiply-adds would take in registers alone, so that ratio is the share of the peak."""
    sources = ()
    rivals = (NUMPY,), (PEAK,)
    in_readme = False

    def cases(self) -> list[str]:
        return [*SIZES.split(), "1024x1024x1024_f64"]

    def time(self, engine: Engine, case: str, folder: Path) -> Timing:
        sizes, _, is_double = case.partition("_")
        m, n, k = map(int, sizes.split("x"))
        if engine == PEAK:
            return Timing([], 2 * m * n * k / _peak_flops(bool(is_double)))
        rng, dtype = np.random.default_rng(0), np.float64 if is_double else np.float32
        operands = rng.standard_normal((m, k), dtype), rng.standard_normal((k, n), dtype)
        multiply = _with_hlite(*operands) if engine == HLITE else np.matmul
        return Timing([multiply(*operands)], steady_seconds(multiply, 0.2, [operands]))

    def check(self, engine: Engine, case: str, folder: Path, result: list[np.ndarray]) -> None:
        if engine != PEAK:
            super().check(engine, case, folder, result)
