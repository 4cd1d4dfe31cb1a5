"""A user's own function, noise on fixed functions, and `estimate`."""

import math
from pathlib import Path

import numpy as np
import pytest

import plb_cli
from plb_cli import METHODS, Function, InputError

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

MINE = """
import math
import numpy as np
import plb_cli

def value(x):
    {value}
    return (x @ x) ** 2 / 4

def gradient(x):
    {gradient}
    return (x @ x) * x

quartic = plb_cli.Function(value, gradient, [0.6, 0.8], minimum=0.0, {stated})
"""
RUN = "run --instance mine.py:quartic"


def write(value="", gradient="", stated="L=3.0, alpha=4/3"):
    Path("mine.py").write_text(MINE.format(value=value, gradient=gradient, stated=stated))


def power(n, **stated):
    return Function(lambda x: (x @ x) ** (n / 2), lambda x: n * (x @ x) ** (n / 2 - 1) * x, [1.0, -2.0, 0.5], **stated)


def test_rows_are_stored_fitted_and_plotted_like_the_rest(plb, rows):
    write()
    line = f"{RUN} --method gd --budget 1e3 --budget 3e3 --budget 1e4 --trace t.csv --jobs 2"
    plb(line)
    found = rows("results/run.csv")
    assert {
        (row["instance"], row["dimension"], row["eps"], row["lower_bound"], row["upper_bound"]) for row in found
    } == {("mine.py:quartic", "2", "", "", "")}
    (fit,) = rows(plb("fit-rate --out -"))
    assert (float(fit["slope"]), float(fit["predicted"])) == pytest.approx((-2, -2), rel=0.01)
    plb("plot")
    plb("plot t.csv")
    assert "3 already there" in plb(f"{line} --resume").stdout
    assert "already there" not in plb(line).stdout


@pytest.mark.parametrize("sigma2", [0, 1e-4])
def test_it_runs_with_every_method(sigma2):
    instance = plb_cli.build(power(2, L=2, alpha=1.5, tau=0.6), eps=1e-2, sigma2=sigma2)
    accepted = [
        name
        for name, method in METHODS.items()
        if name != "ideal" and (method.needs == "gradient samples" or not sigma2)
    ]
    assert set(plb_cli.run(instance, accepted)["status"]) == {"reached"}


def test_an_upper_bound_needs_all_three_constants_and_alpha_2_has_no_slope(plb, rows):
    write(stated="L=3.0, alpha=4/3, tau=0.25")
    (row,) = rows(plb(f"{RUN} --method gd --eps 1e-6 --out -"))
    assert int(row["oracle_calls"]) <= int(row["upper_bound"]) < 3 * int(row["oracle_calls"])
    write(stated="")
    assert "takes its step from L" in plb(f"{RUN} --method gd --eps 1e-6", 2).stderr
    assert rows(plb(f"{RUN} --method gd --eps 1e-6 --step 0.3 --out -"))[0]["upper_bound"] == ""

    runs = plb_cli.run(plb_cli.sweep(power(2, L=8, alpha=2, tau=0.25)), "gd")
    assert (runs["oracle_calls"] <= runs["upper_bound"]).all()
    assert math.isnan(plb_cli.fit(runs)["predicted"].item())


@pytest.mark.parametrize(
    ("part", "fault", "cause"),
    [
        ("value", "1 / 0", "ZeroDivisionError"),
        ("value", "return x", "must be one real number"),
        ("value", "return None", "must be one real number"),
        ("value", "return math.nan", "value of mine.py:quartic is NaN at x = "),
        ("value", "return -1e-3", "below its stated minimum"),
        ("gradient", "raise KeyError('lost')", 'File "mine.py", line 11'),
        ("gradient", "return x[:, None]", "shape (2,), but"),
        ("gradient", "return x * math.nan", "gradient of mine.py:quartic is NaN"),
    ],
)
@pytest.mark.parametrize("method", ["gd", "lbfgs"])
def test_a_function_that_misbehaves_gets_the_cause_and_finished_rows_are_kept(plb, part, fault, cause, method):
    write(**{part: f"if x @ x < 1e-3: {fault}"})
    Path("mine.py").write_text(Path("mine.py").read_text().replace("[0.6, 0.8]", "[0.5, 0.6]"))
    assert cause in plb(f"{RUN} --method {method} --eps 2e-2 --eps 1e-12", 1).stderr
    kept = plb_cli.read("results/run.csv" + ".refuted" * ("minimum" in cause))
    assert kept["eps"].tolist() == [0.02]


def test_a_method_cannot_hide_a_functions_failure_and_overflow_is_divergence():
    def stubborn(oracle):
        try:
            oracle.gradient(oracle.x0 - 2)
        except BaseException:
            return oracle.x0

    root = Function(lambda x: math.sqrt(x[0]), lambda x: 0.5 / np.sqrt(x), [1.0])
    with pytest.raises(plb_cli.RunError, match=r"math domain error|nonnegative"):
        plb_cli.run(root, stubborn, budget=10)
    steep = Function(lambda x: math.cosh(x) - 1, math.sinh, 3.0)
    assert plb_cli.run(steep, "gd", step=500, budget=10)["status"].item() == "diverged"


def test_a_point_keeps_its_shape_and_the_function_may_change_it():
    def gradient(matrix):
        matrix -= np.eye(2)
        return matrix

    function = Function(lambda matrix: ((matrix - np.eye(2)) ** 2).sum() / 2, gradient, np.zeros((2, 2)), L=2)
    assert plb_cli.run(function, "gd", budget=3)["final_error"].item() == 0.25**3


@pytest.mark.parametrize(
    "arguments",
    [{"x0": []}, {"x0": "far"}, {"x0": [math.nan]}, {"alpha": 2.5}, {"L": -1}, {"minimum": None}, {"value": 3}],
)
def test_a_bad_function_is_refused(arguments):
    with pytest.raises(InputError):
        Function(**{"value": np.sum, "gradient": np.ones_like, "x0": [1.0]} | arguments)


def test_noise_has_the_stated_total_variance():
    instance = plb_cli.build("example-B.1", alpha=1.5, eps=1e-9, L=7, tau=0.1, sigma2=0.3)
    with plb_cli.Oracle(instance, 10**6) as oracle:
        errors = np.array([oracle.gradient(oracle.x0, 4) for _ in range(4000)]) - instance.gradient(instance.x0)
    assert (errors**2).sum(axis=1).mean() == pytest.approx(0.3 / 4, rel=0.05)


def test_sgd_shows_its_rate_on_example_b1():
    instances = plb_cli.sweep("example-B.1", alpha=1.5, sigma2=1)[:4]
    budgets = [plb_cli.build("example-B.1", alpha=1.5, sigma2=1, budget=budget) for budget in (1e11, 1e12, 1e13, 1e14)]
    fits = plb_cli.fit(plb_cli.run(instances + budgets, "sgd"))
    assert fits["predicted"].tolist() == pytest.approx([-5 / 3, -3 / 5])
    assert fits["slope"].tolist() == pytest.approx([-5 / 3, -3 / 5], rel=0.03)


def estimated(function):
    return plb_cli.estimate(function).set_index("quantity")["found"]


@pytest.mark.parametrize("n", [2, 4, 6])
def test_estimate_finds_the_constants_of_a_power(n):
    alpha, squared = n / (n - 1), 5.25
    found = estimated(power(n))
    assert found["alpha"] == pytest.approx(alpha, rel=1e-6)
    assert found["tau"] == pytest.approx(n**-alpha, rel=1e-3)
    assert 0.99 < found["L"] / (n * (n - 1) * squared ** (n / 2 - 1)) < 1.0001
    assert found["gradient"] < 1e-5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"gradient": "return 1.01 * (x @ x) * x"}, "the gradient differs"),
        ({"gradient": "return [0.99, 1] * x * (x @ x)"}, "the gradient differs"),
        ({"gradient": "return -x"}, "the gradient differs"),
        ({"gradient": "return 0 * x"}, "the gradient differs"),
        ({"stated": "L=2.9"}, "L = 2.9 is too small"),
        ({"stated": "alpha=4/3, tau=0.24"}, "tau = 0.24 is too small"),
        ({"stated": "alpha=1.5, tau=1"}, "tau = 1 is too small"),
    ],
)
def test_estimate_exits_1_with_the_point_that_refutes(plb, rows, change, cause):
    write(stated="L=3, alpha=4/3, tau=0.25")
    assert [row["quantity"] for row in rows(plb("estimate --instance mine.py:quartic --out -"))] == [
        "gradient",
        "alpha",
        "tau",
        "L",
    ]
    write(**change)
    error = plb("estimate --instance mine.py:quartic --out e.csv", 1).stderr
    assert cause in error
    assert "x = [" in error
    assert list(rows("e.csv")[0]) == ["quantity", "stated", "found"]


@pytest.mark.parametrize(
    "options",
    [
        "yfl --alpha 1.5 --eps 1e-3",
        "gated --alpha 1.9 --eps 1e-3 --constants certified",
        "example-2.4 --alpha 1",
        "example-A.1 --alpha 1",
        "example-B.1 --alpha 1.9",
        "arjevani-bv --eps 5e-3",
        "quadratic",
    ],
)
def test_estimate_refutes_none_of_ours(plb, rows, options):
    found = {row["quantity"]: row for row in rows(plb(f"estimate --instance {options} --out -"))}
    assert 0.1 < float(found["L"]["found"]) / float(found["L"]["stated"]) < 1.0001
