"""JAX traces and lowers, and hlite runs."""

from importlib.util import find_spec

from hlite.support.errors import UnsupportedError

if find_spec("jax") is None:
    raise UnsupportedError("hlite.jax needs JAX", fix="pip install jax")

from hlite.jax.versions import serving_this_jax

with serving_this_jax():
    from hlite.jax.backend import install
    from hlite.jax.exporting import export, partition
    from hlite.jax.jitting import jit

__all__ = ["export", "install", "jit", "partition"]
