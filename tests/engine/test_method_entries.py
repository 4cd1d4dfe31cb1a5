"""Several methods in one command, and their parameters."""

from pathlib import Path

import pytest

from tests.helpers.searches import GATED

MANY = ",".join(str(count / 1000) for count in range(1, 300))

pytestmark = pytest.mark.usefixtures("hinted_method")


def test_the_methods_of_one_command_meet_the_same_draws(plb, rows):
    result = plb(f"run {GATED} --method sgd --method mine.py:hinted --method ideal --seeds 2")
    found = rows("results/run.csv")
    sgd, mine = ([row["oracle_calls"] for row in found if row["method"] == name] for name in ("sgd", "mine.py:hinted"))
    assert sgd == mine
    assert "vs best" in result.stdout
    assert "Next: plb fit-rate results/run.csv" in result.stdout


def test_one_python_method_shortens_the_sweep_for_all(plb):
    text = plb("describe --instance gated --alpha 1.5 --sweep --method sgd --method adam").stdout
    assert (text.count("sgd, tuned"), text.count("adam, tuned")) == (4, 4)


def test_values_are_typed_as_in_python(plb, rows):
    line = f"run {GATED} --method mine.py:hinted --seeds 1 --budget 1 --out -"
    (row, _) = rows(plb(f"{line} --param shape=(0.9,0.99) --param 'kind==a b' --param loud=True --param beta=1/2"))
    assert row["params"] == "beta=0.5 kind='=a b' loud=true shape=(0.9,0.99)"


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--param bta=0.9", "the known parameters are: step, beta"),
        ("--param beta=high", "beta must be a number"),
        ("--param beta=nan", "beta must be finite"),
        ("--param loud=2", "must be true or false"),
        ("--param beta", "not a name with its values"),
        ("--param beta=0.9,", "not a name with its values"),
        ("--param shape=(1,2", "not a name with its values"),
        ("--method adam --param beta1=1", "beta1 must lie in [0, 1)"),
        ("--method page --param small_batch=0.5", "small_batch must be a whole number"),
        ("--best", "best needs a grid"),
        ("--step 1 --step 2 --best --budget 1e5 --budget 1e6", "one budget"),
        (f"--param beta={MANY} --param step={MANY} --best", "more than 100000 runs"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_parameter_exits_2_before_any_work(plb, option, cause):
    assert cause in plb(f"run {GATED} --method mine.py:hinted {option}", 2).stderr
    assert not Path("results").exists()
