"""Parameters as text: `beta=0.9 step=0.01`. The column `params` is written so, and so does a user type them."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NamedTuple

FACT = re.compile(
    r"predicted_slope=[^'\s]+|minimum=(found|unknown)|noise=sampled|start=drawn|mode=training"
    r"|error=(least|norm|mean-norm|mean-squared-norm)"
    r"|searched=\w[^'\s]*"
)
"""What plb itself writes into `params`. A user's parameter that would read so is put in quotes."""

_ASSIGNMENT = re.compile(r"""([^\s=]+)=((?:'[^']*'|"[^"]*"|\S)*)""")


class Parsed(NamedTuple):
    """The column `params`, as each name with the text of its value."""

    given: dict[str, str]
    """The method's parameters."""
    facts: dict[str, str]
    """What plb has noted of the instance."""


def parse(params: str | None) -> Parsed:
    """Read the column `params`."""
    parsed = Parsed({}, {})
    for match in _ASSIGNMENT.finditer(params or ""):
        (parsed.facts if FACT.fullmatch(match[0]) else parsed.given)[match[1]] = match[2]
    return parsed


def params_text(given: Mapping[str, str], facts: Mapping[str, str] | None = None) -> str:
    """Write the column `params`, sorted by name."""
    pairs = list((facts or {}).items())
    for name, text in given.items():
        looks_like_a_fact = FACT.fullmatch(f"{name}={text}")
        pairs.append((name, f"'{text}'" if looks_like_a_fact else text))
    return " ".join(f"{name}={text}" for name, text in sorted(pairs))


def is_plain(value: Any) -> bool:
    """Whether a value is one that can be typed on the command line, and so is no code."""
    if isinstance(value, tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, Real | str)


def value_text(value: Any) -> str:
    """The text of a plain value. Equal numbers give equal text, whatever their type."""
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    if isinstance(value, Integral) and abs(int(value)) < 2**53:
        return str(int(value))
    if isinstance(value, Real):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, tuple):
        return f"({','.join(map(value_text, value))})"
    return shlex.quote(" ".join(value.split()))


def texts(params: Mapping[str, Any]) -> dict[str, str]:
    """The text of each of some plain values."""
    return {name: value_text(value) for name, value in params.items()}


def read_method(text: str) -> tuple[str, dict[str, list[Any]]]:
    """`adam step=0.01,0.1` as the method's name and the values of each parameter. Raises ValueError if malformed."""
    name, *assignments = re.split(r"\s+(?=[\w-]+=)", text.strip())  # so a file's name may hold spaces
    grid: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, _, values = assignment.partition("=")
        grid.setdefault(key.replace("-", "_"), []).extend(read_values(values))
    return name, grid


def read_values(text: str) -> list[Any]:
    """The values between commas. Raises ValueError if one is malformed."""
    commas_outside_brackets = r",(?![^([]*[)\]])"
    return [read_value(item.strip()) for item in re.split(commas_outside_brackets, text)]


def read_value(text: str) -> Any:
    """A number, true, false, none, a word, or a tuple in brackets."""
    if re.fullmatch(r"\(.*\)|\[.*\]", text):
        return tuple(read_values(text[1:-1].rstrip(", ")))
    if not text or re.search(r"[][()]", text):
        raise ValueError(text)
    for number in (int, float, lambda text: float(Fraction(text))):
        with suppress(ValueError, ZeroDivisionError):
            return number(text.replace("−", "-"))
    return {"true": True, "false": False, "none": None}.get(text.lower(), text.strip("'\""))
