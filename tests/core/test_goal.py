"""Runs that spend a budget."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plb_cli
from plb_cli import FAMILIES, InputError, build


def test_the_headline_budget(plb, rows):
    result = plb("run-sgd --alpha 1.5 --budget 1e9")
    found = rows("results/sgd.csv")
    assert {(row["goal"], row["status"], row["budget"]) for row in found} == {("budget", "budget", "1000000000")}
    assert all(0.999e9 < int(row["oracle_calls"]) <= 1e9 <= float(row["lower_bound"]) for row in found)
    assert np.mean([float(row["final_error"]) for row in found]) > float(found[0]["eps"])
    assert "floor" in result.stdout
    assert result.stderr == ""


@settings(max_examples=100)
@given(
    st.sampled_from([name for name in FAMILIES if not name.startswith(("example", "skewed"))]),
    st.sampled_from([1, 1.3, 1.5, 1.75]),
    st.floats(0, 12),
    st.sampled_from([{}, {"delta0": 0.01}, {"L": 3000}]),
)
def test_a_budget_gets_the_largest_eps_whose_bound_covers_it(name, alpha, digits, options):
    budget = round(10 ** (digits / 3 if name.startswith("yfl") else digits))
    options = options | ({"alpha": alpha} if FAMILIES[name].takes_alpha else {})
    try:
        instance = build(name, budget=budget, **options)
    except InputError as error:
        assert name in ("arjevani-active", "gated-mss", "tapered", "nonconvex", "nonconvex-mss"), error
        return
    if not instance.problem.has_eps:  # the floor of one fixed function has ended
        assert instance.family.is_fixed and instance.lower_bound < budget
        return
    assert instance.lower_bound >= budget
    for factor in (1 + 1e-9, 1.003, 1.05, 2):
        try:
            assert build(name, eps=factor * instance.problem.eps, **options).lower_bound < budget
        except InputError:
            continue


def test_runs_for_a_budget_and_runs_to_a_target_are_kept_apart(plb, rows):
    plb("run-gd --alpha 1.5 --budget 100 --budget 1000 --budget 1001")
    plb("run-gd --alpha 1.5 --eps 1e-3 --eps 1e-4")
    assert [fit["points"] for fit in rows(plb("fit-rate --out -"))] == ["3", "2"]
    with pytest.warns(plb_cli.DataWarning, match="by construction"):
        figure = plb_cli.plot(plb_cli.read("results/gd.csv").head(3))
    assert figure.axes[0].get_xlabel() == "budget (oracle calls)"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--instance yfl-stack --alpha 1.9 --sweep", "doubles cannot resolve"),
        ("--instance yfl-stack --alpha 1.8 --budget 8192", "doubles cannot resolve"),
        ("--instance yfl-stack --alpha 1.9 --eps 1e-40", "doubles can resolve"),
        ("--instance yfl-stack --alpha 1.99 --eps 1e-3", "doubles cannot hold"),
        ("--instance yfl-stack --alpha 1.5 --eps 3", "starts within eps"),
        ("--instance yfl --alpha 1.5 --budget 1e9", "more than 1e+08 coordinates"),
        ("--instance yfl --alpha 1.99 --budget 1e6", "doubles can hold"),
        ("--instance yfl --alpha 2 --eps 1e-3", "tapered serves it"),
        ("--instance gated --alpha 1.5 --budget 1e6 --rotate", "proves no floor"),
    ],
)
def test_refusals(plb, options, cause):
    assert cause in plb(f"run {options} --method sgd", 2).stderr


def test_a_budget_whose_chain_is_too_short_is_refused_in_its_own_terms():
    with pytest.raises(InputError, match=r"for a budget of 10 .* m = 2, and it needs 5; a larger L"):
        build("gated-mss", alpha=1, budget=10)
    assert build("gated-mss", alpha=1, budget=10, L=1e4).lower_bound >= 10
    with pytest.raises(InputError, match="a smaller budget"):
        build("arjevani-bv", budget=1e100)
