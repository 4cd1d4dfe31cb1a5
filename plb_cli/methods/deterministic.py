"""Methods for exact gradients. Each runs until the oracle ends the run."""

import math

import numpy as np

from plb_cli.instances.base import Vector
from plb_cli.oracle import Oracle


def gd(oracle: Oracle, step: float) -> None:
    """Gradient descent as in Proposition C.1: x ← x − step·∇f(x)."""
    x = oracle.x0
    while True:
        x = x - step * oracle.gradient(x)


def heavy_ball(oracle: Oracle, step: float, momentum: float = 0.9) -> None:
    """Polyak (1964): x_(k+1) = x_k − step·∇f(x_k) + momentum·(x_k − x_(k−1))."""
    previous = x = oracle.x0
    while True:
        previous, x = x, x - step * oracle.gradient(x) + momentum * (x - previous)


def nesterov(oracle: Oracle, step: float) -> None:
    """Nesterov (1983): x_k = y_k − step·∇f(y_k) and y_(k+1) = x_k + (t_k − 1)/t_(k+1)·(x_k − x_(k−1)).

    Here t_0 = 1 and t_(k+1) = (1 + √(1 + 4t_k²))/2. The queried points y_k are the ones measured.
    """
    x = y = oracle.x0
    t = 1.0
    while True:
        previous, x = x, y - step * oracle.gradient(y)
        t_next = (1 + math.sqrt(1 + 4 * t * t)) / 2
        y, t = x + (t - 1) / t_next * (x - previous), t_next


def polyak(oracle: Oracle, minimum: float) -> None:
    """Polyak (1969): x ← x − (f(x) − f*)/‖∇f(x)‖²·∇f(x). It is told f*."""
    x = oracle.x0
    while True:
        value, gradient = oracle.value_and_gradient(x)
        if (norm := np.linalg.norm(gradient)) == 0:
            return
        x = x - (value - minimum) / norm * (gradient / norm)


def lbfgs(oracle: Oracle, scale: float, radius: float) -> None:
    """SciPy's L-BFGS-B, the method of Byrd, Lu, Nocedal and Zhu (1995), with its default ten correction pairs."""
    _minimize(oracle, scale, radius, "L-BFGS-B", {"ftol": 0, "maxfun": 2**31 - 1})


def cg(oracle: Oracle, scale: float, radius: float) -> None:
    """SciPy's nonlinear conjugate gradient, the method of Polak and Ribière (1969), with a Wolfe line search."""
    _minimize(oracle, scale, radius, "CG", {})


def _minimize(oracle: Oracle, scale: float, radius: float, method: str, options: dict[str, int]) -> None:
    """SciPy's first trial step has length 1, so it works in chain units. Its stopping rules are switched off."""
    from scipy.optimize import minimize

    def objective(y: Vector) -> tuple[float, Vector]:
        value, gradient = oracle.value_and_gradient(radius * y)
        return value / scale, gradient * (radius / scale)

    minimize(objective, oracle.x0, jac=True, method=method, options={"gtol": 0, "maxiter": 2**31 - 1} | options)
