"""Plots, and the committed gallery."""

from pathlib import Path

import pandas as pd
import pytest

import plb_cli
from plb_cli import gallery
from plb_cli.analysis.plots import style
from tests.paths import ROOT


def test_no_curve_of_the_readmes_picture_lies_in_what_is_ruled_out():
    traces = pd.read_csv(ROOT / "figures" / "tapered.csv")
    for axes in plb_cli.plot(traces, ratio=True).axes:
        assert axes.lines[-1].get_ydata().min() >= 1


def labels(figure):
    legends = [*filter(None, (axes.get_legend() for axes in figure.axes)), *figure.legends]
    return [text.get_text() for legend in legends for text in legend.get_texts()]


def descend(oracle):
    x = oracle.x0
    while True:
        x = x - oracle.gradient(x) / oracle.problem.L


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
@pytest.mark.slow
def test_a_plot_has_the_same_bytes_every_time(plb, suffix, monkeypatch):
    plb("run-gd --alpha 1.5 --sweep")
    for name, epoch in (("a", "0"), ("b", "1000000000")):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
        plb(f"plot results/gd.csv -o {name}.{suffix}")
    assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()


@pytest.mark.parametrize("name", ["=1+1", "_mine", "a$^$b", "@x, 'y'"])
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*still falling")
def test_a_methods_name_stays_text(plb, rows, name):
    instances = [plb_cli.build("yfl", alpha=1.5, eps=eps) for eps in (1e-2, 1e-3, 1e-4)]
    plb_cli.run(instances, descend, name=name, out="a.csv", trace="t.csv")
    assert rows("a.csv")[0]["method"][0] not in "=@"
    assert rows(plb("fit-rate a.csv --out -"))[0]["method"][0] not in "=@"
    assert set(plb_cli.read("a.csv")["method"]) == {name}
    for file in ("a.csv", "t.csv"):
        assert labels(plb_cli.plot(plb_cli.read(file), "a.png"))[0].replace("\\$", "$").startswith(name)


def test_one_diverged_run_does_not_ruin_the_axes(plb):
    for step in ("", "--step 30"):
        plb(f"run-gd --alpha 1.5 --eps 1e-3 {step} --trace t.csv")
    assert plb_cli.read("results/gd.csv")["status"].tolist() == ["reached", "diverged"]
    low, high = plb_cli.plot(plb_cli.read("t.csv")).axes[0].get_ylim()
    assert 1e-4 < low < 1e-3 < high < 1


def test_an_unfinished_run_looks_different_and_does_not_set_the_scale():
    frame = pd.DataFrame(
        {"eps": [1, 0.1, 0.01, 1e-3], "oracle_calls": [1, 10, 100, 1e90], "status": [*["reached"] * 3, "budget"]}
    )
    with pytest.warns(plb_cli.DataWarning, match="censored"):
        figure = plb_cli.plot(frame)
    assert labels(figure)[0] == "measured: slope −1.000"
    assert figure.axes[0].get_ylim()[1] < 1e3
    assert [list(line.get_xdata()) for line in figure.axes[0].lines if line.get_marker() == "x"] == [[1e-3]]


@pytest.mark.parametrize(
    "eps", [[1.1e-3, 1.2e-3, 1.3e-3], [1e-70, 1.0001e-70, 1.0002e-70], [2, 3, 9], [1e-290, 1e-5, 1]]
)
def test_any_range_has_tick_labels(eps):
    figure = plb_cli.plot(pd.DataFrame({"eps": eps, "oracle_calls": [103, 102, 101]}))
    for texts in (figure.axes[0].get_xticklabels(), figure.axes[0].get_yticklabels()):
        assert len({text.get_text() for text in texts}) >= 2


def test_the_lower_bound_is_drawn_at_its_true_height():
    runs = plb_cli.run(plb_cli.sweep("yfl", alpha=1.5), "gd")
    drawn = [sorted(line.get_ydata()) for line in plb_cli.plot(runs).axes[0].lines]
    assert sorted(runs["lower_bound"]) in drawn
    assert sorted(runs["upper_bound"]) in drawn


@pytest.mark.parametrize("name", gallery.FIGURES)
def test_each_figure_is_committed_documented_and_drawable_from_its_table(name):
    entry = gallery.FIGURES[name]
    assert (ROOT / "figures" / f"{name}.png").stat().st_size > 0
    assert f"\n## {name}\n" in (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    if not isinstance(entry, gallery.Entry):  # compare draws it, from more than its table
        return
    with style.context():
        assert entry.draw(pd.read_csv(ROOT / "figures" / f"{name}.csv"), entry.title).get_suptitle() == entry.title


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*interval misses the prediction")
def test_the_committed_rates_are_what_the_code_measures(plb):
    plb("figures gd-rates --jobs 1")
    fresh, committed = (plb_cli.read(folder / "figures" / "gd-rates.csv") for folder in (Path(), ROOT))
    assert fresh["oracle_calls"].tolist() == committed["oracle_calls"].tolist()
    fits = plb_cli.fit(plb_cli.read(ROOT / "figures" / "sgd-rates.csv", ROOT / "figures" / "gd-rates.csv"))
    assert sorted(pd.read_csv(ROOT / "figures" / "exponents.csv")["slope"]) == pytest.approx(sorted(fits["slope"]))
    assert ((fits["slope"] / fits["predicted"] - 1).abs() < 0.01).all()
