"""Loads the CUDA executor, tells it where NVIDIA's libraries are, and compiles through a cache."""

import contextlib
import hashlib
import importlib.util
import os
from functools import cache
from pathlib import Path
from typing import Any

from hlite.support.errors import ArgumentError, UnsupportedError
from hlite.support.files import replacing
from hlite.support.process import import_extension

# Every op rounds to its own type, so a multiply and an add must not contract.
COMPILER_OPTIONS = ("--std=c++17", "--fmad=false")

MOST_CACHE_BYTES = 1 << 30
_DIGEST_BYTES = hashlib.sha256().digest_size


def library_folders() -> list[str]:
    """Searched before the system's: `HLITE_CUDA_LIBRARIES`, NVIDIA's wheels, then a toolkit."""
    chosen = os.environ.get("HLITE_CUDA_LIBRARIES", "").split(os.pathsep)
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or []
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return [*filter(None, chosen), *(f"{root}/cu13/lib" for root in roots), f"{toolkit}/lib64"]


@cache
def executor() -> Any:
    try:
        module = import_extension("hlite._cuda.executor")
    except ModuleNotFoundError:
        raise UnsupportedError(
            "this build of hlite has no CUDA executor",
            fix="on Linux, run pip install '.[cuda]' in a clone, without setting HLITE_CUDA=OFF",
        ) from None
    module.set_library_folders(library_folders())
    return module


def device() -> Any:
    """The GPU: its `name`, `architecture`, `memory_bytes` and hlite's `stream`."""
    return executor().device()


def compile_cubin(source: str, architecture: int) -> bytes:
    options = [f"--gpu-architecture=sm_{architecture}", *COMPILER_OPTIONS]
    key = hashlib.sha256(repr((executor().compiler_version(), options, source)).encode())
    folder = _cache_folder()
    if folder is None:
        return executor().compile(source, options)
    path = folder / f"{key.hexdigest()}.kernels"
    cubin = _read_entry(path)
    if cubin is None:
        cubin = executor().compile(source, options)
        # A cache that cannot be written only costs time.
        with contextlib.suppress(OSError, ArgumentError):
            _write_entry(path, cubin)
            _trim(folder)
    return cubin


def _cache_folder() -> Path | None:
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("HLITE_CUDA_CACHE", f"{user}/hlite/cuda")
    return Path(folder) if folder else None


def _read_entry(path: Path) -> bytes | None:
    """An entry starts with a digest of the rest, since the driver trusts what it is given."""
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    digest, cubin = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    return cubin if hashlib.sha256(cubin).digest() == digest else None


def _write_entry(path: Path, cubin: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(str(path)) as file:
        file.write(hashlib.sha256(cubin).digest() + cubin)


def _trim(folder: Path) -> None:
    """Removes the oldest entries past the limit."""
    entries = [(path.stat(), path) for path in folder.glob("*.kernels")]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > MOST_CACHE_BYTES:
            path.unlink()
