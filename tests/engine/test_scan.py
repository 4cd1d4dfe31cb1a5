"""The scan of a step."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plb_cli.analysis.results import step_range
from plb_cli.engine import scan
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
    assert profile.best == step_at(best)
    by_step = {step: profile.mean(step) for step in profile.errors}
    assert step_range(by_step, 1e-3) == pytest.approx(2 * math.log10(2) / power, rel=0.01)


def test_a_hopeless_step_gets_one_seed():
    profile = scanned(valley(-20, 1e-3), seeds=3)
    assert [len(profile.errors[step]) for step in (0.1, 1)] == [3, 1]


def test_the_scan_goes_down_while_every_step_fails_on_a_later_seed():
    def error(place, seed):
        return math.inf if seed == 2 and place > -100 else valley(0, 1e-9)(place, seed)

    assert scanned(error, seeds=3).best == step_at(-100)


def test_a_schedule_that_is_behind_costs_three_trials():
    lead, follower = scanned_together(valley(-20, 1e-3), valley(-25, 1e-2), seeds=3)
    assert (lead.best, follower.best) == (0.1, 0.0562)
    assert sum(map(len, follower.errors.values())) == 3


@given(st.integers(-7, 7))
def test_a_schedule_that_is_ahead_is_found_and_gets_the_whole_scan(quarters):
    best = -20 + quarters * QUARTER
    _, follower = scanned_together(valley(-20, 1e-3), valley(best, 1e-5), seeds=3)
    assert follower.best == step_at(best)
    assert follower.is_confirmed(follower.best)
    assert max(follower.errors) / min(follower.errors) >= 100


@pytest.mark.parametrize("seeds_that_fail", [(0, 1, 2), (2,)])
def test_a_hopeless_schedule_wins_if_the_lead_diverges(seeds_that_fail):
    def failing(place, seed):
        return math.inf if seed in seeds_that_fail else valley(-20, 1e-3)(place, seed)

    _, follower = scanned_together(failing, valley(-30, 1e-2), seeds=3)
    assert follower.best == step_at(-30)
    assert follower.is_confirmed(follower.best)
