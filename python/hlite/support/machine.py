"""The memory that this process may use: the machine's, its container's, and its own limits."""

import resource
from functools import cache
from typing import NamedTuple

from hlite.support.errors import LimitError
from hlite.support.process import import_extension

_ALWAYS_FITS = 1 << 20  # Python itself takes more.


class MemoryLimit(NamedTuple):
    """`owner` has `size` bytes, and `swap` more. The line `usage_key` tells how many are in use."""

    size: int
    owner: str
    swap: int = 0
    usage_file: bytes = b""
    usage_key: str = ""


@cache
def memory_limits(root: bytes = b"") -> list[MemoryLimit]:
    """The machine's memory, and each smaller limit of a control group that holds this process."""
    return list(map(MemoryLimit._make, import_extension("hlite._cpu.core").memory_limits(root)))


def check_memory(needed: int, subject: str) -> None:
    """Refuses what could not fit even if nothing else were in memory."""
    if needed < _ALWAYS_FITS:
        return
    limits = list(memory_limits())
    for kind, flag in (resource.RLIMIT_AS, "-v"), (resource.RLIMIT_DATA, "-d"):
        if (size := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            limits.append(MemoryLimit(size, f"this process (ulimit {flag})"))
    if needed > (least := min(limits)).size:
        raise LimitError(
            f"{subject} needs {format_bytes(needed)} of memory; "
            f"{least.owner} has {format_bytes(least.size)}"
        )


def format_bytes(size: int) -> str:
    for unit, scale in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size} B"
