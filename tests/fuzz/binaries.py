"""Changed bytecode and serialized exports."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

WRITER = Path(__file__).resolve().parents[1] / "helpers" / "serializing.py"


def binary_seeds():
    """jaxlib writes them, in a process that has neither a sanitizer nor a limit on memory."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, WRITER, folder], env=os.environ | {"LD_PRELOAD": ""}, check=True
        )
        return [path.read_bytes() for path in sorted(Path(folder).iterdir())]


def make_binary_case(choose, seeds):
    """Most changes keep the length, since any other is soon noticed."""
    data = bytearray(choose.choice(seeds))
    for _ in range(choose.choice([1, 1, 1, 2, 3, 8])):
        at, other = (choose.randrange(len(data) or 1) for _ in range(2))
        old = data[at] if data else 0
        near = [old + 2, old - 2, old + 4, old ^ 1 << choose.randrange(8), 0, 1, 3, 255]
        match choose.randrange(12):
            case 0:
                del data[at : at + choose.choice([1, 2, 8, len(data)])]
            case 1:
                data[at:at] = data[other : other + choose.randint(1, 9)]
            case 2:
                piece = choose.choice([data[other : other + 4], b"\0" + b"\xff" * 8, b"\xff" * 4])
                data[at : at + len(piece)] = piece
            case _:
                data[at : at + 1] = [choose.choice([*near, choose.randrange(256)]) % 256]
    return bytes(data)
