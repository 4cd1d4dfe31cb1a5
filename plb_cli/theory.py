"""The problem class, the predicted exponents and the proved constants: formulas only.

Numbers such as "Lemma D.17" refer to "Sharp First-Order Lower Bounds under Sublevel α-Polyak-Łojasiewicz Conditions".
"""

import math
from dataclasses import dataclass

ALPHAS = (1.0, 1.25, 1.5, 1.75, 1.9)
"""The exponents that the figures show and that `plb verify` checks by default."""


@dataclass(frozen=True)
class Problem:
    """A target accuracy and the class of Definitions 2.3 and 2.7.

    `alpha` and `tau` are NaN for the instances of Arjevani et al., whose class has no PŁ condition.
    """

    alpha: float
    eps: float
    L: float
    tau: float
    delta0: float
    sigma2: float = 0.0


def exponent(alpha: float) -> float:
    """p = α/(2−α): with exact gradients the gap falls as calls^−p."""
    return alpha / (2 - alpha)


def exact_slope(alpha: float) -> float:
    """The slope of log(calls) on log(ε) in Theorem 3.1."""
    return -(2 - alpha) / alpha


def noise_slope(alpha: float) -> float:
    """The slope of log(calls) on log(ε) for the noise term of Theorem 4.1."""
    return -(4 - alpha) / alpha


def log_rate(problem: Problem) -> float:
    """log(L·τ^(2/α)·ε^−(2−α)/α), the exact-gradient complexity of Theorem 3.1 without its constant."""
    alpha = problem.alpha
    return math.log(problem.L) + 2 / alpha * math.log(problem.tau) + exact_slope(alpha) * math.log(problem.eps)


def gd_calls_bound(problem: Problem) -> int:
    """Corollary C.3: GD with step 1/L is within ε after ⌈2p·L·τ^(2/α)·(ε^(−1/p) − Δ₀^(−1/p))⌉ calls."""
    p = exponent(problem.alpha)
    share = -math.expm1((math.log(problem.eps) - math.log(problem.delta0)) / p)
    return max(0, math.ceil(2 * p * math.exp(log_rate(problem)) * share))


def gd_gap_bound(problem: Problem, calls: float) -> float:
    """Proposition C.1: the gap of GD with step 1/L is at most (Δ₀^(−1/p) + calls/(2p·L·τ^(2/α)))^−p."""
    p = exponent(problem.alpha)
    start = math.exp((math.log(problem.eps) - math.log(problem.delta0)) / p)  # both terms in units of ε^(−1/p)
    return math.exp(math.log(problem.eps) - p * math.log(start + calls / (2 * p * math.exp(log_rate(problem)))))


YFL_SMOOTHNESS = 37.0
"""Proposition C.8(2)."""

YFL_PL = 1.488
"""C_PL of equation (11). The paper gives no value; docs/constants.md proves this one."""


@dataclass(frozen=True)
class GatedConstants:
    """The constants of Lemma D.17."""

    name: str
    smoothness: float
    """L₀."""
    gap: float
    """Δ₀*: the initial gap is at most this times m."""
    quadratic_pl: float
    """On the sublevel set the gap is at most this times m‖∇h‖²."""
    barrier: float
    """c₀: the expected gap is at least m through c₀·m/q calls."""

    def tau(self, alpha: float) -> float:
        """τ₀ of Lemma D.17(3)."""
        return self.quadratic_pl

    def variance(self, q: float) -> float:
        """Lemma D.16(2): the bound on the oracle's variance, in chain units."""
        return 4 / q

    def reveal_probability(self, variance: float) -> float:
        """The smallest q whose variance bound fits a budget given in chain units (Proposition D.18), at most 1."""
        return 4 / max(4, variance)


@dataclass(frozen=True)
class CertifiedConstants(GatedConstants):
    """The sharper constants that docs/constants.md proves."""

    def tau(self, alpha: float) -> float:
        return self.gap / CERTIFIED_GRADIENT_FLOOR**alpha

    def variance(self, q: float) -> float:
        return (1 - q) / (math.e * q)

    def reveal_probability(self, variance: float) -> float:
        return 1 / (1 + math.e * variance)


CERTIFIED_GRADIENT_FLOOR = 0.414
"""A lower bound on ‖∇Γ_N‖ outside the box [0.98, 1.25]^N."""

GATED_CONSTANTS = {
    "paper": GatedConstants("paper", 1829.0, 5.0, 2400.0, 0.25),
    "certified": CertifiedConstants("certified", 50.0, 4.03, 4.03 / CERTIFIED_GRADIENT_FLOOR**2, 1.475),
}
