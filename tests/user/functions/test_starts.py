"""Starts that are drawn for each seed."""

import numpy as np
import pytest

import plb_cli

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")


def test_each_seed_has_its_own_start_which_all_methods_meet_and_settings_repeat(tmp_path):
    starts = {"one": [], "other": []}

    def noting(name):
        def gd(oracle, step):
            starts[name].append(oracle.x0[0])
            plb_cli.METHODS["gd"].function(oracle, step)

        return gd

    function = plb_cli.Function(lambda x: x @ x * (x @ x), lambda x: 4 * (x @ x) * x, lambda rng: rng.uniform(1, 2, 3))
    table = plb_cli.compare(function, [noting("one"), noting("other")], budget=20, seeds=4, out=tmp_path)
    assert starts["one"] == starts["other"]
    assert len(set(starts["one"])) == 4 + 3
    assert "each seed draws a start" in (tmp_path / "table.md").read_text()
    runs = plb_cli.run(function, f"gd {table['settings'][0]}", budget=[20, 40, 80], seeds=4)
    assert runs["final_error"][:4].mean() == pytest.approx(table["error"][0], rel=1e-12)
    assert plb_cli.fit(runs)["points"].tolist() == [3]


@pytest.mark.parametrize("seeds_itself", [True, False])
def test_the_table_says_whether_the_seeds_really_had_different_starts(tmp_path, draft_figures, seeds_itself):
    def make(rng):
        if seeds_itself:
            np.random.seed(3)
        return np.random.choice([-1.0, 1.0], 20)  # all have one value

    function = plb_cli.Function(lambda x: x @ x, lambda x: 2 * x, make)
    plb_cli.compare(function, ["gd step=0.1"], budget=3, out=tmp_path)
    assert ("the one given start" in (tmp_path / "table.md").read_text()) == seeds_itself


@pytest.mark.libraries
@pytest.mark.slow
def test_a_jax_model_draws_its_start_from_a_key():
    jax = pytest.importorskip("jax")
    function = plb_cli.Function.from_jax(
        lambda p: (p["w"] ** 2).sum(), lambda key: {"w": jax.random.normal(key, (3,))}, minimum=0
    )
    first, again = (plb_cli.run(function, "gd step=0.1", budget=3, jobs=jobs)["final_error"] for jobs in (1, 2))
    assert (first.nunique(), first.tolist()) == (5, again.tolist())
