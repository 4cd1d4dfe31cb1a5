"""Numbers as spreadsheets and people write them. What could be read in two ways is refused."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from plb_cli.core import Vector
from plb_cli.errors import InputError

MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '’\u00a0\u202f]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?", re.ASCII)


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _as_floats(texts: list[str]) -> Vector:
    return np.array([text or "nan" for text in texts], object).astype(float)


def _parse(text: str, decimal: str) -> float | None:
    text = text.lower().replace("−", "-").removeprefix("'")
    if text in ("inf", "-inf"):
        return float(text)
    if not PATTERNS[decimal].fullmatch(text):
        return None
    return float(re.sub(rf"[^\de+\-{decimal}]", "", text).replace(decimal, "."))


def parse_columns(
    columns: Mapping[str, list[str]], comma_separated: bool, place: Callable[[str, str], str]
) -> tuple[dict[str, Vector], bool]:
    """The values of each column's distinct texts, and whether none had a comma.

    `place` says where a column first has a text, for the messages.
    """
    if comma_separated:
        with suppress(ValueError):  # as we write them, which is nearly always
            return {name: _as_floats(texts) for name, texts in columns.items()}, True
    first_column: dict[str, str] = {}
    for name in reversed(list(columns)):
        first_column |= dict.fromkeys(columns[name], name)

    def place_of(text: str) -> str:
        return f"{place(first_column[text], text)}, {first_column[text]}"

    values = _parse_all(list(first_column), comma_separated, place_of)
    parsed = {}
    for name, texts in columns.items():
        parsed[name] = np.array([values[text] for text in texts], float)
    has_comma = any("," in text for text in first_column)
    return parsed, not has_comma


def _parse_all(cells: list[str], comma_separated: bool, place: Callable[[str], str]) -> dict[str, float | None]:
    texts = [text for text in cells if text.lower() not in MISSING]
    point = {text: _parse(text, ".") for text in texts}
    comma = {text: _parse(text, ",") for text in texts}
    for text in texts:
        if point[text] is None and comma[text] is None:
            raise InputError(f"{place(text)}: {text!r} is not a number")
    needs_comma = any(point[text] is None for text in texts)
    needs_point = any(comma[text] is None for text in texts)
    if needs_comma != needs_point:
        return dict.fromkeys(cells) | (comma if needs_comma else point)
    # The file does not settle its decimal mark, so each cell must.
    values: dict[str, float | None] = dict.fromkeys(cells)
    for text in texts:
        readings = {point[text], comma[text]} - {None}
        if comma_separated and not needs_comma and "," not in text:
            readings = {point[text]}
        if len(readings) > 1 or (needs_comma and text.count(".") + text.count(",") > 1):
            if len(readings) > 1:
                doubt = f"could be {point[text]:g} or {comma[text]:g}"
            else:
                doubt = "mixes separators"
            raise InputError(
                f"{place(text)}: {text!r} {doubt}, and the file does not keep to one decimal mark that would settle "
                "it; save it with decimal points, commas between fields and no thousands separators"
            )
        values[text] = readings.pop()
    return values
