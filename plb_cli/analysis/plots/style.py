"""The look that all figures share, and saving them with the same bytes every time."""

import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import colormaps, rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator

from plb_cli import methods
from plb_cli.errors import InputError
from plb_cli.store import files
from plb_cli.store.schema import Row
from plb_cli.theory import ALPHAS

ALPHA_COLOURS = dict(zip(ALPHAS, ["#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00"], strict=True))
"""From the Okabe–Ito palette, which colour-blind readers can tell apart."""

SERIES_COLOURS = ["#332288", "#44AA99", "#882255", "#999933", "#5AA9DC", "#AA4499", "#117733", "#CC6677"]
"""Paul Tol's muted palette, for whatever is not α."""

MARKERS = "os^Dv<>Ph"
DASHES = ["-", (0, (6, 1.2)), (0, (3.5, 1, 1, 1)), (0, (3, 0.8)), (0, (7, 1, 1, 1, 1, 1))]
"""With the markers and the colours, these tell several hundred series apart."""

GUIDE = "#666666"
UNCOVERED = "bound does not apply"
CENSORED: Row = {"marker": "x", "markersize": 7, "markeredgewidth": 1.5, "linestyle": "none"}
METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": "plb"},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None, "Creator": "plb"},
}

RC: Row = {
    "font.size": 10,
    "axes.titlesize": 10.5,
    "figure.titlesize": 12.5,
    "figure.titleweight": "bold",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.07,
    "savefig.dpi": 150,
    "svg.hashsalt": "plb",
    "pdf.fonttype": 42,
}
COMPACT_RC: Row = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlepad": 3,
    "axes.labelpad": 2,
    "figure.titlesize": 8.5,
    "legend.fontsize": 7,
    "legend.borderpad": 0.1,
    "legend.borderaxespad": 0.2,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.4,
    "figure.constrained_layout.w_pad": 0.03,
    "figure.constrained_layout.h_pad": 0.02,
    "savefig.dpi": 300,
}
"""For a journal's column."""


class Picture(Figure):
    """A figure that shows in Jupyter even if pyplot was never imported, and that embeds fonts as journals ask."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # TrueType, not Type 3
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def context(compact: bool = False, restyle: bool = True) -> AbstractContextManager[None]:
    """Our settings, wherever the user's own style leaves matplotlib's default. Labels never go through LaTeX."""
    ours: dict[Any, Any] = {}
    if restyle:
        ours = RC | COMPACT_RC if compact else RC
    unset: dict[Any, Any] = {key: value for key, value in ours.items() if rcParams[key] == rcParamsDefault[key]}
    fonts = [*rcParams["font.family"], "DejaVu Sans"]  # which has the Greek letters that the user's font may lack
    unset |= {"text.usetex": False, "text.parse_math": True, "font.family": fonts}
    return matplotlib.rc_context(unset)


@contextmanager
def missing_letters(notes: list[str]) -> Iterator[None]:
    """matplotlib warns of each letter that its fonts lack, each time that it draws one. Make that one note."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing from")
        yield
    letters: dict[str, None] = {}
    for warning in caught:
        if glyph := re.match(r"Glyph (\d+) ", str(warning.message)):
            letters[chr(int(glyph[1]))] = None
        else:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
    if letters:
        notes.append(
            f"The figure's font lacks {' '.join(letters)}, so boxes stand in their place. Name a font that has them "
            "as font.family in your matplotlibrc."
        )


def ink() -> str:
    """The colour of text."""
    return rcParams["text.color"]


def shade() -> tuple[float, float, float, float]:
    """The colour of a region that a theorem rules out."""
    return to_rgba(ink(), 0.11)


def palette() -> list[str]:
    """The user's own cycle of colours if they have set one, and otherwise ours."""
    cycle = rcParams["axes.prop_cycle"]
    own = cycle != rcParamsDefault["axes.prop_cycle"] and "color" in cycle.keys
    if not own:
        return SERIES_COLOURS
    return [to_hex(colour) for colour in cycle.by_key()["color"]]


def on_log_axis(value: object) -> bool:
    """Whether a value is a positive finite number."""
    return isinstance(value, float | int) and 0 < value < math.inf


def alpha_colour(alpha: float | None) -> str:
    """α has one colour in every figure."""
    if alpha is None:
        return SERIES_COLOURS[0]
    return ALPHA_COLOURS.get(alpha) or to_hex(colormaps["cividis"](0.7 * (alpha - 1)))


def literal(text: str) -> str:
    """A user's text, safe from matplotlib's mathematics parser."""
    return text.replace("$", r"\$")


def number(value: float, decimals: int = 3) -> str:
    """A slope, with a typographic minus."""
    return f"{value:.{decimals if abs(value) > 0.1 else decimals + 1}f}".replace("-", "−")


def log_axes(axes: Axes, x: Sequence[float], y: Sequence[float], headroom: float = 0.05) -> None:
    """Log scales that hold the given values, with `headroom` (a share of the height) above them."""
    axes.set(xscale="log", yscale="log", xlim=_limits(x, 0.05), ylim=_limits(y, headroom))
    for axis, values in ((axes.xaxis, x), (axes.yaxis, y)):
        _label_ticks(axis)
        if min(values) == max(values):
            axis.set_major_locator(FixedLocator([float(f"{values[0]:.6g}")]))


def linear_calls(axes: Axes, side: str, most: float) -> None:
    """Put the calls, on the side "x" or "y", on a linear axis from 0. A geometric fall is then a straight line."""
    axes.set(**{f"{side}scale": "linear", f"{side}lim": (0, 1.08 * most)})


def _limits(values: Sequence[float], above: float) -> tuple[float, float]:
    low = math.log10(min(values))
    high = math.log10(max(values))
    if low == high:
        low = low - 0.5
        high = high + 0.5
    span = high - low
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
        ticks_in_view = [np.count_nonzero((low <= grid) & (grid <= high)) for grid in map(np.array, grids)]
        ticks = list(grids[np.argmax(ticks_in_view)])
    else:
        ticks = list(MaxNLocator(4, min_n_ticks=2).tick_values(low, high))
    plain = low >= 5e-4 and high < 2e4
    has_long_labels = axis is axis.axes.xaxis and not plain and decades <= 0.6
    least_gap = (0.3 if has_long_labels else 0.17) * decades
    kept: list[float] = []
    for tick in ticks:  # round numbers crowd together at the top of a log axis
        if low <= tick <= high and (not kept or math.log10(tick) - math.log10(kept[-1]) > least_gap):
            kept.append(tick)
    axis.set_major_locator(FixedLocator(kept))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, plain)))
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
    x, mean, low, high = (np.asarray(each, float) for each in (x, mean, low, high))
    axes.errorbar(x, mean, np.abs([mean - low, high - mean]), **look)


def line_key(label: str, **look: Any) -> Line2D:
    """A legend entry for a kind of line or marker."""
    look.setdefault("color", ink())
    return Line2D([], [], label=label, **look)


def forbidden_key(label: str) -> Patch:
    """A legend entry for the side of a bound that a theorem rules out."""
    return Patch(facecolor=shade(), edgecolor=ink(), linewidth=0.8, label=label)


def guide_key(label: str) -> Line2D:
    """A legend entry for a dashed guide."""
    return line_key(label, color=GUIDE, linestyle="--", linewidth=0.9)


def upper_bound_key(names: Iterable[str], brief: bool) -> Line2D:
    """A legend entry for the proved upper bound of some methods."""
    whose = literal(" and ".join(sorted(filter(None, map(methods.title, names)))))
    label = "upper bound" if brief else "proved upper bound"
    if whose:
        label += f" for {whose}"
    return line_key(label, linestyle=":")


def is_ours(path: Path) -> bool:
    """Whether a PNG or a PDF file was written by `save`."""
    content = path.read_bytes() if path.is_file() else b""
    return b"tEXtSoftware\0plb" in content[:200] or b"/Creator (plb)" in content


def image_format(path: Path) -> str:
    """The format that a file's name asks for."""
    suffix = path.suffix.lower().lstrip(".")
    if suffix not in METADATA:
        raise InputError(f"a figure's name must end in .png, .svg or .pdf, unlike {path}")
    return suffix


def save(figure: Figure, path: Path) -> None:
    """Write a figure without a date or a random salt."""
    image = io.BytesIO()
    kind = image_format(path)
    figure.savefig(image, format=kind, metadata=METADATA[kind])
    files.replace_file(path, image.getvalue())
