"""A series is one method with one set of parameters. It has one name and one look in every panel of a figure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
    found = [nth_series(index, relabelled[index]) for index in places]
    if len(own) > 1 or style.palette() != style.SERIES_COLOURS:
        return found
    return [replace(each, colour=style.alpha_colour(row["alpha"])) for each, row in zip(found, settings, strict=True)]


def nth_series(index: int, name: str) -> Series:
    """The look of the series at one place in a legend."""
    palette = style.palette()
    return Series(
        name=style.literal(name),
        colour=palette[index % len(palette)],
        marker=style.MARKERS[index % len(style.MARKERS)],
        dashes=style.DASHES[index % len(style.DASHES)],
    )


def class_colours(alphas: Sequence[float | None]) -> list[str]:
    """A different colour for each class that shares a panel: its α's own, if that tells them apart."""
    palette = style.palette()
    by_alpha = [style.alpha_colour(alpha) for alpha in alphas]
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
