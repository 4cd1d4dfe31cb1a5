"""The instances of Arjevani et al.: reference values computed in 30-digit arithmetic, traps, and rates."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plb_cli
from plb_cli import InputError, Oracle, build
from plb_cli.claims.arjevani.oracles import keep_index
from plb_cli.core.objective import prog
from plb_cli.families.arjevani import family as arjevani_scaling
from plb_cli.families.arjevani import function as arjevani

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

BV, MSS, SL = ORACLES = [
    oracle(4, 0.25) for oracle in (arjevani.BoundedVariance, arjevani.MeanSquaredSmooth, arjevani.StatisticalLearning)
]
A, B, G1 = np.array([1.2, -0.8, 0.1, 0]), np.array([1.2, -0.8, 0.39, 0.3]), -2.88541802769640


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-11)


def test_blocks():
    close([arjevani.psi(0.75), arjevani.phi(0.75)], [0.0497870683678639, 3.19614138925284])
    assert arjevani.phi(-10) == pytest.approx(3.14908055067533e-23, rel=1e-12, abs=0)
    close(arjevani.bump_area(), 0.0886150949867657)
    close(arjevani.gamma(np.array([0.3, 0.375, 0.45])), [0.0939809381027843, 0.5, 0.906019061897216])
    assert arjevani.gamma(np.array([0.25, 0.5, 1])).tolist() == [0, 1, 1]
    assert arjevani.psi_slope(0.5) == 0


def test_at_the_origin():
    close(BV.value(np.zeros(4)), -2.06636567706125)
    close(BV.gradient(np.zeros(4)), [-1.64872127070013, 0, 0, 0])
    for chain in (BV, MSS):
        assert not chain.noisy_gradient(np.zeros(4), 0).any()
        close(chain.noisy_gradient(np.zeros(4), 4), [-6.59488508280051, 0, 0, 0])


def test_at_a():
    close(BV.value(A), -4.76462408951866)
    close(BV.gradient(A), [G1, -7.90613672567384, -0.277266046300844, 0])
    close(arjevani.hidden(A), [0, 0, 1, 1])
    for chain in (BV, MSS):
        close(chain.noisy_gradient(A, 0), [G1, -7.90613672567384, 0, 0])
        close(chain.noisy_gradient(A, 4), [G1, -7.90613672567384, -1.10906418520338, 0])


def test_at_b():
    close(BV.value(B), -4.84278745976964)
    close(arjevani.hidden(B), [0, 0, 0.668062396460116, 1])
    for answer in (BV.gradient(B), BV.noisy_gradient(B, 0), BV.noisy_gradient(B, 4)):
        close(answer, [G1, -6.45866690621115, -0.258249843295138, 0])
    close(MSS.noisy_gradient(B, 0), [G1, -6.45866690621115, -0.0857228340979389, 0])
    close(MSS.noisy_gradient(B, 4), [G1, -6.45866690621115, -0.775830870886737, 0])
    close([SL.noisy_value(B, 0), SL.noisy_value(B, 4)], [-5.00530080729844, -4.35524741718324])
    close(SL.noisy_gradient(B, 0), [G1, -3.44916047049264, 8.04856561001478, 0.914058382591799])
    close(SL.noisy_gradient(B, 4), [G1, -15.4871862133667, -25.1786962032249, -2.74217514777540])


def test_rotated():
    chain, x = arjevani_scaling.clipped(arjevani.BoundedVariance(2, 0.25)), np.array([1, 0.5, 1.2])
    vars(chain)["rotation"] = np.array([[1, 2, 2], [2, 1, -2]]).T / 3
    close(chain.value(x), -7.98202864898116)
    close(chain.gradient(x), [-3.08676287325504, -3.04591282253198, 0.521794122674306])
    close(chain.noisy_gradient(x, 0), [-0.801645933577064, -1.90335435269299, -1.76332519277486])


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        (arjevani_scaling.BV, (137, 0.00211153199829161, 1, 0.304, 32204.1058601134)),
        (arjevani_scaling.MSS, (58, 0.00211153199829161, 0.0212945554366663, 14.2759495920987, 13497.3090737240)),
        (arjevani_scaling.ROTATED_BV, (33, 0.00839296196988688, 1, 0.62, 1846.78544423440)),
    ],
)
def test_scaling(recipe, expected):
    instance = build(recipe.name, eps=1e-3)
    _, bound = recipe.reveals(instance.objective.length, instance.q)
    problem = instance.problem
    close((instance.objective.length, instance.q, recipe.smoothness(problem), instance.radius, bound), expected)


@given(
    st.sampled_from(ORACLES), st.lists(st.sampled_from([0, 0.25, 0.5]) | st.floats(-1.5, 1.5), min_size=4, max_size=4)
)
def test_hidden_coordinates_are_exact_zeros_and_the_oracle_is_unbiased(chain, point):
    x = np.array(point, float)
    hidden, shown = chain.noisy_gradient(x, 0), chain.noisy_gradient(x, 4)
    assert prog(hidden, 0) <= prog(x, 1 / 4)
    assert prog(shown, 0) <= prog(x, 1 / 4) + 1
    close(0.75 * hidden + 0.25 * shown, chain.gradient(x))


@given(st.integers(3, 10**6))
def test_an_eps_computed_from_t_gives_t_back(T):
    assert build("arjevani-bv", eps=math.sqrt(1 / (4 * 152 * 12 * T))).objective.length == T


@pytest.mark.parametrize(
    ("name", "method", "slope", "points"),
    [
        ("arjevani-bv", "sgd", -4, 5),
        ("arjevani-mss", "page", -3, 7),
        ("arjevani-sl", "sgd", -3, 7),
        ("arjevani-active", "sgd", -4, 5),
        ("quadratic", "sgd", -2, 5),
    ],
)
@pytest.mark.slow
def test_a_sweep_gives_the_rate_above_the_bound(plb, rows, name, method, slope, points):
    plb(f"run --instance {name} --method {method} --sweep")
    (fit,) = rows(plb("fit-rate results/run.csv --out -"))
    assert float(fit["slope"]) == pytest.approx(slope, abs=0.1)
    assert (float(fit["predicted"]), int(fit["points"]), fit["alpha"]) == (slope, points, "")
    means = plb_cli.read("results/run.csv").groupby("eps")[["oracle_calls", "lower_bound", "error_at_bound"]].mean()
    assert (means["oracle_calls"] > means["lower_bound"]).all()
    assert (means["error_at_bound"] > means.index).all()


@pytest.mark.slow
def test_the_quadratic_is_measured_by_its_mean_for_any_method():
    def sample_mean(oracle):
        x = oracle.x0
        for t in range(1, 10**9):
            x = x - oracle.gradient(x) / t

    instance = build("quadratic", eps=0.1)
    for method, tolerance in (("sgd", 0.08), (sample_mean, 0.25)):
        assert plb_cli.run(instance, method)["oracle_calls"].item() == pytest.approx(200 / math.pi, rel=tolerance)
    assert plb_cli.run(instance, sample_mean, budget=20)["status"].item() == "budget"
    assert plb_cli.run(instance, lambda oracle: oracle.x0 + 0.4)["status"].item() == "stopped"  # right half the time


@pytest.mark.slow
def test_an_active_sample_is_remembered_and_keeping_it_does_not_help():
    instance = build("arjevani-active", eps=3e-3, sigma2=0.2)
    with Oracle(instance, 10**4) as oracle:
        first, again = ([oracle.gradient(oracle.x0, index=i)[0] for i in range(500)] for _ in range(2))
    assert first == again
    assert np.count_nonzero(first) == pytest.approx(500 * instance.q, rel=0.4)
    calls = plb_cli.run(instance, keep_index, seeds=20)["oracle_calls"].mean()
    assert calls == pytest.approx(instance.objective.length / instance.q, rel=0.2)


@pytest.mark.parametrize("name", ["arjevani-bv", "arjevani-mss"])
def test_rotated_instances_run_and_claim_no_bound(name):
    runs = plb_cli.run(build(name, eps=2e-3, rotate=True), "sgd", seeds=1)
    assert runs[["instance", "status", "lower_bound"]].values.tolist() == [[f"{name}-rotated", "reached", None]]


@pytest.mark.parametrize("name", ["arjevani-bv", "arjevani-mss", "arjevani-sl", "arjevani-active", "quadratic"])
def test_refusals(name):
    with pytest.raises(InputError, match="largest eps that works is") as refusal:
        build(name, eps=1)
    largest = float(str(refusal.value).split()[-1])
    assert build(name, eps=largest).lower_bound > 0
    with pytest.raises(InputError, match="too large"):
        build(name, eps=1.02 * largest)
    for option in ("alpha", "tau"):
        with pytest.raises(InputError, match=f"{option} does not apply"):
            build(name, eps=1e-3, **{option: 1.5})
