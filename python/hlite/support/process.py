"""State of the whole interpreter, handled so that other threads, forks and exit do no harm."""

import atexit
import importlib
import os
import threading
from types import ModuleType

from hlite.support.errors import UnsupportedError


def fork_safe_lock() -> threading.RLock:
    """A lock that a fork waits for, so that no child inherits it held. It is never freed."""
    lock = threading.RLock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock


_importing = fork_safe_lock()


@atexit.register
def _await_import() -> None:
    with _importing:
        pass


def import_extension(name: str) -> ModuleType:
    """Imports one of our C++ modules. Exit waits for that, since it would abort one half done."""
    with _importing:
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError:
            raise
        except ImportError as error:
            raise UnsupportedError(
                f"a library that hlite needs is missing or too old: {error}",
                fix="install the C++ runtime (libstdc++6 on Debian, libstdc++ on Fedora, libstdcxx "
                "in conda), no older than the compiler that built hlite; or build hlite here",
            ) from None
