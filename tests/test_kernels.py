"""The compiled loops against the NumPy definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plb_cli import build, methods, sampling
from plb_cli.experiments.measure import measure, through_oracle
from plb_cli.experiments.plan import Options, plan
from plb_cli.instances import arjevani, gated, yfl
from plb_cli.instances.base import prog
from plb_cli.kernels import arjevani as arjevani_kernel
from plb_cli.kernels import driver
from plb_cli.kernels import gated as gated_kernel
from plb_cli.kernels import yfl as yfl_kernel
from plb_cli.recorder import Recorder


def one_step(loop, k):
    errors = np.empty(k + 1)
    assert loop.advance(errors, k, k + 1, 0.0) == k + 1
    return errors[k]


@pytest.mark.parametrize(("T", "steps"), [(1, 14), (32, 137), (128, 482), (512, 1857), (4096, 14675)])
def test_reference_gd_steps(T, steps):
    assert yfl_kernel.GD(2 * T + 1, 1 / 37).advance(np.empty(20_000), 0, 20_000, 31 / 64 * (T + 1)) == steps


@pytest.mark.parametrize(
    ("length", "step", "steps"), [(1, 1 / 37, 50), (801, 1 / 37, 4500), (301, 0.3, 900), (41, 0.6, 150)]
)
def test_gd_equals_numpy_bit_for_bit(length, step, steps):
    chain, loop, y = yfl.YFL(length), yfl_kernel.GD(length, step), np.zeros(length)
    narrowest = length
    for k in range(steps):
        y = y - step * chain.gradient(y)
        assert one_step(loop, k) == pytest.approx(chain.value(y), rel=1e-11, abs=1e-13)
        assert np.array_equal(loop.y, y)
        narrowest = min(narrowest, loop.window[1] - loop.window[0]) if y[-1] else narrowest
    assert length != 801 or narrowest < 100


def follow_sgd(m, q, batch, step, seed, steps):
    """Each step starts from the kernel's own iterate: large steps are chaotic, and would amplify the last bit."""
    chain = gated.clipped(m, q)
    loop = gated_kernel.SGD(chain, step, batch, np.random.default_rng(seed))
    loop.plan(steps)
    highest = farthest = 0
    for k, weight in enumerate(sampling.reveal_weights(np.random.default_rng(seed), batch, q, steps)):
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


@given(st.integers(5, 9), st.floats(0.01, 1), st.integers(1, 9), st.floats(-2.5, 1.3), st.integers(0, 99))
def test_sgd_follows_numpy_for_any_step(m, q, batch, log_step, seed):
    highest, _ = follow_sgd(m, q, batch, 10**log_step, seed, 60)
    assert highest > 0


@given(st.lists(st.sampled_from([0, 0.5, 1]) | st.floats(-3, 3), min_size=1, max_size=8))
def test_the_compiled_gated_chain_equals_numpy(point):
    y, plain, fast = np.array(point, float), gated.Gated(len(point)), gated_kernel.Compiled(len(point))
    assert fast.value(y) == pytest.approx(plain.value(y), abs=1e-13)
    np.testing.assert_allclose(fast.gradient(y), plain.gradient(y), rtol=1e-13, atol=1e-14)
    assert np.array_equal(fast.gradient(y)[prog(y, 1 / 4) + 1 :], plain.gradient(y)[prog(y, 1 / 4) + 1 :])


@given(
    st.sampled_from([arjevani.BoundedVariance, arjevani.MeanSquaredSmooth, arjevani.StatisticalLearning]),
    st.lists(st.sampled_from([0, 0.5, 0.37, -0.3]) | st.floats(-2, 2) | st.floats(0.25, 0.5), min_size=1, max_size=5),
)
def test_the_split_answer_equals_each_oracle_of_arjevani(oracle, point):
    y, chain = np.array(point, float), oracle(len(point), 0.25)
    kind = arjevani_kernel.Recursive(chain, 0, 1, None, None).oracle
    steady, noisy = np.zeros((2, len(y)))
    norm = arjevani_kernel._evaluate(y, len(y), kind, arjevani_kernel._gamma_table(), steady, noisy)
    assert norm == pytest.approx(chain.error(y), abs=1e-12)
    for draw in (0, 4):
        np.testing.assert_allclose(steady + draw * noisy, chain.noisy_gradient(y, draw), atol=1e-8)


@pytest.mark.parametrize(
    ("name", "options", "method", "overrides"),
    [
        ("yfl", {"alpha": 1.5, "eps": 1e-6}, "gd", {}),
        ("yfl", {"alpha": 1.5, "eps": 1e-6}, "gd", {"budget": 100}),
        ("yfl", {"alpha": 1.5, "eps": 1e-3}, "gd", {"step": 30.0}),
        ("gated", {"alpha": 1.5, "eps": 2.0**-10, "tau": 2400}, "sgd", {}),
        ("gated", {"alpha": 1.5, "eps": 2.0**-10, "tau": 2400}, "sgd", {"budget": 2050}),
        ("gated", {"alpha": 1.5, "eps": 2.0**-10, "tau": 2400}, "sgd", {"step": 100.0}),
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
    (run,) = plan([instance], methods.resolve(method), Options(seed=3, seeds=1, **overrides))
    recorder = Recorder(instance.for_seed(3), run.budget)
    through_oracle(run, 3, recorder)
    fast, slow = measure(run), recorder.outcome()
    assert (fast.status, fast.oracle_calls, fast.left_sublevel) == (slow.status, slow.oracle_calls, slow.left_sublevel)
    assert fast.final_error == pytest.approx(slow.final_error, rel=1e-5)
    assert fast.error_at_bound == (slow.error_at_bound and pytest.approx(slow.error_at_bound, rel=1e-5))
    if method in ("gd", "sgd"):
        assert [calls for calls, _ in fast.trace] == [calls for calls, _ in slow.trace]


def test_a_loop_returns_to_python_long_before_a_long_run_ends():
    loop = yfl_kernel.GD(10**6, 1 / 37)
    assert loop.advance(np.empty(10**6), 0, 10**6, 0.0) < 200_000
