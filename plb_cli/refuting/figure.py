"""The figure of `plb refute`: bound, error and floor against the calls, in the class of the witness or the closest."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plb_cli.analysis.plots import layout, style
from plb_cli.refuting.case import Finding
from plb_cli.refuting.search import Search
from plb_cli.store.schema import Row

SIZE = (5.2, 3.7)
"""In inches."""

AROUND = 1e4
"""A floor is shown for calls within this factor of the finding's."""

TITLES = {
    "impossible": "Impossible: the bound falls below a proved floor",
    "refuted": "Refuted: the method's error lies above its bound",
    "not refuted": "Not refuted: the class that comes closest",
}

BOUND_COLOUR = style.SERIES_COLOURS[2]
ERROR_COLOUR = style.SERIES_COLOURS[0]


def draw(search: Search, size: tuple[float, float] | None = None) -> Figure:
    """Call it within `style.context`."""
    first = search.findings[0]
    shown = [each for each in search.along(first) if 1 / AROUND <= each.case.calls / first.case.calls <= AROUND]
    calls = [each.case.calls for each in shown]
    floor = search.floor_in(first.case, np.array(calls, float)).tolist()
    heights = [*floor, *(each.bound for each in shown), *(each.error for each in shown)]

    figure = style.Picture(figsize=size or SIZE, layout="constrained")
    axes = figure.add_subplot()
    style.log_axes(axes, calls, list(filter(style.on_log_axis, heights)) or [1.0], headroom=0.08)
    figure.suptitle(TITLES[first.verdict])
    axes.set_title(layout.symbols(f"{first.case.family.name}, {first.case.problem.class_text}"))
    axes.set(xlabel="oracle calls", ylabel=search.claim.error.label)

    keys = [_bound(axes, shown)]
    if first.evidence == "runs":
        keys.append(_errors(axes, shown))
    keys += _floor(axes, search, first)
    if first.verdict != "not refuted":
        keys.append(_witness(axes, first))
    layout.key(figure, [axes], keys, may_use_a_cell=False)
    return figure


def _on_the_axes(axes: Axes, heights: list[float]) -> list[float]:
    """A value of 0 is drawn on the lower edge."""
    return [max(height, axes.get_ylim()[0]) for height in heights]


def _bound(axes: Axes, shown: list[Finding]) -> Artist:
    look: Row = {"color": BOUND_COLOUR, "marker": "_" if len(shown) == 1 else "", "markersize": 20}
    axes.plot([each.case.calls for each in shown], _on_the_axes(axes, [each.bound for each in shown]), **look)
    return style.line_key("the claimed bound", **look)


def _errors(axes: Axes, shown: list[Finding]) -> Artist:
    look: Row = {"color": ERROR_COLOUR, "marker": "o", "linestyle": "none"}
    means = _on_the_axes(axes, [each.error for each in shown])
    least = _on_the_axes(axes, [min(each.by_seed) for each in shown])
    most = _on_the_axes(axes, [max(each.by_seed) for each in shown])
    style.mean_and_range(axes, [each.case.calls for each in shown], means, least, most, elinewidth=0.8, **look)
    return style.line_key("mean error, and the seeds' range", **look)


def _floor(axes: Axes, search: Search, first: Finding) -> list[Artist]:
    """It is the floor of the class. Runs on one function of the class may well lie below it."""
    left, right = axes.get_xlim()
    grid = np.geomspace(left, right, 200)
    floor = search.floor_in(first.case, grid)
    if not floor.any():
        return []
    bottom = axes.get_ylim()[0]
    outline: Row = {"facecolor": style.shade(), "edgecolor": style.ink(), "linewidth": 0.8}
    axes.fill_between(grid, bottom, np.maximum(floor, bottom), **outline)
    return [style.forbidden_key("below the class's floor, in high dimension")]


def _witness(axes: Axes, finding: Finding) -> Artist:
    look: Row = {"color": style.ink(), "marker": "o", "markersize": 9, "markerfacecolor": "none", "linestyle": "none"}
    height = finding.bound if finding.evidence == "floor" else finding.error
    axes.plot([finding.case.calls], _on_the_axes(axes, [height]), **look)
    return style.line_key("the witness", **look)
