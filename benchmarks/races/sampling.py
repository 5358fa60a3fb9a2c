"""The race of `hlite.multinomial` against the ways that other libraries draw from logits."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from harness.race import HLITE, NUMPY, XLA, Engine, Race, WrongResult
from harness.timing import Timing, steady_seconds

TENSORFLOW = Engine("tensorflow", "TensorFlow", "tensorflow")
PYTORCH = Engine("torch", "PyTorch", "torch")

# (batch, classes, samples)
SHAPES = [
    *[(1, 10_000, 4), (1, 10_000, 128), (1, 10_000, 10_000), (1, 100_000, 4), (1, 100_000, 128)],
    *[(32, 10_000, 4), (32, 10_000, 128), (32, 100_000, 4), (32, 100_000, 128)],
    *[(128, 100_000, 1), (128, 100_000, 128)],
]

Draw = Callable[[], Any]


def _with_hlite(logits: np.ndarray, count: int) -> Draw:
    import hlite

    return lambda: hlite.multinomial(logits, count, seed=1)


def _with_numpy(logits: np.ndarray, count: int) -> Draw:
    rng = np.random.default_rng(0)

    def draw() -> np.ndarray:
        totals = np.exp(logits - logits.max(1, keepdims=True)).cumsum(1, dtype=np.float64)
        return np.stack([row.searchsorted(rng.random(count) * row[-1], "right") for row in totals])

    return draw


def _with_xla(logits: np.ndarray, count: int) -> Draw:
    import jax

    def draw_row(key: Any, row: Any) -> Any:  # `categorical` would cost classes times samples.
        return jax.random.choice(key, len(row), (count,), p=jax.nn.softmax(row))

    keys, rows = jax.random.split(jax.random.key(0), len(logits)), jax.device_put(logits)
    draw = jax.jit(jax.vmap(draw_row))
    return lambda: draw(keys, rows).block_until_ready()


def _with_tensorflow(logits: np.ndarray, count: int) -> Draw:
    import tensorflow as tf

    tensor = tf.constant(logits)
    return lambda: tf.raw_ops.Multinomial(logits=tensor, num_samples=count).numpy()


def _with_pytorch(logits: np.ndarray, count: int) -> Draw:
    import torch

    tensor = torch.from_numpy(logits)
    return lambda: torch.multinomial(tensor.softmax(1), count, replacement=True).numpy()


SAMPLERS = {
    HLITE: _with_hlite,
    NUMPY: _with_numpy,
    XLA: _with_xla,
    TENSORFLOW: _with_tensorflow,
    PYTORCH: _with_pytorch,
}


@cache
def _follows_its_logits(engine: Engine) -> bool:
    """Whether the chi-square of many samples is within five deviations of its mean."""
    classes, count = 5000, 400_000
    logits = np.random.default_rng(1).uniform(1000, 1002, (2, classes)).astype(np.float32)
    weights = np.exp(logits.astype(np.float64) - 1000)
    expected = count * weights / weights.sum(1, keepdims=True)
    seen = [
        np.bincount(x, minlength=classes) for x in np.asarray(SAMPLERS[engine](logits, count)())
    ]
    chi_squares = ((seen - expected) ** 2 / expected).sum(1)
    return bool((abs(chi_squares - classes) < 5 * (2 * classes) ** 0.5).all())


class Sampling(Race):
    name = "sampling"
    subject = "sizes of sampling"
    method = """\
[`hlite.multinomial`](sampling.md) on f32 logits. A case is named batch x classes x samples. Each
engine must also pass a chi-square test."""
    sources = ()
    rivals = ((NUMPY, XLA, TENSORFLOW, PYTORCH),)
    in_readme = False

    def cases(self) -> list[str]:
        return ["x".join(map(str, shape)) for shape in SHAPES]

    def time(self, engine: Engine, case: str, folder: Path) -> Timing:
        batch, classes, count = map(int, case.split("x"))
        draw = SAMPLERS[engine](
            np.random.default_rng(0).random((batch, classes), np.float32), count
        )
        return Timing([np.asarray(draw())], steady_seconds(draw, 0.3))

    def check(self, engine: Engine, case: str, folder: Path, result: list[np.ndarray]) -> None:
        if not _follows_its_logits(engine):
            raise WrongResult("the samples do not follow the logits")
