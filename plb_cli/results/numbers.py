"""Numbers as spreadsheets and people write them. One file uses one decimal mark, and its cells must settle which."""

import re
from collections.abc import Mapping

from plb_cli.errors import InputError

MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '’\u00a0\u202f]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?", re.ASCII)


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _parse(text: str, decimal: str) -> float | None:
    text = text.lower().replace("−", "-").removeprefix("'")
    if text in ("inf", "-inf"):
        return float(text)
    if not PATTERNS[decimal].fullmatch(text):
        return None
    return float(re.sub(rf"[^\de+\-{decimal}]", "", text).replace(decimal, "."))


def parse_numbers(cells: Mapping[str, str], comma_separated: bool) -> dict[str, float | None]:
    """The value of each distinct cell text. `cells` maps a text to where it first stands, for the messages."""
    texts = [text for text in cells if text.lower() not in MISSING]
    point, comma = ({text: _parse(text, decimal) for text in texts} for decimal in ".,")
    for text in texts:
        if point[text] is None and comma[text] is None:
            raise InputError(f"{cells[text]}: {text!r} is not a number")
    needs_comma = next((text for text in texts if point[text] is None), None)
    needs_point = next((text for text in texts if comma[text] is None), None)
    if needs_comma and needs_point:
        raise InputError(
            f"{cells[needs_comma]}: {needs_comma!r} has a decimal comma or dots between thousands, but "
            f"{needs_point!r} elsewhere has a decimal point; write every number one way"
        )
    if not needs_comma and not needs_point:
        for text in texts:
            if point[text] != comma[text] and ("," in text or not comma_separated):
                raise InputError(
                    f"{cells[text]}: {text!r} could be {point[text]:g} or {comma[text]:g}; "
                    "save the file with decimal points, commas between fields and no thousands separators"
                )
    return dict.fromkeys(cells) | (comma if needs_comma else point)
