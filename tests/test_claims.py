"""`plb verify` passes on the constructions, and fails the right claim when one is broken."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plb_cli import claims, theory
from plb_cli.claims import interval
from plb_cli.core import sampling
from plb_cli.core.instance import Instance
from plb_cli.families import chains, clipping, examples, scaling
from plb_cli.families.arjevani import function as arjevani
from plb_cli.families.gated import constants as gated_constants
from plb_cli.families.gated import function as gated
from plb_cli.families.yfl import function as yfl
from plb_cli.families.yfl.resisting import Resisting

LINE = (-math.inf, 0, math.inf)


@pytest.mark.parametrize("constants", ["paper", "certified"])
def test_every_claim_holds_and_the_searches_reach_the_known_extremes(plb, rows, constants):
    result = plb(f"verify --quick --constants {constants} --out claims.csv")
    table = {row["claim"]: row for row in rows("claims.csv")}
    assert len(table) == len(claims.CLAIMS)
    assert {row["status"] for row in table.values()} == {"holds", "erratum", "not-checkable"}
    assert {id[-2:] for id, row in table.items() if row["status"] == "erratum"} >= {f"E{k}" for k in range(1, 7)}
    for id, least, proved in (("C.2(A)", 1.48, 1.488), ("D.16(3)", 48.9, 50), ("D.16(4)", 22.7, 23.52)):
        assert least <= float(table[id]["found"]) <= proved
    lines = result.stdout.splitlines()
    assert len(lines) < 36
    assert max(map(len, lines)) <= 100


def test_every_numbered_statement_has_a_claim_and_a_line_in_the_docs():
    numbers = ["2.1", "2.4", "2.5", "3.1", "3.2", "4.1", "A.1", "B.1"]
    numbers += [f"C.{k}" for k in range(1, 14) if k != 6] + [f"D.{k}" for k in range(2, 22) if k not in (5, 14)]
    page = (Path(__file__).parents[1] / "docs" / "claims.md").read_text(encoding="utf-8")
    for number in numbers:
        assert claims.select([number])
        assert f"`{number}`" in page
    for id in re.findall(r"`([A-D\d]\.\d[^`]*|arjevani:[^`]+)`", page):
        assert claims.select([id])


def test_selecting_claims():
    assert [claim.id for claim in claims.select(["c.8"])] == ["C.8(1)", "C.8(2)", "C.8(3)", "C.8(4)"]
    assert [claim.id for claim in claims.select(["C.1", "E1"])] == ["C.1", "D.20:E1"]


def test_exponents_near_the_ends_of_the_range(plb):
    assert "fails" not in plb("verify --quick --alpha 1.001 --alpha 1.999").stdout.splitlines()[-1]


def wrap(owner, name, change):
    """Replace a function by change(its result, its arguments)."""
    original = getattr(owner, name)
    return owner, name, lambda *arguments: change(original(*arguments), *arguments)


def certified(**changes):
    table = gated_constants.GATED_CONSTANTS
    return gated_constants, "GATED_CONSTANTS", table | {"certified": replace(table["certified"], **changes)}


FAULTS = {
    "C_PL too small": ("C.2(A)", (yfl, "PL", 1.47)),
    "yfl smoothness too small": ("C.8(2)", (yfl, "SMOOTHNESS", 36.0)),
    "wrong sign in v′": ("C.7:gradient", wrap(yfl, "v_slope", lambda slope, y: -slope)),
    "v not flat at 1": ("C.7", wrap(yfl, "v_slope", lambda slope, y: slope + 2.0**-60)),
    "v below zero": ("C.4(1)", wrap(yfl, "v_sum", lambda value, u: value - 2.0**-30)),
    "barrier too high": ("C.9", (yfl, "V_AT_ONE", 0.5)),
    "upper bound too small": ("C.3", wrap(theory, "gd_calls_bound", lambda calls, problem: calls // 4 + 1)),
    "wrong scaling exponent": ("C.11", wrap(scaling, "log_amplitude", lambda log, *_: log * 99 / 100)),
    "wrong scaling exponent with noise": ("D.21", wrap(scaling, "log_amplitude", lambda log, *_: log * 99 / 100)),
    "wrong gradient unit": ("C.10(2)", (Instance, "gradient_unit", property(lambda self: self.scale))),
    "an oracle that does not resist": ("C.2(B)", (Resisting, "meet", lambda self, y: None)),
    "leaking gate": ("D.3(5)", wrap(gated, "theta", lambda gate, t: gate + 2.0**-40)),
    "gate too steep": ("D.2:theta-slope", wrap(gated, "theta_slope", lambda slope, t: 1.001 * slope)),
    "wrong sign in φ′": ("D.2:gradient", wrap(gated, "phi_slope", lambda slope, t: -slope)),
    "shallow well": ("D.4", wrap(gated, "well", lambda well, t: 0.9 * well)),
    "well not coercive in its tails": ("D.2:coercive", wrap(gated, "well", lambda well, t: well - t * t / 3)),
    "biased oracle": ("D.12(1)", wrap(chains.BernoulliChain, "noisy_gradient", lambda g, *_: g * (1 + 2.0**-50))),
    "oracle that hides nothing": (
        "D.12(2)",
        (chains.BernoulliChain, "noisy_gradient", lambda self, y, z: self.gradient(y)),
    ),
    "sampler stuck at zero": (
        "D.12:minibatch",
        wrap(sampling, "reveal_weights", lambda w, rng, b, q, n: w * (q > 6e-17)),
    ),
    "clipping without its Jacobian": ("D.16:gradient", (clipping.Clip, "jacobian", lambda self, x, vector: vector)),
    "minimum taken as zero": ("D.8(1)", (gated, "minimum", lambda length: 0.0)),
    "L₀ too small": ("D.16(3)", certified(smoothness=49.0)),
    "L₀ below its proof": ("D.16(3):certified-clipping", certified(smoothness=49.5)),
    "PŁ constant too small": ("D.16(4)", certified(quadratic_pl=22.9)),
    "initial gap too small": ("D.17(2)", certified(gap=4.02)),
    "c₀ too large": ("D.16(5):unrotated", certified(c0=1.5)),
    "gradient floor too high": ("D.9:certified-floor", (gated_constants, "CERTIFIED_GRADIENT_FLOOR", 0.415)),
    "q too small": ("D.17(4)", wrap(gated_constants.CertifiedConstants, "reveal_probability", lambda q, *_: 0.99 * q)),
    "example with the wrong power": (
        "B.1:identity",
        wrap(examples.Power, "pull", lambda pull, self, r: pull * r**0.01),
    ),
    "Γ short of 1": ("arjevani:4:chain", wrap(arjevani, "gamma", lambda gamma, t: gamma * (1 - 1e-16))),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_construction_fails_the_right_claim(plb, rows, monkeypatch, fault):
    id, patch = FAULTS[fault]
    line = f"verify --quick --constants certified --claim '{id}' --out -"
    plb(line)  # it holds before the fault, which also keeps the fault out of every cache
    monkeypatch.setattr(*patch)
    (row,) = (row for row in rows(plb(line, 1)) if row["claim"] == id)
    assert row["status"] == "fails"
    assert row["found"] != "error"


@given(st.floats(-3, 3), st.floats(0.1, 3), st.floats(-5, 5))
def test_an_enclosure_is_above_every_value_and_tight(centre, width, height):
    def function(t):
        return (height + t) * np.exp(-((t - centre) ** 2) * width)

    attained, where, bound = interval.supremum(function, LINE)
    assert function(np.linspace(-20, 20, 4001)).max() <= bound + 1e-15
    assert function(where) == pytest.approx(attained, abs=1e-14)
    assert bound - attained < 1e-12


def test_intervals_see_narrow_spikes_far_tails_and_unlisted_breakpoints():
    assert not interval.below(0.5, lambda t: np.exp(-1e12 * (t - 0.123) ** 2), LINE).holds
    assert not interval.below(1, lambda t: t * t / 1e12, LINE).holds
    with pytest.raises(ValueError, match="breakpoint"):
        interval.below(2, gated.theta, (0, 2))
