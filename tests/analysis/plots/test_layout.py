"""Figures that go into a paper."""

import re
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import plb_cli
from tests.helpers.figures import YFL, legend
from tests.paths import ROOT


@pytest.mark.filterwarnings("ignore::plb_cli.DataWarning")
def test_a_panel_with_one_point_has_one_tick_and_its_shade():
    runs = plb_cli.run([plb_cli.build("yfl", alpha=alpha, eps=1e-3) for alpha in (1.5, 1.9)], "gd")
    for axes in plb_cli.plot(runs).axes:
        assert axes.get_xticks().tolist() == [1e-3]
        assert np.ptp(axes.collections[0].get_paths()[0].vertices[:, 0]) > 0


def test_letters_that_the_font_lacks_get_one_note(plb):
    plb("run-gd --alpha 1.5 --eps 1e-3,1e-4")
    assert plb("plot --label 梯度下降").stderr.count("font lacks 梯 度 下 降") == 1


FIGURES = ROOT / "figures"
COLUMN = (3.25, 2.5)


@pytest.mark.parametrize("size", [COLUMN, (6.75, 3)])
@pytest.mark.parametrize(
    "name", ["gd-rates", "sgd-rates", "methods", "budgets", "stack", "convergence", "arjevani-rates", "smooth-noise"]
)
@pytest.mark.slow
def test_nothing_is_clipped_or_covered_at_a_journals_widths(name, size):
    title = "A title that is a good deal too long for one column of a journal"
    figure = plb_cli.plot(plb_cli.read(FIGURES / f"{name}.csv"), size=size, title=title)
    figure.draw_without_rendering()
    whole = figure.get_tightbbox()
    assert tuple(figure.get_size_inches()) == size
    assert min(whole.x0, whole.y0, size[0] - whole.x1, size[1] - whole.y1) >= -0.005
    for axes in figure.axes:
        assert not figure.legends[0].get_window_extent().overlaps(axes.get_tightbbox())
        assert axes.get_position().height * size[1] > 0.7


def test_methods_that_tie_stay_visible_and_keep_their_colour_in_every_panel():
    others = [plb_cli.build("yfl", alpha=1.9, eps=eps) for eps in (1e-3, 1e-6, 1e-9)]
    figure = plb_cli.plot(plb_cli.run(YFL + others, ["gd", "sgd"]).query("alpha == 1.5 or method == 'sgd'"))
    (gd, sgd, _), (again, _) = (axes.get_legend().legend_handles for axes in figure.axes)
    assert gd.get_color() != sgd.get_color() == again.get_color()
    assert gd.get_markersize() > sgd.get_markersize()
    assert gd.get_markerfacecolor() == sgd.get_markerfacecolor() == "none"


@pytest.mark.parametrize("name", ["budgets", "arjevani-rates", "sgd-rates", "smooth-noise"])
def test_classes_that_share_a_panel_are_told_apart(name):
    entries = legend(plb_cli.plot(plb_cli.read(FIGURES / f"{name}.csv"), size=COLUMN)).values()
    looks = [(line.get_color(), line.get_marker(), line.get_linewidth()) for line in entries]
    assert len(set(looks)) == len(looks)


@pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")
def test_twelve_traces_are_told_apart_and_an_end_at_zero_is_marked(plb):
    plb_cli.run(YFL[0], list(plb_cli.METHODS)[:12], trace="t.csv")
    figure = plb_cli.plot(plb_cli.read("t.csv"))
    assert (
        len({(line.get_color(), str(line._unscaled_dash_pattern)) for line in list(legend(figure).values())[:12]}) == 12
    )
    bowl = plb_cli.Function(lambda x: x @ x / 2, lambda x: x, [1.0], L=1)
    plb_cli.run(bowl, "gd", budget=5, trace="zero.csv")
    assert "ends at error 0" in legend(plb_cli.plot(plb_cli.read("zero.csv")))


def test_the_ratio_is_calls_over_the_bound():
    runs = plb_cli.run(YFL, "gd")
    axes = plb_cli.plot(runs, ratio=True).axes[0]
    drawn = [np.sort(np.asarray(line.get_ydata(), float)).tolist() for line in axes.lines]
    assert sorted(runs["oracle_calls"] / runs["lower_bound"]) in drawn
    assert [1, 1, 1] in drawn
    with pytest.raises(plb_cli.InputError, match="none of these rows has one"):
        plb_cli.plot(runs.drop(columns="lower_bound"), ratio=True)


def test_labels_and_titles():
    runs = plb_cli.run(YFL, ["gd", "nesterov"])
    assert plb_cli.plot(runs).axes[0].get_title() == "deterministic chain, α = 1.5"
    for labels, names in (
        (["β=1", "$b"], ["β=1", r"\$b"]),
        (["nesterov=ours"], ["GD", "ours"]),
        ({"gd": "A"}, ["A", "Nesterov"]),
    ):
        assert [text.partition(":")[0] for text in legend(plb_cli.plot(runs, labels=labels))][:2] == names
    with pytest.raises(plb_cli.InputError, match="in this order: GD; Nesterov"):
        plb_cli.plot(runs, labels=["one"])


def test_the_users_style_and_axes_are_respected_and_jupyter_gets_a_picture():
    runs = plb_cli.run(YFL, ["gd", "nesterov"])
    with matplotlib.rc_context({"font.size": 14, "axes.prop_cycle": matplotlib.cycler(color=["#aa0000", "#00aa00"])}):
        before = dict(matplotlib.rcParams)
        figure = plb_cli.plot(runs)
        assert dict(matplotlib.rcParams) == before
    assert figure.axes[0].xaxis.label.get_size() == 14
    assert [line.get_color() for line in legend(figure).values() if hasattr(line, "get_color")][:2] == [
        "#aa0000",
        "#00aa00",
    ]
    assert figure._repr_png_().startswith(b"\x89PNG")

    own = Figure()
    left, right = own.subplots(1, 2)
    assert plb_cli.plot(runs, ax=right) is own
    assert (len(left.lines), len(own.axes), own.legends, own.get_suptitle()) == (0, 2, [], "")
    assert right.get_legend().get_texts()[0].get_text().startswith("GD")


def test_instances_that_share_a_panel_have_one_colour_each_in_every_plot(tmp_path):
    def colours(table):
        axes = plb_cli.plot(table, ax=Figure().subplots()).axes[0]
        entries = zip(axes.get_legend().get_texts(), axes.get_legend().legend_handles, strict=True)
        return [line.get_color() for text, line in entries if text.get_text().startswith("GD,")]

    by_alpha = [plb_cli.build("yfl", alpha=alpha, eps=1e-3) for alpha in (1.25, 1.75)]
    plb_cli.run(by_alpha, "gd", trace=tmp_path / "two.csv")
    results = plb_cli.run([each for alpha in (1.25, 1.75) for each in plb_cli.sweep("yfl", alpha=alpha)[:3]], "gd")
    assert colours(plb_cli.read(tmp_path / "two.csv")) == colours(results)
    assert len(set(colours(results))) == 2

    by_eps = [plb_cli.build("yfl", alpha=1.5, eps=1e-3 / 2**halvings) for halvings in range(10)]
    plb_cli.run(by_eps, "gd", trace=tmp_path / "ten.csv")
    assert len(set(colours(plb_cli.read(tmp_path / "ten.csv")))) == 10


def test_a_parameter_can_be_the_x_axis():
    steps = [1 / 370, 1 / 37, 30]
    with pytest.warns(plb_cli.DataWarning, match="diverged"):
        runs = plb_cli.run(YFL[0], "gd", step=steps)
    (axes,) = plb_cli.plot(runs, x="step").axes
    assert axes.lines[0].get_xydata()[:2].tolist() == [[steps[0], 863], [steps[1], 119]]
    assert "unfinished" in legend(axes.figure)
    with pytest.raises(plb_cli.InputError, match="no row has a number for the parameter beta"):
        plb_cli.plot(runs, x="beta")


def test_a_figure_that_the_user_saves_has_truetype_fonts(tmp_path):
    plb_cli.plot(plb_cli.run(YFL, "gd")).savefig(tmp_path / "x.pdf")
    saved = (tmp_path / "x.pdf").read_bytes()
    assert b"/FontFile2" in saved
    assert b"/Type3" not in saved


def test_traces_show_their_mean_with_a_band_and_ratios_have_intervals(plb, rows):
    shown = plb("run --instance tapered --alpha 1.5 --method sgd --step 1 --budget 1e4 --trace t.csv").stdout
    assert re.search(r"\d ± 0\.\d", shown)
    traces, runs = plb_cli.read("t.csv"), plb_cli.read("results/run.csv")
    mean, each, ratio = (plb_cli.plot(traces, **how).axes[0] for how in ({}, {"each_seed": True}, {"ratio": True}))
    assert (len(each.lines) - len(mean.lines), len(mean.collections) - len(each.collections)) == (4, 1)
    assert mean.lines[-1].get_ydata()[-1] == pytest.approx(runs["final_error"].mean())
    assert ratio.lines[-1].get_ydata()[-1] == pytest.approx(runs["final_error"].mean() / runs["eps"][0], rel=0.02)
    (fit,) = rows(plb("fit-rate t.csv --out -"))
    assert float(fit["ratio_low"]) < float(fit["ratio"]) < float(fit["ratio_high"])
    plb("fit-rate t.csv --out t.tex")
    text = Path("t.tex").read_text().replace("\\\\", " ")
    assert "Final error" in text
    assert not re.search("custom|error against", text)


@pytest.mark.filterwarnings("ignore::plb_cli.DataWarning")
def test_traces_of_two_functions_draw_and_narrow_axes_keep_their_width(tmp_path):
    for name in "ab":
        function = plb_cli.Function(lambda x: (x @ x) ** 2, lambda x: 4 * (x @ x) * x, [1.0], name=name)
        plb_cli.run(function, ["gd", "nesterov"], step=0.05, budget=50, trace=tmp_path / "t.csv")
    traces = plb_cli.read(tmp_path / "t.csv")
    assert len(plb_cli.plot(traces, tmp_path / "t.png").axes) == 2
    figure = Figure(figsize=(6, 2), layout="constrained")
    for axes in figure.subplots(1, 3):
        plb_cli.plot(traces, ax=axes)
    figure.savefig(tmp_path / "own.png")
    assert min(axes.get_position().width for axes in figure.axes) > 0.15
