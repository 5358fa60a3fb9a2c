"""The times of every run so far, one JSON file each, and the figures that they add up to."""

import json
import statistics
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from harness.race import HLITE, Engine, Race

RUNS_THAT_COUNT = 3


@dataclass(frozen=True)
class Run:
    """One engine's turn at some of a race's cases."""

    race: str
    cases_in_race: int
    engine: str
    setup: dict[str, str]  # The machine, and a peer's version or hlite's build and ISA.
    times: dict[str, dict[str, float | None]]
    failures: dict[str, str]


def keep(run: Run, folder: Path) -> None:
    path = folder / "results" / f"{run.race}-{time.time_ns()}-{run.engine}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(asdict(run), indent=1))


@dataclass(frozen=True)
class Figure:
    """The medians of one engine's latest runs of one case, in seconds."""

    run: float
    start: float | None
    runs: int
    setup: dict[str, str]


def _figures(runs: list[Run]) -> dict[str, Figure]:
    """A failure, or a run with another setup, puts a case's earlier times out of date."""
    latest: dict[str, list[Run]] = {}
    for run in runs:
        for case in run.failures:
            latest[case] = []
        for case in run.times:
            alike = [each for each in latest.get(case, []) if each.setup == run.setup]
            latest[case] = [*alike, run][-RUNS_THAT_COUNT:]

    def median(case: str, kind: str) -> float | None:
        times = [each.times[case][kind] for each in latest[case]]
        return None if None in times else statistics.median(times)

    return {
        case: Figure(median(case, "run"), median(case, "start"), len(counted), counted[0].setup)
        for case, counted in latest.items()
        if counted
    }


@dataclass(frozen=True)
class Comparison:
    """For each case, a rival's time over hlite's."""

    rival: str
    engines: list[Engine]
    ratios: dict[str, float]

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(self.ratios.values())

    @property
    def median(self) -> float:
        return statistics.median(self.ratios.values())

    @property
    def worst(self) -> str:
        return min(self.ratios, key=self.ratios.__getitem__)

    @property
    def slower(self) -> list[str]:
        return [case for case, ratio in self.ratios.items() if ratio < 1]


class Standing:
    """What the kept runs say about one race, on the machine of hlite's latest."""

    def __init__(self, race: Race, folder: Path) -> None:
        paths = sorted(folder.glob(f"results/{race.name}-*.json"))
        runs = [Run(**json.loads(path.read_text())) for path in paths]
        ours = [run for run in runs if run.engine == HLITE.name]
        self.race = race
        self.machine = ours[-1].setup["machine"] if ours else None
        runs = [run for run in runs if run.setup["machine"] == self.machine]
        self.figures = {
            engine: figures
            for engine in (HLITE, *race.peers)
            if (figures := _figures([run for run in runs if run.engine == engine.name]))
        }
        self.cases = list(self.figures.get(HLITE, ()))
        self._cases_in_race = ours[-1].cases_in_race if ours else 0

    @property
    def is_whole(self) -> bool:
        """Whether hlite got every case right, and some peer ran too."""
        return len(self.cases) == self._cases_in_race and bool(self.comparisons())

    def label(self, engine: Engine) -> str:
        if not engine.package:
            return engine.label
        versions = dict.fromkeys(
            figure.setup["version"] for figure in self.figures[engine].values()
        )
        return f"{engine.label} {'/'.join(versions)}"

    def comparisons(self, kind: str = "run") -> list[Comparison]:
        found = []
        for rival in self.race.rivals:
            present, ratios = [engine for engine in rival if engine in self.figures], {}
            for case in self.cases:
                theirs = [self.figures[x][case] for x in present if case in self.figures[x]]
                if theirs:
                    fastest = min(getattr(figure, kind) for figure in theirs)
                    ratios[case] = fastest / getattr(self.figures[HLITE][case], kind)
            if ratios:
                name = _name_rival([self.label(engine) for engine in present])
                if len(ratios) < len(self.cases):
                    name += f", on {len(ratios)} of them"
                found.append(Comparison(name, present, ratios))
        return found


def _name_rival(labels: list[str]) -> str:
    *others, last = labels
    best = "faster" if len(labels) == 2 else "fastest"
    return f"The {best} of {', '.join(others)} and {last}" if others else last
