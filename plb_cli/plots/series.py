"""A series is one method with one set of parameters. It has one name and one look in every panel of a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.colors import to_hex

from plb_cli import methods
from plb_cli.errors import InputError
from plb_cli.plots import style
from plb_cli.results.curves import distinctions
from plb_cli.results.schema import Row

PANEL_SETTINGS = ("instance", "alpha", "L", "tau", "delta0", "sigma2", "constants", "goal")
"""Runs that share these meet the same instances, and so share a panel and its bounds."""


@dataclass(frozen=True)
class Series:
    """How to draw and name one series."""

    name: str
    colour: str
    marker: str
    dashes: object


def series_of(settings: Sequence[Row], labels: Sequence[str] | Mapping[str, str]) -> list[Series]:
    """The series of each curve. Colour marks the series or, where there is only one, α."""
    own = [{key: value for key, value in each.items() if key not in (*PANEL_SETTINGS, "regime")} for each in settings]
    distinct = list({repr(each): each for each in own}.values())
    extras = distinctions(distinct, ("method", "tuning", "params"))
    names = _relabelled(distinct, [_name(each, extra) for each, extra in zip(distinct, extras, strict=True)], labels)
    palette, found = style.palette(), []
    for each, whole in zip(own, settings, strict=True):
        index = distinct.index(each)
        by_alpha = len(distinct) == 1 and palette == style.SERIES_COLOURS
        colour = style.alpha_colour(whole["alpha"]) if by_alpha else palette[index % len(palette)]
        marker, dashes = style.MARKERS[index % len(style.MARKERS)], style.DASHES[index % len(style.DASHES)]
        found.append(Series(style.literal(names[index]), colour, marker, dashes))
    return found


def class_colours(alphas: Sequence[float | None]) -> list[str]:
    """A different colour for each class that shares a panel: its α's own, if that tells them apart."""
    palette, by_alpha = style.palette(), [style.alpha_colour(alpha) for alpha in alphas]
    if palette == style.SERIES_COLOURS and len(set(by_alpha)) == len(alphas):
        return by_alpha
    if len(alphas) <= len(palette):
        return palette[: len(alphas)]
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 0.9, len(alphas)))]


def marker_look(place: int, count: int) -> Row:
    """Hollow markers that shrink from one series to the next, so that methods that tie all stay visible."""
    size = rcParams["lines.markersize"]
    if count == 1:
        return {"markersize": size}
    return {"markersize": size * (1.9 - place / (count - 1)), "markerfacecolor": "none", "markeredgewidth": 1.0}


def _name(settings: Row, extra: str) -> str:
    tuning, params = settings["tuning"], settings["params"]
    if tuning == "best":
        tuning, params = f"best {(params or '').replace(' ', ' and ')}".strip(), None
    words = [methods.title(settings["method"]), None if tuning == "custom" and params else tuning, params, extra]
    return ", ".join(word for word in words if word) or "measured"


def _relabelled(series: list[Row], names: list[str], labels: Sequence[str] | Mapping[str, str]) -> list[str]:
    """Labels replace the names in their order. `METHOD=TEXT`, or a mapping, renames a method wherever it stands."""
    labels = [labels] if isinstance(labels, str) else labels
    known = {each["method"] for each in series}
    if (
        not isinstance(labels, Mapping)
        and labels
        and all(label.partition("=")[0] in known and "=" in label for label in labels)
    ):
        labels = dict(label.split("=", 1) for label in labels)
    if not isinstance(labels, Mapping):
        if labels and len(labels) != len(names):
            raise InputError(f"give one label for each of these {len(names)}, in this order: {'; '.join(names)}")
        return list(labels or names)
    if strange := labels.keys() - known:
        raise InputError(f"no method {min(strange)!r} is in the plot; it has {', '.join(sorted(filter(None, known)))}")
    renamed = []
    for each, name in zip(series, names, strict=True):
        method = each["method"]
        alone = sum(other["method"] == method for other in series) == 1
        rest = "" if alone else name.removeprefix(methods.title(method))
        renamed.append(labels[method] + rest if method in labels else name)
    return renamed
