"""The second chance, on methods whose error at each step is known."""

import math

import numpy as np
import pandas as pd
import pytest

import plb_cli

pytestmark = [
    pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning"),
    pytest.mark.usefixtures("draft_figures"),
]

LINE = plb_cli.Function(lambda x: x[0], lambda x: np.ones(1), [1.0], sample=lambda x, rng, batch: np.ones(1))
"""Its error is the point itself."""


def ending_at(error):
    """A method with this error at each step. The seed moves it by a few percent."""

    def method(oracle, step):
        oracle.gradient(oracle.x0)
        own = np.random.default_rng([oracle.rng.integers(2**31), round(1e6 * error(0.1))])
        return [min(error(step), 1) * math.exp(0.02 * own.standard_normal())]

    return method


def valley(least, best_step=0.1, steepness=1.0):
    return ending_at(lambda step: least * 10 ** (steepness * abs(math.log10(step / best_step))))


def second_of(loser, **options):
    return plb_cli.compare(LINE, [valley(1e-3), loser], budget=1, **options).iloc[1]


def test_an_equal_method_whose_best_step_lies_between_those_of_the_scan_ties(tmp_path):
    loser = ending_at(lambda step: 1e-3 * 0.126 / step if step < 0.13 else 1)
    row = second_of(loser, out=tmp_path)
    assert (row["verdict"], row["why"], row["settings"]) == ("tie", "hindsight", "step=0.1")
    assert (row["over_best"], row["over_best_low"] > 1) == (pytest.approx(1.26, rel=0.03), True)
    assert (row["hindsight"], row["hindsight_settings"]) == (pytest.approx(1, rel=0.03), "step=0.126")
    assert "times the best error, with step=0.126" in (tmp_path / "table.tex").read_text()

    runs, others = pd.read_csv(tmp_path / "runs.csv"), pd.read_csv(tmp_path / "tuning.csv")
    again = others[(others["step"] == 0.126) & (others["seed"] < 10)].sort_values("seed")["final_error"]
    assert len(runs) == 20
    assert np.exp(np.log(again.to_numpy() / runs["final_error"][:10]).mean()) == pytest.approx(row["hindsight"])


def test_a_method_that_is_worse_at_every_step_stays_so():
    row = second_of(valley(2e-3))
    assert (row["verdict"], row["why"], row["hindsight"]) == ("worse", "hindsight", pytest.approx(2, rel=0.05))


def test_a_wide_gap_needs_no_second_chance():
    row = second_of(valley(1e-1))
    assert (row["verdict"], row["why"], math.isnan(row["hindsight"])) == ("worse", "gap", True)


def test_a_valley_that_is_too_narrow_to_search_is_a_tie():
    row = second_of(valley(1.3e-3, steepness=8))
    assert (row["verdict"], row["why"]) == ("tie", "undecided")


@pytest.mark.parametrize(("steps", "why"), [([0.1, 1], "hindsight"), (0.1, "t-test")])
def test_only_the_steps_that_were_given_are_tried(steps, why):
    row = second_of((valley(1e-3, best_step=0.126), {"step": steps}))
    assert (row["verdict"], row["why"]) == ("worse", why)


def test_a_method_that_never_moves_is_worse_than_one_with_a_wild_step_in_its_list():
    def still(oracle, step, batch):
        while True:
            oracle.gradient(oracle.x0, batch)

    table = plb_cli.compare("skewed", ["sgd step=0.01,10", still], alpha=1.5, batch=1, budget=1000)
    assert table["verdict"].tolist() == ["best", "worse"]
