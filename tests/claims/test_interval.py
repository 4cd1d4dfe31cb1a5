"""The interval prover never certifies a false bound."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plb_cli.claims.evidence import interval
from plb_cli.claims.evidence.interval import LINE, derivative
from plb_cli.families.gated import function as gated

PIECES = (-math.inf, -1 / 2, 0, 1 / 2, 1, math.inf)
PLACES = (
    st.floats(-3, 3)
    | st.floats(-300, 300)
    | st.floats(-1e12, 1e12)
    | st.sampled_from([0.0, 0.5, 0.75, 1.0, -40.0, 128.0, 256.0, -256.0, 257.0])
)
WIDTHS = st.floats(-9, 1).map(lambda exponent: 10.0**exponent)
BUMPS = {
    "parabola": lambda s: np.maximum(1 - s * s, 0),
    "tent": lambda s: np.maximum(1 - abs(s), 0),
    "bell": lambda s: np.exp(-s * s),
    "lorentzian": lambda s: 1 / (1 + s * s),
    "plateau": lambda s: 1 if -1 < s < 1 else 0,
    "one point": lambda s: 1 if s == 0 else 0,
}


@settings(max_examples=150)
@given(st.sampled_from(list(BUMPS)), st.sampled_from([gated.phi, gated.theta]), PLACES, WIDTHS, WIDTHS)
def test_a_planted_bump_is_never_certified_away(kind, block, place, width, excess):
    def bumped(t):
        return block(t) + (1 + excess) * BUMPS[kind]((t - place) / width)

    assert bumped(place) > 1
    assert not interval.below(1, bumped, PIECES).holds
    assert not interval.above(-1, lambda t: -bumped(t), PIECES).holds


@settings(max_examples=30)
@given(PLACES, WIDTHS, st.sampled_from([abs, lambda s: np.maximum(s, 0), lambda s: np.minimum(s, 0)]))
def test_a_planted_kink_is_never_certified_smooth(place, size, kink):
    def kinked(t):
        return gated.theta(t) + size * kink(t - place)

    assert not interval.curvature_bounded(24, kinked, gated.theta_slope, PIECES).holds
    assert not interval.joins(kinked, PIECES).holds


@given(st.floats(-3, 3), st.floats(0.1, 3), st.floats(-5, 5))
def test_an_enclosure_is_above_every_value_and_tight(centre, width, height):
    def function(t):
        return (height + t) * np.exp(-((t - centre) ** 2) * width)

    attained, where, bound = interval.supremum(function, LINE)
    assert function(np.linspace(-20, 20, 4001)).max() <= bound + 1e-15
    assert function(where) == pytest.approx(attained, abs=1e-14)
    assert bound - attained < 1e-12


def test_true_bounds_are_certified_and_those_just_below_are_not():
    for function, supremum in ((gated.phi, 1), (derivative(gated.theta), 3), (lambda t: t * t - (t - 1) * (t + 1), 1)):
        assert interval.below(supremum, function, PIECES).holds
        assert not interval.below(supremum - 1e-11, function, PIECES).holds


def test_far_tails_and_unlisted_breakpoints_are_seen():
    assert not interval.below(1, lambda t: t * t / 1e12, LINE).holds
    assert "breakpoint" in interval.below(2, gated.theta, (0, 2)).witness
