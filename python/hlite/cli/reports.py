"""What the commands of `hlite.debug` share: options, progress, tables and JSON.

Everything from a module goes to Rich as `Text`, so that none of it is read as markup.
"""

import json
import math
import shutil
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

from hlite.cli import inputs
from hlite.cli.streams import for_styled_text
from hlite.debug.comparing import ATOL, RTOL, ResultDifference
from hlite.debug.layout import Report, Table, as_text
from hlite.debug.numbers import Summary
from hlite.debug.sites import Site
from hlite.debug.walker import Options
from hlite.ir import Module
from hlite.support.terminal import printable_line


def add_options(parser: ArgumentParser) -> None:
    inputs.add_module_options(parser)
    inputs.add_argument_options(parser)
    inputs.add_run_options(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def add_tolerance_options(parser: ArgumentParser) -> None:
    parser.add_argument("--rtol", type=float, default=RTOL, help=f"relative (default: {RTOL})")
    parser.add_argument("--atol", type=float, default=ATOL, help=f"absolute (default: {ATOL})")


def add_top_option(parser: ArgumentParser, default: int) -> None:
    parser.add_argument(
        "--top", type=count, default=default, metavar="N", help=f"rows to show (default: {default})"
    )


def count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def load_program(options: Namespace) -> tuple[Module, list[Any]]:
    with redirect_stdout(sys.stderr):  # Notes are no part of a report.
        return inputs.load_program(options)


@contextmanager
def working(options: Namespace, task: str) -> Iterator[Options]:
    """The options for a tool. On a terminal, its progress shows until it is done."""
    settings: Any = inputs.run_settings(options)
    if not sys.stderr.isatty():
        yield settings
        return
    from rich.console import Console
    from rich.text import Text

    status = Console(file=for_styled_text(sys.stderr)).status(task, refresh_per_second=4)
    try:
        with suppress(RuntimeError):  # Its thread did not start, which the work can do without.
            status.start()
        yield settings | {
            "progress": lambda news: status.update(Text(printable_line(f"{task}: {news}")))
        }
    finally:
        status.stop()


def show(report: Report) -> None:
    """No cell is ever cut: a table that is piped, or wider than the terminal, is plain lines."""
    for part in report:
        if isinstance(part, Table) and sys.stdout.isatty() and _fits_the_terminal(part):
            _draw(part)
        else:
            print(as_text(part))


def _fits_the_terminal(table: Table) -> bool:
    return sum(table.widths) + 2 * (len(table.widths) - 1) <= shutil.get_terminal_size()[0]


def _draw(table: Table) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title, right in zip(table.titles, table.is_right):
        drawn.add_column(title, justify="right" if right else "left", overflow="fold")
    for row in table.cells:
        drawn.add_row(*map(Text, row))
    Console(file=for_styled_text(sys.stdout)).print(drawn)


def print_json(report: Any) -> None:
    """JSON has no NaN, infinity or complex number, so those are written as strings."""

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(strict, value))
        is_foreign = isinstance(value, complex) or (
            isinstance(value, float) and not math.isfinite(value)
        )
        return str(value) if is_foreign else value

    print(json.dumps(strict(report), indent=2))


def site_json(site: Site) -> dict[str, Any]:
    instruction = site.instruction
    return {
        "name": instruction.name,
        "opcode": instruction.opcode,
        "shape": str(instruction.shape),
        **site.source._asdict(),
        "stack": [frame._asdict() for frame in site.source.stack],
        "callers": [
            {"name": each.name, "opcode": each.opcode, "iteration": iteration}
            for each, iteration in site.callers
        ],
    }


def summary_json(summary: Summary) -> dict[str, Any]:
    return dict(vars(summary))


def result_json(result: ResultDifference) -> dict[str, Any]:
    return result._asdict() | {"shape": str(result.shape)}
