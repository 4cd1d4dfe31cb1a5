"""The table of figures that `plb figures` draws. docs/gallery.md has their captions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from plb_cli.analysis.plots import convergence, rates, style
from plb_cli.analysis.plots.layout import PlotOptions
from plb_cli.engine.tasks import Watcher
from plb_cli.engine.workers import Workers
from plb_cli.errors import unknown
from plb_cli.gallery import anatomy, exponents, noise, table1
from plb_cli.gallery.lab import Lab
from plb_cli.store import files, schema


@dataclass(frozen=True)
class Entry:
    """One figure: its message, its measurement and its plot."""

    title: str
    measure: Callable[[Lab], pd.DataFrame]
    draw: Callable[[pd.DataFrame, str], Figure]

    def __call__(self, lab: Lab) -> tuple[pd.DataFrame, Figure]:
        table = self.measure(lab)
        return table, self.draw(table, self.title)


def _rates(table: pd.DataFrame, title: str) -> Figure:
    return rates.rate_plot(table, PlotOptions(title=title))[0]


def _convergence(table: pd.DataFrame, title: str) -> Figure:
    return convergence.convergence_plot(table, PlotOptions(title=title))[0]


FIGURES: dict[str, Callable[[Lab], tuple[pd.DataFrame, Figure]]] = {
    "tapered": Entry("On one function, the mean gap falls as the proved floor does", Lab.tapered, _convergence),
    "classes": Entry("In each of four classes, SGD stays near a proved floor", Lab.classes, _rates),
    "all-methods": lambda lab: lab.all_methods("Under the rotation, the floor holds for every method"),
    "sign": lambda lab: lab.sign("signSGD follows the floor on a hard chain, and stalls on a bowl"),
    "why": Entry("Why no method can be faster", Lab.why, anatomy.why_plot),
    "link": Entry("Each link of tapered is a search for a hidden point", Lab.link, anatomy.link_plot),
    "gd-rates": Entry("GD needs a fixed multiple of the lower bound at every α", lambda lab: lab.gd_rates, _rates),
    "sgd-rates": Entry("SGD needs a fixed multiple of the lower bound at every α", lambda lab: lab.sgd_rates, _rates),
    "exponents": Entry(
        "Calls keep pace with the bounds: the exponents agree to 1%", lambda lab: lab.fits, exponents.exponents_plot
    ),
    "table1": Entry("The paper's Table 1, with measured exponents", Lab.all_fits, table1.table_plot),
    "blocks": Entry("Each chain is made of a few scalar functions", Lab.blocks, anatomy.blocks_plot),
    "fronts": Entry("A method uncovers each chain one coordinate at a time", Lab.fronts, anatomy.fronts_plot),
    "convergence": Entry("Runs stay between the proved lower and upper bounds", Lab.convergence, _convergence),
    "methods": Entry(
        "Better methods come closer to the lower bound",
        Lab.methods,
        lambda table, title: _rates(table.drop(columns="upper_bound"), title),  # it is GD's alone
    ),
    "stack": Entry("On one function, each gap falls as the proved floor does", Lab.stack, _convergence),
    "budgets": Entry("On tapered, the error that a budget leaves follows the floor", Lab.budgets, _rates),
    "smooth-noise": Entry(
        "With mean-squared-smooth noise too, calls keep pace with the bounds",
        lambda lab: lab.smooth_rates.query("alpha in (1, 1.5, 1.9)"),
        _rates,
    ),
    "crossover": Entry("As ε falls, the noise slope takes over", Lab.crossover, noise.crossover_plot),
    "dependence": Entry(
        r"Calls keep pace with $\mathbf{L\tau^{2/\alpha}}$ for GD and $\mathbf{L\sigma^2\tau^{4/\alpha}}$ for SGD",
        Lab.dependence,
        exponents.dependence_plot,
    ),
    "containment": Entry(
        "SGD rarely leaves the sublevel set, unless step/batch is large", Lab.containment, noise.containment_plot
    ),
    "arjevani-rates": Entry("Finding a stationary point costs ε⁻⁴, ε⁻³ or ε⁻² calls", Lab.arjevani_rates, _rates),
}


def _paths(name: str, folder: Path, kind: str) -> tuple[Path, Path]:
    return folder / f"{name}.{kind}", folder / f"{name}.csv"


def select(names: Sequence[str], folder: Path, kind: str) -> list[str]:
    """The figures to draw, all if none is named. Refuses an unknown name or an unwritable folder."""
    for name in names or FIGURES:
        if name not in FIGURES:
            raise unknown("figure", name, FIGURES)
        for path in _paths(name, folder, kind):
            files.require_writable(path)
    return list(dict.fromkeys(names or FIGURES))


def make(names: Sequence[str], folder: Path, kind: str, jobs: int, watcher: Watcher) -> list[tuple[Path, Path]]:
    """Measure and draw each figure. Returns the paths of each picture and its table."""
    watcher.expect(len(names))
    with Workers(jobs) as workers:
        lab = Lab(workers)
        for name in names:
            watcher.start(name)
            picture, data = _paths(name, folder, kind)
            with matplotlib.style.context("default"), style.context():  # the same bytes, whatever the user's style
                table, figure = FIGURES[name](lab)
                style.save(figure, picture)
            files.replace_file(data, schema.to_csv(table.to_dict("records"), list(table)).encode())
            watcher.finish()
    return [_paths(name, folder, kind) for name in names]
