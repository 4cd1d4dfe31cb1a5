"""The scan of a step, and its winner."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import plb_cli
from plb_cli.analysis.results import step_range
from plb_cli.engine import scan
from plb_cli.engine.entrants import Scanned, _winning
from plb_cli.engine.profile import Profile
from plb_cli.engine.steps import DECADE, QUARTER, place_of, step_at
from plb_cli.engine.tasks import Job, complete, together
from plb_cli.engine.workers import Workers

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")


def profile_of(error, seeds):
    def measure(trials):
        return together([Job(lambda progress, trial=trial: error(place_of(trial[0]), trial[1])) for trial in trials])

    return Profile(measure, seeds, initial_error=1.0)


def scanned_together(*errors, seeds):
    """The profiles of one setting under several schedules."""
    profiles = [profile_of(error, seeds) for error in errors]
    complete(scan.scan([profiles], 0), Workers())
    return profiles


def scanned(error, seeds=1):
    return scanned_together(error, seeds=seeds)[0]


def valley(best, least):
    """The error doubles with each quarter of a decade from the best place."""
    return lambda place, seed: min(1, least * 2 ** (abs(place - best) / QUARTER))


@given(st.integers(-36, 36), st.floats(0.5, 2))
def test_the_scan_finds_a_far_minimum_beyond_plateaus(quarters, power):
    best = quarters * QUARTER

    def error(place, seed):
        return math.inf if place > best + 45 else min(1, 1e-3 * 10 ** (power * abs(place - best) / DECADE))

    profile = scanned(error)
    assert profile.winner == step_at(best)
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


def test_a_schedule_that_is_behind_costs_three_trials():
    lead, follower = scanned_together(valley(-20, 1e-3), valley(-25, 1e-2), seeds=3)
    assert (lead.winner, follower.best) == (0.1, 0.0562)
    assert sum(map(len, follower.errors.values())) == 3


@given(st.integers(-7, 7))
def test_a_schedule_that_is_ahead_is_found_and_gets_the_whole_scan(quarters):
    best = -20 + quarters * QUARTER
    _, follower = scanned_together(valley(-20, 1e-3), valley(best, 1e-5), seeds=3)
    assert follower.winner == step_at(best)
    assert follower.is_confirmed(follower.winner)
    assert follower.luck == pytest.approx(2)
    assert max(follower.errors) / min(follower.errors) >= 100


@pytest.mark.parametrize("seeds_that_fail", [(0, 1, 2), (2,)])
def test_a_hopeless_schedule_wins_if_the_lead_diverges(seeds_that_fail):
    def failing(place, seed):
        return math.inf if seed in seeds_that_fail else valley(-20, 1e-3)(place, seed)

    _, follower = scanned_together(failing, valley(-30, 1e-2), seeds=3)
    assert follower.winner == step_at(-30)
    assert follower.is_confirmed(follower.winner)


@pytest.mark.slow
def test_with_a_batch_of_one_the_winner_keeps_away_from_the_cliff():
    assert 0.9 < plb_cli.compare("tapered", ["sgd"], alpha=1.5, budget=1e4, batch=1)["ratio"].item() < 1.3


@pytest.mark.slow
def test_neither_the_middle_nor_a_decay_wins_where_it_costs_much():
    """Three seeds cannot tell Adam's steps apart here, and the middle of them all is 25% worse than the best."""
    table = plb_cli.compare("tapered", ["adam", "sgd"], alpha=1.5, budget=1e6)
    assert (table["ratio"] < 1.1).all()
    assert "worse" not in set(table["verdict"])


@pytest.mark.parametrize(("has_rare_large_samples", "schedule"), [(True, "linear"), (False, "constant")])
def test_a_decay_that_is_nearly_as_good_wins_only_with_rare_large_samples(has_rare_large_samples, schedule):
    def noisy(place, seed):
        return valley(-20, 0.01)(place, seed) * (1.2, 0.9, 1.05)[seed]

    linear, constant = scanned_together(noisy, valley(-25, 0.01), seeds=3)
    scans = [Scanned({"schedule": "constant"}, 0, constant), Scanned({"schedule": "linear"}, 0, linear)]
    assert _winning(scans, has_rare_large_samples).setting["schedule"] == schedule
