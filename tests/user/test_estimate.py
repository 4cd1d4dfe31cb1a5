"""`estimate` on functions whose constants are known, in double and in single precision."""

import math
from typing import NamedTuple

import numpy as np
import pytest
from scipy import optimize, special

import plb_cli
from plb_cli.user.estimate import Estimate, checks, estimate

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")


class Known(NamedTuple):
    """L and τ are true on the initial sublevel set, and tight where they are simple. α is the one at the minimum."""

    value: object
    gradient: object
    x0: list
    alpha: float
    L: float | None = None
    tau: float | None = None
    minimum: float = 0.0


def power(n, x0):
    """‖x‖ⁿ/n."""
    return Known(
        lambda x: (x @ x) ** (n / 2) / n,
        lambda x: (x @ x) ** (n / 2 - 1) * x,
        x0,
        n / (n - 1),
        (n - 1) * math.hypot(*x0) ** (n - 2),
        1 / n,
    )


def quadratic(curvatures, centre=0.0, minimum=0.0, rotated=False):
    size = len(curvatures)
    basis = np.linalg.qr(np.random.default_rng(1).normal(size=(size, size)))[0] if rotated else np.eye(size)
    matrix = basis @ np.diag(curvatures) @ basis.T
    return Known(
        lambda x: (x - centre) @ matrix.astype(x.dtype) @ (x - centre) / 2 + minimum,
        lambda x: matrix.astype(x.dtype) @ (x - centre),
        [centre + 1.0] * size,
        2,
        max(curvatures),
        0.5 / min(curvatures),
        minimum,
    )


def expanded(centre, start):
    """(x − c)², multiplied out so that it cancels."""
    return Known(lambda x: x @ x - 2 * centre * x.sum() + centre**2, lambda x: 2 * x - 2 * centre, [start], 2, 2, 0.25)


def separable(value, slope, x0, alpha, L=None, minimum=0.0):
    return Known(lambda x: value(x).sum(), slope, x0, alpha, L, None, minimum)


KNOWN = {
    **{f"power {n} from {x0}": power(n, x0) for n in (2, 2.5, 3, 4, 6, 8) for x0 in ([1.0], [3.0, -1.0, 0.5])},
    **{f"conditioned {k:g}": quadratic([1, 1 / k]) for k in (10, 1e3, 1e5, 1e7)},
    **{f"rotated {k:g}": quadratic(np.geomspace(1, 1 / k, 6), rotated=True) for k in (10, 1e3, 1e5)},
    **{f"scaled {s:g}": quadratic([s, 2 * s]) for s in (1e-8, 1e8)},
    **{f"centred at {c}": quadratic([1, 1, 1], centre=c) for c in (1, 1000)},
    **{f"raised by {m}": quadratic([1, 3], minimum=m) for m in (1, -100)},
    **{f"expanded {c}": expanded(c, start) for c, start in ((3, 0), (100, 99), (0.1, 5))},
    "sixty variables": quadratic(np.linspace(0.1, 1, 60)),
    "log cosh, near": separable(lambda x: np.log(np.cosh(x)), np.tanh, [0.01, 0.02], 2, 1),
    "log cosh, far": separable(lambda x: np.log(np.cosh(x)), np.tanh, [5, -3], 2, 1),
    "log barrier": separable(lambda x: x - np.log(x) - 1, lambda x: 1 - 1 / x, [5, 0.1], 2),
    "entropy": separable(lambda x: x * np.log(x) - x + 1, np.log, [2, 0.5], 2),
    "exponential": separable(lambda x: np.exp(x) - x - 1, lambda x: np.exp(x) - 1, [1, -2], 2),
    "cosine": separable(lambda x: 1 - np.cos(x), np.sin, [1, 0.5], 2, 1),
    "cosh": separable(np.cosh, np.sinh, [2], 2, math.cosh(2), minimum=1),
    "pseudo-Huber": separable(lambda x: np.sqrt(1 + x * x) - 1, lambda x: x / np.sqrt(1 + x * x), [10, 1], 2, 1),
    "Huber": separable(lambda x: special.huber(1, x), lambda x: x.clip(-1, 1), [4, -2], 2, 1),
    "wavy": separable(lambda x: x * x + 3 * np.sin(x) ** 2, lambda x: 2 * x + 3 * np.sin(2 * x), [3], 2, 8),
    "fourth powers": separable(lambda x: x**4, lambda x: 4 * x**3, [1, 0.3, -2], 4 / 3),
    "shifted fourth": separable(lambda x: (x - 2) ** 4, lambda x: 4 * (x - 2) ** 3, [0], 4 / 3, 48),
    "square and fourth": separable(lambda x: x**2 + x**4, lambda x: 2 * x + 4 * x**3, [10], 2, 1202),
    "flat valley": Known(lambda x: x[0] ** 2 + x[1] ** 4, lambda x: np.array([2 * x[0], 4 * x[1] ** 3]), [1, 1], 4 / 3),
    "ring": Known(lambda x: (x @ x - 1) ** 2, lambda x: 4 * (x @ x - 1) * x, [1.1, 0.3], 2),
    "Rosenbrock": Known(optimize.rosen, optimize.rosen_der, [-1.2, 1], 2),
    "rough values": Known(lambda x: x @ x / 2 + 1e-9 * np.sin(1e13 * x.sum()), lambda x: x, [1, 2], 2, 1, 0.5),
}


def estimated(known, precision=np.float64, factor=1):
    function = plb_cli.Function(
        lambda x: precision(known.value(x.astype(precision))),
        lambda x: factor * np.asarray(known.gradient(x.astype(precision)), precision),
        known.x0,
        known.minimum,
        known.L,
        known.alpha,
        known.tau,
    )
    return {each.quantity: each for each in estimate(plb_cli.build(function, budget=1))}


@pytest.mark.slow
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_nothing_true_is_refuted_and_no_alpha_is_wrong(precision):
    tables = {name: estimated(known, precision) for name, known in KNOWN.items()}
    refuted = {name: text for name, table in tables.items() if (text := "".join(e.refutation for e in table.values()))}
    alphas = {name: alpha for name, table in tables.items() if not math.isnan(alpha := table["alpha"].found)}
    assert len(KNOWN) >= 40
    assert not refuted
    assert alphas == pytest.approx({name: KNOWN[name].alpha for name in alphas}, rel=0.05)
    assert len(alphas) >= (0.9 if precision is np.float64 else 0.5) * len(KNOWN)


@pytest.mark.slow
@pytest.mark.parametrize("name", KNOWN)
def test_a_gradient_that_is_one_percent_wrong_is_caught(name, monkeypatch):
    monkeypatch.setattr(checks, "smoothness", lambda *_: Estimate("L", math.nan, math.nan))  # slow, and tested above
    assert "gradient differs" in estimated(KNOWN[name], factor=1.01)["gradient"].refutation


def test_a_minimum_that_is_too_low_is_questioned():
    with pytest.warns(plb_cli.DataWarning, match="Is the minimum right"):
        table = plb_cli.estimate(plb_cli.Function(lambda x: x @ x + 1e-8, lambda x: 2 * x, [1.0, 1.0]))
    assert math.isnan(table.set_index("quantity").loc["alpha", "found"])
