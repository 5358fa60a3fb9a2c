"""The text of each numbered case."""

import contextlib

import hlite
from mutations import mutate_module, mutate_text
from programs import Program
from rewritable import Rewritable
from stablehlo_texts import LOCATED, OPS, QUANTIZED, op_text

LONGEST_SEED = 12_000


def seed_texts(folders):
    """StableHLO from the reader's tests, and the short files in `folders`."""
    paths = sorted(path for folder in folders for path in folder.iterdir() if path.is_file())
    short = [path for path in paths if path.stat().st_size <= LONGEST_SEED]
    return [
        LOCATED,
        QUANTIZED,
        *map(op_text, OPS),
        *(path.read_text(errors="replace") for path in short),
    ]


def make_case(choose, seeds):
    kind = choose.choice(["program", "module", "text", "rewritable"])
    if kind == "rewritable":
        return str(Rewritable(choose).module())
    if kind == "program" or choose.chance(0.3):
        text = str(Program(choose).module())
    else:
        text = choose.choice(seeds)
    for _ in range(choose.choice([1, 1, 2, 3])):
        if kind == "text":
            text = mutate_text(choose, text, choose.choice(seeds))
        elif kind == "module":
            with contextlib.suppress(hlite.Error):
                text = str(mutate_module(choose, hlite.parse(text)))
    return text
