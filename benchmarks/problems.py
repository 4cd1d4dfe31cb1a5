"""Small problems in NumPy, with data that each generator draws anew."""

from typing import Literal

import numpy as np
from scipy.special import expit

from plb_cli import Function
from plb_cli.core import Vector

ALL = slice(None)


def quadratic(rng: np.random.Generator) -> Function:
    """Exact, in 30 dimensions, with a condition number between 100 and 300."""
    curvatures = 10 ** rng.uniform(-1, 1) * np.geomspace(1, rng.uniform(100, 300), 30)
    return Function(lambda x: curvatures @ x**2 / 2, lambda x: curvatures * x, rng.standard_normal(30), name="bowl")


def drawn_quadratic(rng: np.random.Generator) -> Function:
    """Exact, in 20 dimensions, with a condition number between 20 and 60. Each seed draws a start."""
    curvatures = 10 ** rng.uniform(-1, 1) * np.geomspace(1, rng.uniform(20, 60), 20)

    def start(rng: np.random.Generator) -> Vector:
        return rng.standard_normal(20)

    return Function(lambda x: curvatures @ x**2 / 2, lambda x: curvatures * x, start, name="drawn bowl")


def quartic(rng: np.random.Generator) -> Function:
    """Exact, with quartic growth, so that the largest safe step depends on the start that each seed draws."""
    weights = rng.uniform(0.5, 2, 4)

    def start(rng: np.random.Generator) -> Vector:
        return rng.standard_normal(4)

    return Function(
        lambda x: (weights @ x**2) ** 2, lambda x: 4 * (weights @ x**2) * weights * x, start, name="quartic"
    )


def rosenbrock(rng: np.random.Generator) -> Function:
    """Exact, with a valley whose steepness lies between 50 and 150. Each seed draws a start."""
    steepness = rng.uniform(50, 150)

    def value(x: Vector) -> float:
        return float((1 - x[0]) ** 2 + steepness * (x[1] - x[0] ** 2) ** 2)

    def gradient(x: Vector) -> Vector:
        across = 2 * steepness * (x[1] - x[0] ** 2)
        return np.array([2 * (x[0] - 1) - 2 * x[0] * across, across])

    return Function(value, gradient, lambda rng: rng.standard_normal(2), name="rosenbrock")


def logistic(rng: np.random.Generator, minimum: Literal["find", "unknown"] = "find") -> Function:
    """Logistic regression on 600 rows with 15 features of unequal sizes. Its least loss is near 0.5."""
    X = rng.standard_normal((600, 15)) * rng.uniform(0.5, 2, 15)
    y = rng.random(600) < expit(X @ rng.standard_normal(15) / 4)

    def value(w: Vector) -> float:
        return float(np.mean(np.logaddexp(0, X @ w) - y * (X @ w)))

    def gradient(w: Vector, rows: Vector | slice = ALL) -> Vector:
        return (expit(X[rows] @ w) - y[rows]) @ X[rows] / len(y[rows])

    def sample(w: Vector, rng: np.random.Generator, batch: int) -> Vector:
        return gradient(w, rng.integers(600, size=batch))

    return Function(value, gradient, np.zeros(15), minimum, name="logistic", sample=sample)


def network(rng: np.random.Generator) -> Function:
    """Regression with 16 tanh units on 500 rows. Each seed draws its own weights to start from."""
    X = rng.uniform(-2, 2, (500, 6))
    teacher = rng.standard_normal((6, 3)) / 2
    y = np.cos(X @ teacher).sum(axis=1) / 2 + X[:, 0] / 2 + 0.1 * rng.standard_normal(500)

    def value(w: Vector) -> float:
        return float(np.mean((np.tanh(X @ w[:6] + w[6]) @ w[7] - y) ** 2))

    def gradient(w: Vector, rows: Vector | slice = ALL) -> Vector:
        inputs = X[rows]
        hidden = np.tanh(inputs @ w[:6] + w[6])
        residuals = 2 * (hidden @ w[7] - y[rows]) / len(inputs)
        inner = residuals[:, None] * w[7] * (1 - hidden**2)
        return np.vstack([inputs.T @ inner, inner.sum(axis=0), residuals @ hidden])

    def sample(w: Vector, rng: np.random.Generator, batch: int) -> Vector:
        return gradient(w, rng.integers(500, size=batch))

    return Function(value, gradient, lambda rng: rng.uniform(-0.4, 0.4, (8, 16)), "unknown", name="net", sample=sample)
