"""Panels, titles and legends that hold at any size of figure."""

import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from plb_cli import families
from plb_cli.analysis.curves import distinctions
from plb_cli.analysis.plots import style
from plb_cli.analysis.tables import joined
from plb_cli.errors import InputError
from plb_cli.store.schema import Row

MAX_PANELS = 24
SMALLEST_PANEL = (3.0, 2.6)
"""In inches. Where panels would be smaller, their curves share one."""

WIDTHS = {1: 7.2, 2: 9, 3: 10.5}
"""A figure's inches, by its columns of panels."""

LEGEND_SHARES = (0.25, 0.38)
"""The share of a figure's height that a legend should take at most, and the share that it may take if it must."""

HINTING = 1.04
"""How much wider than its outline text may be drawn."""

SMALLEST_TYPE = 5.0
"""In points."""


@dataclass(frozen=True)
class PlotOptions:
    """What the user asked of a plot. None leaves a choice to us."""

    size: tuple[float, float] | None = None
    title: str | None = None
    labels: Sequence[str] | Mapping[str, str] = ()
    ratio: bool = False
    axes: Axes | None = None
    x: str | None = None
    """The parameter to put on the x-axis."""
    start: float | None = None
    """The calls from which the slope of a trace is fitted."""
    each_seed: bool = False

    def __post_init__(self) -> None:
        if self.size is not None and not _is_a_size(self.size):
            raise InputError(f"a size is a width and a height, each from 1.5 to 40 inches, not {self.size}")
        if self.axes is not None and (self.size or not isinstance(self.axes, Axes)):
            raise InputError("ax takes one matplotlib Axes, and its figure decides the size")

    @property
    def is_compact(self) -> bool:
        """Whether the figure is about as small as a journal's column."""
        return self.size is not None and (self.size[0] < 5 or self.size[1] < 3)


class Sheet:
    """A figure with one panel for each group of curves or, where there is no room for that, one for all."""

    def __init__(self, groups: int, default_title: str, options: PlotOptions, height: float = 3.1) -> None:
        self.options = options
        title = style.literal(default_title if options.title is None else options.title)
        if options.axes is not None:
            figure = options.axes.get_figure(root=True)
            assert figure is not None
            self.figure = figure
            self.panels = [options.axes] * groups
            self.overlaid = groups > 1
            if options.title:
                options.axes.set_title(title)
            return
        self.overlaid = groups > 1 and options.size is not None and not _fits(groups, options.size)
        if options.is_compact and options.title is None:
            title = ""  # in a paper, the caption says it
        self.figure, made = panels(1 if self.overlaid else groups, title, height, options.size)
        self.panels = made * groups if self.overlaid else made

    @property
    def shares_legend(self) -> bool:
        """Whether the curves are named below the figure, and not each in its panel."""
        return len(set(self.panels)) == 1

    def class_labels(self, classes: list[Row]) -> list[str]:
        """What tells the classes apart: in the legend if they share a panel, and otherwise in the panels' names."""
        return _told_apart(classes) if self.overlaid else distinctions(classes, ("instance", "alpha"))

    def name_panel(self, axes: Axes, name: str) -> None:
        """Say what a panel shows, unless the user's title does."""
        options = self.options
        is_small = options.is_compact or options.axes is not None
        has_the_users_title = options.title is not None and self.shares_legend and is_small
        has_a_title_already = options.axes is not None and bool(axes.get_title())
        if not (has_the_users_title or has_a_title_already):
            if self.options.axes is None:
                share = 1 / grid(len(set(self.panels)))[1]
            else:
                share = axes.get_position().width
            width = 0.78 * share * self.figure.get_figwidth()
            axes.set_title(wrapped(style.literal(name), width, rcParams["axes.titlesize"]))

    def explain(self, entries: Sequence[Artist]) -> None:
        """The legend that all panels share."""
        if self.options.axes is not None:
            legend(self.options.axes, [*self.options.axes.get_legend_handles_labels()[0], *entries], "x-small")
        elif entries:
            key(self.figure, list(dict.fromkeys(self.panels)), entries)


def grid(count: int) -> tuple[int, int]:
    """The rows and columns for so many panels."""
    columns = 2 if count == 4 else min(count, 3)
    return math.ceil(count / columns), columns


def _fits(count: int, size: tuple[float, float]) -> bool:
    rows, columns = grid(count)
    return size[0] / columns >= SMALLEST_PANEL[0] and size[1] / rows >= SMALLEST_PANEL[1]


def panels(
    count: int, title: str, height: float = 3.1, size: tuple[float, float] | None = None
) -> tuple[Figure, list[Axes]]:
    """A titled figure with up to three panels a row."""
    if count > MAX_PANELS:
        raise InputError(f"these rows need {count} panels, and the limit is {MAX_PANELS}; plot fewer settings at once")
    rows, columns = grid(count)
    if size is None:
        row_height = 4.4 if count == 1 else height
        size = WIDTHS[columns], row_height * rows + 0.7
    figure = style.Picture(figsize=size, layout="constrained")
    if title:
        figure.suptitle(wrapped(title, 0.82 * size[0], rcParams["figure.titlesize"]))  # bold is wider
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _width(text: str, size: float | str) -> float:
    """In inches."""
    font = FontProperties(size=size)
    points = [text_to_path.get_text_width_height_descent(line or " ", font, False)[0] for line in text.split("\n")]
    return max(points) / 72


def wrapped(text: str, width: float, size: float | str) -> str:
    """Text broken into lines of at most this many inches. Mathematics, and a name with its value, are left whole."""
    if "$" in text.replace(r"\$", ""):
        return text
    letters = len(text)
    result = text
    while letters > 8 and _width(result, size) > width:
        letters -= 2
        result = textwrap.fill(text.replace(" = ", "\0"), letters, break_on_hyphens=False).replace("\0", " = ")
    return result


def legend(axes: Axes, entries: Sequence[Artist], size: str | None = None, **placement: Any) -> None:
    """A legend inside a panel. It keeps labels that begin with an underscore."""
    width = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi
    labels = [wrapped(str(entry.get_label()), width - 0.4, size or rcParams["legend.fontsize"]) for entry in entries]
    axes.legend(entries, labels, fontsize=size, borderaxespad=0.1, labelspacing=0.3, **placement).set_in_layout(False)


def key(figure: Figure, panels: Sequence[Axes], entries: Sequence[Artist], may_use_a_cell: bool = True) -> None:
    """What the lines mean: in the grid's empty cell if it has one, otherwise below, in the columns that fit."""
    size = FontProperties(size=rcParams["legend.fontsize"]).get_size_in_points()
    texts = [str(entry.get_label()) for entry in entries]
    if may_use_a_cell and len(panels) > 4 and len(panels) % 3 and len(entries) <= 8:
        spare = figure.add_subplot(len(panels) // 3 + 1, 3, len(panels) + 1)
        spare.set_axis_off()
        labels = [wrapped(text, figure.get_figwidth() / 3 - 1.4, size + 1) for text in texts]
        spare.legend(entries, labels, loc="center", fontsize=size + 1, labelspacing=0.9).set_in_layout(False)
        return
    width, height = figure.get_size_inches()
    sizes = [size - step / 2 for step in range(int(2 * (size - SMALLEST_TYPE)) + 1)]
    for share, size in itertools.product(LEGEND_SHARES, sizes):
        handle = 4 * size / 72
        for columns in range(min(len(entries), 4), 0, -1):
            labels = texts
            if columns == 1:
                labels = [wrapped(text, width - 0.1 - handle, size) for text in texts]
            wide, tall = _extent(_stacks(labels, columns), handle, size)
            if HINTING * wide <= width - 0.1 and tall <= share * height:
                spacing = {"handlelength": 2.2, "handletextpad": 0.6, "columnspacing": 1.1, "labelspacing": 0.3}
                figure.legend(entries, labels, loc="outside lower center", ncols=columns, fontsize=size, **spacing)
                return
    raise InputError(
        f"a legend of {len(entries)} entries does not fit a figure of {width:g}x{height:g} inches; "
        "use a larger size, shorter labels or fewer curves"
    )


def _stacks(labels: list[str], columns: int) -> list[list[str]]:
    """How matplotlib fills a legend's columns: from the top, the longer ones first."""
    short, longer = divmod(len(labels), columns)
    ends = [column * short + min(column, longer) for column in range(columns + 1)]
    return [labels[ends[column] : ends[column + 1]] for column in range(columns)]


def class_name(settings: Row, distinction: str) -> str:
    """The instance, α, and whatever else sets a panel apart."""
    alpha = f"α = {settings['alpha']:g}" if settings["alpha"] else ""
    return symbols(joined(families.title(settings["instance"]), alpha, distinction))


def _told_apart(classes: list[Row]) -> list[str]:
    """For classes that share a panel, the fewest words that tell each from the others."""
    differs = {key: len({each[key] for each in classes}) > 1 for key in ("instance", "alpha")}
    rest = distinctions(classes, ("instance", "alpha"))
    names = []
    for each, label in zip(classes, rest, strict=True):
        own = {key: each[key] if differs[key] else None for key in differs}
        names.append(style.literal(class_name(own, label)))
    return names


def symbols(text: str) -> str:
    """The paper's letters for our column names."""
    for name, letter in {"alpha": "α", "eps": "ε", "tau": "τ", "delta0": "Δ₀", "sigma2": "σ²"}.items():
        text = text.replace(f"{name} = ", f"{letter} = ")
    return text


def _is_a_size(size: object) -> bool:
    if not isinstance(size, tuple | list) or len(size) != 2:
        return False
    return all(isinstance(side, Real) and 1.5 <= float(side) <= 40 for side in size)


def _extent(stacks: Sequence[Sequence[str]], handle: float, size: float) -> tuple[float, float]:
    """The width and the height of a legend in inches, from the labels in each of its columns."""
    width = 0.0
    most_lines = 0.0
    for stack in stacks:
        width += handle + max(_width(label, size) for label in stack)
        lines = sum(label.count("\n") + 1.35 for label in stack)
        most_lines = max(most_lines, lines)
    return width, most_lines * size / 72
