"""The Yue–Fang–Lin chain of Appendix C, the hard instance for exact gradients."""

from dataclasses import dataclass

import numpy as np

from plb_cli.core import Objective, Vector

SMOOTHNESS = 37.0
"""Proposition C.8(2)."""

PL = 1.488
"""C_PL of equation (11). The paper gives no value; docs/constants.md proves this one."""

V_AT_ONE = 31 / 64
"""Lemma C.4(2): what each untouched coordinate adds to the gap."""


def v_sum(u: Vector) -> float:
    """Σ v(u_i), Section C.3. v(s) is s²/2 less the area under Lemma C.4's bump b up to s: 1/64 + c − 16c|c|."""
    c = (u - 1).clip(-1 / 32, 1 / 32)
    return u @ u / 2 - (len(u) / 64 + c.sum() - 16 * (c @ np.abs(c)))


def v_slope(y: Vector) -> Vector:
    """v′(1 − y) of Lemma C.4. Forming 1 − y would round away the front's leading edge, which decides the count."""
    return np.minimum(32 * np.abs(y), 1) - y


def quadratic(u: Vector) -> float:
    """q_m(u) of Section C.3."""
    steps = u[1:] - u[:-1]
    return (u[0] * u[0] + steps @ steps) / 2


def quadratic_gradient(y: Vector) -> Vector:
    """The gradient in y of q_m(1 − y) (Lemma C.5): second differences, with y_0 = 1 and y_(m+1) = y_m."""
    steps = np.diff(y, prepend=1, append=y[-1])
    return steps[:-1] - steps[1:]


@dataclass(frozen=True)
class YFL(Objective):
    """h(y) = g_N(1 − y), the zero-chain of Lemma C.7. Its minimum is 0, at y = 1."""

    length: int

    @property
    def optimum(self) -> Vector:
        return np.ones(self.length)

    def value(self, y: Vector) -> float:
        u = 1 - y
        return quadratic(u) + v_sum(u)

    def gradient(self, y: Vector) -> Vector:
        return quadratic_gradient(y) - v_slope(y)


def initial_gap(length: int) -> float:
    """h(0) (Proposition C.8(4))."""
    return 1 / 2 + V_AT_ONE * length
