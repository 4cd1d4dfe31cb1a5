"""The table of fits as text for a paper: LaTeX with booktabs, or Markdown. Its names are those for a reader."""

import math
import re
from collections.abc import Callable

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex
from tabulate import tabulate

LATEX_OPENING = "% Slopes from plb fit-rate. Needs \\usepackage{booktabs}.\n"
MARKDOWN_OPENING = "<!-- Slopes from plb fit-rate. -->\n\n"

LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def decimals(half_width: float) -> int:
    """The decimals that give an interval's half-width two significant digits, from 1 to 6. Three without one."""
    if math.isnan(half_width):
        return 3
    return 6 if half_width == 0 else min(max(1 - math.floor(math.log10(half_width)), 1), 6)


def _three_digits(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:,.0f}" if 100 <= ratio < 1e6 else f"{ratio:#.3g}"


def _cells(table: pd.DataFrame, text: Callable[[str], str], math_text: Callable[[str], str]) -> dict[str, list[str]]:
    """The columns that have anything to show, by their headings."""
    rows = []
    for row in table.astype(object).where(table.notna(), None).to_dict("records"):
        half = math.nan if row["slope_high"] is None else row["slope_high"] - row["slope"]
        digits = decimals(half)
        slope, predicted = ("" if row[key] is None else f"{row[key]:.{digits}f}" for key in ("slope", "predicted"))
        interval = "" if math.isnan(half) else f" ± {half:.{digits}f}"
        is_unbounded = row["ratio"] is None and row["points"] > 0
        method = ", ".join(filter(None, [row["method"], row["tuning"], row.get("settings")]))
        rows.append(
            {
                "Instance": text(row["instance"] or ""),
                "Method": text(method),
                math_text("α"): "" if row["alpha"] is None else f"{row['alpha']:g}",
                text("Fitted slope (95% interval)"): math_text(slope + interval),
                "Predicted": f"({math_text(predicted)})" if predicted and is_unbounded else math_text(predicted),
                "Points": str(row["points"]),
                "Censored": str(row["censored"] or ""),
                "Ratio to bound": "no bound applies" if is_unbounded else _three_digits(row["ratio"]),
            }
        )
    columns = {heading: [row[heading] for row in rows] for heading in rows[0]}
    return {heading: cells for heading, cells in columns.items() if any(cells)}


def _is_text(heading: str) -> bool:
    return heading in ("Instance", "Method")


def _latex_text(text: str) -> str:
    """pdflatex knows few letters beyond ASCII, so the others become commands."""
    return unicode_to_latex(text.translate(LATEX_ESCAPES), non_ascii_only=True, unknown_char_policy="unihex")


def to_latex(table: pd.DataFrame) -> str:
    """A `tabular` to `\\input`."""

    def math_text(text: str) -> str:
        return text and "${}$".format(text.replace("±", r"\pm").replace("α", r"\alpha"))

    columns = _cells(table, _latex_text, math_text)
    heading, *body = (" & ".join(cells) + r" \\" for cells in [columns, *zip(*columns.values(), strict=True)])
    alignment = "".join("l" if _is_text(name) else "r" for name in columns)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", heading, r"\midrule", *body, r"\bottomrule"]
    return LATEX_OPENING + "\n".join([*lines, r"\end{tabular}", ""])


def to_markdown(table: pd.DataFrame) -> str:
    """A pipe table."""
    columns = _cells(table, lambda text: re.sub(r"[\\`*_\[\]<>|$~&]", r"\\\g<0>", text), lambda t: t.replace("-", "−"))
    alignment = ["left" if _is_text(name) else "right" for name in columns]
    return MARKDOWN_OPENING + tabulate(columns, "keys", "pipe", disable_numparse=True, colalign=alignment) + "\n"


FORMATS = {".tex": (LATEX_OPENING, to_latex), ".md": (MARKDOWN_OPENING, to_markdown)}
"""By a file's suffix: how such a report opens, and what writes it."""
