"""Runs a race: prepares its cases once, and then gives each engine its turn, round after round."""

import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.race import HLITE, NEWEST_XLA, Engine, Race
from harness.results import Run, keep

BENCHMARKS = Path(__file__).resolve().parents[1]


class Missing(Exception):
    """A package that an engine or a race needs is not installed."""


class Crash(Exception):
    pass


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return f"{cores()} cores of {model[1] if model else platform.machine()}"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@dataclass
class Runner:
    folder: Path
    newest_python: Path | None
    failures: list[str] = field(default_factory=list)  # hlite's. A peer's only cost it the case.

    def prepare(self, race: Race, wanted: list[str]) -> list[str]:
        """Returns the names of all the race's cases."""
        sources = [(BENCHMARKS / "workloads" / f"{x}.py").read_bytes() for x in race.sources]
        digest = hashlib.sha256(b"".join(sources)).hexdigest()
        stamp = self._cases_folder(race) / "sources.sha256"
        if stamp.exists() and stamp.read_text() != digest:
            shutil.rmtree(stamp.parent)
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.write_text(digest)
        return self._ask(race, None, wanted)["cases"]

    def run(
        self, race: Race, cases: list[str], total: int, engines: list[Engine], rounds: int
    ) -> None:
        batches = [[case] for case in cases] if race.process_per_case else [cases]
        engines = list(engines)
        for index in range(rounds):
            for batch in batches:
                for engine in list(engines):
                    subject = batch[0] if len(batch) == 1 else f"{len(batch)} cases"
                    print(
                        f"{race.name}, round {index + 1}: {subject} on {engine.name}",
                        end="",
                        flush=True,
                    )
                    try:
                        self._take_turn(race, engine, batch, total)
                    except Missing as error:
                        print(f" is skipped, since {error}")
                        engines.remove(engine)
                        if engine == HLITE:
                            self.failures.append(f"{race.name}: {error}")
                            return

    def _take_turn(self, race: Race, engine: Engine, cases: list[str], total: int) -> None:
        began = time.monotonic()
        try:
            answer = self._ask(race, engine, cases)
        except Crash as error:
            answer = {"engine": {}, "times": {}, "failures": dict.fromkeys(cases, str(error))}
        print(f", {time.monotonic() - began:.0f} s", flush=True)
        for case, reason in answer["failures"].items():
            print(f"  {case} FAILED: {reason}")
            if engine == HLITE:
                self.failures.append(f"{race.name}: {case}")
        setup = answer["engine"] | {"machine": describe_machine()}
        keep(
            Run(race.name, total, engine.name, setup, answer["times"], answer["failures"]),
            self.folder,
        )

    def _cases_folder(self, race: Race) -> Path:
        return self.folder / "cases" / race.name

    def _ask(self, race: Race, engine: Engine | None, cases: list[str]) -> dict[str, Any]:
        """Has a new process time the cases on an engine or, with none, prepare them."""
        python = self.newest_python if engine == NEWEST_XLA else sys.executable
        if python is None:
            raise Missing("no --newest-python was given")
        paths = [str(BENCHMARKS), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        environment["JAX_PLATFORMS"] = "hlite" if engine == HLITE else "cpu"
        environment["JAX_ENABLE_COMPILATION_CACHE"] = "false"
        with tempfile.NamedTemporaryFile() as file:
            job = {"race": race.name, "engine": engine and engine.name, "cases": cases}
            job |= {"folder": str(self._cases_folder(race)), "answer": file.name}
            command = [python, "-m", "harness.worker", json.dumps(job)]
            child = subprocess.run(command, env=environment, capture_output=True, text=True)
            if child.returncode:
                last_line = child.stderr.strip().rpartition("\n")[2]
                raise Crash(f"exit status {child.returncode}: {last_line}")
            answer = json.load(file)
        if "missing" in answer:
            raise Missing(f"{answer['missing']} is not installed")
        return answer
