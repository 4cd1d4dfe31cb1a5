"""The compiled loops against the NumPy definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plb_cli import FAMILIES, Instance, Problem, build, loops, methods
from plb_cli.core import loop as driver
from plb_cli.core import sampling
from plb_cli.core.loop import Steps
from plb_cli.core.recorder import Recorder
from plb_cli.engine.measure import measure
from plb_cli.engine.plan import Options, plan
from plb_cli.engine.through_oracle import through_oracle
from plb_cli.families.gated import function as gated
from plb_cli.families.yfl import function as yfl
from plb_cli.loops import yfl as yfl_loop


def one_step(loop, k):
    errors = np.empty(k + 1)
    assert loop.advance(Steps(errors, k, k + 1, 0.0)) == k + 1
    return errors[k]


@pytest.mark.parametrize(("T", "steps"), [(1, 14), (32, 137), (128, 482), (512, 1857), (4096, 14675)])
def test_reference_gd_steps(T, steps):
    assert yfl_loop.GD(2 * T + 1, 1 / 37).advance(Steps(np.empty(20_000), 0, 20_000, 31 / 64 * (T + 1))) == steps


@pytest.mark.parametrize(
    ("length", "step", "steps"), [(1, 1 / 37, 50), (801, 1 / 37, 4500), (301, 0.3, 900), (41, 0.6, 150)]
)
def test_gd_equals_numpy_bit_for_bit(length, step, steps):
    chain, loop, y = yfl.YFL(length), yfl_loop.GD(length, step), np.zeros(length)
    narrowest = length
    for k in range(steps):
        y = y - step * chain.gradient(y)
        assert one_step(loop, k) == pytest.approx(chain.value(y), rel=1e-11, abs=1e-13)
        assert np.array_equal(loop.y, y)
        narrowest = min(narrowest, np.ptp(loop.window.bounds)) if y[-1] else narrowest
    assert length != 801 or narrowest < 100


def follow_sgd(m, q, batch, step, seed, steps, oracle=gated.Gated):
    """Each step starts from the kernel's own iterate: large steps are chaotic, and would amplify the last bit."""
    chain = gated.clipped(m, q, oracle)
    instance = Instance(FAMILIES["gated"], Problem(1.5, 1e-9, 1, 1, 1, 1), chain, q=q)
    options = Options(grid={"step": [step], "batch": [batch]}, seed=seed, seeds=1)
    loop = loops.loop_for(*plan([instance], [methods.resolve("sgd")], options))
    loop.plan(steps)
    highest = farthest = 0
    for k, weight in enumerate(sampling.reveal_weights(instance.stream(seed, "oracle"), batch, q, steps)):
        expected = loop.y - step * chain.noisy_gradient(loop.y, weight)
        error = one_step(loop, k)
        np.testing.assert_allclose(loop.y, expected, rtol=1e-10, atol=1e-11 * np.abs(expected).max())
        assert np.array_equal(loop.y == 0, expected == 0)
        assert error == pytest.approx(chain.error(loop.y), rel=1e-10, abs=1e-11)
        highest = max(highest, error / gated.initial_gap(m))
        farthest = max(farthest, np.linalg.norm(loop.y) / chain.clip.radius)
    return highest, farthest


@pytest.mark.parametrize(("q", "batch", "step"), [(0.01, 2, 1 / 79), (1, 1, 1 / 79), (1e-3, 5000, 1 / 50)])
def test_sgd_follows_numpy_on_the_same_draws(q, batch, step):
    highest, _ = follow_sgd(8, q, batch, step, 0, 2500)
    assert highest <= 1 + 1e-12


@pytest.mark.parametrize(("q", "step"), [(0.01, 1.0), (0.002, 0.3), (0.3, 6.0)])
def test_sgd_stays_right_outside_the_sublevel_set_and_the_clipping_ball(q, step):
    highest, farthest = follow_sgd(5, q, 1, step, 1, 2000)
    assert highest > 1
    assert farthest > 1


@pytest.mark.parametrize("oracle", [gated.Gated, gated.SmoothlyGated])
@given(st.integers(5, 9), st.floats(0.01, 1), st.integers(1, 9), st.floats(-2.5, 1.3), st.integers(0, 99))
def test_sgd_follows_numpy_for_any_step(oracle, m, q, batch, log_step, seed):
    highest, _ = follow_sgd(m, q, batch, 10**log_step, seed, 60, oracle)
    assert highest > 0


@pytest.mark.parametrize(
    ("name", "options", "method", "overrides"),
    [
        ("yfl", {"alpha": 1.5, "eps": 1e-6}, "gd", {}),
        ("yfl", {"alpha": 1.5, "eps": 1e-6}, "gd", {"budget": 100}),
        ("yfl", {"alpha": 1.5, "eps": 1e-3}, "gd", {"step": 30.0}),
        ("gated", {"alpha": 1.5, "eps": 2.0**-10, "tau": 2400}, "sgd", {}),
        ("gated", {"alpha": 1.5, "eps": 2.0**-10, "tau": 2400}, "sgd", {"budget": 2050}),
        ("gated", {"alpha": 1.5, "eps": 2.0**-10, "tau": 2400}, "sgd", {"step": 100.0}),
        ("gated", {"alpha": 1.5, "eps": 2.0**-10, "tau": 2400}, "page", {}),
        ("gated", {"alpha": 1.5, "eps": 2.0**-10, "tau": 2400}, "spider", {}),
        ("gated", {"alpha": 1.9, "eps": 1e-3, "constants": "certified"}, "sgd", {"tuning": "proved"}),
        ("gated-mss", {"alpha": 1.5, "eps": 1e-4, "L": 1e4}, "sgd", {}),
        ("gated-mss", {"alpha": 1.5, "eps": 1e-4, "L": 1e4}, "page", {}),
        ("arjevani-bv", {"eps": 4e-3}, "sgd", {"step": 1.0}),
        ("arjevani-active", {"eps": 4e-3}, "sgd", {"step": 1.0}),
        ("arjevani-sl", {"eps": 2e-4}, "sgd", {"step": 1e4, "batch": 10}),
        ("arjevani-mss", {"eps": 6e-3}, "page", {"step": 15.0}),
        ("arjevani-mss", {"eps": 6e-3}, "spider", {"step": 15.0}),
    ],
)
def test_a_compiled_run_reports_what_the_oracle_reports(name, options, method, overrides, monkeypatch):
    monkeypatch.setattr(driver, "CHUNK", 64)
    instance = build(name, **options)
    grid = {key: [value] for key, value in overrides.items()}
    budgets, tuning = grid.pop("budget", []), grid.pop("tuning", [None])[0]
    (run,) = plan([instance], [methods.resolve(method)], Options(tuning, grid, budgets, seed=3, seeds=1))
    assert loops.loop_for(run)
    recorder = Recorder(instance.for_seed(3), run.budget)
    through_oracle(run, 3, recorder)
    fast, slow = measure(run), recorder.outcome()
    assert (fast.status, fast.oracle_calls, fast.left_sublevel) == (slow.status, slow.oracle_calls, slow.left_sublevel)
    assert fast.final_error == pytest.approx(slow.final_error, rel=1e-5)
    assert fast.error_at_bound == (slow.error_at_bound and pytest.approx(slow.error_at_bound, rel=1e-5))
    if method in ("gd", "sgd"):
        assert [calls for calls, _ in fast.trace] == [calls for calls, _ in slow.trace]


def test_a_loop_returns_to_python_long_before_a_long_run_ends():
    loop = yfl_loop.GD(10**6, 1 / 37)
    assert loop.advance(Steps(np.empty(10**6), 0, 10**6, 0.0)) < 200_000
