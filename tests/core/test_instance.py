"""Sizes, scales and the numerical traps of building an instance."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from plb_cli import InputError, build, sweep
from plb_cli.claims.evidence.exact import rationals
from plb_cli.core import sampling
from plb_cli.families import FAMILIES
from plb_cli.families.gated import function as gated
from plb_cli.families.yfl import function as yfl


def log_uniform(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


@pytest.mark.parametrize(
    ("name", "options", "length", "q", "bound"),
    [
        ("yfl", {"alpha": 1.5, "eps": 1e-3}, 53, None, 26),
        ("yfl", {"alpha": 1.5, "eps": 1e-6}, 533, None, 266),
        ("yfl", {"alpha": 1.9, "eps": 1e-3}, 7, None, 3),
        ("gated", {"alpha": 1.5, "eps": 1e-3}, 134, 1.2406257696532e-4, 135012.5107),
        ("gated", {"alpha": 1.5, "eps": 0.0009765625, "tau": 2400}, 16, 9.765625e-4, 2048),
        ("gated", {"alpha": 1.999, "eps": 1e-3}, 10, 0.198573009453537, 6.2949139132),
    ],
)
def test_reference_instances(name, options, length, q, bound):
    instance = build(name, **options)
    assert instance.objective.length == length
    assert instance.q == (q and pytest.approx(q, rel=1e-12, abs=0))
    assert instance.lower_bound == pytest.approx(bound, rel=1e-10)


@pytest.mark.parametrize(("m", "minimum"), [(5, 0.2497448179678304), (7, 0.349642745152351), (32, 1.598366834958862)])
def test_gated_minimum(m, minimum):
    assert gated.minimum(2 * m) == pytest.approx(minimum, rel=1e-13)


def test_a_long_chains_minimiser_is_stationary_and_attains_the_minimum():
    chain, y = gated.clipped(500), gated.minimiser(1000)
    assert np.abs(chain.gradient(y)).max() < 1e-13
    assert chain.value(y) == pytest.approx(chain.minimum, rel=1e-13)


def test_v_is_the_papers_piecewise_formula():
    def printed(s):
        if s <= Fraction(31, 32):
            return s * s / 2
        if s <= 1:
            return s * s / 2 - 16 * (s - Fraction(31, 32)) ** 2
        return s * s / 2 - Fraction(1, 32) + (16 * (s - Fraction(33, 32)) ** 2 if s <= Fraction(33, 32) else 0)

    for s in (Fraction(k, 200) for k in range(-10, 230)):
        assert yfl.v_sum(rationals([s])) == printed(s)


def test_the_leading_edge_survives_far_below_machine_epsilon():
    assert yfl.YFL(3).gradient(np.array([1e-200, 0, 0]))[1] == -1e-200
    assert yfl.v_slope(np.array([1e-200]))[0] == pytest.approx(31e-200, rel=1e-14, abs=0)


@pytest.mark.parametrize(
    ("options", "eps", "m"),
    [
        ({"alpha": 1.5, "tau": 2400}, 2.0**-10, 8),
        ({"alpha": 1.5, "tau": 2400}, 2.0**-46, 32768),
        ({"alpha": 1}, 1e-3, 12500),
    ],
)
def test_a_boundary_eps_gets_the_exact_size(options, eps, m):
    assert build("gated", eps=eps, **options).objective.length == 2 * m
    assert build("gated", eps=math.nextafter(eps, 1), **options).objective.length == 2 * (m - 1)


def test_the_deterministic_boundary_is_strict():
    eps = 25 * 31 / 64 * 63 / 125**2  # α = 1 and T = 62
    assert build("yfl", alpha=1, eps=eps).lower_bound == 61
    assert build("yfl", alpha=1, eps=math.nextafter(eps, 0)).lower_bound == 62


@given(
    st.sampled_from(["yfl", "gated"]),
    st.floats(1, 1.97),
    log_uniform(-9, 0),
    log_uniform(-1, 4),
    log_uniform(0, 5),
    log_uniform(-4, 2),
)
def test_an_instance_fits_its_class_or_the_refusal_names_remedies_that_work(name, alpha, eps, L, tau, delta0):
    options = {"alpha": alpha, "L": L, "tau": tau, "delta0": delta0}
    try:
        instance = build(name, eps=eps, **options)
    except InputError as error:
        remedy = re.search(r"largest eps that works is (\S+), and (.*) would", str(error))
        assume(remedy and float(remedy[1]) > 1e-100)
        assert build(name, eps=float(remedy[1]), **options).lower_bound > 0
        with pytest.raises(InputError):
            build(name, eps=1.02 * float(remedy[1]), **options)
        changes = {key: float(value) for key, value in re.findall(r"(\w+) = (\S+)", remedy[2])}
        assert build(name, eps=eps, **options | changes).lower_bound > 0
        return
    assume(instance.dimension < 10**6)
    smoothness, pl, links = (37, 1.488, instance.dimension) if name == "yfl" else (1829, 2400, instance.dimension // 2)
    assert smoothness * instance.scale / instance.radius**2 == pytest.approx(L)
    assert pl * links * instance.scale / instance.gradient_unit**alpha <= tau * (1 + 1e-9)
    assert instance.error(instance.x0) <= delta0 * (1 + 1e-9)
    if name == "yfl":
        assert instance.scale * 31 / 64 * (instance.lower_bound + 1) > eps * (1 - 1e-12)
    else:
        assert instance.scale * links >= 2 * eps * (1 - 1e-12)
        assert instance.q == 1 or 4 * instance.gradient_unit**2 / instance.q == pytest.approx(1)


@given(st.sampled_from(list(FAMILIES)), st.sampled_from([1, 1.0001, 1.5, 1.999, 2 - 1e-15]), st.data())
def test_extreme_parameters_give_an_instance_or_a_refusal(name, alpha, data):
    family = FAMILIES[name]
    names = [
        "eps",
        "L",
        "delta0",
        *["tau"] * family.takes_alpha,
        *["sigma2"] * ("sigma2" in family.defaults(1.5 if name == "example-B.1" else 1, "paper")),
    ]
    options = {key: data.draw(log_uniform(-300, 300) | log_uniform(-5, 5)) for key in names}
    try:
        instance = build(name, **options | ({"alpha": alpha} if family.takes_alpha else {}))
    except InputError:
        return
    assert 0 < instance.scale < math.inf
    assert 0 < instance.step_unit < math.inf
    assert math.isfinite(instance.lower_bound or 0)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("gated", {"alpha": 1.999, "eps": 1e-20}, "doubles can resolve"),
        ("yfl", {"alpha": 1.999, "eps": 1e-40}, "doubles can resolve"),
        ("example-B.1", {"alpha": 1.5, "eps": 1e-60}, "doubles can resolve"),
        ("yfl", {"alpha": 1, "eps": 1, "tau": 1e4, "delta0": 1e-3}, "smaller L or tau"),
        ("yfl", {"alpha": 1, "eps": 1e-12}, r"more than 1e\+08 coordinates"),
        ("gated", {"alpha": 1.5, "eps": 1e-3, "L": 1, "tau": 1}, "largest eps that works is 1.97e-26"),
        ("yfl", {"alpha": 1, "eps": 1e-5, "rotate": True}, "memory limit"),
        ("gated", {"alpha": 1.5, "eps": 1e-3, "rotate": True, "dimension": 10**9}, "memory limit"),
        ("gated", {"alpha": 1.5, "eps": 1e-3, "rotate": True, "dimension": 10}, "at least the chain's length"),
    ],
)
def test_refusals_name_the_cause(name, options, cause):
    with pytest.raises(InputError, match=cause):
        build(name, **options)


def test_a_sweep_is_cut_to_what_doubles_hold():
    lengths = [instance.objective.length for instance in sweep("gated", alpha=1.99, long=True)]
    assert len(lengths) == 8
    assert lengths[0] == 256 < lengths[-1] < 16384
    with pytest.raises(InputError, match="no sweep"):
        sweep("gated", alpha=1.9999)


@pytest.mark.parametrize(
    ("batch", "q"), [(3, 0.4), (1000, 0.999), (10**17, 1e-17), (10**16, 0.01), (10**40, 1e-25), (10**150, 1e-151)]
)
def test_minibatch_weights_keep_their_moments_where_library_samplers_fail(batch, q):
    weights = sampling.reveal_weights(np.random.default_rng(0), batch, q, 400_000)
    variance = (1 - q) / (batch * q)
    assert abs(weights.mean() - 1) < 5 * math.sqrt(variance / len(weights))
    assert weights.var() == pytest.approx(variance, rel=0.03, abs=0)
