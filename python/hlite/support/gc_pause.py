"""Keeps Python's cycle collector out of reading and compiling."""

import gc
import os
import threading

_pausing_threads: set[int] = set()


class gc_paused:
    """Both make many objects and no cycles; full collections would make them superlinear.

    Only a thread that finds the collector on turns it off, so no overlap of pauses leaves it off.
    """

    __slots__ = ("_has_paused",)

    def __enter__(self) -> None:
        self._has_paused = gc.isenabled()
        if self._has_paused:
            _pausing_threads.add(threading.get_ident())
            gc.disable()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._has_paused:
            gc.enable()
            _pausing_threads.discard(threading.get_ident())


def _resume_in_child() -> None:
    """The thread that would have ended the pause may not exist here."""
    if _pausing_threads:
        _pausing_threads.clear()
        gc.enable()


os.register_at_fork(after_in_child=_resume_in_child)
