"""The manual's formulas for every proved number, written a second time.

Nothing here is shared with the code that builds instances, not even a constant, so that a slip in either one shows.
Each function gives, for a class and a target, some of: N, S, r, q and the lower bound. Write p = α/(2−α).
"""

import math
from bisect import bisect_left
from itertools import combinations

import numpy as np

from plb_cli.core import Vector
from plb_cli.theory import Problem

Numbers = dict[str, float | None]


def _p(problem: Problem) -> float:
    return problem.alpha / (2 - problem.alpha)


def _amplitude(problem: Problem, own_smoothness: float, own_tau: float) -> float:
    """λ."""
    return (problem.tau / own_tau) ** (_p(problem) + 1) * (problem.L / own_smoothness) ** _p(problem)


def yfl(problem: Problem) -> Numbers:
    """docs/instances.md, "The two hard instances"."""

    def uncut(T: int) -> float:
        return _amplitude(problem, 37, 1.488) * (2 * T + 1) ** -(_p(problem) + 1)

    T = bisect_left(range(10**8), True, lo=1, key=lambda T: uncut(T) * 31 / 64 * (T + 1) <= problem.eps) - 1
    N = 2 * T + 1
    S = min(uncut(T), problem.delta0 / (1 / 2 + 31 / 64 * N))
    bound = T if problem.eps < S * 31 / 64 * (T + 1) else None
    return {"N": N, "S": S, "r": math.sqrt(S * 37 / problem.L), "lower_bound": bound}


def gated(problem: Problem, constants: str, initial_gap: float) -> Numbers:
    """The same. The chain's initial gap has no closed form."""
    is_certified = constants == "certified"
    p = _p(problem)
    smoothness, tau, c0 = (50, 4.03 / 0.414**problem.alpha, 1.475) if is_certified else (1829, 2400, 1 / 4)
    amplitude = _amplitude(problem, smoothness, tau)
    m = math.floor((2 * problem.eps / amplitude) ** (-1 / p))
    S = min(amplitude * m ** -(p + 1), problem.delta0 / initial_gap)
    v = S * problem.L / smoothness
    q = v / (v + math.e * problem.sigma2) if is_certified else min(1, 4 * v / problem.sigma2)
    bound = c0 * m / q if m >= 5 and S * m >= 2 * problem.eps else None
    return {"N": 2 * m, "S": S, "r": math.sqrt(S * smoothness / problem.L), "q": q, "lower_bound": bound}


def gated_mss(problem: Problem) -> Numbers:
    """docs/open-questions.md, "The term K√B"."""
    G = (8.06 * problem.eps / problem.tau) ** (1 / problem.alpha) / 0.414
    q = 1 / (1 + math.e * problem.sigma2 / G**2)
    m = math.floor(2 * problem.eps * problem.L / (G**2 * math.sqrt(50**2 + 16 * (1 - q) / q)))
    S = 2 * problem.eps / m
    bound = 1.475 * m / q if m >= 5 and 8.06 * problem.eps <= problem.delta0 else None
    return {"N": 2 * m, "S": S, "r": S / G, "q": q, "lower_bound": bound}


def quadratic_pl(problem: Problem) -> Numbers:
    """docs/open-questions.md, "The term B"."""
    eps = problem.eps
    G = (2 * eps / problem.tau) ** (1 / problem.alpha)
    is_in_class = problem.delta0 >= 2 * eps and 4 * eps * problem.L >= G**2
    return {"S": 4 * eps, "r": 4 * eps / G, "lower_bound": math.log(2) * problem.sigma2 / G**2 if is_in_class else None}


def quadratic(problem: Problem) -> Numbers:
    """docs/instances.md, "Arjevani et al."."""
    eps = problem.eps
    is_in_class = 8 * eps**2 <= problem.L * problem.delta0
    return {"r": 4 * eps / problem.L, "lower_bound": problem.sigma2 / (64 * eps**2) if is_in_class else None}


ARJEVANI = {
    "arjevani-bv": (2, 152, 23, None),
    "arjevani-mss": (2, 152, 23, 328),
    "arjevani-sl": (2, 152, 1000, math.sqrt(1e11 + 152**2)),
    "arjevani-active": (2, 152, 23, None),
    "arjevani-bv-rotated": (4, 155, 23, None),
    "arjevani-mss-rotated": (4, 155, 23, 336),
}
"""c, ℓ₁, ς and ℓ̄₁."""


def arjevani(problem: Problem, name: str) -> Numbers:
    """The same. Their p is our q."""
    (c, l1, varsigma, lbar1) = ARJEVANI[name]
    eps = problem.eps
    q = 1 / (problem.sigma2 / (c * varsigma * eps) ** 2 + 1)
    L = problem.L if lbar1 is None else problem.L * math.sqrt(q) * l1 / lbar1
    T = math.floor(L * problem.delta0 / (12 * c**2 * l1 * eps**2))
    r = c * eps * l1 / L
    bound = (T - 1) / (2 * q)
    if name == "arjevani-active":
        q = 1 / math.floor(1 / q)
        bound = (T - 1) / (4 * q)
    return {"N": T, "S": c * eps * r, "r": r, "q": q, "lower_bound": bound if T >= 3 else None}


def stack_scales(problem: Problem) -> tuple[Vector, Vector]:
    """N_j and S_j of docs/instances.md, "The stack". The proved τ is first found for λ = 1."""
    p = _p(problem)
    N = 8.0 * 2 ** np.arange(12)
    S = N ** -(p + 1)
    initial_gap = S @ (1 / 2 + 31 / 64 * N)
    slopes = np.append(1.488 * N * 37 / problem.L, 0)
    heights = np.append([47 / 64 * (S @ (N * (length < N))) for length in N], initial_gap)
    corners = [(heights[i] - heights[j]) / (slopes[j] - slopes[i]) for i, j in combinations(range(13), 2)]
    tau = max((slopes * squared + heights).min() / squared ** (problem.alpha / 2) for squared in corners)
    return N, S * min((problem.tau / tau) ** (p + 1), problem.delta0 / initial_gap)


def stack_floor(problem: Problem, calls: Vector) -> Vector:
    """Its floor."""
    N, S = stack_scales(problem)
    return 31 / 64 * (np.maximum(0, N - calls[:, None]) @ S)


def stack(problem: Problem) -> Numbers:
    """Its first chain's units, and the last count at which the floor is above ε."""
    (N, S) = stack_scales(problem)
    calls = np.arange(2**14 + 1)
    last = int(calls[stack_floor(problem, calls) > problem.eps].max())
    return {"N": N.sum(), "S": S[0], "r": math.sqrt(37 * S[0] / problem.L), "lower_bound": last}


def tapered_links(problem: Problem, links: int) -> tuple[Vector, Vector, Vector, Vector]:
    """G_i, q_i, t_r and E_r of docs/tapered.md, for a chain of so many links."""
    alpha = problem.alpha
    L = problem.L
    tau = problem.tau
    gap = min(problem.delta0, tau * (L * tau / 44) ** _p(problem)) if alpha < 2 else problem.delta0
    G = np.zeros(links)
    for i in range(links):
        G[i] = (gap / tau) ** (1 / alpha)
        gap -= 22 * G[i] ** 2 / L
    q = 2 * G**2 / (2 * G**2 + problem.sigma2)
    gaps = (22 * np.cumsum(G[::-1] ** 2)[::-1] - 10.75 * G**2) / L
    return G, q, np.append(0, np.cumsum(1 / q)), np.append(gaps, 0)


def nonconvex_links(problem: Problem, links: int, is_mss: bool) -> tuple[Vector, Vector, Vector]:
    """G_i, r_i and q_i of docs/classes.md, for the first links."""
    L = problem.L
    sigma = math.sqrt(problem.sigma2)
    w = problem.delta0 / (22 * sum(1 / i for i in range(1, 4097)) * np.arange(1, links + 1))
    G = np.minimum(np.sqrt(L * w / math.sqrt(2)), L * w / (2 * sigma)) if is_mss else np.sqrt(L * w)
    r = np.maximum(math.sqrt(2) * G, 2 * sigma) / L if is_mss else G / L
    return G, r, 2 * G**2 / (2 * G**2 + problem.sigma2)


def greatest_convex_below(x: Vector, y: Vector, at: float) -> float:
    """The lowest that a chord between two of the points is at one place."""
    left, right = np.meshgrid(np.flatnonzero(x <= at), np.flatnonzero(x > at))
    return float((y[left] + (y[right] - y[left]) * (at - x[left]) / (x[right] - x[left])).min())


def gd_calls(problem: Problem) -> int:
    """docs/instances.md, "GD's upper bound"."""
    if problem.alpha == 2:
        return math.ceil(2 * problem.L * problem.tau * math.log(problem.delta0 / problem.eps))
    p = _p(problem)
    return math.ceil(_gd_time(problem) * (problem.eps ** (-1 / p) - problem.delta0 ** (-1 / p)))


def gd_gap(problem: Problem, calls: float) -> float:
    """The same, as the ceiling that plots draw."""
    if problem.alpha == 2:
        return problem.delta0 * math.exp(-calls / (2 * problem.L * problem.tau))
    return (problem.delta0 ** (-1 / _p(problem)) + calls / _gd_time(problem)) ** -_p(problem)


def _gd_time(problem: Problem) -> float:
    return 2 * _p(problem) * problem.L * problem.tau ** (2 / problem.alpha)


def proved_sgd(problem: Problem, steps: Vector) -> tuple[int, Vector, float]:
    """K, the batches at some steps, and the bound on calls: docs/open-questions.md, "SGD needs no containment"."""
    L = problem.L
    eps = problem.eps
    p = _p(problem)
    kappa = 2 * L * problem.tau ** (2 / problem.alpha) * (eps / 2) ** (-1 / p)
    K = math.ceil(p * kappa)
    A = math.sqrt(2) * K + 2 * math.sqrt(kappa * K)
    batches = np.maximum(1, np.ceil(problem.sigma2 * A * np.sqrt(2 + kappa / steps) / (L * eps)))
    return K, batches, K + problem.sigma2 * A**2 / (L * eps)


def highest_gap(problem: Problem) -> float:
    """No function of the class starts higher."""
    return min(problem.delta0, (2 * problem.L) ** _p(problem) * problem.tau ** (_p(problem) + 1))


def page_stages(problem: Problem) -> list[tuple[int, int, float]]:
    """n, T and γ of each stage: docs/open-questions.md, "Restarted PAGE"."""
    levels = [2 * problem.eps]
    stages = []
    while levels[0] < highest_gap(problem):
        levels.insert(0, 2 * levels[0])
    for D in levels:
        G = (D / problem.tau) ** (1 / problem.alpha)
        n = max(1, math.ceil(9 * math.sqrt(problem.sigma2) / G))
        T = n + math.ceil(27 * problem.L * D / G**2)
        stages.append((n, T, 9 * D / (G**2 * T)))
    return stages


def page_calls(problem: Problem) -> float:
    """The bound on its expected calls."""
    K = problem.L * problem.tau ** (2 / problem.alpha) * problem.eps ** (-1 / _p(problem))
    B = problem.sigma2 * (problem.tau / problem.eps) ** (2 / problem.alpha)
    return 8 * _p(problem) * (1 + 9 * math.sqrt(B)) * (35 * K + 9 * math.sqrt(B))
