"""Turns standings into Markdown, and puts that between the marks in the README and the manual."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.race import HLITE, Engine
from harness.results import Comparison, Standing


def format_ratio(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 2 else 2}f}x"


def format_seconds(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    value = seconds * scale
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> str:
    rule = ["---" if index < text_columns else "---:" for index in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def conditions(standings: Sequence[Standing]) -> str:
    machines = dict.fromkeys(
        f"{each.machine} with {figure.setup['isa'].upper()}"
        for each in standings
        for figure in each.figures[HLITE].values()
    )
    runs = {
        x.runs for each in standings for engine in each.figures.values() for x in engine.values()
    }
    count = f"{min(runs)} to {max(runs)}" if len(runs) > 1 else f"{max(runs)}"
    times = "from one run" if runs == {1} else f"the median of {count} runs"
    return f"On {' and '.join(machines)}. Each time is {times}."


def _spread(comparison: Comparison) -> list[str]:
    figures = comparison.mean, comparison.median, comparison.ratios[comparison.worst]
    return [format_ratio(each) for each in figures]


def headlines(standings: Sequence[Standing]) -> str:
    """The README's table."""
    standings = [each for each in standings if each.race.in_readme]
    rows = []

    def add(work: str, comparisons: list[Comparison]) -> None:
        for index, each in enumerate(comparisons):
            mean, *others = _spread(each)
            rows.append(
                ["" if index else work, each.rival, mean if index else f"**{mean}**", *others]
            )

    for each in standings:
        link = f"docs/performance.md#{each.race.name}"
        add(f"[{len(each.cases)} {each.race.subject}]({link})", each.comparisons())
        if each.race.name == "core":
            add("Compiling those", each.comparisons("start"))
    header = "Work", "hlite's speed beside", "Mean", "Median", "Worst"
    return f"{table(header, rows, 2)}\n\n{conditions(standings)} Means are geometric."


def summary(standing: Standing) -> str:
    kinds = {"run": "Run"} | ({"start": standing.race.start} if standing.race.start else {})
    rows = [
        [title, x.rival, *_spread(x), f"`{x.worst}`", f"{len(x.slower)} of {len(x.ratios)}"]
        for kind, title in kinds.items()
        for x in standing.comparisons(kind)
    ]
    return table(("Time to", "Beside", "Mean", "Median", "Worst", "Which is", "Slower"), rows, 2)


def details(standing: Standing) -> str:
    """Each case's times, with each rival's ratio after its own."""

    def times(engine: Engine) -> tuple[str, dict[str, str]]:
        figures = standing.figures[engine].items()
        return standing.label(engine), {case: format_seconds(x.run) for case, x in figures}

    def ratios(title: str, comparison: Comparison) -> tuple[str, dict[str, str]]:
        return title, {case: format_ratio(x) for case, x in comparison.ratios.items()}

    start, columns = standing.race.start, [times(HLITE)]
    for index, comparison in enumerate(standing.comparisons()):
        columns += [*map(times, comparison.engines), ratios("Ratio", comparison)]
        if start and index == 0:
            own = standing.figures[HLITE].items()
            cells = {case: format_seconds(x.start) for case, x in own if x.start is not None}
            columns.append((f"{start} time", cells))
            columns.append(ratios(f"{start} ratio", standing.comparisons("start")[0]))
    rows = [
        [f"`{case}`", *(cells.get(case, "-") for _, cells in columns)] for case in standing.cases
    ]
    return table(["Case", *(title for title, _ in columns)], rows, 1)


def section(standing: Standing) -> str:
    race = standing.race
    parts = [
        f"## {race.name.capitalize()}",
        f"{race.method}\n{conditions([standing])}",
        summary(standing),
        f"<details><summary>All {len(standing.cases)} {race.subject}</summary>",
        details(standing),
        "</details>",
    ]
    return "\n\n".join(parts)


def write_between_marks(page: Path, text: str) -> None:
    marked = r"(?s)(<!-- scripts/benchmark writes from here -->\n).*(\n\n<!-- to here -->)"
    new, count = re.subn(marked, lambda marks: marks[1] + text + marks[2], page.read_text("utf-8"))
    if not count:
        raise ValueError(f"{page} has lost the marks between which its figures go")
    page.write_text(new, "utf-8")


def write_pages(standings: Sequence[Standing], root: Path) -> None:
    write_between_marks(root / "docs/performance.md", "\n\n".join(map(section, standings)))
    if any(each.race.in_readme for each in standings):
        write_between_marks(root / "README.md", headlines(standings))
