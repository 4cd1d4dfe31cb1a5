"""A series is one method with one set of parameters. It has one name and one look in every panel of a figure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.colors import to_hex

from plb_cli.analysis import legend
from plb_cli.analysis.plots import style
from plb_cli.store.schema import Row


@dataclass(frozen=True)
class Series:
    """How to draw and name one series."""

    name: str
    colour: str
    marker: str
    dashes: object


def series_of(settings: Sequence[Row], labels: legend.Labels) -> list[Series]:
    """The series of each curve. Colour marks the series or, where there is only one, α."""
    places, own, relabelled = legend.of_series(settings, labels)
    palette, found = style.palette(), []
    for index, whole in zip(places, settings, strict=True):
        by_alpha = len(own) == 1 and palette == style.SERIES_COLOURS
        colour = style.alpha_colour(whole["alpha"]) if by_alpha else palette[index % len(palette)]
        marker, dashes = style.MARKERS[index % len(style.MARKERS)], style.DASHES[index % len(style.DASHES)]
        found.append(Series(style.literal(relabelled[index]), colour, marker, dashes))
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
