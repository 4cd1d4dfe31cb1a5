"""Figures and tables that go into a paper, and the first commands that a newcomer types."""

import re
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import plb_cli
from plb_cli.analysis import tables

FIGURES = Path(__file__).parents[1] / "figures"
COLUMN = (3.25, 2.5)
YFL = [plb_cli.build("yfl", alpha=1.5, eps=eps) for eps in (1e-3, 1e-4, 1e-5)]


def legend(figure):
    return dict(
        zip((text.get_text() for text in figure.legends[0].get_texts()), figure.legends[0].legend_handles, strict=True)
    )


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


@pytest.mark.parametrize(("half", "digits"), [(0.32, 2), (0.0015, 4), (0.00049, 5), (12, 1), (float("nan"), 3)])
def test_digits_match_the_interval(half, digits):
    assert tables.decimals(half) == digits


def test_tables_for_latex_and_markdown_keep_names_as_text(plb):
    def descend(oracle):
        plb_cli.METHODS["gd"].function(oracle, 1 / 37)

    plb_cli.run(YFL, descend, name=r"[a_b] 5% & \x|*", out="results/a.csv")
    for _ in range(2):  # a report replaces an earlier one
        plb("fit-rate --out t.tex")
        plb("fit-rate --out t.md")
    latex, markdown = (Path(name).read_text(encoding="utf-8") for name in ("t.tex", "t.md"))
    assert r"deterministic chain & {[}a\_b{]} 5\% \& \textbackslash{}x\textbar{}{*} & $1.5$ &" in latex
    assert r"& $-0.30 \pm 0.11$ & $-0.33$ & $3$ & $4.11$ \\" in latex
    assert r"\[a\_b\] 5% \& \\x\|\*" in markdown
    assert "−0.30 ± 0.11" in markdown
    Path("paper.tex").write_text("my paper")
    assert "would be overwritten" in plb("fit-rate --out paper.tex", 2).stderr


@pytest.mark.slow
def test_the_obvious_next_commands_work(plb):
    assert "no results in results/" in plb("plot", 2).stderr
    assert "Next: plb run-gd --alpha 1.5 --sweep" in plb("run-gd --alpha 1.5 --eps 1e-3").stdout
    plb("run-gd --alpha 1.5 --sweep --trace results/trace.csv")
    plb("fit-rate --out results/fits.csv")
    assert "gd" in plb("fit-rate").stdout
    for _ in range(2):
        assert "Wrote results/gd.png" in plb("plot").stdout
    assert "Wrote results/gd-ratio.png" in plb("plot --ratio --size 3.25x2.5").stdout
    Path("results/gd.png").write_text("a picture of my own")
    assert "would be overwritten" in plb("plot", 2).stderr
    assert "not a width and a height" in plb("plot --size large", 2).stderr
    plb("figures blocks --format pdf")
    assert Path("figures/blocks.pdf").read_bytes().startswith(b"%PDF")


def test_a_refusal_says_what_the_certified_constants_would_admit(plb):
    line = "run-sgd --instance gated --alpha 1 --L 1 --tau 1 --seeds 1"
    reach = plb(f"{line} --eps 1e-3", 2).stderr.split("--constants certified admits eps up to ")[1].split()[0]
    assert "reached" in plb(f"{line} --eps {reach} --constants certified").stdout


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


def test_a_trace_is_fitted_over_its_later_half_or_from_a_count(plb, rows):
    Path("t.csv").write_text("calls,error\n" + "".join(f"{2**k},{max(4.0**-k, 2.0 ** (-k - 10))}\n" for k in range(21)))
    (late,), (whole,) = (rows(plb(f"fit-rate t.csv --out - {option}")) for option in ("", "--from 1"))
    assert (float(late["slope"]), float(whole["slope"])) == pytest.approx((-1, -1.5))
    assert late["slope_low"] == ""
    assert ("no power law" in late["settings"], "no power law" in whole["settings"]) == (False, True)
    assert any("no power law" in label for label in legend(plb_cli.plot(plb_cli.read("t.csv"), start=1)))


def test_a_table_marks_a_method_without_a_bound_and_takes_labels(plb, rows):
    def straying(oracle):
        x = oracle.x0 + 1e-12
        while True:
            x = x - oracle.gradient(x) / 37

    with pytest.warns(plb_cli.DataWarning, match="not zero-respecting"):
        runs = plb_cli.run(YFL, ["gd", straying], out="a.csv")
    ratios = (runs["oracle_calls"] / runs["lower_bound"]).dropna()
    assert [fit["ratio"] and float(fit["ratio"]) for fit in rows(plb("fit-rate a.csv --out -"))] == [
        pytest.approx(ratios.prod() ** (1 / 3)),
        "",
    ]
    plb("fit-rate a.csv --label GD --label β-GD --out t.tex")
    covered, uncovered = Path("t.tex").read_text(encoding="ascii").splitlines()[5:7]
    assert ("no bound applies" in covered, "no bound applies" in uncovered) == (False, True)
    assert r"\beta" in uncovered


def test_a_figure_that_the_user_saves_has_truetype_fonts(tmp_path):
    plb_cli.plot(plb_cli.run(YFL, "gd")).savefig(tmp_path / "x.pdf")
    saved = (tmp_path / "x.pdf").read_bytes()
    assert b"/FontFile2" in saved
    assert b"/Type3" not in saved


def noisy_traces(rng, seeds=5):
    """Their expected error is exactly 1.5/calls. It is the squared error of a running mean, which wanders slowly."""
    calls, frames = np.unique(np.geomspace(1, 3000, 80).astype(int)), []
    for seed in range(seeds):
        means = np.cumsum(rng.standard_normal((3000, 3)), axis=0)[calls - 1] / calls[:, None]
        errors = [9, *(means**2).sum(axis=1) / 2]
        frames.append(pd.DataFrame({"calls": [0, *calls], "error": errors, "seed": seed, "sigma2": 1}))
    return pd.concat(frames)


@pytest.mark.filterwarnings("ignore::plb_cli.DataWarning")
def test_noise_alone_is_not_called_a_bend():
    rng = np.random.default_rng(0)
    assert sum("no power law" in plb_cli.fit(noisy_traces(rng))["settings"].item() for _ in range(40)) <= 2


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
    text = Path("t.tex").read_text()
    assert "Final error" in text
    assert not re.search("custom|error against", text)


def test_a_slope_that_looks_better_than_the_bound_is_explained(plb):
    plb("run-gd --alpha 1.5 --eps 1e-1,1e-2,1e-3,1e-4")
    assert "ratio to the bound is still falling" in " ".join(plb("fit-rate").stderr.split())
    plb("run-gd --alpha 1.5 --sweep --out sweep.csv")
    assert "still falling" not in plb("fit-rate sweep.csv").stderr


def test_no_method_is_ranked_where_doing_nothing_wins(plb):
    result = plb("run --instance arjevani-bv --budget 1e4 --method sgd --step 1e-9,10 --seeds 1")
    assert ("vs best" in result.stdout, "fixed function" in " ".join(result.stderr.split())) == (False, True)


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


def test_a_search_has_one_note_on_the_grids_edge_and_none_about_going_below_zero(plb):
    line = "run --instance yfl --alpha 1.5 --eps 1e-2,1e-3 --method heavy-ball --method gd --best"
    notes = plb(f"{line} --step 0.01,0.02 --param momentum=0,0.999").stderr
    assert (notes.count("grid's edge"), "momentum" in notes) == (1, False)
