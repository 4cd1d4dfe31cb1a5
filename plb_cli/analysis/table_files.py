"""The files of a table for a reader: LaTeX with booktabs, or Markdown."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from plb_cli.analysis import latex
from plb_cli.analysis.tables import Math, Report, alignment

OF_FITS = "Slopes from plb fit-rate."
OF_COMPARISON = "A comparison from plb compare."
OF_RATES = "Rates from plb compare."
OF_CLAIMS = "Claims from plb verify."
"""What a file says of itself in its first line. Only a file that says the same is replaced."""


def _markdown_cell(cell: str) -> str:
    if isinstance(cell, Math):
        return cell.replace("-", "−")
    return re.sub(r"[\\`*_\[\]<>|$~&]", r"\\\g<0>", cell)


def _markdown(report: Report) -> str:
    cells = {_markdown_cell(heading): list(map(_markdown_cell, column)) for heading, column in report.columns.items()}
    text = tabulate(cells, "keys", "pipe", disable_numparse=True, colalign=alignment(report.columns))
    return "\n\n".join([text, *map(_markdown_cell, [*report.footnotes, *report.caption])]) + "\n"


class Format(NamedTuple):
    """A kind of file."""

    comment: str
    """Its first line, with a place for what the file is."""
    body: Callable[[Report], str]

    def opening(self, what: str) -> str:
        """How such a file starts."""
        return self.comment.format(what)

    def write(self, what: str, report: Report) -> str:
        """The whole file."""
        return self.opening(what) + self.body(report)


FORMATS = {
    ".tex": Format("% {} Needs \\usepackage{{booktabs}}.\n", latex.table),
    ".md": Format("<!-- {} -->\n\n", _markdown),
}
"""By a file's suffix."""


def format_of(path: Path | None) -> Format | None:
    """The format that a file's name asks for, if it is one for a reader."""
    return FORMATS.get(path.suffix.lower()) if path else None
