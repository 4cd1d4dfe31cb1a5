"""A table as LaTeX that fits a page, and needs no package but booktabs.

TeX cannot be asked here, so widths are estimated from the letters, in units of the type's size (ems).
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from pylatexenc.latexencode import unicode_to_latex

from plb_cli.analysis.tables import Columns, Math, Report, alignment

PAGE_WIDTH = 5.5 * 72.27
"""In points."""

PAGE_LINES = 44
"""A longer table is cut into several, since a `tabular` cannot go over a page's end."""

ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)

EMS = dict.fromkeys(" .,:;[]ijl", 0.3) | dict.fromkeys("()frst", 0.42) | dict.fromkeys("mw=−±×", 0.86)
"""The widths of the letters that are far from the usual 0.55."""


ACCENTS = {"\u0302": "hat", "\u0304": "bar"}
SYMBOLS = {"ᵀ": r"\ensuremath{^\top}", "★": r"\ensuremath{\star}"}
"""What pylatexenc does not know."""

Cell = list[str]
"""Its lines."""


class Style(NamedTuple):
    """One way to set a table."""

    size: str
    """The command for its type."""
    points: float
    padding: float
    """The points on each side of a column."""


STYLES = (Style("", 10, 6), Style(r"\small", 9, 4), Style(r"\footnotesize", 8.2, 3))
"""The first that fits is taken. The smallest letters are wide for their 8 points."""


def table(report: Report) -> str:
    """A `tabular` to `\\input`, or two if it is too wide. The caption is in comments, as it belongs to a float."""
    parts = [report.columns] if _fits(report.columns, STYLES[-1]) else _in_two(report)
    style = next((style for style in STYLES if all(_fits(part, style) for part in parts)), STYLES[-1])
    body = "\n\n\\medskip\n".join(tabular for part in parts for tabular in _tabulars(part, style))
    if style.size:
        body = f"{{{style.size}\\setlength{{\\tabcolsep}}{{{style.padding}pt}}%\n{body}}}"
    comments = [f"% {line}" for line in (*report.footnotes, *report.caption)]
    return "\n".join([*comments, body, ""])


def _in_two(report: Report) -> list[Columns]:
    """Its details form a second table, which repeats the columns that name a row."""
    details = {heading: cells for heading, cells in report.columns.items() if heading in report.details}
    if not details:
        return [report.columns]
    main = {heading: cells for heading, cells in report.columns.items() if heading not in details}
    names = {heading: cells for heading, cells in main.items() if heading in report.naming}
    return [main, names | details]


def _fits(columns: Columns, style: Style, most_ems: float = math.inf) -> bool:
    ems = 0.0
    for column in _broken(columns, style, most_ems):
        ems += max(_ems(line) for cell in column for line in cell)
    return ems * style.points + 2 * style.padding * len(columns) <= PAGE_WIDTH


def _broken(columns: Columns, style: Style, most_ems: float) -> list[list[Cell]]:
    """Each column with its heading first. In small type, a heading is no wider than its column or its longest word."""
    broken = []
    for heading, texts in columns.items():
        cells = [_wrapped(text, most_ems) for text in texts]
        widths = [_ems(line) for cell in cells for line in cell]
        heading_ems = max(*widths, *map(_ems, heading.split())) if style.size else math.inf
        broken.append([_wrapped(heading, heading_ems), *cells])
    return broken


def _ems(text: str) -> float:
    if isinstance(text, Math):
        text = re.sub(r"e(-?\d+)", r" ×10\1 ", text).replace("-", "−")
    return sum(EMS.get(letter, 0.8 if letter.isupper() or not letter.isascii() else 0.55) for letter in text)


def _wrapped(text: str, most_ems: float) -> Cell:
    """Text is broken after a space or a sign. A word is broken only if it is too long by itself."""
    if isinstance(text, Math) or _ems(text) <= most_ems:
        return [text]
    lines = [""]
    for word in re.split(r"(?<=[ :_/])", text):
        for piece in word if _ems(word.strip()) > most_ems else [word]:
            if lines[-1] and _ems((lines[-1] + piece).strip()) > most_ems:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def _tabulars(columns: Columns, style: Style) -> list[str]:
    """One for each page. If the table is still too wide, its longest texts are broken into lines."""
    most_ems = next((ems for ems in (math.inf, *range(44, 3, -1)) if _fits(columns, style, ems)), 3)
    sides = "".join(side[0] for side in alignment(columns))
    headings, *rows = zip(*_broken(columns, style, most_ems), strict=True)
    pages: list[list[str]] = [[]]
    height = 0
    for cells in rows:
        height += max(map(len, cells))
        if height > PAGE_LINES and pages[-1]:
            pages.append([])
            height = max(map(len, cells))
        pages[-1].append(_row(cells, sides, aligned_at="t"))
    opening = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", _row(headings, sides, aligned_at="b"), r"\midrule"]
    return ["\n".join([*opening, *page, r"\bottomrule", r"\end{tabular}"]) for page in pages]


def _row(cells: Sequence[Cell], sides: str, aligned_at: str) -> str:
    texts = []
    for lines, side in zip(cells, sides, strict=True):
        text = r"\\".join(map(_text, lines))
        if len(lines) > 1:
            text = rf"\begin{{tabular}}[{aligned_at}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
        texts.append(text)
    return " & ".join(texts) + r" \\"


def _text(line: str) -> str:
    if not isinstance(line, Math):
        return "".join(map(_letter, re.findall(f".[{''.join(ACCENTS)}]?", line, re.DOTALL)))
    formula = re.sub(r"e(-?\d+)", r"\\times10^{\1}", line).replace("±", r"\pm").replace("α", r"\alpha")
    formula = formula.replace(" [", r"\;[")
    return formula and f"${formula}$"


def _letter(letter: str) -> str:
    """One letter, with any accent. pdflatex knows few letters beyond ASCII, so the others become commands."""
    if len(letter) > 1:
        return rf"\ensuremath{{\{ACCENTS[letter[1]]}{{\mbox{{{_letter(letter[0])}}}}}}}"
    if letter.isascii():
        return letter.translate(ESCAPES)
    return SYMBOLS.get(letter) or unicode_to_latex(letter, unknown_char_policy="unihex", unknown_char_warning=False)
