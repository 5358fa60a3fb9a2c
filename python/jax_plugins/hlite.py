"""JAX imports this whenever it starts, so it imports nothing of hlite unless hlite is asked for."""

import os
from typing import NoReturn

import jax


def initialize() -> None:
    # A script may choose "cpu" for itself, and still be started with JAX_PLATFORMS=hlite.
    asked = f"{jax.config.jax_platforms},{os.environ.get('JAX_PLATFORMS')}"
    if "hlite" not in asked.split(","):
        return
    try:
        from hlite.jax.backend import register

        register()
    except Exception as error:  # JAX would only log it, and might then go on with XLA.
        _refuse_to_start(error)


def _refuse_to_start(error: Exception) -> None:
    from jax.extend.backend import register_backend_factory

    def refuse() -> NoReturn:
        raise error

    for name in "hlite", "cpu":
        register_backend_factory(name, refuse, fail_quietly=False)
