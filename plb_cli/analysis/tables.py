"""The cells of a table for a reader. `table_files.py` writes them as LaTeX or as Markdown."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple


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
    details: Collection[str] = ()
    """The headings of the columns that move to a second table where a page is too narrow for all."""
    naming: Collection[str] = ()
    """Those of the columns that name a row, and so stand in both."""


class Interval(NamedTuple):
    """A number that is not negative, with the ends of its interval. What is not known is NaN."""

    value: float
    low: float
    high: float

    @property
    def has_width(self) -> bool:
        """Whether there is an interval to show."""
        return self.value > 0 and self.high > (1 + 1e-9) * self.value


UNKNOWN = Interval(math.nan, math.nan, math.nan)


def joined(*parts: str | None) -> str:
    """Those that are not empty, between commas."""
    return ", ".join(part for part in parts if part)


def without_empty(table: Mapping[str, Sequence[str]]) -> Columns:
    """The columns that have anything to show."""
    return {heading: list(cells) for heading, cells in table.items() if any(cells)}


def columns(lines: Sequence[dict[str, str]]) -> Columns:
    """The same, from one mapping for each line."""
    return without_empty({heading: [line[heading] for line in lines] for heading in lines[0]})


def decimals(half_width: float) -> int:
    """The decimals that give an interval's half-width two significant digits, from 1 to 6. Three without one."""
    if math.isnan(half_width):
        return 3
    if half_width == 0:
        return 6
    return min(max(1 - math.floor(math.log10(half_width)), 1), 6)


def _exponent(value: float, digits: int) -> int:
    """The power of ten of a positive number, once that is rounded to so many significant digits."""
    scientific = f"{value:.{digits - 1}e}"
    return int(scientific.partition("e")[2])


def _powers_of_ten(values: Sequence[float], digits: int) -> list[int | None]:
    """The one behind each number of a column, or None for a plain number.

    A column is plain if all of it is of moderate size. Otherwise it has one power, unless it spans many decades.
    """
    exponents = [_exponent(value, digits) if 0 < value < math.inf else None for value in values]
    known = [exponent for exponent in exponents if exponent is not None]
    if all(-4 <= exponent < 4 for exponent in known):
        return [None] * len(values)
    if max(known) - min(known) < 3:
        return [min(known)] * len(values)
    return exponents


def _places(value: float, digits: int) -> int:
    """The decimals that give a positive number so many significant digits."""
    return max(digits - 1 - _exponent(value, digits), 0)


def with_margins(values: Sequence[float], margins: Sequence[float] = ()) -> list[Math]:
    """A column with three digits, and with the half-width of each interval that there is."""
    cells = []
    for value, margin, power in zip(values, margins or [0] * len(values), _powers_of_ten(values, 3), strict=True):
        if not 0 < value < math.inf:
            cells.append(Math("0" if value == 0 else ""))
            continue
        unit = 10.0 ** (power or 0)
        places = _places(value / unit, 3)
        text = f"{value / unit:.{places}f}"
        if margin > 1e-9 * value:
            text += f" ± {margin / unit:.{places}f}"
            text = text if power is None else f"({text})"
        cells.append(Math(text if power is None else f"{text}e{power}"))
    return cells


def intervals(column: Sequence[Interval], smallest_share: float = 1.0) -> list[Math]:
    """A column with three digits, or as many as show each interval and a relative difference of `smallest_share`."""
    shares = [each.high / each.value - 1 for each in column if each.has_width]
    needed = 1 + math.ceil(-math.log10(min([smallest_share, *shares])))
    digits = min(max(3, needed), 7)
    powers = _powers_of_ten([each.value for each in column], digits)
    return [_interval(each, digits, power) for each, power in zip(column, powers, strict=True)]


def _interval(numbers: Interval, digits: int, power: int | None) -> Math:
    if not 0 < numbers.value < math.inf:
        return Math("0" if numbers.value == 0 else "")
    value, low, high = (each / 10.0 ** (power or 0) for each in numbers)
    places = _places(value, digits)
    text = f"{value:.{places}f}"
    if numbers.has_width:
        low_places = max(places, _places(low, 1))  # so that it does not read as 0
        text += f" [{low:.{low_places}f}, {high:.{places}f}]"
    return Math(text if power is None else f"{text}e{power}")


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
