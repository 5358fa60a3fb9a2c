"""Bytecode from jaxlib's own writer. As a script, it writes the fuzzer's seeds to a folder."""

import contextlib
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import mlir
from jaxlib import _jax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from stablehlo_texts import OPS, QUANTIZED, op_text

# The first of each of MLIR's encodings, and of the versions that changed common ops.
VERSIONS = [
    "0.9.0",
    "0.12.0",
    "0.14.0",
    "0.15.0",
    "1.1.0",
    "1.6.0",
    stablehlo.get_current_version(),
]
REFUSALS = ValueError, RuntimeError, ir.MLIRError  # Of an op that jaxlib, or a version, lacks.


def serialized(text, version=VERSIONS[-1]):
    """Only StableHLO's own writer knows quantized types, and only JAX's takes CHLO's ops."""
    if "!quant" in text:
        return stablehlo.serialize_portable_artifact_str(text, version)
    with mlir.make_ir_context():
        return _jax.mlir.serialize_portable_artifact(ir.Module.parse(text), version, True)


def exported(function, *arguments, platforms=None, **keywords):
    exporter = jax.export.export(jax.jit(function), platforms=platforms)
    return exporter(*arguments, **keywords).serialize()


@jax.jit
def busy_function(x, rows):
    """Has most kinds of attribute, and regions inside regions."""

    def step(total, row):
        total = jax.lax.cond(row[0] > 0, lambda: total + x[rows[0]], lambda: total - row)
        return total, total.argmax()

    total, places = jax.lax.scan(step, jnp.zeros(4), x)
    image = jax.lax.conv(x[None, None], jnp.ones((1, 1, 2, 2)), (1, 2), "SAME")
    return {
        "pooled": jax.lax.reduce_window(
            image, -np.inf, jax.lax.max, (1, 1, 2, 1), (1,) * 4, "VALID"
        ),
        "moved": (x.at[rows].add(x[rows[::-1]]), jnp.sort(x, 0), jnp.pad(places, (1, 2))),
        "masked": jnp.where(np.arange(12).reshape(3, 4) % 5 == 0, x, total) @ x.T,
        "largest": jax.lax.top_k(jax.lax.erf(x), 2),
        "solved": [jnp.linalg.solve(x @ x.T + 50 * jnp.eye(3), x), jnp.fft.rfft(x)],
    }


BUSY_ARGUMENTS = np.arange(-5, 7, dtype=np.float32).reshape(3, 4) / 4, np.array([2, 0], np.int32)


def seeds():
    for number, text in enumerate([QUANTIZED, *map(op_text, OPS)]):
        for version in VERSIONS[number % 4], VERSIONS[-1]:
            with contextlib.suppress(*REFUSALS):
                yield serialized(text, version)
    symbolic = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 2"), np.float32)
    for _ in range(10):
        yield exported(busy_function, *BUSY_ARGUMENTS)
        yield exported(lambda x, y: {"x": x["a"].sum(0) * y}, {"a": symbolic}, y=np.float32(2))
        yield exported(jnp.linalg.cholesky, np.eye(2, dtype="f"), platforms=["tpu", "cpu"])


if __name__ == "__main__":
    for number, data in enumerate(seeds()):
        Path(sys.argv[1], f"{number:03}").write_bytes(data)
