"""The scan of a step, and its winner."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import plb_cli
from plb_cli.analysis.results import step_range
from plb_cli.engine import scan
from plb_cli.engine.tasks import Job, complete, together
from plb_cli.engine.workers import Workers

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")


def scanned(error, seeds=1):
    def measure(trials):
        return together(
            [Job(lambda progress, trial=trial: error(scan.place_of(trial[0]), trial[1])) for trial in trials]
        )

    profile = scan.Profile(measure, seeds, initial_error=1.0)
    complete(scan.scan([profile], 0), Workers())
    return profile


@given(st.integers(-36, 36), st.floats(0.5, 2))
def test_the_scan_finds_a_far_minimum_beyond_plateaus(quarters, power):
    best = quarters * scan.QUARTER

    def error(place, seed):
        return math.inf if place > best + 45 else min(1, 1e-3 * 10 ** (power * abs(place - best) / scan.DECADE))

    profile = scanned(error)
    assert profile.winner == scan.step_at(best)
    by_step = {step: profile.mean(step) for step in profile.errors}
    assert step_range(by_step, 1e-3) == pytest.approx(2 * math.log10(2) / power, rel=0.01)


def test_the_winner_is_the_middle_of_a_plateau_and_a_hopeless_step_gets_one_seed():
    def error(place, seed):
        if not -40 <= place <= 0:
            return 1.0 if place < 0 else 50.0
        return 0.1 - 0.01 * (place == 0 and seed == 1)  # the edge looks best, by the luck of one seed

    profile = scanned(error, seeds=3)
    assert (profile.best, profile.winner) == (1, 0.1)
    assert [len(profile.errors[step]) for step in (0.1, 10)] == [3, 1]


@pytest.mark.slow
def test_with_a_batch_of_one_the_winner_keeps_away_from_the_cliff():
    assert 0.9 < plb_cli.compare("tapered", ["sgd"], alpha=1.5, budget=1e4, batch=1)["ratio"].item() < 1.3


@pytest.mark.slow
def test_neither_the_middle_nor_a_decay_wins_where_it_costs_much():
    """Three seeds cannot tell Adam's steps apart here, and the middle of them all is 25% worse than the best."""
    table = plb_cli.compare("tapered", ["adam", "sgd"], alpha=1.5, budget=1e6)
    assert (table["ratio"] < 1.1).all()
    assert "worse" not in set(table["verdict"])
