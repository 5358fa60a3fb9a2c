"""The process in which one engine works, so that no engine's idle threads slow another.

It reads a job as JSON from its argument, and writes the answer to the file that the job names.
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from harness.race import HLITE, Engine, Race
from races import RACES


def prepare(race: Race, folder: Path, wanted: list[str]) -> dict[str, Any]:
    cases = race.cases()
    for case in cases:
        done = folder / case / "prepared"
        if (not wanted or case in wanted) and not done.exists():
            done.parent.mkdir(parents=True, exist_ok=True)
            race.prepare(case, done.parent)
            done.touch()
    return {"cases": cases}


def describe(engine: Engine) -> dict[str, str]:
    if engine.package:
        return {"version": import_module(engine.package).__version__.partition("-")[0]}
    if engine != HLITE:
        return {}
    from hlite._cpu.saved import build_key

    from hlite.support.core import active_isa

    return {"build": build_key(), "isa": active_isa()}


def time(race: Race, engine: Engine, folder: Path, cases: list[str]) -> dict[str, Any]:
    times, failures = {}, {}
    for case in cases:
        try:
            timing = race.time(engine, case, folder / case)
            race.check(engine, case, folder / case, timing.result)
            times[case] = {"run": timing.run, "start": timing.start}
            del timing
        except ModuleNotFoundError:
            raise
        except Exception as error:
            failures[case] = f"{type(error).__name__}: {error}"[:300]
    return {"engine": describe(engine), "times": times, "failures": failures}


def main() -> None:
    job = json.loads(sys.argv[1])
    race, folder = RACES[job["race"]], Path(job["folder"])
    engines = {engine.name: engine for engine in (HLITE, *race.peers)}
    try:
        if job["engine"] is None:
            answer = prepare(race, folder, job["cases"])
        else:
            answer = time(race, engines[job["engine"]], folder, job["cases"])
    except ModuleNotFoundError as error:
        answer = {"missing": error.name}
    Path(job["answer"]).write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
