"""The paper's Table 1, with the measured exponent of 1/ε beside the predicted one."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from plb_cli.analysis.plots import style

EXACT = r"L\tau^{2/\alpha}\varepsilon^{-(2-\alpha)/\alpha}"
NOISE = r"L\sigma^2\tau^{4/\alpha}\varepsilon^{-(4-\alpha)/\alpha}"


class Oracle(NamedTuple):
    """One block of the table."""

    name: str
    complexity: str
    source: str
    terms: dict[str, dict[str, tuple[str, str, str]]]
    """For each predicted exponent, the runs that measure it: their instance, method and tuning."""


ORACLES = [
    Oracle(
        name="Exact gradients",
        complexity=rf"$\Theta({EXACT})$",
        source="Theorem 3.1; attained by GD",
        terms={"predicted": {"GD": ("yfl", "gd", "")}},
    ),
    Oracle(
        name="Bounded-variance noise",
        complexity=rf"$\Theta({EXACT} + {NOISE})$",
        source="Theorem 4.1; the upper bound on\nthe whole class is ours",
        terms={"predicted": {"SGD, tuned": ("gated", "sgd", "tuned"), "SGD, textbook": ("gated", "sgd", "textbook")}},
    ),
    Oracle(
        name="Mean-squared-smooth noise",
        complexity=r"$K + K\sqrt{B} + B$",
        source=f"with $K = {EXACT}$ and " + r"$B = \sigma^2(\tau/\varepsilon)^{2/\alpha}$"
        "\nOurs, not peer reviewed, for small ε. The upper\nbound needs containment; "
        "the lower one is for\nzero-respecting methods",
        terms={
            r"predicted, $K\sqrt{B}$": {"PAGE": ("gated-mss", "page", "tuned"), "SGD": ("gated-mss", "sgd", "tuned")},
            "predicted, $B$": {"sample mean": ("quadratic-pl", "sgd", "tuned")},
        },
    ),
]


def table_plot(fits: pd.DataFrame, title: str) -> Figure:
    """From a table of `fit-rate`."""
    figure = style.Picture(figsize=(10, 5.4), layout="constrained")
    figure.suptitle(title)
    axes = figure.add_subplot(xlim=(0, 10))
    axes.set_axis_off()
    alphas = sorted(set(fits["alpha"]))
    by_run = dict(list(fits.fillna({"tuning": ""}).sort_values("alpha").groupby(["instance", "method", "tuning"])))

    def line(y: float, name: str, cells: list[str], **look: Any) -> None:
        axes.text(3.75, y, name, va="center", **look)
        for x, cell in zip(np.linspace(6.1, 9.9, len(alphas)), cells, strict=True):
            axes.text(x, y, cell, ha="right", va="center", **look)

    axes.text(0, 0, "Oracle and its complexity", va="center", weight="bold")
    line(0, "Exponent of 1/ε", [f"α = {alpha:g}" for alpha in alphas], weight="bold")
    rules = [-0.55, 0.6]
    for oracle in ORACLES:
        y = top = rules[-1] + 0.7
        axes.text(0, top, oracle.name, va="center")
        axes.text(0, top + 1, oracle.complexity, va="center", fontsize=11)
        axes.text(0, top + 1.7, oracle.source, va="top", fontsize=9, color=style.GUIDE)
        for term, runs in oracle.terms.items():
            predicted = by_run[next(iter(runs.values()))]["predicted"]
            line(y, term, [f"{-slope:.3f}" for slope in predicted], color=style.GUIDE)
            for offset, (name, run) in enumerate(runs.items(), 1):
                line(y + offset, name, [f"{-slope:.3f}" for slope in by_run[run]["slope"]])
            y += len(runs) + 1
        rules.append(max(y - 0.4, top + 2.6 + 0.7 * oracle.source.count("\n")))
    axes.hlines(rules, 0, 10, color=style.ink(), linewidth=[1.2, 0.7, *[0.4] * (len(rules) - 3), 1.2])
    widest = 100 * ((fits["slope_high"] - fits["slope"]) / fits["predicted"].abs()).max()
    note = (
        "The instances change with ε, so agreement shows that calls stay a fixed multiple of the bound.\n"
        f"The widest 95% interval is ±{widest:.1f}% of the prediction. The noisy runs lie where noise dominates."
    )
    axes.text(0, rules[-1] + 0.9, note, fontsize=9, va="center", color=style.GUIDE)
    axes.set_ylim(rules[-1] + 1.5, -0.6)
    return figure
