"""The problem class, the predicted exponents and the proved constants: formulas only.

Numbers such as "Lemma D.17" refer to "Sharp First-Order Lower Bounds under Sublevel α-Polyak-Łojasiewicz Conditions".
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext

from plb_cli.errors import EASIER_GOAL, InputError

PRECISE = Context(prec=50, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])
"""Sizes and batches are settled in this arithmetic, so that a boundary case gets the exact whole number."""

CLASS_PARAMETERS = ("L", "tau", "delta0", "sigma2")
"""The numbers of a class, apart from α."""

GEOMETRIC = "with exact gradients at alpha = 2 the gap falls geometrically, so no power is fitted."

ALPHAS = (1.0, 1.25, 1.5, 1.75, 1.9)
"""The exponents that the figures show and that `plb verify` checks by default."""


@dataclass(frozen=True)
class Problem:
    """A target accuracy and the class of Definitions 2.3 and 2.7.

    A constant is NaN where it does not apply or was not stated, and `eps` is NaN where there is no target.
    """

    alpha: float
    """The exponent α of the PŁ inequality f(x) − f* ≤ τ‖∇f(x)‖^α."""
    eps: float
    """The target ε for the error."""
    L: float
    """The Lipschitz constant of the gradient."""
    tau: float
    """The constant τ of the PŁ inequality."""
    delta0: float
    """The bound Δ₀ on the initial gap."""
    sigma2: float = 0.0
    """The bound σ² on the variance of one gradient sample."""

    @classmethod
    def of_row(cls, row: Mapping[str, float]) -> "Problem":
        """The problem of a stored row."""
        return cls(*(row[name] for name in ("alpha", "eps", *CLASS_PARAMETERS)))

    @property
    def known_constants(self) -> dict[str, float]:
        """The constants of the class that are known, by name."""
        values = {name: getattr(self, name) for name in ("alpha", *CLASS_PARAMETERS)}
        return {name: value for name, value in values.items() if not math.isnan(value)}

    @property
    def class_text(self) -> str:
        """The known constants, for a message."""
        return ", ".join(f"{name} = {value:g}" for name, value in self.known_constants.items())

    def has_the_class_of(self, other: "Problem") -> bool:
        """Whether the two know the same constants of the class, and agree on them."""
        for name in ("alpha", *CLASS_PARAMETERS):
            ours = getattr(self, name)
            theirs = getattr(other, name)
            if ours != theirs and not (math.isnan(ours) and math.isnan(theirs)):
                return False
        return True

    @property
    def has_eps(self) -> bool:
        """Whether there is an ε: a target, or the floor for a budget."""
        return self.eps > 0

    @property
    def is_pl_class(self) -> bool:
        """Whether α, L, τ and Δ₀ are all known, as the upper bounds need."""
        return math.isfinite(self.alpha + self.L + self.tau + self.delta0)


def assumptions(problem: Problem) -> list[str]:
    """What it means for a function and its oracle to be in a class, in words."""
    found = ["f is L-smooth everywhere, and its initial gap is at most Δ₀"]
    if not math.isnan(problem.alpha):
        where = "everywhere" if problem.alpha == 2 else "wherever f is at most f(x₀)"
        found.append(f"f − f* ≤ τ‖∇f‖^α holds {where}")
    found.append("a sample is unbiased, with a variance of at most σ²" if problem.sigma2 else "gradients are exact")
    return found


def typed(value: float) -> Decimal:
    """The decimal that a user types for this double."""
    return Decimal(str(value))


def require_alpha(alpha: float) -> float:
    """Refuse an exponent outside the range of Theorems 3.1 and 4.1."""
    if not 1 <= alpha < 2:
        reason = ": the paper's theorems stop short of 2, and only tapered serves it" if alpha == 2 else ""
        raise InputError(f"alpha must lie in [1, 2), not {alpha}{reason}")
    return alpha


def exponent(alpha: float) -> float:
    """p = α/(2−α): with exact gradients the gap falls as calls^−p."""
    return alpha / (2 - alpha)


def exact_slope(alpha: float) -> float:
    """The slope of log(calls) on log(ε) in Theorem 3.1."""
    return -(2 - alpha) / alpha


def noise_slope(alpha: float) -> float:
    """The slope of log(calls) on log(ε) for the noise term of Theorem 4.1."""
    return -(4 - alpha) / alpha


def smooth_noise_slope(alpha: float) -> float:
    """The same for the term K√B of a mean-squared-smooth oracle (docs/open-questions.md)."""
    return -(3 - alpha) / alpha


def estimation_slope(alpha: float) -> float:
    """The same for its term B, the cost of estimating one gradient."""
    return -2 / alpha


def log_rate(problem: Problem) -> float:
    """log(L·τ^(2/α)·ε^−(2−α)/α), the exact-gradient complexity of Theorem 3.1 without its constant."""
    alpha = problem.alpha
    return math.log(problem.L) + 2 / alpha * math.log(problem.tau) + exact_slope(alpha) * math.log(problem.eps)


def log_largest_gap(problem: Problem) -> float:
    """The logarithm of min(Δ₀, (2L)^p·τ^(p+1)), which no initial gap in the class can exceed, as ‖∇f‖² ≤ 2L·gap."""
    if problem.alpha == 2:
        return math.log(problem.delta0)
    p = exponent(problem.alpha)
    return min(math.log(problem.delta0), p * math.log(2 * problem.L) + (p + 1) * math.log(problem.tau))


def gd_calls_bound(problem: Problem) -> int:
    """Corollary C.3: GD with step 1/L is within ε after ⌈2p·L·τ^(2/α)·(ε^(−1/p) − Δ₀^(−1/p))⌉ calls.

    At α = 2 this has the limit ⌈2Lτ·log(Δ₀/ε)⌉.
    """
    log_ratio = math.log(problem.delta0) - math.log(problem.eps)
    if problem.alpha == 2:
        factor = log_ratio
    else:
        p = exponent(problem.alpha)
        factor = -p * math.expm1(-log_ratio / p)
    return max(0, math.ceil(2 * factor * math.exp(min(log_rate(problem), 690))))


def gd_gap_bound(problem: Problem, calls: float) -> float:
    """Proposition C.1: the gap of GD with step 1/L is at most (Δ₀^(−1/p) + calls/(2p·L·τ^(2/α)))^−p.

    At α = 2 this has the limit Δ₀·exp(−calls/(2Lτ)).
    """
    progress = calls / 2 * math.exp(-log_rate(replace(problem, eps=problem.delta0)))
    if problem.alpha == 2:
        return problem.delta0 * math.exp(-progress)
    p = exponent(problem.alpha)
    return problem.delta0 * math.exp(-p * math.log1p(progress / p))


def textbook_batch(problem: Problem, budget: int | None = None) -> int:
    """⌈2σ²(τ/ε)^(2/α)⌉, which keeps the noise below the gradient while the gap is above ε.

    Without a target, ε is the one that GD's number of steps, at this batch, can afford within the budget.
    """
    if not (problem.sigma2 > 0 and problem.is_pl_class):
        return 1
    if not problem.has_eps:
        problem = affordable(problem, budget or 1, lambda aim: textbook_batch(aim) * gd_calls_bound(aim))
    with localcontext(PRECISE):
        batch = 2 * typed(problem.sigma2) * (typed(problem.tau) / typed(problem.eps)) ** (2 / typed(problem.alpha))
    return require_batch(batch)


def stationary_batch(problem: Problem) -> int:
    """⌈σ²/ε²⌉, the textbook batch for reaching a gradient norm of ε."""
    if not problem.has_eps:
        return 1
    eps = typed(problem.eps)
    return require_batch(PRECISE.divide(typed(problem.sigma2), eps * eps))


def require_batch(batch: Decimal | float) -> int:
    """A batch rounded up, and refused if counts made of it would leave the doubles."""
    if not batch < 1e280:
        raise InputError(
            f"these parameters need a batch or a count above 1e280, beyond what doubles can hold; use {EASIER_GOAL}"
        )
    return max(1, math.ceil(float(batch)))


def affordable(problem: Problem, budget: int, cost: Callable[[Problem], float]) -> Problem:
    """The problem with the smallest ε up to Δ₀ whose cost in calls is within the budget."""

    def too_costly(eps: float) -> bool:
        try:
            return cost(replace(problem, eps=eps)) > budget
        except (InputError, OverflowError):
            return True

    return replace(problem, eps=boundary(too_costly, 1e-300, problem.delta0)[1])


def boundary(holds: Callable[[float], bool], low: float, high: float) -> tuple[float, float]:
    """Neighbouring positive numbers, between `low` and `high`, at the first of which a condition still holds."""
    while True:
        if high > 2 * low:
            middle = math.sqrt(low) * math.sqrt(high)
        else:
            middle = (low + high) / 2
        if not low < middle < high:
            return low, high
        low, high = (middle, high) if holds(middle) else (low, middle)
