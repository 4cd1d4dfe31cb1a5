"""The fast oracle against the NumPy definitions, on tame and on wild queries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plb_cli import Oracle, build
from plb_cli.core import sampling
from plb_cli.core.evaluator import Evaluator

CHAINS = {
    "yfl": {"alpha": 1.5, "eps": 2e-2},
    "gated": {"alpha": 1.9, "eps": 1e-3},
    "gated-mss": {"alpha": 1.5, "eps": 1e-3, "L": 2400},
    "arjevani-bv": {"eps": 4e-3},
    "arjevani-mss": {"eps": 6e-3},
    "arjevani-sl": {"eps": 1.5e-4},
    "arjevani-active": {"eps": 4e-3},
}
INSTANCES = {name: build(name, **options) for name, options in CHAINS.items()}
LEVELS = st.sampled_from([0, 0, 0.25, 0.5, 1, -1, 1 / 32, 0.37, -0.3, 1e-200, 33, 500, -1e6])
VALUES = LEVELS | st.floats(-2, 2) | st.floats(0.25, 0.5) | st.floats(-40, 40)
MOVES = st.lists(st.tuples(st.sampled_from(["one", "all", "cut", "back"]), st.integers(0, 99), VALUES), max_size=12)


@pytest.mark.parametrize("name", INSTANCES)
@given(MOVES, st.booleans())
def test_the_fast_oracle_answers_as_numpy_does(name, moves, watching):
    instance = INSTANCES[name]
    fast, slow = instance.evaluator(0), Evaluator(instance, 0)
    assert type(fast) is not Evaluator
    if not watching:  # after one dense query every point goes to the kernel
        for each in (fast, slow):
            each.error(instance.x0 + 1)
    visited = [instance.x0]
    for kind, number, value in moves:
        x, place = visited[-1].copy(), number % instance.dimension
        if kind == "one":
            x[place] = value * instance.radius
        elif kind == "all":
            x = value * instance.radius * np.cos(number * np.arange(len(x)))
        elif kind == "cut":
            x[place:] = 0
        visited.append(x := visited[number % len(visited)] if kind == "back" else x)
        batch = 1 + 300 * (number % 3)
        draws = fast.draw(batch), slow.draw(batch)
        assert draws[0] == (1 if draws[1] is None else draws[1])
        assert fast.error(x) == pytest.approx(slow.error(x), rel=1e-10, abs=1e-10)
        (error, answer), (true_error, true_answer) = fast.query(x, draws[0]), slow.query(x, draws[1])
        assert error == pytest.approx(true_error, rel=1e-10, abs=1e-10)
        size = max(instance.gradient_unit * (1 + draws[0]), np.abs(true_answer).max())
        np.testing.assert_allclose(answer, true_answer, rtol=0, atol=1e-9 * size)
        assert (fast.fronts.tolist(), fast.strayed) == (slow.fronts.tolist(), slow.strayed)


@pytest.mark.parametrize("name", INSTANCES)
def test_an_answer_does_not_depend_on_the_queries_before_it(name):
    instance, rng = INSTANCES[name], np.random.default_rng(0)
    used, x = instance.evaluator(0), instance.radius * rng.uniform(0, 1.2, instance.dimension)
    for size in 10.0 ** rng.uniform(-3, 8, 200):
        used.query(size * x * (rng.random(len(x)) < 0.7), 1.0)
    new = instance.evaluator(0)
    new.error(x)
    (error, answer), (first_error, first_answer) = used.query(x, 2.0), new.query(x, 2.0)
    assert (error, answer.tolist()) == (first_error, first_answer.tolist())


@pytest.mark.parametrize(
    "form",
    [list, tuple, lambda x: x.astype(">f8"), lambda x: np.repeat(x, 2)[::2], lambda x: np.broadcast_to(x, x.shape)],
)
def test_a_point_may_be_any_real_vector(form):
    instance = INSTANCES["yfl"]
    x = instance.x0
    with Oracle(instance, 10) as oracle:
        x[0] = oracle.gradient(x.astype(np.float32))[0] / -37
        assert oracle.gradient(form(x)).tolist() == instance.gradient(x).tolist()
        assert oracle.value(form(x)) == pytest.approx(instance.value(x), rel=1e-14)
        for wrong in (x[:-1], np.append(x, 0), x[None], x * 1j):
            with pytest.raises(ValueError, match="a real vector of shape"):
                oracle.gradient(wrong)
    assert (oracle.calls, oracle.outcome.lower_bound) == (3, instance.lower_bound)


@given(
    st.lists(st.tuples(st.sampled_from([1, 7, 500, 10**9, 10**30]), st.integers(1, 40)), min_size=1, max_size=6),
    st.sampled_from([1, 0.9, 0.01, 1e-8]),
)
def test_drawing_in_blocks_changes_no_draw(stretches, q):
    batches = [batch for batch, count in stretches for _ in range(count)]
    single, blocked, at_once = (np.random.default_rng(0) for _ in range(3))
    expected = [sampling.reveal_weights(single, batch, q, 1)[0] for batch in batches]
    weights = sampling.Weights(blocked, q)
    assert [weights.next(batch) for batch in batches] == expected
    assert sampling.varying_weights(at_once, np.array(batches, float), q).tolist() == expected
