"""The look that all figures share, and saving them with the same bytes every time."""

import io
import math
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator

from plb_cli.errors import InputError
from plb_cli.results.schema import Row
from plb_cli.results.store import replace_file
from plb_cli.theory import ALPHAS

ALPHA_COLOURS = dict(zip(ALPHAS, ["#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00"], strict=True))
"""From the Okabe–Ito palette, which colour-blind readers can tell apart."""

SERIES_COLOURS = ["#332288", "#44AA99", "#882255", "#999933", "#5AA9DC", "#AA4499", "#117733", "#CC6677"]
"""Paul Tol's muted palette, for whatever is not α."""

MARKERS = "os^Dv<>Ph"
INK, GUIDE, SHADE = "#222222", "#555555", "#E4E4E4"
MAX_PANELS = 24
METADATA: dict[str, dict[str, Any]] = {"png": {"Software": None}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}

RC = {
    "font.size": 10,
    "axes.titlesize": 10.5,
    "figure.titlesize": 12.5,
    "figure.titleweight": "bold",
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.07,
    "savefig.dpi": 150,
    "svg.hashsalt": "plb",
    "pdf.fonttype": 42,
}


def context() -> AbstractContextManager[None]:
    """Our settings on matplotlib's defaults, whatever the user's own configuration says."""
    return matplotlib.style.context(["default", RC])


def alpha_colour(alpha: float | None) -> str:
    """α has one colour in every figure."""
    if alpha is None:
        return SERIES_COLOURS[0]
    return ALPHA_COLOURS.get(alpha) or to_hex(colormaps["cividis"](0.7 * (alpha - 1)))


def series_colour(index: int, count: int, alpha: float | None) -> str:
    """α's colour where a panel has at most two series, which differ by marker; otherwise one colour a series."""
    return alpha_colour(alpha) if count <= 2 and alpha else SERIES_COLOURS[index % len(SERIES_COLOURS)]


def literal(text: str) -> str:
    """A user's text, safe from matplotlib's mathematics parser."""
    return text.replace("$", r"\$")


def number(value: float) -> str:
    """A slope, with a typographic minus."""
    return f"{value:.{3 if abs(value) > 0.1 else 4}f}".replace("-", "−")


def error_name(instance: str | None) -> str:
    """What an instance's error is."""
    if not instance:
        return "error"
    return "gradient norm ‖∇F‖" if instance.startswith(("arjevani", "quadratic")) else "gap f − f*"


def panel_title(settings: Row, distinction: str) -> str:
    """The instance, α, and whatever else sets a panel apart."""
    words = [settings["instance"], settings["alpha"] and f"α = {settings['alpha']:g}", distinction]
    return literal(textwrap.fill(", ".join(word for word in words if word), 42))


def panels(count: int, title: str, height: float = 3.1) -> tuple[Figure, list[Axes]]:
    """A titled figure with up to three panels a row."""
    if count > MAX_PANELS:
        raise InputError(f"these rows need {count} panels, and the limit is {MAX_PANELS}; plot fewer settings at once")
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=((7.2, 9, 10.5)[columns - 1], (4.2 if count == 1 else height) * rows + 0.7))
    figure.suptitle(title)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def log_axes(axes: Axes, x: Sequence[float], y: Sequence[float], headroom: float = 0.05) -> None:
    """Log scales that hold the given values, with `headroom` (a share of the height) above them."""
    axes.set(xscale="log", yscale="log", xlim=_limits(x, 0.05), ylim=_limits(y, headroom))
    for axis in (axes.xaxis, axes.yaxis):
        _label_ticks(axis)


def _limits(values: Sequence[float], above: float) -> tuple[float, float]:
    low, high = math.log10(min(values)), math.log10(max(values))
    span = high - low or 2
    return 10 ** max(low - 0.07 * span, -307), 10 ** min(high + above * span, 307)


def _label_ticks(axis: Axis) -> None:
    """Powers of ten where the range holds enough of them; round numbers in a narrower one."""
    low, high = axis.get_view_interval()
    decades = math.log10(high) - math.log10(low)
    if decades > 2.2:
        exponents = MaxNLocator(5, integer=True).tick_values(math.log10(low), math.log10(high))
        ticks = [10.0**exponent for exponent in exponents if abs(exponent) < 308]
    elif decades > 0.6:
        choices = [(1, 3)] if decades > 1.3 else [(1, 2, 5), (1, 2, 4)]
        grids = [LogLocator(subs=subs, numticks=20).tick_values(low, high) for subs in choices]
        ticks = list(max(grids, key=lambda grid: sum(low <= tick <= high for tick in grid)))
    else:
        ticks = list(MaxNLocator(4, min_n_ticks=2).tick_values(low, high))
    kept: list[float] = []
    for tick in ticks:  # round numbers crowd together at the top of a log axis
        if low <= tick <= high and (not kept or math.log10(tick) - math.log10(kept[-1]) > 0.17 * decades):
            kept.append(tick)
    axis.set_major_locator(FixedLocator(kept))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, plain=low >= 5e-4 and high < 2e4)))
    axis.set_minor_locator(LogLocator(subs="all", numticks=20) if decades < 7 else NullLocator())
    axis.set_minor_formatter(NullFormatter())


def _tick(value: float, plain: bool) -> str:
    if plain:
        return f"{value:.10g}"
    mantissa, exponent = f"{value:.9e}".split("e")
    factor = "" if float(mantissa) == 1 else rf"{float(mantissa):.10g}\!\times\!"
    return f"${factor}10^{{{int(exponent)}}}$"


def mean_and_range(axes: Axes, x: Any, mean: Any, low: Any, high: Any, **look: Any) -> None:
    """Means with bars over their seeds' range. Rounding can put the mean of equal counts just outside it."""
    axes.errorbar(x, mean, [abs(mean - low), abs(high - mean)], **look)


def line_key(label: str, **look: Any) -> Line2D:
    """A legend entry for a kind of line or marker."""
    look.setdefault("color", INK)
    return Line2D([], [], label=label, **look)


def forbidden_key(label: str) -> Patch:
    """A legend entry for the side of a bound that a theorem rules out."""
    return Patch(facecolor=SHADE, edgecolor=INK, linewidth=0.8, label=label)


def legend(axes: Axes, entries: Sequence[Artist], **placement: Any) -> None:
    """A legend that keeps labels that begin with an underscore."""
    axes.legend(entries, [str(entry.get_label()) for entry in entries], **placement)


def key(figure: Figure, panels: Sequence[Axes], entries: Sequence[Artist]) -> None:
    """What the lines mean: in the grid's empty cell if it has one, otherwise below."""
    if len(panels) > 4 and len(panels) % 3:
        spare = figure.add_subplot(len(panels) // 3 + 1, 3, len(panels) + 1)
        spare.set_axis_off()
        spare.legend(handles=entries, loc="center", fontsize=9.5, labelspacing=0.9)
    else:
        figure.legend(handles=entries, loc="outside lower center", ncols=2 if len(panels) == 1 else 3, fontsize=9)


def image_format(path: Path) -> str:
    """The format that a file's name asks for."""
    if (suffix := path.suffix.lower().lstrip(".")) not in METADATA:
        raise InputError(f"a figure's name must end in .png, .svg or .pdf, unlike {path}")
    return suffix


def save(figure: Figure, path: Path) -> None:
    """Write a figure without a date or a random salt."""
    image, kind = io.BytesIO(), image_format(path)
    figure.savefig(image, format=kind, metadata=METADATA[kind])
    replace_file(path, image.getvalue())
