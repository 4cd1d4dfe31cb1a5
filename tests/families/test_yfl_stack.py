"""The stack of `yfl` chains, which is one function that is hard at every budget."""

import math

import numpy as np
import pytest

import plb_cli
from plb_cli import FAMILIES, build
from plb_cli.core.evaluator import Evaluator
from plb_cli.families.yfl.stack import Stack


@pytest.mark.parametrize(
    ("alpha", "tau", "lam", "floor", "gap", "slope"),
    [
        (1, 2.2160718066, 7.6056702076, 2.1782663672e-3, 8.9349076133e-3, -1.094),
        (1.5, 1.5891042591, 480.48759035, 1.6507133541e-8, 9.7380846878e-7, -3.013),
        (1.75, 1.4914287600, 383498.24053, 6.2188697983e-19, 9.4564872396e-15, -7.021),
    ],
)
def test_the_stacks_reference_values(alpha, tau, lam, floor, gap, slope):
    instances = [build("yfl-stack", alpha=alpha, budget=calls) for calls in (1024, 8192)]
    found = Stack(alpha).tau() / 8, instances[0].scale * 8 ** (2 / (2 - alpha)), instances[0].problem.eps
    assert found == pytest.approx((tau, lam, floor), rel=1e-9, abs=0)
    errors = plb_cli.run(instances, "gd")["final_error"]
    assert errors[0] == pytest.approx(gap, rel=1e-8, abs=0)
    assert math.log(errors[1] / errors[0], 8) == pytest.approx(slope, abs=2e-3)


def test_the_stacks_sweep_and_its_plot(plb, rows):
    plb("run --instance yfl-stack --alpha 1.5 --sweep --method gd")
    (fit,) = rows(plb("fit-rate --out -"))
    assert float(fit["slope"]) == pytest.approx(float(fit["predicted"]), rel=0.03)
    plb("run --instance yfl-stack --alpha 1.5 --budget 500 --method nesterov --method ideal --trace t.csv")
    trace, problem = plb_cli.read("t.csv"), build("yfl-stack", alpha=1.5, budget=500).problem
    assert (trace["error"] >= FAMILIES["yfl-stack"].floor(problem, trace["calls"].to_numpy())).all()
    figure = plb_cli.plot(trace)
    assert len(figure.axes[0].collections[0].get_paths()[0].vertices) > 400  # the whole floor, not one corner
    assert "proved upper bound for GD" in [text.get_text() for text in figure.legends[0].get_texts()]


def test_the_stacks_fast_oracle_answers_as_numpy_does():
    instance, rng = build("yfl-stack", alpha=1.5, eps=1e-6), np.random.default_rng(0)
    fast, slow, x = instance.evaluator(0), Evaluator(instance, 0), instance.x0
    for step in range(30):
        if step > 20:  # dense and far
            x = instance.radius * 10 ** rng.uniform(-8, 2) * rng.standard_normal(len(x))
        (error, answer), (true_error, true_answer) = fast.query(x, 1.0), slow.query(x, None)
        assert error == pytest.approx(true_error, rel=1e-11)
        for chain in instance.objective.chains:
            np.testing.assert_allclose(answer[chain], true_answer[chain], atol=1e-12 * np.abs(true_answer[chain]).max())
        assert (fast.fronts.tolist(), fast.strayed) == (slow.fronts.tolist(), step > 20)
        x = x - answer / 37


@pytest.mark.parametrize("alpha", [1, 1.5, 1.9])
def test_the_stacks_corners_are_within_a_factor_of_3_of_a_power_law(alpha):
    heights = [Stack(alpha).floor(2**j) * 2 ** (j * alpha / (2 - alpha)) for j in range(3, 14)]
    assert max(heights) <= 3 * min(heights)
