"""The α-PŁ instances with mean-squared smooth noise."""

import math

import pytest

import plb_cli
from plb_cli import build, sweep

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")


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
