"""The winner of a tuning, and the smaller step that may take its place."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plb_cli
from plb_cli.engine.plan import Options, plan
from plb_cli.engine.winner import winner
from plb_cli.methods import METHODS
from tests.helpers.comparisons import said

pytestmark = [
    pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning"),
    pytest.mark.usefixtures("draft_figures"),
]

QUARTIC = """
import plb_cli
f = plb_cli.Function(lambda x: (x @ x) ** 2, lambda x: 4 * (x @ x) * x, lambda rng: rng.normal(size=2))
"""


def candidates(sigma2, **grid):
    instance = plb_cli.build("skewed", alpha=1.5, sigma2=sigma2, budget=10)
    return plan([instance], [METHODS["sgd"]], Options(grid=grid, seeds=1))


@pytest.mark.parametrize(("sigma2", "constant", "expected"), [(1, 0.91, 1), (1, 0.89, 0), (0, 0.99, 0)])
def test_with_noise_a_constant_step_must_beat_a_decaying_one_by_a_tenth(sigma2, constant, expected):
    runs = candidates(sigma2, step=[0.1], schedule=["constant", "linear"])
    assert winner(runs, [[constant] * 3, [1.0] * 3]) == expected


def test_a_winner_has_had_all_seeds_and_a_tie_goes_to_the_smaller_step():
    runs = candidates(1, step=[3, 2, 1, 0.5])
    assert winner(runs, [[0.1], [1, 1, 1], [1, 1, 1], [0, 0, math.inf]]) == 2


@pytest.mark.parametrize("seed", [0, 7])
@pytest.mark.parametrize("budget", [100, 300, 1000])
def test_best_and_compare_find_one_winner_on_one_grid(seed, budget):
    instance = plb_cli.build("tapered", alpha=1.5, budget=budget)
    grid = {"step": [1, 0.5, 0.25, 0.1, 0.05], "schedule": ["constant", "linear"], "batch": 1, "seed": seed}
    best = plb_cli.run(instance, "sgd", best=True, seeds=1, **grid)["params"].item()
    assert best.replace("searched=schedule,step ", "") == plb_cli.compare(instance, ["sgd"], **grid)["settings"].item()


def test_a_step_that_blows_up_on_a_reported_seed_gives_way_to_a_smaller_one(plb):
    Path("q.py").write_text(QUARTIC)
    line = "compare --instance q.py:f --budget 30 --method gd --schedule constant --seed 20"
    text = said(plb(line))
    table, runs, others = (pd.read_csv(f"results/compare/{name}.csv") for name in ("table", "runs", "tuning"))
    rejected = others[others["seed"] < 100]
    assert (table["verdict"].item(), len(runs), set(runs["status"])) == ("best", 10, {"budget"})
    assert runs["step"][0] not in set(rejected["step"]) and "diverged" in set(rejected["status"])
    assert f"* GD has the step {runs['step'][0]}. The step {rejected['step'].max()} won its tuning" in text
    assert "best*" in text
    assert set(pd.read_csv("results/compare/trace.csv")["step"]) == set(runs["step"])

    before = {path: path.read_bytes() for path in Path("results/compare").glob("*.csv")}
    plb(f"{line} --resume")
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize("seed", range(0, 60, 10))
def test_tuned_gd_never_diverges_on_rosenbrock_s_function(seed):
    from scipy.optimize import rosen, rosen_der

    function = plb_cli.Function(rosen, rosen_der, lambda rng: rng.normal(size=2))
    table = plb_cli.compare(function, ["gd"], budget=20, schedule="constant", seed=seed)
    assert table["verdict"].item() == "best"


def test_a_start_that_no_seed_has_sets_no_limit(plb):
    Path("q.py").write_text(QUARTIC)
    plb("compare --instance q.py:f --budget 30 --method 'gd step=1e-4'")
    assert pd.read_csv("results/compare/table.csv")["verdict"].item() == "best"
    line = plb_cli.Function(lambda x: x[0] ** 4, lambda x: 4 * x**3, lambda rng: rng.normal(size=1))
    rows = plb_cli.run(plb_cli.build(line, eps=1e-3), "gd", step=0.01)
    assert (set(rows["status"]), np.median(rows["oracle_calls"]) > 0) == ({"reached"}, True)


@pytest.mark.slow
def test_with_a_batch_of_one_the_winner_ends_near_the_floor():
    assert 0.9 < plb_cli.compare("tapered", ["sgd"], alpha=1.5, budget=1e4, batch=1)["ratio"].item() < 1.3


@pytest.mark.slow
def test_adam_and_sgd_tie_near_the_floor():
    table = plb_cli.compare("tapered", ["adam", "sgd"], alpha=1.5, budget=1e6)
    assert (table["ratio"] < 1.15).all()
    assert "worse" not in set(table["verdict"])
