"""`tapered`: reference values, the rate on one function, and what the rotation hides."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plb_cli
from plb_cli import build, sweep
from plb_cli.claims.ours.tapered import shortened
from plb_cli.core.evaluator import Evaluator
from plb_cli.core.sampling import Coins
from plb_cli.families.tapered.classes import RotatedTaperedFamily

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")


@pytest.mark.parametrize(
    ("alpha", "eps", "length", "start", "third", "floors", "bounds", "gd"),
    [
        (1, 1e-2, 66081, 0.778378830915, 0.375, (0.01867502545, 0.02400649335), (191.849, 14209961.67), 1120),
        (
            1.5,
            1e-5,
            4144,
            0.778409087916,
            0.301574868504,
            (1.508850378e-4, 1.633417123e-3),
            (263.945, 5533630804),
            1542,
        ),
        (
            1.9,
            1e-10,
            1291,
            0.778409090909,
            0.258956000514,
            (3.105253427e-12, 6.304164314e-5),
            (76.299, 3.471605086e12),
            463,
        ),
    ],
)
def test_reference_values(alpha, eps, length, start, third, floors, bounds, gd):
    exact, noisy = (build("tapered", alpha=alpha, eps=eps, sigma2=sigma2) for sigma2 in (0, 1))
    gap = exact.problem.tau * exact.family.links(exact.problem).gradients[2] ** alpha
    assert (exact.dimension, exact.value(exact.x0), gap) == pytest.approx((length, start, third), rel=1e-11)
    found = exact.family.floor(exact.problem, 100), noisy.family.floor(noisy.problem, 1e6)
    assert found == pytest.approx(floors, rel=1e-9, abs=0)
    assert (exact.lower_bound, noisy.lower_bound) == pytest.approx(bounds, rel=1e-5)
    assert plb_cli.run(exact, "gd")["oracle_calls"].item() == gd


@pytest.mark.parametrize("alpha", [1, 1.5, 1.9])
def test_the_rotation_leaves_the_count_of_gd_alone(alpha):
    rotated = sweep("tapered", alpha=alpha, sigma2=0, rotate=True)[1]
    plain = shortened(build("tapered", alpha=alpha, sigma2=0, eps=rotated.problem.eps), 256, 1)
    counts = plb_cli.run(rotated, "gd", seeds=2)["oracle_calls"].tolist()
    assert counts == [plb_cli.run(plain, "gd")["oracle_calls"].item()] * 2


def test_the_function_depends_on_the_class_and_the_seed_alone():
    one, other = (
        build("tapered", alpha=1.5, eps=1e-2, rotate=True),
        build("tapered", alpha=1.5, budget=1e6, rotate=True),
    )
    assert np.array_equal(one.gradient(one.x0)[: other.dimension], other.gradient(other.x0))
    assert not np.array_equal(one.gradient(one.x0), one.for_seed(1).gradient(one.x0))


@pytest.mark.slow
@pytest.mark.parametrize("alpha", [1, 1.5, 1.9])
def test_tuned_sgd_and_ideal_are_near_the_bound_and_a_constant_batch_is_not(alpha):
    instances = sweep("tapered", alpha=alpha)
    (fit,) = plb_cli.fit(runs := plb_cli.run(instances, "sgd")).to_dict("records")
    assert fit["slope"] == pytest.approx(-(4 - alpha) / alpha, rel=0.02)
    assert fit["predicted"] == pytest.approx(-(4 - alpha) / alpha, rel=0.01)
    ratios = (runs["oracle_calls"] / runs["lower_bound"]).groupby(runs["eps"]).mean()
    assert ratios.max() < 1.3
    assert ratios.mean() > 0.95

    middle = instances[1]
    ideal = plb_cli.run(middle, "ideal", seeds={1: 20, 1.5: 60, 1.9: 250}[alpha])["oracle_calls"].mean()
    assert 0.97 < ideal / middle.lower_bound < 1.05
    constant = plb_cli.run(instances[2], "sgd", batch=instances[2].hints().batch)["oracle_calls"].mean()
    assert constant / instances[2].lower_bound == pytest.approx((4 - alpha) / (2 - alpha), rel=0.25)


def probing(oracle):
    """Puts a random guess into every block that it has not found, and keeps a guess whose well pulls at it."""
    x = oracle.x0.reshape(-1, RotatedTaperedFamily.block)
    units = plb_cli.FAMILIES["tapered"].links(oracle.problem).gradients[: len(x), None] / oracle.problem.L
    while True:
        normal = oracle.rng.standard_normal(x.shape)
        guess = 4.9 * units * normal / np.linalg.norm(normal, axis=1, keepdims=True)  # where the wall is silent
        trial = np.where(x.any(axis=1, keepdims=True), x, guess)
        answer = oracle.gradient(trial.ravel()).reshape(x.shape)
        x = np.where(answer.any(axis=1, keepdims=True), trial - answer / oracle.problem.L, x)


def perturbing(oracle):
    """SGLD, with noise of each block's own size."""
    x = oracle.x0.reshape(-1, RotatedTaperedFamily.block)
    units = plb_cli.FAMILIES["tapered"].links(oracle.problem).gradients[: len(x), None] / oracle.problem.L
    while True:
        noise = 0.2 * units * oracle.rng.standard_normal(x.shape) / np.sqrt(x.shape[1])
        x = x - oracle.gradient(x.ravel()).reshape(x.shape) / oracle.problem.L + noise


@pytest.mark.parametrize("method", [probing, perturbing])
@pytest.mark.parametrize(("block", "holds"), [(512, True), (2, False)])
def test_guessing_stays_above_the_floor_unless_the_blocks_are_tiny(monkeypatch, method, block, holds):
    monkeypatch.setattr(RotatedTaperedFamily, "block", block)
    monkeypatch.setattr(RotatedTaperedFamily, "most_links", 12)
    instance = build("tapered", alpha=1.9, sigma2=3, budget=1000, rotate=True)
    runs = plb_cli.run(instance, method, seeds=6)
    assert runs["lower_bound"].notna().all()
    assert (runs["final_error"].mean() > instance.problem.eps) == holds


@given(st.lists(st.sampled_from([0.0, -0.0, 1e-200, 1, 12.0, 13.4, -40.0, 1e30]), min_size=40, max_size=40))
def test_the_compiled_form_watches_for_a_method_that_strays(values):
    instance = shortened(build("tapered", alpha=1.5, eps=0.1, sigma2=0), 40, 1)
    fast, slow, x = instance.evaluator(0), Evaluator(instance, 0), instance.x0
    for place, value in enumerate(values[:6]):
        x[place] = value * instance.radius * instance.objective.units[place]
        (gap, answer), (true_gap, true_answer) = (each.query(x, each.draw(1)) for each in (fast, slow))
        assert gap == pytest.approx(true_gap, rel=1e-12)
        np.testing.assert_allclose(answer, true_answer, rtol=1e-9, atol=1e-12)
        assert fast.strayed == slow.strayed


@pytest.mark.parametrize(("batch", "q"), [(20, 0.1), (10**33, 4e-33), (10**14, 1e-3)])
def test_coins_of_one_draw_are_nested_and_unbiased(batch, q):
    rng = np.random.default_rng(0)
    counts = np.array(
        [[coins.weight(p) * p * batch for p in (q, 3 * q, 2 * q)] for coins in (Coins(rng, batch) for _ in range(3000))]
    )
    assert (counts[:, 0] <= counts[:, 2] + 1e-6).all()
    assert (counts[:, 2] <= counts[:, 1] + 1e-6).all()
    assert counts.mean(axis=0) == pytest.approx(batch * q * np.array([1, 3, 2]), rel=0.05)
    assert counts[:, 2].var() == pytest.approx(batch * 2 * q * (1 - 2 * q), rel=0.12)


def test_a_budget_is_spent_above_the_floor_which_the_plot_draws(plb, rows):
    plb("run --instance tapered --alpha 1.5 --sigma2 0 --method gd --budget 300 --trace t.csv")
    (row,) = rows("results/run.csv")
    assert float(row["final_error"]) > float(row["eps"]) > 0
    assert len(plb_cli.plot(plb_cli.read("t.csv")).axes[0].collections[0].get_paths()[0].vertices) > 400


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--alpha 1.5 --L 1 --tau 1 --eps 1e-2 --eps 1e-6 --eps 1e-4", "Refused: eps = 0.01, 0.0001."),
        ("--alpha 1.5 --eps 0.9", "the largest eps that works is 0.755"),
        ("--alpha 1.9 --eps 1e-29", "doubles can resolve"),
        ("--alpha 1.9 --budget 1e40", "doubles cannot resolve"),
        ("--alpha 1.5 --budget 1e40", "doubles cannot resolve"),
        ("--alpha 1.999 --tau 1 --eps 1e-3", "beyond what doubles can hold"),
        ("--alpha 1.5 --L 1 --tau 1e4 --delta0 1 --sweep", "leave tau, L or delta0 open"),
    ],
)
def test_refusals(plb, options, cause):
    assert cause in plb(f"run --instance tapered --method sgd {options}", 2).stderr
