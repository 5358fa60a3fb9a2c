"""The README's chart: a row for each race, and a dot for each of its cases."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill

from matplotlib import rc_context
from matplotlib.figure import Figure

from harness.report import format_ratio
from harness.results import Standing

FASTER, SLOWER, FAINT = "#2a6fb0", "#c8553d", "#666666"


def draw(standings: Sequence[Standing], path: Path) -> None:
    figure = Figure(figsize=(9, 0.8 + 0.75 * len(standings)), layout="constrained")
    axes = figure.subplots()
    for row, standing in enumerate(standings):
        comparison = standing.comparisons()[0]
        ratios = sorted(comparison.ratios.values())
        heights = [row + 0.08 * (2 * index % 5 - 2) for index in range(len(ratios))]
        colours = [FASTER if ratio >= 1 else SLOWER for ratio in ratios]
        axes.scatter(ratios, heights, s=22, c=colours, alpha=0.75, linewidths=0, zorder=2)
        axes.vlines(comparison.median, row - 0.24, row + 0.24, color="black", linewidth=2, zorder=3)
        axes.text(
            comparison.median, row - 0.27, f" median {format_ratio(comparison.median)}", size=8
        )
        margin = {"ha": "right", "transform": axes.get_yaxis_transform()}
        work = f"{len(standing.cases)} {standing.race.subject}"
        axes.text(-0.01, row - 0.05, work, size=9, **margin)
        axes.text(
            -0.01, row + 0.03, fill(comparison.rival, 40), size=8, color=FAINT, va="top", **margin
        )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", yticks=[], ylim=(len(standings) - 0.5, -0.6))
    low, high = axes.get_xlim()
    ticks = [step * 10.0**power for power in range(-2, 4) for step in (1, 2, 5)]
    ticks = [tick for tick in ticks if low <= tick <= high]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks], size=9)
    axes.minorticks_off()
    axes.set_xlabel("The peer's time over hlite's. Right of the line, hlite is faster.", size=9)
    axes.grid(axis="x", color="#e5e5e5")
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "hlite"}):
        figure.savefig(path, metadata={"Date": None})
