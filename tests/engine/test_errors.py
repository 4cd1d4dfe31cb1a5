"""Which errors of a user's code mean that a setting has diverged, and which end the command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plb_cli
from tests.helpers.comparisons import C, said

pytestmark = [
    pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning"),
    pytest.mark.usefixtures("draft_figures"),
]


def write_method(statement):
    Path("m.py").write_text(
        "import math, os\ndef it(oracle, step, batch):\n    x = oracle.x0\n    while True:\n"
        f"        x = x - step * oracle.gradient(x, batch)\n        {statement}"
    )


@pytest.mark.parametrize(
    "line", [f"{C} --method sgd", "run --instance yfl --alpha 1.5 --eps 1e-3 --best --step 0.01,9"]
)
@pytest.mark.parametrize("error", ["misspelt", "{}[0]", "open('absent')", "raise MemoryError", "assert False"])
def test_most_errors_end_the_command(plb, line, error):
    write_method(f"if step > 0.9: {error}")
    assert "Traceback" in plb(f"{line} --method m.py:it", 1).stderr


@pytest.mark.parametrize(
    "line", [f"{C} --method sgd", "run --instance yfl --alpha 1.5 --eps 1e-3 --best --step 0.01,9"]
)
def test_an_error_that_a_large_step_can_cause_is_shown_in_a_note(plb, line):
    write_method("if step > 0.9: math.sqrt(-1)")
    assert "The first error: ValueError: math domain error (m.py, line 6), at" in said(plb(f"{line} --method m.py:it"))


@pytest.mark.parametrize("steps", ["", "--step 0.1,0.2"])
def test_an_error_at_every_step_ends_the_command(plb, steps):
    write_method("x = x + x[:2]")
    assert "could not be broadcast" in plb(f"{C} --method m.py:it {steps}", 1).stderr.partition("Traceback")[2]


def test_resume_makes_a_run_again_that_raised(plb):
    write_method("if os.path.exists('flaky') and oracle.rng.random() < 0.002: raise RuntimeError('passing')")
    line = f"{C} --batch 1 --method 'm.py:it step=0.1' --method 'sgd step=0.01'"
    Path("flaky").touch()
    plb(line)
    assert pd.read_csv("results/compare/table.csv")["verdict"].tolist() == ["diverged", "best"]
    Path("flaky").unlink()
    plb(f"{line} --resume")
    plb(f"{line} --out fresh")
    assert Path("results/compare/table.csv").read_text() == Path("fresh/table.csv").read_text()


@pytest.mark.parametrize("reports", [False, True])
@pytest.mark.parametrize("sample", [None, lambda x, rng, batch: 2 * x])
def test_a_constant_that_the_function_does_not_state_is_named(sample, reports):
    def textbook(oracle):
        x = oracle.x0
        while True:
            x = x - oracle.gradient(x) / oracle.problem.L
            yield x if reports else None

    def careful(oracle, step):
        x = oracle.x0
        while True:
            x = x - np.fmin(step, 1 / oracle.problem.L) * oracle.gradient(x)

    bowl = plb_cli.Function(lambda x: x @ x, lambda x: 2 * x, [1.0], sample=sample)
    with pytest.raises(plb_cli.InputError, match=r"reads oracle\.problem\.L, which .* does not state"):
        plb_cli.compare(bowl, [textbook, "sgd"], budget=200, batch=1)
    assert plb_cli.compare(bowl, [careful], budget=200)["verdict"].item() == "best"
