"""The proved schedule, the mean-squared-smooth instances and restarted PAGE."""

import math

import numpy as np
import pytest

import plb_cli
from plb_cli import InputError, Problem, build, sweep
from plb_cli.methods import proved

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")  # test_versions.py checks the notes


def test_the_schedules_reference_values():
    schedule = proved.Batches.of(Problem(1.5, 1e-3, 1, 1, 1, 1))
    batches = schedule(np.arange(1, schedule.steps + 1))
    assert (schedule.kappa, schedule.calls) == pytest.approx((25.198421, 38026435.04), rel=1e-8)
    assert (schedule.steps, batches[0], batches[-1], batches.sum()) == (76, 1016985, 297760, 27007298)
    assert proved.Batches.of(Problem(1, 1e-3, 1, 1, 1, 1)).steps == 4000


def test_proved_rows_carry_the_theorems_bound_and_others_do_not(plb, rows):
    line = "run-sgd --alpha 1.5 --eps 1e-3 --seeds 1 --tuning proved --out -"
    (row,) = rows(plb(line))
    assert (row["tuning"], row["status"], row["left_sublevel"], float(row["step"])) == (
        "proved",
        "reached",
        "false",
        1 / 1829,
    )
    assert float(row["lower_bound"]) < float(row["oracle_calls"]) < float(row["upper_bound"])
    assert float(row["upper_bound"]) == proved.Batches.of(build("gated", alpha=1.5, eps=1e-3).problem).calls
    for option in ("--step 1e-3", "--batch 1e6"):
        (other,) = rows(plb(f"{line} {option}"))
        assert (other["upper_bound"], other["params"].split()[-1]) == ("", "tuning=proved")
    with pytest.raises(InputError, match="no tuning 'proved'"):
        plb_cli.run(build("arjevani-bv", eps=2e-3), "sgd", tuning="proved")


@pytest.mark.parametrize(
    ("alpha", "eps", "L", "m", "q", "bound"),
    [
        (1, 5e-4, 2000, 31, 3.4857785197e-5, 1311758.614),
        (1.5, 1e-5, 60000, 40, 7.4727705271e-6, 7895331.428),
        (1.9, 1e-6, 1e6, 60, 9.3314298525e-6, 9484077.081),
    ],
)
def test_reference_values_of_gated_mss(alpha, eps, L, m, q, bound):
    instance = build("gated-mss", alpha=alpha, eps=eps, L=L)
    assert (instance.dimension, instance.q, instance.lower_bound) == pytest.approx((2 * m, q, bound), rel=1e-9, abs=0)


@pytest.mark.parametrize("alpha", [1, 1.5, 1.9])
@pytest.mark.parametrize(("name", "method"), [("gated-mss", "page"), ("gated-mss", "sgd"), ("quadratic-pl", "sgd")])
@pytest.mark.slow
def test_default_sweeps_give_the_new_slopes_above_their_bounds(name, method, alpha):
    runs = plb_cli.run(sweep(name, alpha=alpha, long=True), method, seeds=2 if method == "page" else None)
    (fit,) = plb_cli.fit(runs).to_dict("records")
    assert fit["predicted"] == pytest.approx(-(3 - alpha) / alpha if name == "gated-mss" else -2 / alpha)
    assert fit["slope"] == pytest.approx(fit["predicted"], abs=0.1)
    means = runs.groupby("eps")[["oracle_calls", "lower_bound"]].mean()
    assert (means["oracle_calls"] > means["lower_bound"]).all()


@pytest.mark.parametrize("name", ["gated-mss", "quadratic-pl"])
@pytest.mark.parametrize("options", [{"sigma2": 1e6}, {"sigma2": 1e-6}, {"tau": 50}, {"L": 3, "sigma2": 1e-3}])
def test_their_sweeps_keep_their_slope_in_other_classes(name, options):
    (fit,) = plb_cli.fit(plb_cli.run(sweep(name, alpha=1.5, **options), "sgd")).to_dict("records")
    assert fit["slope"] == pytest.approx(fit["predicted"], abs=0.1)
    assert fit["predicted"] in (-1, -2 / 1.5)


def test_the_sample_mean_needs_what_the_formula_says():
    instance = build("quadratic-pl", alpha=1.5, eps=1e-2)
    squared = (2 * 1e-2) ** (2 / 1.5)
    assert instance.lower_bound == pytest.approx(math.log(2) / squared)
    assert plb_cli.run(instance, "sgd")["oracle_calls"].item() == pytest.approx(2 / squared, rel=0.1)


def test_the_stages_of_restarted_page_and_their_cost():
    problem = Problem(1.5, 0.1, 1, 1, 0.5, 0.25)
    levels = proved.stages(problem)
    assert [stage.small_batch for stage in levels] == [math.ceil(4.5 / level ** (2 / 3)) for level in (0.8, 0.4, 0.2)]
    assert all(stage.step * problem.L <= 1 / 3 for stage in levels)
    expected_calls = sum(n * n + (steps - 1) * (n + 2 * (n - 1)) for n, steps, _ in levels)
    assert expected_calls < proved.restarted_calls(problem)
    with pytest.raises(InputError, match="mean-squared-smooth"):
        plb_cli.run(build("gated", alpha=1.5, eps=1e-3), "page-restarted")
