"""Loads the C++ core, and finds the instruction set, threads and memory that it has."""

import os
from functools import cache
from typing import Any

from hlite.support.errors import LimitError
from hlite.support.machine import check_memory, format_bytes, memory_limits
from hlite.support.process import import_extension

_TOO_SMALL_TO_CHECK = 16 << 20


@cache
def core() -> Any:
    module = import_extension("hlite._cpu.core")
    module.set_memory_limits(memory_limits())
    return module


def supported_isas() -> list[str]:
    """The instruction sets that this machine runs and this build has, best first."""
    return core().supported_isas()


def active_isa() -> str:
    return core().active_isa()


@cache
def loop_names() -> frozenset[str]:
    return frozenset(core().loop_names())


@cache
def default_threads() -> int:
    """`OMP_NUM_THREADS`, or else the processors that affinity and container quotas allow."""
    return core().default_threads()


def usable_processors() -> set[int]:
    return set(core().usable_processors() or range(os.cpu_count() or 1))


def require_room(needed: int, subject: str) -> None:
    """Call before NumPy allocates much: a container kills the process that goes past its limit."""
    if needed < _TOO_SMALL_TO_CHECK:
        return
    check_memory(needed, subject)
    if not core().make_room(needed):
        raise LimitError(f"out of memory: {subject} needs {format_bytes(needed)} more")
