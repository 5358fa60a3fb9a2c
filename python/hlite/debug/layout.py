"""A report is lines and tables. The command, `print` and a notebook all show the same one."""

import html
from collections.abc import Sequence
from itertools import groupby

from hlite.support.terminal import printable_line


class Table:
    """A column whose title starts with `>` is aligned right, and an empty one is left out."""

    def __init__(self, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        used = [index for index in range(len(columns)) if any(row[index] for row in rows)]
        self.titles = [columns[index].removeprefix(">") for index in used]
        self.is_right = [columns[index].startswith(">") for index in used]
        self.cells = [[printable_line(row[index]) for index in used] for row in rows]
        self.widths = [max(map(len, column)) for column in zip(self.titles, *self.cells)]

    def __str__(self) -> str:
        return "\n".join(map(self._line, [self.titles, *self.cells]))

    def _line(self, row: Sequence[str]) -> str:
        aligned = zip(row, self.widths, self.is_right)
        return "  ".join(x.rjust(n) if right else x.ljust(n) for x, n, right in aligned).rstrip()

    def html(self) -> str:
        rows = [self._html_row("th", self.titles), *[self._html_row("td", x) for x in self.cells]]
        return f'<table style="font-family: monospace">{"".join(rows)}</table>'

    def _html_row(self, tag: str, row: Sequence[str]) -> str:
        cells = (
            f'<{tag} style="white-space: pre; text-align: {"right" if right else "left"}">'
            f"{_escaped(text)}</{tag}>"
            for text, right in zip(row, self.is_right)
        )
        return f"<tr>{''.join(cells)}</tr>"


Report = list[str | Table]


def as_text(part: str | Table) -> str:
    return printable_line(part) if isinstance(part, str) else str(part)


class Reported:
    """A tool's result, which shows as its report."""

    def report(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(as_text, self.report()))

    def _repr_html_(self) -> str:
        pieces = []
        for is_text, parts in groupby(self.report(), lambda part: isinstance(part, str)):
            if not is_text:
                pieces += [part.html() for part in parts if isinstance(part, Table)]
            elif text := "\n".join(map(as_text, parts)).strip("\n"):
                pieces.append(f"<pre>{_escaped(text)}</pre>")
        return "".join(pieces)


def _escaped(text: str) -> str:
    """A notebook would read what stands between two dollar signs as a formula."""
    return html.escape(text).replace("$", "<span>$</span>")


def number(value: complex | None) -> str:
    if value is None:
        return ""
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def duration(seconds: float) -> str:
    for unit, size in ("s", 1.0), ("ms", 1e-3), ("us", 1e-6):
        if seconds >= size:
            return f"{seconds / size:.{2 if seconds < 100 * size else 0}f} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
