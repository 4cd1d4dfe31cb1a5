"""The files of a comparison."""

from pathlib import Path

import pytest

from plb_cli.analysis.plots.comparison import comparison_plot
from plb_cli.analysis.plots.layout import PlotOptions
from plb_cli.engine import comparison
from plb_cli.engine.experiment import Experiment, InstanceGrid
from plb_cli.engine.session import Session
from tests.helpers.comparisons import C, said

pytestmark = [pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning"), pytest.mark.usefixtures("my_methods")]


def test_a_figure_is_whole_whatever_another_command_adds_to_its_folder(plb):
    Path("m.py").write_text(
        "import pathlib\ndef it(oracle):\n    trace = pathlib.Path('a/trace.csv')\n"
        "    if trace.exists():\n        last = trace.read_text().splitlines()[-1].split(',')\n"
        "        with trace.open('a') as file: print(*last[:-3], 'other', *last[-2:], sep=',', file=file)\n"
        "    x = oracle.x0\n    while True: x -= oracle.gradient(x) / 9"
    )
    for folder in "ba":
        plb(f"{C} --method 'sgd step=0.1' --method m.py:it --out {folder}")
    assert Path("a/figure.png").read_bytes() == Path("b/figure.png").read_bytes()


def test_fits_and_plots_of_a_folder_read_only_the_reported_runs(plb, rows):
    plb(f"{C} --method sgd --method adam --seeds 3")
    assert [fit["method"] for fit in rows(plb("fit-rate results/compare --out -"))] == ["sgd", "adam"]
    assert "Read results/compare/trace.csv." in said(plb("plot results/compare"))


def test_if_every_method_diverges_the_figure_says_so(plb, rows):
    plb(f"{C} --method m.py:explodes --method 'sgd step=1e9'")
    assert [row["verdict"] for row in rows("results/compare/table.csv")] == ["diverged"] * 2
    experiment = Experiment(InstanceGrid.of("tapered", {"alpha": 1.5}), ["m.py:explodes"], budgets=[300])
    figure = comparison_plot(comparison.compare(experiment, Session()), [], PlotOptions())
    assert [text.get_text() for text in figure.axes[0].texts] == ["every method diverged"]
