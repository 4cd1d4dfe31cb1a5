"""`plb refute` finds a witness against a false bound, and never against a true one."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plb_cli
from plb_cli import theory
from plb_cli.refuting import markov, report
from tests.helpers.comparisons import said

pytestmark = [
    pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning"),
    pytest.mark.usefixtures("draft_figures"),
]

THEOREM = """
import numpy as np
def sgd(oracle):
    p, x = oracle.problem, oracle.x0
    step = 1 / max(p.L, (p.L * p.sigma2 * oracle.budget / (2 * p.delta0)) ** 0.5)
    while True:
        x = x - step * oracle.gradient(x)
def sign(oracle, step=0.01):
    x = oracle.x0
    while True:
        x = x - step * np.sign(oracle.gradient(x))
def bound(p, calls):
    return 2 * p.L * p.delta0 / calls + 2 * (2 * p.L * p.delta0 * p.sigma2 / calls) ** 0.5
def half(p, calls):
    return bound(p, calls) / 2
def lost_L(p, calls):
    return 2 * p.delta0 / calls + 2 * (2 * p.delta0 * p.sigma2 / calls) ** 0.5
def fast(p, calls):
    return 1e4 * bound(p, calls ** (4 / 3))
def linear(p, calls):
    return p.delta0 * (1 - 1 / (2 * p.L * p.tau)) ** calls
"""
R = "refute --error mean-squared-norm --bound t.py:"
ONE_CLASS = {"L": 1, "delta0": 1, "sigma2": 1}


@pytest.fixture
def plb(plb):
    Path("t.py").write_text(THEOREM)
    return plb


def table(folder="results/refute"):
    return pd.read_csv(f"{folder}/table.csv")


def test_a_true_theorem_that_is_attained_is_not_refuted(plb):
    result = plb(f"{R}bound --method t.py:sgd --budget 10,100")
    found = table()
    assert result.stdout.splitlines()[0] == "not refuted"
    assert "the mean error is at most 1 times the bound" in said(result) and "does not grow" in said(result)
    assert (tuple(found), set(found["verdict"])) == (report.COLUMNS, {"not refuted"})
    assert found["evidence"].value_counts().to_dict() == {"runs": 32, "floor": 1}
    assert found.loc[0, ["instance", "sigma2"]].tolist() == ["skewed", 0]
    assert set(pd.read_csv("results/refute/runs.csv")["dimension"]) == {16, 4096}
    in_python = plb_cli.refute("t.py:bound", "t.py:sgd", error="mean-squared-norm", budget=[10, 100])
    pd.testing.assert_frame_equal(in_python, found)


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("half --method t.py:sgd --budget 10,100", "refuted"),
        ("bound --method 't.py:sign step=0.1' --instance skewed --budget 10,300 --seed 50", "refuted"),
        ("bound --method sgd --step 1e-3 --batch 2 --instance nonconvex --sigma2 0 --budget 2000", "refuted"),
        ("lost_L", "impossible"),
        ("fast --instance nonconvex-mss,skewed", "impossible"),
    ],
)
def test_the_printed_command_repeats_the_witness(plb, line, verdict):
    printed = plb(R + line, 1).stdout
    witness = table().iloc[0]
    assert (printed.splitlines()[0], witness["verdict"]) == (verdict, verdict)
    assert "The witness meets these assumptions: f is L-smooth" in printed
    plb(re.search("To repeat it: plb (.*)", printed)[1] + " --out again", 1)
    pd.testing.assert_series_equal(table("again").iloc[0].drop("error_low"), witness.drop("error_low"))


@pytest.mark.parametrize(
    ("options", "power"),
    [
        ({"alpha": 1.5}, 1),
        ({"alpha": 2}, 1),
        ({"error": "norm", "instance": "nonconvex-mss"}, 1),
        ({"error": "mean-squared-norm"}, 2),
    ],
)
def test_a_witness_from_a_built_chain_is_half_of_its_floor_in_a_dimension_that_hides_it(options, power):
    dimensions = []

    def bound(p, calls):
        dimensions.append(p.dimension)
        return 1e-20 if calls == 50 else None

    row = plb_cli.refute(bound, **options, **ONE_CLASS).iloc[0]
    chain = plb_cli.build(row["instance"], alpha=options.get("alpha"), budget=50, **ONE_CLASS)
    assert (row["budget"], row["error"]) == (50, pytest.approx((chain.problem.eps / 2) ** power))
    links = chain.objective.length
    assert dimensions[0] == links * math.ceil(math.log(2e12 * links) / math.log(13 / 12))


@pytest.mark.parametrize("alpha", [1, 1.3, 1.85, 1.97])
def test_proposition_c1_is_possible_however_it_is_written_and_a_better_exponent_is_not(alpha):
    q = theory.exponent(alpha)

    def as_a_product(p, calls):
        return (2 * q * p.L * p.tau ** (2 / alpha)) ** q * calls**-q

    def verdict(bound):
        return plb_cli.refute(bound, alpha=alpha, sigma2=0)["verdict"][0]

    assert [verdict(theory.gd_gap_bound), verdict(as_a_product)] == ["not refuted"] * 2
    assert verdict(lambda p, calls: 1e4 * calls ** (-4 / 3 * q)) == "impossible"
    assert verdict(lambda p, calls: theory.gd_gap_bound(replace(p, delta0=1), calls)) == "impossible"
    if alpha <= 1.9:
        assert verdict(lambda p, calls: 1e4 * as_a_product(p, calls ** (4 / 3))) == "impossible"


def test_rounding_is_no_evidence_and_a_method_for_exact_gradients_meets_no_noise(plb):
    text = said(plb("refute --bound t.py:linear --method 'gd step=0.3' --alpha 2 --L 1 --tau 2 --budget 3000"))
    assert "only sigma2 = 0 was searched" in text
    assert "Skipped, as at alpha = 2 the links of tapered need L·tau ≥ 44" in text
    assert pd.read_csv("results/refute/runs.csv")["final_error"].min() > 1e10 * table()["bound"].max()


def test_a_run_that_overflows_or_pays_for_nothing_is_skipped_and_named():
    def blind(oracle):
        x = oracle.x0
        while True:
            x = x - oracle.gradient(x, 20) / math.sqrt(1 + oracle.calls / 20)

    with pytest.warns(plb_cli.DataWarning) as notes:
        found = plb_cli.refute(
            lambda p, calls: 1e300, blind, error="norm", instance="skewed", delta0=1, sigma2=0, budget=[10, 4000]
        )
    text = " ".join(str(note.message) for note in notes)
    assert "a run diverged: 4000 calls on skewed (L = 100," in text and "paid for no call: 10 calls" in text
    assert found["L"].sort_values().tolist() == [0.01, 1]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("1 / p.sigma2", 1, r"the bound for 1 call on nonconvex \(L = 1, delta0 = 1, sigma2 = 0\).*ZeroDivisionError"),
        ("p.tau", 2, r"is nan for 1 call on nonconvex .* reads p.tau"),
        ("100 - calls", 2, "is -100.0 for 200 calls on nonconvex"),
        ("(-1) ** 0.5", 2, "must be a number"),
        ("None", 2, r"None in every case .* on nonconvex \(L = 1"),
        ("10.0 ** 400", 2, "None in every case"),
    ],
)
@pytest.mark.parametrize("method", ["", "--method t.py:sgd"])
def test_a_bound_that_is_none_gets_its_case_and_no_verdict(plb, body, status, cause, method):
    Path("b.py").write_text(f"def bound(p, calls):\n    return {body}")
    result = plb(f"refute --bound b.py:bound --error norm {method}", status)
    assert re.search(cause, said(result))
    assert (result.stdout, Path("results").exists()) == ("", False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "Say which with --error"),
        ("--error gap", "give alpha"),
        ("--error norm --alpha 1.5", "with alpha the error is the gap"),
        ("--error norm --method sgd --step 0.1", "sgd needs its batch"),
        ("--error norm --method adam --batch 1", "adam needs its step"),
        ("--error norm --method sgd --batch 1 --step 0.1,1", "give one value for step"),
        ("--error norm --step 1", "give a method"),
        ("--error norm --L -1", "L must be a positive"),
        ("--alpha 1.5 --instance example-B.1", "cannot be a witness"),
        ("--alpha 1.5 --instance skewed", "no verdict without a method"),
        ("--error norm --method sgd --step 1 --batch 50 --budget 10", "every case was skipped"),
        ("--error norm --method sgd --step 1e200 --batch 1 --budget 10 --sigma2 0", "10 calls on nonconvex"),
    ],
)
def test_what_would_change_the_claim_or_test_nothing_is_refused(plb, options, cause):
    result = plb(f"refute --bound t.py:bound {options}", 2)
    assert cause in said(result) and not result.stdout


def test_another_command_s_table_is_not_replaced(plb):
    plb("compare --alpha 1.5 --budget 10 --method 'sgd step=1' --out a")
    assert "would be overwritten" in plb(f"{R}bound --out a", 2).stderr


@pytest.mark.slow
def test_two_jobs_and_resume_give_the_same_table(plb):
    line = f"{R}half --method t.py:sgd --budget 10,100 --out"
    for rest in ("a", "b --jobs 2", "b --resume"):
        plb(f"{line} {rest}", 1)
        assert Path(rest[0], "table.csv").read_text() == Path("a/table.csv").read_text()
    assert len(pd.read_csv("b/runs.csv")) == len(pd.read_csv("a/runs.csv"))


@given(st.lists(st.floats(0, 1e6), min_size=30, max_size=30), st.integers(1, 3))
def test_the_largest_refuted_bound_puts_the_product_at_its_threshold(errors, tests):
    errors = np.array(errors)
    bound = markov.largest_refuted_bound(errors, tests)
    assert bound <= errors.mean()
    if bound > 1e-290:
        assert np.prod((1 + errors / bound) / 2) == pytest.approx(1000 * tests)


@pytest.mark.parametrize("chance", [0.5, 0.9])
def test_errors_that_would_fool_a_t_test_seldom_refute_their_own_mean(chance):
    """In 30 draws, nine in ten of which are 1, the zeros are often missing."""
    draws = np.random.default_rng(0).random((300, 30)) < chance
    assert not any(markov.largest_refuted_bound(1.0 * errors, 1) > chance for errors in draws)
