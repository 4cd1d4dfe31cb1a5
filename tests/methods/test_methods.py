"""The built-in methods against steps worked out independently, and against the bounds."""

import math
from functools import partial
from itertools import count

import numpy as np
import pytest
from scipy.optimize import minimize

import plb_cli
from plb_cli.methods import METHODS, deterministic, recursive, sgd

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

DETERMINISTIC = ["gd", "heavy-ball", "nesterov", "polyak", "lbfgs", "cg", "adam", "sgd", "sgd-momentum"]


class Parabola:
    """An oracle for (x − 1)² that keeps the points and batches of the first queries."""

    def __init__(self, coins=()):
        self.points, self.batches, self.coins, self.rng = [], [], iter(coins), self

    x0 = property(lambda self: np.zeros(1))

    def random(self):
        return next(self.coins)

    def gradients(self, points, batch=1):
        if len(self.points) == 4:
            raise TimeoutError
        self.points.append(points[-1][0])
        self.batches.append((len(points), batch))
        return [2 * (x - 1) for x in points]

    def gradient(self, x, batch=1):
        return self.gradients([x], batch)[0]

    def value_and_gradient(self, x):
        return (x[0] - 1) ** 2, self.gradient(x)


def visit(method, oracle=None, **settings):
    oracle = oracle or Parabola()
    with pytest.raises(TimeoutError):
        method(oracle, **settings)
    return oracle


T1 = (1 + math.sqrt(5)) / 2
T2 = (1 + math.sqrt(7 + 2 * math.sqrt(5))) / 2


@pytest.mark.parametrize(
    ("method", "settings", "points"),
    [
        (deterministic.gd, {"step": 0.25}, [0, 1 / 2, 3 / 4, 7 / 8]),
        (deterministic.heavy_ball, {"step": 0.25}, [0, 0.5, 1.2, 1.73]),
        (deterministic.nesterov, {"step": 0.25}, [0, 1 / 2, 3 / 4 + (T1 - 1) / T2 / 4]),
        (deterministic.polyak, {"minimum": 0}, [0, 1 / 2, 3 / 4, 7 / 8]),
        (sgd.sgd, {"step": 0.25, "batch": 3}, [0, 1 / 2, 3 / 4, 7 / 8]),
        (
            sgd.sgd,
            {"step": 0.25, "batch": 1, "schedule": partial(next, (1 / t for t in range(1, 9)))},
            [0, 1 / 2, 5 / 8, 11 / 16],
        ),
        (sgd.sgd_momentum, {"step": 0.25, "batch": 1, "momentum": 0.5}, [0, 1 / 2, 1, 5 / 4]),
        # g = −2, then −1: m̂ = −0.28/0.19 and v̂ = 0.004996/0.001999
        (sgd.adam, {"step": 0.5, "batch": 1, "eps": 0}, [0, 0.5, 0.5 + 14 / 19 / math.sqrt(4996 / 1999)]),
    ],
)
def test_first_steps(method, settings, points):
    assert visit(method, **settings).points[: len(points)] == pytest.approx(points)


def test_page_and_spider_refresh_when_their_rules_say():
    page = visit(
        recursive.page, Parabola([0.26, 0.24, 0.9, 0.9]), step=0.25, batch=9
    )  # b′ = 3, so it refreshes below 1/4
    spider = visit(recursive.spider, step=0.25, batch=9)
    assert page.points == spider.points == [0, 1 / 2, 3 / 4, 7 / 8]
    assert page.batches == [(1, 9), (2, 3), (1, 9), (2, 3)]
    assert spider.batches == [(1, 9), (2, 3), (2, 3), (1, 9)]


@pytest.mark.parametrize(("name", "scipy_name"), [("lbfgs", "L-BFGS-B"), ("cg", "CG")])
def test_every_evaluation_of_scipy_is_counted(name, scipy_name):
    instance, gaps = plb_cli.build("yfl", alpha=1.5, eps=1e-3), []

    def objective(y):
        gaps.append(instance.scale * instance.objective.value(y))
        return instance.objective.value(y), instance.objective.gradient(y)

    minimize(objective, instance.x0, jac=True, method=scipy_name)
    first = next(k for k in count() if gaps[k] <= 1e-3)
    assert plb_cli.run(instance, name)["oracle_calls"].item() == first


@pytest.mark.parametrize("rotate", [False, True])
@pytest.mark.parametrize("name", DETERMINISTIC)
def test_no_deterministic_method_beats_the_bound(name, rotate):
    (row,) = plb_cli.run(plb_cli.build("yfl", alpha=1.5, eps=1e-4, rotate=rotate), name).to_dict("records")
    assert row["status"] == "reached"
    assert row["oracle_calls"] > row["lower_bound"] == 57
    assert row["error_at_bound"] > 1e-4


@pytest.mark.parametrize(("name", "ratio"), [("gd", 3.63), ("lbfgs", 1.5), ("ideal", 1.004)])
def test_constants_on_a_long_chain(name, ratio):
    runs = plb_cli.run(plb_cli.build("yfl", alpha=1.5, eps=1.407e-7), name)
    assert (runs["oracle_calls"] / runs["lower_bound"]).item() == pytest.approx(ratio, rel=0.03)


@pytest.mark.parametrize(
    "name",
    [name for name, method in METHODS.items() if method.needs == "gradient samples" and name != "page-restarted"],
)
def test_stochastic_methods_finish_above_the_bound(name):
    runs = plb_cli.run(plb_cli.build("gated", alpha=1.5, eps=2.0**-10, tau=2400), name, seeds=2)
    assert set(runs["status"]) == {"reached"}
    assert runs["oracle_calls"].mean() > runs["lower_bound"].mean()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--instance gated --method lbfgs", "needs function values"),
        ("--instance gated --method gd", "needs exact gradients"),
        ("--instance yfl --method ideal --rotate", "chain's own coordinates"),
        ("--instance yfl --method polyak --step 1", "step does not apply"),
        ("--instance yfl --method newton", "choose from gd"),
    ],
)
def test_a_method_that_cannot_run_is_refused_with_the_reason(plb, options, reason):
    assert reason in plb(f"run {options} --alpha 1.5 --eps 1e-3", 2).stderr
