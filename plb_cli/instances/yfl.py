"""The Yue–Fang–Lin chain of Appendix C, the hard instance for exact gradients."""

from dataclasses import dataclass

import numpy as np

from plb_cli import theory
from plb_cli.instances import rotation, scaling
from plb_cli.instances.base import Chain, Family, Instance, Variant, Vector
from plb_cli.theory import Problem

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
class YFL(Chain):
    """h(y) = g_N(1 − y), the zero-chain of Lemma C.7. Its minimum is 0, at y = 1."""

    length: int

    def value(self, y: Vector) -> float:
        u = 1 - y
        return quadratic(u) + v_sum(u)

    def error_within(self, y: Vector, support: int) -> float:
        head = y[: support + 1]
        return self.value(head) + V_AT_ONE * (len(y) - len(head))

    def gradient(self, y: Vector) -> Vector:
        return quadratic_gradient(y) - v_slope(y)


def ladder() -> scaling.Ladder:
    """Propositions C.8 and C.9: N = 2T+1, and after T calls T+1 coordinates are untouched."""
    return scaling.Ladder(
        smoothness=theory.YFL_SMOOTHNESS,
        pl=theory.YFL_PL,
        smallest=1,
        largest=(scaling.MAX_LENGTH - 1) // 2,
        links=lambda T: 2 * T + 1,
        barrier=lambda T: V_AT_ONE * (T + 1),
        strict=True,
        initial_gap=lambda T: 1 / 2 + V_AT_ONE * (2 * T + 1),
    )


def build(problem: Problem, variant: Variant) -> Instance:
    """f_T of Theorem C.11, for the largest T that keeps the gap above ε."""
    T, scale, radius = ladder().select(problem)
    chain = YFL(2 * T + 1)
    scaling.require_resolvable(problem, scale, 1e-22 * chain.length)  # GD stalls with each y_i about 2e-15 from 1
    return Instance("yfl", problem, chain, scale, radius, lower_bound=T, upper_bound=theory.gd_calls_bound(problem))


def sweep(problem: Problem, variant: Variant, long: bool) -> list[float]:
    """Chains long enough for the slope to settle, as far as the method's speed allows."""
    sizes = (32, 256, 8) if variant.rotate else (512, 32768, 8) if long else (64, 1024, 8)
    return ladder().sweep(problem, sizes, lambda candidate: build(candidate, variant))


FAMILY = Family(
    build,
    defaults=lambda alpha, constants: {"L": theory.YFL_SMOOTHNESS, "tau": round(5 * theory.YFL_PL, 12), "delta0": 1.0},
    sweep=sweep,
    slope=lambda alpha, noisy: theory.exact_slope(alpha),
    rotate=rotation.resist,
)
