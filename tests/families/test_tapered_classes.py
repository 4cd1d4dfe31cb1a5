"""The tapered chains for classical PŁ and for non-convex problems."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plb_cli
from plb_cli import FAMILIES, build, sweep
from plb_cli.families.tapered.family import Rotated
from plb_cli.families.tapered.sizes import lower_hull

pytestmark = [
    pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning"),
    pytest.mark.usefixtures("draft_figures"),
]

CLASSES = {"tapered": {"alpha": 2}, "nonconvex": {}, "nonconvex-mss": {}}


@pytest.mark.parametrize(
    ("name", "length", "start", "noisy", "exact", "gd"),
    [
        ("tapered", 1347, 0.977840909091, (4.062596261e-3, 1e-6, 4079130328), (5.775879927e-3, 1e-6, 268.864), 1570),
        ("nonconvex", 4096, 0.950176881202, (5.968302844e-3, 5e-3, 2034258.169), (7.112994291e-3, 5e-3, 203.403), 1316),
        (
            "nonconvex-mss",
            4096,
            95.0176881202,
            (3.468674952e-3, 5e-3, 330856.7759),
            (5.981291401e-2, 5e-2, 143.536),
            1433,
        ),
    ],
)
def test_reference_values(name, length, start, noisy, exact, gd):
    for sigma2, calls, (floor, eps, bound) in ((1, 1e6, noisy), (0, 100, exact)):
        instance = build(name, eps=eps, sigma2=sigma2, **CLASSES[name])
        assert (instance.dimension, instance.value(instance.x0)) == pytest.approx((length, start), rel=1e-11)
        assert instance.family.floor(instance.problem, calls) == pytest.approx(floor, rel=1e-9)
        assert instance.lower_bound == pytest.approx(bound, rel=1e-9 if sigma2 else 1e-5)
    assert plb_cli.run(instance, "gd")["oracle_calls"].item() == gd


def test_the_hull_matters_where_the_forces_pass_the_noise():
    links = FAMILIES["nonconvex-mss"].links(build("nonconvex-mss", eps=0.1, sigma2=0.01).problem)
    found = links.waits[17], links.gradients[17], links.floor(links.waits[17])
    assert found == pytest.approx((19.1171427367, 0.141683538788, 0.138812580797), rel=1e-11)


@given(st.lists(st.integers(0, 50), min_size=2, max_size=30))
def test_the_hull_is_convex_and_lies_under_every_point(heights):
    x = list(range(len(heights)))
    kept = lower_hull(x, heights)
    line = np.interp(x, kept, np.take(heights, kept))
    assert (kept[0], kept[-1]) == (0, x[-1])
    assert (line <= np.add(heights, 1e-9)).all()
    assert (np.diff(line, 2) >= -1e-9).all()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "slope"), [("tapered", -1), ("nonconvex", -4), ("nonconvex-mss", -3)])
def test_tuned_sgd_shows_the_rate_near_the_bound(name, slope):
    runs = plb_cli.run(sweep(name, **CLASSES[name]), "sgd")
    fit = plb_cli.fit(runs).iloc[0]
    assert (fit["slope"], fit["predicted"]) == (pytest.approx(slope, rel=0.03), pytest.approx(slope, rel=0.02))
    assert (runs["oracle_calls"] / runs["lower_bound"]).groupby(runs["eps"]).mean().between(0.85, 1.3).all()


@pytest.mark.slow
@pytest.mark.parametrize(("method", "most"), [("ideal", 1.2), ("page", 6), ("spider", 6)])
def test_further_methods_on_smooth_noise(method, most):
    runs = plb_cli.run(sweep("nonconvex-mss")[0], method)
    assert set(runs["status"]) == {"reached"}
    assert 0.8 < (runs["oracle_calls"] / runs["lower_bound"]).mean() < most


def test_exact_gradients_at_alpha_2_get_no_power_and_a_straight_line(plb, rows):
    plb("run --instance tapered --alpha 2 --sigma2 0 --method gd --sweep")
    plb("run --instance tapered --alpha 2 --sigma2 0 --method gd --budget 1000 --trace t.csv --out b.csv")
    for name in ("results/run.csv", "t.csv"):
        result = plb(f"fit-rate {name} --out -")
        assert ([fit["slope"] for fit in rows(result)], "no power is fitted" in " ".join(result.stderr.split())) == (
            [""],
            True,
        )
    rates, trace = (plb_cli.plot(plb_cli.read(name)).axes[0] for name in ("results/run.csv", "t.csv"))
    assert (rates.get_xscale(), rates.get_yscale(), trace.get_xscale(), trace.get_yscale()) == (
        "log",
        "linear",
        "linear",
        "log",
    )
    calls, gaps = trace.lines[-1].get_data()
    assert np.corrcoef(calls, np.log(gaps))[0, 1] < -0.9999


@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.parametrize(("block", "holds"), [(256, True), (4, False)])
def test_probing_on_shared_draws_keeps_to_the_floor_unless_the_blocks_are_tiny(monkeypatch, name, block, holds):
    monkeypatch.setattr(Rotated, "block", block)
    monkeypatch.setattr(Rotated, "most_links", 6)
    instance = build(
        name, budget=300, rotate=True, sigma2={"tapered": 1, "nonconvex": 1, "nonconvex-mss": 9}[name], **CLASSES[name]
    )
    lengths = instance.radius * instance.objective.lengths[: instance.dimension // block, None]
    forces = instance.gradient_unit * instance.objective.units[: len(lengths), None]

    def probing(oracle):
        """Asks at two random guesses on one draw, and moves a block to where the pull of a well points."""
        x = oracle.x0.reshape(-1, block)
        while True:
            normal = oracle.rng.standard_normal(x.shape)
            guess = 4.9 * lengths * normal / np.linalg.norm(normal, axis=1, keepdims=True)  # where the wall is silent
            trials = [np.where(x.any(axis=1, keepdims=True), x, side * guess) for side in (1, -1)]
            for trial, answer in zip(trials, oracle.gradients([each.ravel() for each in trials]), strict=True):
                pull = answer.reshape(x.shape) / forces
                move = lengths * pull / np.maximum(1, np.linalg.norm(pull, axis=1, keepdims=True))
                x = np.where(pull.any(axis=1, keepdims=True), trial - move, x)
            yield x.ravel()

    runs = plb_cli.run(instance, probing, seeds=6)
    assert runs["lower_bound"].notna().all()
    assert (runs["final_error"].mean() > instance.problem.eps) == holds


@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.parametrize("options", ["--sigma2 1", "--sigma2 0", pytest.param("--rotate", marks=pytest.mark.slow)])
def test_each_form_is_swept_traced_and_compared(plb, rows, name, options):
    chosen = f"--instance {name} {'--alpha 2' * (name == 'tapered')} {options}"
    assert plb(f"describe {chosen} --sweep --method sgd").stdout.count("lower bound") == 4
    plb(f"compare {chosen} --budget 100 --method 'sgd step=1,2' --seeds 3")
    assert float(rows("results/compare/table.csv")[0]["ratio"]) > 0.9


@pytest.mark.parametrize(
    ("options", "cause", "remedy"),
    [
        (
            "tapered --alpha 2 --tau 10 --eps 0.1",
            "L·tau ≥ 44; at L = 1, tau = 44.1 works",
            "tapered --alpha 2 --tau 44.1 --eps 0.1",
        ),
        ("nonconvex --alpha 1.5 --eps 0.05", "no PŁ condition; leave it out", "nonconvex --eps 0.05"),
        ("nonconvex --eps 0.1", "the largest eps that works is 0.0714", "nonconvex --eps 0.0714"),
        ("tapered --alpha 2 --eps 1", "the largest eps that works is 0.975", "tapered --alpha 2 --eps 0.975"),
        ("tapered --alpha 2 --eps 0.1 --tuning proved", "there is none at alpha = 2", "tapered --alpha 2 --eps 0.1"),
        (
            "nonconvex --L 1e3 --delta0 1e3 --sigma2 1 --sweep",
            "sigma2 = 1e+06 works",
            "nonconvex --L 1e3 --delta0 1e3 --sweep",
        ),
    ],
)
def test_a_refusal_gives_the_reason_and_a_value_that_works(plb, options, cause, remedy):
    assert cause in plb(f"run --method sgd --instance {options}", 2).stderr
    plb(f"describe --method sgd --instance {remedy}")
