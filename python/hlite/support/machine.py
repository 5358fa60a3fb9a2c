"""What this process may use of the machine: its container's processors and memory."""

import math
import os
import resource
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hlite.support.errors import LimitError

_ROOT = Path("/")
_ALWAYS_FITS = 1 << 20  # Python itself takes more.


class MemoryLimit(NamedTuple):
    """`owner` has `size` bytes, and `swap` more. The line `usage_key` tells how many are in use."""

    size: int
    owner: str
    swap: int = 0
    usage_file: str = ""
    usage_key: str = ""


def quota_cores(root: Path = _ROOT) -> list[int]:
    """The CPU quota of this process's control group and of each one above it, in whole cores."""
    quotas = []
    for group in _control_groups(root, "cpu"):
        version_1 = f"{_read(group / 'cpu.cfs_quota_us')} {_read(group / 'cpu.cfs_period_us')}"
        match (_read(group / "cpu.max") or version_1).split():
            case [quota, period] if quota.isdecimal():
                quotas.append(math.ceil(int(quota) / int(period)))
    return quotas


@cache
def memory_limits(root: Path = _ROOT) -> list[MemoryLimit]:
    """The machine's memory, and each smaller limit of a control group that holds this process."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    table = root / "proc/meminfo"
    swap = int((_read(table).partition("SwapTotal:")[2] or "0").split()[0]) << 10
    limits = [MemoryLimit(installed, "this machine", swap, str(table), "AnonPages:")]
    for group in _control_groups(root, "memory"):
        if (size := _number(group / "memory.max")) < installed:
            key, own_swap = "anon", _number(group / "memory.swap.max")
        elif (size := _number(group / "memory.limit_in_bytes")) < installed:
            key, own_swap = "total_rss", _number(group / "memory.memsw.limit_in_bytes") - size
        else:
            continue
        usage = str(group / "memory.stat")
        limits.append(
            MemoryLimit(int(size), "this container", int(min(swap, own_swap)), usage, key)
        )
    return limits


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


def _control_groups(root: Path, controller: str) -> list[Path]:
    """The folders of this process's groups and of those above them, in versions 1 and 2."""
    mount = root / "sys/fs/cgroup"
    groups = [mount / controller, mount]
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            relative = Path(path.lstrip("/"))
            groups += [mount / controllers / each for each in (relative, *relative.parents)]
    return list(dict.fromkeys(groups))


def _number(path: Path) -> float:
    """Infinite where the file sets no limit."""
    text = _read(path).strip()
    return int(text) if text.isdecimal() else math.inf


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
