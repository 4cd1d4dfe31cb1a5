"""Counting, the zero-respecting check, and the rotations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plb_cli
from plb_cli import DataWarning, InputError, Oracle, build
from plb_cli.core.recorder import Recorder
from plb_cli.families.clipping import random_rotation
from plb_cli.families.yfl import function as yfl
from plb_cli.families.yfl.resisting import Resisting

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

GATED = build("gated", alpha=1.5, eps=1e-3)


@given(st.integers(1, 500), st.lists(st.tuples(st.integers(1, 3), st.integers(1, 40)), max_size=20))
def test_calls_add_up_and_never_pass_the_budget(budget, queries):
    paid = 0
    with Oracle(GATED, budget) as oracle:
        for points, batch in queries:
            oracle.gradients([oracle.x0] * points, batch)
            paid += points * batch
    assert oracle.outcome.oracle_calls == paid <= budget
    assert (oracle.outcome.status == "budget") == (sum(points * batch for points, batch in queries) > budget)


@pytest.mark.parametrize("value", [np.inf, np.nan])
@pytest.mark.parametrize("instance", [build("arjevani-bv", eps=5e-3), build("yfl", alpha=1, eps=0.1, rotate=True)])
def test_a_point_that_is_not_finite_never_counts_as_a_solution(instance, value):
    with Oracle(instance, 10) as oracle:
        oracle.gradient(oracle.x0 + value)
    assert oracle.outcome.status == "diverged"


def test_a_shared_draw_is_shared():
    with Oracle(build("arjevani-mss", eps=1e-2), 10**6) as oracle:
        pairs = [oracle.gradients([oracle.x0, oracle.x0], 5) for _ in range(20)]
    assert all(np.array_equal(*pair) for pair in pairs)
    assert len({pair[0][0] for pair in pairs}) > 1


def test_rounding_at_the_start_is_not_leaving_the_sublevel_set():
    recorder = Recorder(GATED, 10)
    recorder.observe(1, 1, np.nextafter(recorder.initial, np.inf))
    assert recorder.outcome().left_sublevel is False
    recorder.observe(2, 2, recorder.initial * (1 + 1e-9))
    assert recorder.outcome().left_sublevel is True


def test_a_run_cut_before_the_bound_has_no_error_at_the_bound():
    runs = plb_cli.run(build("yfl", alpha=1.5, eps=1e-3), "gd", budget=25)
    assert runs[["status", "oracle_calls", "error_at_bound"]].values.tolist() == [["budget", 25, None]]


def test_a_jump_to_the_minimiser_is_flagged_and_fails_under_rotation():
    plain, rotated = (build("yfl", alpha=1.5, eps=1e-3, rotate=rotate) for rotate in (False, True))

    def jump(oracle):
        x = oracle.x0 + plain.radius
        while True:
            x = x - oracle.gradient(x) / oracle.problem.L

    with pytest.warns(DataWarning, match="not zero-respecting.*--rotate"):
        (row,) = plb_cli.run(plain, jump).to_dict("records")
    assert (row["status"], row["oracle_calls"], row["lower_bound"], row["error_at_bound"]) == ("reached", 0, None, None)
    (row,) = plb_cli.run(rotated, jump).to_dict("records")
    assert (row["instance"], row["lower_bound"]) == ("yfl-rotated", 26)
    assert row["oracle_calls"] > 26
    assert row["error_at_bound"] > 1e-3


def test_a_fixed_rotation_lets_gd_beat_the_theorem_and_the_resisting_oracle_does_not():
    chain, columns = yfl.YFL(257), random_rotation(np.random.default_rng(0), 300, 257)
    x = np.zeros(300)
    for _ in range(128):
        x = x - columns @ chain.gradient(x @ columns) / 37
    assert chain.value(x @ columns) < 31 / 64 * 129
    instance = build("yfl", alpha=1.5, eps=8.95e-6, rotate=True)
    assert plb_cli.run(instance, "gd")[["lower_bound", "oracle_calls"]].values.tolist() == [[128, 482]]


@given(st.integers(1, 12), st.integers(0, 999), st.sampled_from([1e-300, 1e-12, 1, 1e6]))
def test_the_resisting_oracle_hides_the_tail_from_any_queries(T, seed, noise):
    rng, chain = np.random.default_rng(seed), Resisting(yfl.YFL(2 * T + 1), spare=T + 1)
    x, history = np.zeros(chain.dimension), []
    for _ in range(T + 1):
        x = x + noise * rng.standard_normal(len(x))
        chain.meet(x)
        assert chain.value(x) >= 31 / 64 * (T + 1)
        history.append((x, chain.value(x)))
        x = x - chain.gradient(x) / 37
    for x, value in history:
        assert chain.inner.value(chain.basis[: chain.length] @ x) == pytest.approx(value, rel=1e-7)


def test_one_query_at_many_points_cannot_use_up_the_resisting_oracle_for_free():
    instance = build("yfl", alpha=1.5, eps=1e-3, rotate=True)
    points = np.random.default_rng(0).standard_normal((40, instance.dimension))
    with Oracle(instance, 30) as oracle:
        oracle.gradients(points)
    assert (oracle.outcome.status, oracle.calls) == ("budget", 30)


def test_the_resisting_oracle_claims_no_bound_for_a_randomised_method():
    def noisy(oracle):
        x = oracle.x0
        while True:
            x = x - oracle.gradient(x) / oracle.problem.L + 1e-12 * oracle.rng.standard_normal(len(x))

    with pytest.warns(DataWarning, match="deterministic methods only"):
        runs = plb_cli.run(build("yfl", alpha=1.5, eps=1e-3, rotate=True), noisy)
    assert runs["lower_bound"].item() is None
    assert runs["oracle_calls"].item() > 26


def test_a_random_rotation_claims_no_bound_and_keeps_dimensions_apart(plb, rows):
    command = "run --instance gated --method sgd --alpha 1.5 --eps 0.0009765625 --tau 2400 --rotate --seeds 1"
    assert "Lemma D.13 needs a far larger dimension" in plb(command).stderr
    plb(f"{command} --dimension 50")
    found = [(row["instance"], row["params"], row["status"], row["lower_bound"]) for row in rows("results/run.csv")]
    assert found == [("gated-rotated", "", "reached", ""), ("gated-rotated", "dimension=50", "reached", "")]


def test_a_noisy_oracle_gives_no_values():
    with pytest.raises(InputError, match="gradient samples only"):
        plb_cli.run(GATED, lambda oracle: oracle.value_and_gradient(oracle.x0))
