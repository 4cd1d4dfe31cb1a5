"""Tables as text for a reader: LaTeX with booktabs, or Markdown."""

import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from pylatexenc.latexencode import unicode_to_latex
from tabulate import tabulate

OF_FITS = "Slopes from plb fit-rate."
OF_COMPARISON = "A comparison from plb compare."
OF_RATES = "Rates from plb compare."
OF_CLAIMS = "Claims from plb verify."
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


class Report(NamedTuple):
    """A table, and the lines that say what it shows."""

    caption: list[str]
    columns: Columns
    footnotes: Sequence[str] = ()
    """The lines under the table, which explain single rows."""


class Interval(NamedTuple):
    """A number that is not negative, with the ends of its interval. What is not known is NaN."""

    value: float
    low: float
    high: float


def columns(lines: Sequence[dict[str, str]]) -> Columns:
    """The columns that have anything to show."""
    whole = {heading: [line[heading] for line in lines] for heading in lines[0]}
    return {heading: cells for heading, cells in whole.items() if any(cells)}


def decimals(half_width: float) -> int:
    """The decimals that give an interval's half-width two significant digits, from 1 to 6. Three without one."""
    if math.isnan(half_width):
        return 3
    if half_width == 0:
        return 6
    return min(max(1 - math.floor(math.log10(half_width)), 1), 6)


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


def intervals(column: Sequence[Interval], smallest_share: float = 1.0) -> list[Math]:
    """A column in one notation: plain if all of it is of moderate size, and otherwise with powers of ten.

    It has three digits, or as many as show each interval and a relative difference of `smallest_share`.
    """
    shares = [each.high / each.value - 1 for each in column if each.value > 0 and each.high > (1 + 1e-9) * each.value]
    digits = min(max(3, 1 + math.ceil(-math.log10(min([smallest_share, *shares])))), 7)
    is_plain = all(0.01 <= each.value < 1e4 for each in column if each.value > 0)
    return [_interval(each, digits, is_plain) for each in column]


def _interval(numbers: Interval, digits: int, is_plain: bool) -> Math:
    if not 0 < numbers.value < math.inf:
        return Math("0" if numbers.value == 0 else "")
    exponent = int(f"{numbers.value:.{digits - 1}e}".partition("e")[2])
    unit = 1 if is_plain else 10.0**exponent
    places = max(digits - 1 - exponent, 0) if is_plain else digits - 1
    text = f"{numbers.value / unit:.{places}f}"
    if numbers.high > (1 + 1e-9) * numbers.value:
        low = numbers.low / unit
        low_places = max(places, -math.floor(math.log10(low)))  # so that it does not read as 0
        text += f" [{low:.{low_places}f}, {numbers.high / unit:.{places}f}]"
    return Math(text if is_plain else f"{text}e{exponent}")


def typed_numbers(texts: Sequence[str]) -> list[str]:
    """Values as a user typed them, with the numbers among them in one notation."""
    numbers = {text: Decimal(text) for text in texts if re.fullmatch(r"\d+\.?\d*(e[+-]?\d+)?", text)}
    is_plain = all(1e-4 <= number < 1e5 for number in map(float, numbers.values()) if number)
    notation = "f" if is_plain else "e"
    cells = {}
    for text, number in numbers.items():
        cells[text] = Math(format(number.normalize(), notation).replace("e+", "e"))
    return [cells.get(text, text) for text in texts]


def alignment(table: Columns) -> list[str]:
    """A column that has a number stands to the right."""
    has_numbers = [any(isinstance(cell, Math) for cell in cells) for cells in table.values()]
    return ["right" if each else "left" for each in has_numbers]


def _latex_cell(cell: str) -> str:
    """pdflatex knows few letters beyond ASCII, so the others become commands."""
    if not isinstance(cell, Math):
        return unicode_to_latex(cell.translate(LATEX_ESCAPES), non_ascii_only=True, unknown_char_policy="unihex")
    formula = re.sub(r"e(-?\d+)", r"\\times10^{\1}", cell).replace("±", r"\pm").replace("α", r"\alpha")
    formula = formula.replace(" [", r"\;[")
    return formula and f"${formula}$"


def _markdown_cell(cell: str) -> str:
    if isinstance(cell, Math):
        return cell.replace("-", "−")
    return re.sub(r"[\\`*_\[\]<>|$~&]", r"\\\g<0>", cell)


def _latex(table: Columns, caption: Sequence[str]) -> str:
    """A `tabular` to `\\input`. The caption stands in comments, since it belongs to the user's float."""
    rows = [list(table), *zip(*table.values(), strict=True)]
    heading, *body = [" & ".join(map(_latex_cell, row)) + r" \\" for row in rows]
    sides = "".join(side[0] for side in alignment(table))
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", heading, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*(f"% {line}" for line in caption), *lines, r"\end{tabular}", ""])


def _markdown(table: Columns, caption: Sequence[str]) -> str:
    cells = {_markdown_cell(heading): list(map(_markdown_cell, column)) for heading, column in table.items()}
    text = tabulate(cells, "keys", "pipe", disable_numparse=True, colalign=alignment(table))
    return "\n\n".join([text, *map(_markdown_cell, caption)]) + "\n"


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
