"""Tables as text for a reader: LaTeX with booktabs, Markdown, or plain."""

import math
import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pylatexenc.latexencode import unicode_to_latex
from tabulate import tabulate

OF_FITS, OF_COMPARISON, OF_CLAIMS = (
    "Slopes from plb fit-rate.",
    "A comparison from plb compare.",
    "Claims from plb verify.",
)
"""What a file says of itself in its first line. Only a file that says the same is replaced."""

LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


class Math(str):
    """A cell that is a number, such as `(1.2 ± 0.1)e-5`, or a symbol. Every other cell is text, and stays text."""


Columns = dict[str, list[str]]
"""The cells under each heading."""


def columns(lines: Sequence[dict[str, str]]) -> Columns:
    """The columns that have anything to show."""
    whole = {heading: [line[heading] for line in lines] for heading in lines[0]}
    return {heading: cells for heading, cells in whole.items() if any(cells)}


def decimals(half_width: float) -> int:
    """The decimals that give an interval's half-width two significant digits, from 1 to 6. Three without one."""
    if math.isnan(half_width):
        return 3
    return 6 if half_width == 0 else min(max(1 - math.floor(math.log10(half_width)), 1), 6)


def with_margin(value: float, margin: float = math.nan) -> Math:
    """Three digits, and the half-width of an interval if there is one."""
    if not math.isfinite(value):
        return Math("")
    exponent = math.floor(math.log10(abs(value))) if value else 0
    is_plain = -2 <= exponent < 4
    unit, digits = (1, max(2 - exponent, 0)) if is_plain else (10.0**exponent, 2)
    text = f"{value / unit:.{digits}f}"
    if margin > 1e-9 * abs(value):
        text = f"{text} ± {margin / unit:.{digits}f}"
        return Math(text if is_plain else f"({text})e{exponent}")
    return Math(text if is_plain else f"{text}e{exponent}")


def typed_number(text: str) -> str:
    """A value as a user typed it: a number if it is one, and otherwise text."""
    return Math(re.sub(r"e\+?(-?)0*", r"e\1", text)) if re.fullmatch(r"[\d.]+(e[+-]?\d+)?", text) else text


def _alignment(table: Columns) -> list[str]:
    return ["right" if any(isinstance(cell, Math) for cell in cells) else "left" for cells in table.values()]


def _latex_cell(cell: str) -> str:
    """pdflatex knows few letters beyond ASCII, so the others become commands."""
    if not isinstance(cell, Math):
        return unicode_to_latex(cell.translate(LATEX_ESCAPES), non_ascii_only=True, unknown_char_policy="unihex")
    formula = re.sub(r"e(-?\d+)", r"\\times10^{\1}", cell).replace("±", r"\pm").replace("α", r"\alpha")
    return formula and f"${formula}$"


def _markdown_cell(cell: str) -> str:
    return cell.replace("-", "−") if isinstance(cell, Math) else re.sub(r"[\\`*_\[\]<>|$~&]", r"\\\g<0>", cell)


def _latex(table: Columns, caption: Sequence[str]) -> str:
    """A `tabular` to `\\input`. The caption stands in comments, since it belongs to the user's float."""
    heading, *body = (" & ".join(map(_latex_cell, row)) + r" \\" for row in [table, *zip(*table.values(), strict=True)])
    alignment = "".join(side[0] for side in _alignment(table))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", heading, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*(f"% {line}" for line in caption), *lines, r"\end{tabular}", ""])


def _markdown(table: Columns, caption: Sequence[str]) -> str:
    cells = {_markdown_cell(heading): list(map(_markdown_cell, column)) for heading, column in table.items()}
    text = tabulate(cells, "keys", "pipe", disable_numparse=True, colalign=_alignment(table))
    return "\n\n".join([text, *map(_markdown_cell, caption)]) + "\n"


def as_text(table: Columns) -> str:
    """For the terminal."""
    return textwrap.indent(tabulate(table, "keys", "plain", disable_numparse=True, colalign=_alignment(table)), "  ")


class Format(NamedTuple):
    """A kind of file."""

    comment: str
    """Its first line, with a place for what the file is."""
    body: Callable[[Columns, Sequence[str]], str]

    def opening(self, what: str) -> str:
        """How such a file starts."""
        return self.comment.format(what)

    def write(self, what: str, table: Columns, caption: Sequence[str] = ()) -> str:
        """The whole file."""
        return self.opening(what) + self.body(table, caption)


FORMATS = {
    ".tex": Format("% {} Needs \\usepackage{{booktabs}}.\n", _latex),
    ".md": Format("<!-- {} -->\n\n", _markdown),
}
"""By a file's suffix."""


def format_of(path: Path | None) -> Format | None:
    """The format that a file's name asks for, if it is one for a reader."""
    return FORMATS.get(path.suffix.lower()) if path else None
