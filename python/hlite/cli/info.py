"""Show the instruction set, threads and devices in use, or the flags for a C compiler."""

import os
import platform
from argparse import ArgumentParser, Namespace
from importlib import metadata

import numpy as np

from hlite.cuda.core import device
from hlite.support.core import active_isa, core, default_threads, supported_isas
from hlite.support.errors import Error


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--cflags", action="store_true", help="print the flags that find hlite.h")
    parser.add_argument("--libs", action="store_true", help="print the flags that link libhlite")


def run(options: Namespace) -> int:
    folder = os.path.dirname(os.path.abspath(core().__file__))
    if options.cflags or options.libs:
        flags = [f"-I{folder}/include"] * options.cflags
        flags += [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lhlite"] * options.libs
        print(*[flag.replace(" ", "\\ ") for flag in flags])
        return 0
    rows = {
        "hlite": version(),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "NumPy": np.__version__,
        "ISA": active_isa(),
        "threads": default_threads(),
        "devices": f"cpu{_gpu()}",
    }
    for name, value in rows.items():
        print(f"{name + ':':<9}{value}")
    if others := [isa for isa in supported_isas() if isa != active_isa()]:
        print(f"HLITE_ISA can also choose {', '.join(others)}")
    if os.path.exists(f"{folder}/quick"):
        print("This is a quick build, which runs slowly. For full speed, run: pip install .")
    return 0


def _gpu() -> str:
    try:
        gpu = device()
    except Error as error:
        return f" (no cuda: {error.message.splitlines()[0]})"
    return f", cuda ({gpu.name}, sm_{gpu.architecture}, {gpu.memory_bytes / 2**30:.0f} GiB)"


def version() -> str:
    try:
        return metadata.version("hlite")
    except metadata.PackageNotFoundError:
        return "(not installed)"
