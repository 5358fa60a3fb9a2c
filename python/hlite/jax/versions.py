"""The releases of JAX that hlite serves. It uses parts of JAX that have no public name."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax

from hlite.support.errors import UnsupportedError

OLDEST = "0.10.2"
NEWEST_TESTED = "0.12.2"


@contextmanager
def serving_this_jax() -> Iterator[None]:
    """Refuses a JAX that is too old, or that lacks what the code inside needs."""
    if jax.__version_info__ < tuple(map(int, OLDEST.split("."))):
        raise _refusal("it is too old")
    try:
        yield
    except (ImportError, AttributeError, TypeError, RuntimeError) as error:
        if isinstance(error, ImportError) and (error.name or "").startswith("hlite"):
            raise
        raise _refusal(str(error)) from error


def _refusal(reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"hlite serves JAX {OLDEST} to {NEWEST_TESTED}, but not this {jax.__version__}: {reason}",
        fix=f"pip install 'jax>={OLDEST},<={NEWEST_TESTED}', or look for a newer hlite",
    )
