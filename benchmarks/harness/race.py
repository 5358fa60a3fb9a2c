"""What a race is: some cases, the engines that run them, and how it is reported."""

import pickle
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.timing import Timing, agrees


@dataclass(frozen=True)
class Engine:
    name: str
    label: str
    package: str | None = None  # The one whose version is reported.


HLITE = Engine("hlite", "hlite")
XLA = Engine("xla", "XLA:CPU", "jaxlib")
NEWEST_XLA = Engine("newest-xla", "XLA:CPU", "jaxlib")  # It has an interpreter of its own.
NUMPY = Engine("numpy", "NumPy", "numpy")


class WrongResult(Exception):
    pass


class Race(ABC):
    """A case has a folder, which keeps what `prepare` made and a peer's result between runs."""

    name: str
    subject: str  # What the cases are, to follow their number.
    method: str  # A paragraph for docs/performance.md.
    sources: tuple[str, ...]  # The modules of `workloads` that the cases are made from.
    rivals: tuple[tuple[Engine, ...], ...]  # Each is one comparison, with its fastest member.
    start: str | None = None  # What `Timing.start` measures.
    process_per_case = False
    in_readme = True

    @property
    def peers(self) -> list[Engine]:
        return [engine for rival in self.rivals for engine in rival]

    @abstractmethod
    def cases(self) -> list[str]: ...

    def prepare(self, case: str, folder: Path) -> None:  # noqa: B027
        """Does once whatever is not to be timed."""

    @abstractmethod
    def time(self, engine: Engine, case: str, folder: Path) -> Timing: ...

    def check(self, engine: Engine, case: str, folder: Path, result: list[np.ndarray]) -> None:
        """Raises `WrongResult`. The first peer to run a case says what its result must be."""
        path = folder / "expected.pickle"
        if not path.exists():
            if engine == HLITE:
                raise WrongResult("no peer has run this yet, so there is nothing to check it by")
            return write_pickle(path, (engine.label, result))
        author, expected = read_pickle(path)
        pairs = zip(result, expected)
        if len(result) != len(expected) or not all(self.agrees(case, folder, *x) for x in pairs):
            raise WrongResult(f"the result differs from {author}'s")

    def agrees(self, case: str, folder: Path, got: np.ndarray, wanted: np.ndarray) -> bool:
        return agrees(got, wanted, 2e-3)


def read_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def write_pickle(path: Path, value: Any) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        pickle.dump(value, file)
    partial.replace(path)
