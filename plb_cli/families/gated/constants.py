"""The constants that scale the gated chain: the paper's, and the sharper ones of docs/constants.md."""

import math
from dataclasses import dataclass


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
    c0: float
    """The expected gap is at least m through c₀·m/q calls."""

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
    "paper": GatedConstants(name="paper", smoothness=1829.0, gap=5.0, quadratic_pl=2400.0, c0=0.25),
    "certified": CertifiedConstants(
        name="certified", smoothness=50.0, gap=4.03, quadratic_pl=4.03 / CERTIFIED_GRADIENT_FLOOR**2, c0=1.475
    ),
}


def certified() -> GatedConstants:
    """The table's sharper constants."""
    return GATED_CONSTANTS["certified"]
