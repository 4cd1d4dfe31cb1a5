"""The papers' rates, end to end."""

import numpy as np
import pytest

import plb_cli
from plb_cli.theory import ALPHAS


@pytest.mark.parametrize(("alpha", "eps", "calls"), [(1.5, 1e-3, "119"), (1.5, 1e-6, "978"), (1.9, 1e-3, "40")])
def test_reference_gd_counts(plb, rows, alpha, eps, calls):
    (row,) = rows(plb(f"run-gd --alpha {alpha} --eps {eps} --out -"))
    assert (row["oracle_calls"], row["status"], row["left_sublevel"]) == (calls, "reached", "false")
    assert float(row["final_error"]) <= eps < float(row["error_at_bound"])


def test_reference_sgd_distribution():
    runs = plb_cli.run(plb_cli.build("gated", alpha=1.5, eps=1e-3), "sgd", seeds=300)
    assert runs["oracle_calls"].mean() == pytest.approx(9.6e5, rel=0.02)
    assert runs["oracle_calls"].std() == pytest.approx(0.9e5, rel=0.12)
    assert runs["error_at_bound"].mean() > 1e-3


@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize(("command", "numerator"), [("run-gd", 2), ("run-sgd", 4)])
@pytest.mark.slow
def test_a_sweep_gives_the_predicted_slope(plb, rows, command, numerator, alpha):
    plb(f"{command} --alpha {alpha} --sweep --out runs.csv")
    (fit,) = rows(plb("fit-rate runs.csv --out -"))
    assert float(fit["slope"]) == pytest.approx(-(numerator - alpha) / alpha, rel=0.01)
    assert float(fit["predicted"]) == pytest.approx(-(numerator - alpha) / alpha)
    assert (fit["points"], fit["censored"]) == ("8", "0")


@pytest.mark.parametrize(
    ("name", "option", "value", "factor"),
    [
        ("yfl", "L", 3 * 37, 3),
        ("yfl", "tau", 2 * 7.44, 2 ** (2 / 1.5)),
        ("gated", "L", 3 * 1829, 3),
        ("gated", "tau", 2 * 12000, 2 ** (4 / 1.5)),
        ("gated", "sigma2", 5, 5),
    ],
)
@pytest.mark.slow
def test_counts_follow_the_class_parameters(name, option, value, factor):
    def calls(**options):
        instance = plb_cli.build(name, alpha=1.5, eps=1e-8, **options)
        return plb_cli.run(instance, "gd" if name == "yfl" else "sgd")["oracle_calls"].mean()

    assert calls(**{option: value}) / calls() == pytest.approx(factor, rel=0.03)


@pytest.mark.parametrize(("constants", "low", "high"), [("paper", 6.8, 7.2), ("certified", 1, 1.3)])
def test_tuned_sgd_is_near_the_bound(constants, low, high):
    runs = plb_cli.run(plb_cli.build("gated", alpha=1.5, eps=1e-8, constants=constants), "sgd")
    assert low < (runs["oracle_calls"] / runs["lower_bound"]).mean() < high
    assert runs["error_at_bound"].mean() > 1e-8


def test_textbook_sgd_counts_past_1e100_calls(plb, rows):
    (row,) = rows(plb("run-sgd --alpha 1.98 --eps 1e-100 --tuning textbook --seeds 1 --out -"))
    assert row["status"] == "reached"
    assert float(row["step"]) == 1 / 1829
    assert float(row["batch"]) == pytest.approx(2 * (12000 / 1e-100) ** (2 / 1.98))
    assert 1e100 < float(row["lower_bound"]) < float(row["oracle_calls"]) <= float(row["budget"])


def test_gd_on_example_b1_falls_as_the_power_p(plb, rows):
    plb("run --instance example-B.1 --method gd --alpha 1.5 --eps 1e-12 --trace trace.csv")
    late = np.array([(float(row["calls"]), float(row["error"])) for row in rows("trace.csv")][-50:])
    assert np.polyfit(*np.log(late).T, 1)[0] == pytest.approx(-3, rel=0.01)
