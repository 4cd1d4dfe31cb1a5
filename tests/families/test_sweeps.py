"""A default sweep lies where its slope is predicted, and a default budget is enough."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plb_cli
from plb_cli import InputError, build, sweep

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")


def log_uniform(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


def fitted(instances, method, **options):
    (fit,) = plb_cli.fit(plb_cli.run(instances, method, **options)).to_dict("records")
    assert fit["censored"] == 0
    return fit["slope"], fit["predicted"]


@pytest.mark.parametrize("alpha", [1.95, 1.98, 1.99])
@pytest.mark.parametrize(("name", "method", "numerator"), [("yfl", "gd", 2), ("gated", "sgd", 4)])
@pytest.mark.slow
def test_sweeps_near_alpha_2_are_within_one_per_cent(name, method, numerator, alpha):
    slope, predicted = fitted(sweep(name, alpha=alpha, long=True), method, seeds=1)
    assert slope == pytest.approx(predicted, rel=0.01)
    assert predicted == pytest.approx(-(numerator - alpha) / alpha)


@settings(max_examples=25)
@given(
    st.floats(1, 1.99),
    st.fixed_dictionaries({}, optional={name: log_uniform(-6, 6) for name in ("L", "tau", "delta0", "sigma2")}),
    st.sampled_from(["paper", "certified"]),
)
@pytest.mark.slow
def test_a_gated_sweep_is_in_the_noise_regime_for_any_class_or_is_refused(alpha, options, constants):
    try:
        short = sweep("gated", alpha=alpha, constants=constants, **options)
    except InputError as error:
        assert "sweep" in str(error)
        return
    long = sweep("gated", alpha=alpha, constants=constants, long=True, **options)
    assert [each.problem for each in short] == [each.problem for each in long[:4]]
    assert all(each.q <= 1 / 158 and each.dimension >= 256 for each in long)
    assert all(getattr(short[0].problem, name) == value for name, value in options.items())


@given(
    st.sampled_from(["arjevani-bv", "arjevani-mss", "arjevani-sl", "arjevani-active"]),
    st.fixed_dictionaries({}, optional={name: log_uniform(-4, 4) for name in ("L", "delta0", "sigma2")}),
)
def test_a_sweep_of_arjevani_is_in_the_noise_regime_for_any_class_or_is_refused(name, options):
    try:
        instances = sweep(name, **options)
    except InputError as error:
        assert "sweep" in str(error) or "1/p" in str(error)
        return
    assert all(each.q <= 0.01 and each.dimension >= 25 for each in instances)


@pytest.mark.parametrize("name", ["yfl", "gated"])
def test_a_rotated_sweep_uses_the_same_eps(name):
    plain, rotated = (sweep(name, alpha=1.5, rotate=rotate) for rotate in (False, True))
    assert [each.problem.eps for each in rotated] == [each.problem.eps for each in plain]
    assert all((each.q or 0) <= 1 / 158 for each in rotated)


@pytest.mark.parametrize("method", ["sgd-momentum", "adam"])
@pytest.mark.slow
def test_python_methods_show_the_noise_slope(method):
    slope, predicted = fitted(sweep("gated", alpha=1.5)[:3], method, seeds=1)
    assert (slope, predicted) == pytest.approx((-5 / 3, -5 / 3), rel=0.03)


def test_little_noise_moves_the_sweep_or_the_prediction():
    assert fitted(sweep("arjevani-bv", sigma2=1e-4), "sgd") == pytest.approx((-4, -4), rel=0.02)
    by_hand = [build("arjevani-bv", eps=eps, sigma2=1e-4) for eps in (2e-3, 1e-3, 5e-4)]
    with pytest.warns(plb_cli.DataWarning, match="turning from its exact-gradient slope"):
        _, predicted = fitted(by_hand, "sgd", seeds=1)
    bound = plb_cli.fit(
        plb_cli.run(by_hand, "sgd", seeds=1).eval("oracle_calls = lower_bound").drop(columns="instance")
    )
    assert predicted == pytest.approx(bound["slope"].item(), abs=0.03)
    assert -2.2 < predicted < -2


@pytest.mark.slow
def test_example_b1_shows_its_rate_or_has_no_sweep():
    slope, predicted = fitted(sweep("example-B.1", alpha=1.75), "gd")
    assert slope == pytest.approx(predicted, rel=0.01)
    with pytest.raises(InputError, match="doubles can resolve, so there is no sweep"):
        sweep("example-B.1", alpha=1.9)


@pytest.mark.parametrize("method", ["lbfgs", "cg", "scipy.optimize:minimize"])
@pytest.mark.parametrize(("name", "alpha"), [("example-B.1", 1.5), ("example-2.4", 1), ("example-A.1", 1)])
def test_no_first_step_lands_on_an_examples_minimiser(name, alpha, method):
    runs = plb_cli.run(sweep(name, alpha=alpha), method)
    assert set(runs["status"]) == {"reached"}
    assert runs["oracle_calls"].min() > 1


def test_page_on_gated_finishes_under_a_true_label():
    runs = plb_cli.run(sweep("gated", alpha=1.9)[:2], "page", seeds=1)
    assert runs[["status", "tuning"]].values.tolist() == [["reached", "tuned"]] * 2
    with pytest.raises(InputError, match="mean-squared-smooth"):
        plb_cli.run(sweep("gated", alpha=1.9), "page", tuning="textbook")


@pytest.mark.parametrize("eps", [0.1, 0.03])
def test_the_default_budget_is_enough_for_a_users_step_of_one_over_l(eps):
    def descend(oracle):
        x = oracle.x0
        while True:
            x = x - oracle.gradient(x) / oracle.problem.L

    (row,) = plb_cli.run(build("gated", alpha=1.5, eps=eps), descend, seeds=1).to_dict("records")
    assert row["status"] == "reached"
    assert eps != 0.1 or row["oracle_calls"] == 47_743
