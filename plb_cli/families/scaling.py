"""Scaling a function into a class (Lemmas C.10 and D.19), and the limits that doubles put on it."""

import math
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal, localcontext

from plb_cli.errors import EASIER_GOAL, InputError
from plb_cli.theory import PRECISE, Problem, typed

MAX_LENGTH = 10**8
"""The longest chain that is built."""

MAX_COUNT = 1e270
"""The largest lower bound. A default budget is many times a bound, and must stay below the 1e308 of doubles."""


def six_digits(value: float) -> float:
    """The nearest six-digit decimal, so that a user can type again what a sweep chose."""
    return float(f"{value:.6g}")


def round_down(value: Decimal | float, digits: int = 3) -> Decimal:
    """The largest short decimal strictly below `value`: an ε that is safe to suggest."""
    context = Context(digits, ROUND_FLOOR, MIN_EMIN, MAX_EMAX)
    return context.normalize(context.multiply(Decimal(value), Decimal("0.99999999999999")))


def round_up(value: Decimal) -> Decimal:
    """The smallest three-digit decimal strictly above `value`."""
    return Context(3, ROUND_CEILING, MIN_EMIN, MAX_EMAX, traps=[]).multiply(value, Decimal("1.00000000000001"))


def require_double(name: str, value: float, limit: float = 1e290, advice: str = "") -> float:
    """Refuse a derived quantity that leaves no room to compute with it in doubles."""
    if not 1 / limit <= value <= limit:
        raise InputError(
            f"these parameters put {name} outside {1 / limit:g} to {limit:g}, beyond what doubles can hold; "
            + (advice or f"use less extreme parameters, or {EASIER_GOAL}")
        )
    return value


def require_length(length: float) -> None:
    """Refuse a chain above the stated limit."""
    if length > MAX_LENGTH:
        raise InputError(f"these parameters need a chain of more than {MAX_LENGTH:.0e} coordinates; use {EASIER_GOAL}")


def require_above_target(name: str, gap: float, eps: float) -> None:
    """Refuse a target that the starting point meets already."""
    if eps >= gap:
        raise InputError(f"{name} starts within eps; the largest eps that works is {round_down(gap):g}")


def log_amplitude(problem: Problem, smoothness: float, pl: float, links: int = 1) -> Decimal:
    """log(λ·links^−(p+1)), with λ = (τ/τ_h)^(p+1)·(L/L_h)^p as in Theorems C.11 and D.21.

    It is a logarithm because λ may lie far outside the range of doubles.
    """
    with localcontext(PRECISE):
        p = typed(problem.alpha) / (2 - typed(problem.alpha))
        return (p + 1) * (typed(problem.tau) / typed(pl) / links).ln() + p * (typed(problem.L) / typed(smoothness)).ln()


def units(problem: Problem, smoothness: float, amplitude: Decimal, initial_gap: float) -> tuple[float, float]:
    """S and r = √(S·L_h/L), where S is the logarithmic `amplitude`, cut so that the initial gap fits Δ₀."""
    scale = require_double("the scale S", min(float(PRECISE.exp(amplitude)), problem.delta0 / initial_gap))
    radius = require_double("the length unit r", math.sqrt(scale) * math.sqrt(smoothness / problem.L), 1e145)
    require_double("the gradient unit S/r", scale / radius, 1e145)
    return scale, radius
