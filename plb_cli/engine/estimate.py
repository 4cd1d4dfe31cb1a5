"""`estimate`: is a gradient right, and which α, τ and L does a function show on and around GD's path?

All points lie in the initial sublevel set. What is found for τ and L is attained there, so it is a lower estimate.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plb_cli.core.instance import Instance
from plb_cli.core.objective import Vector
from plb_cli.results.schema import Row

COLUMNS = ("quantity", "stated", "found")

DEPTH = 1e-12
"""The path ends at this share of the initial gap."""

MAX_STEPS = 20_000
SAMPLES = 40
"""The points of the path around which the function is probed."""

TOLERANCE = 1e-4
"""The relative excess that counts as a refutation, and not as the error of a difference quotient."""


class Point(NamedTuple):
    """A point with its gap and its gradient's norm."""

    x: Vector
    gap: float
    slope: float


@dataclass(frozen=True)
class Estimate:
    """One quantity as stated and as found. NaN is neither."""

    quantity: str
    stated: float
    found: float
    refutation: str = ""
    """What shows the stated value to be wrong, with the point."""
    note: str = ""

    def row(self) -> Row:
        """The line of the table."""
        return dict(zip(COLUMNS, (self.quantity, self.stated, self.found), strict=True))


def estimate(instance: Instance) -> list[Estimate]:
    """The gradient's relative error, and α, τ and L. Without a known minimum there is no α and no τ."""
    with np.errstate(all="ignore"):
        probe = _Probe(instance)
        path = probe.descend()
        chosen = [path[index] for index in np.unique(np.linspace(0, len(path) - 1, SAMPLES).astype(int))]
        points = chosen + [near for point in chosen for near in probe.around(point)]
        gradient, smoothness = probe.gradient_error(points), probe.smoothness(points)
        if instance.objective.measures != "gap":
            return [gradient, smoothness]
        alpha = _alpha(path, instance.problem.alpha)
        return [gradient, alpha, _tau(path + points, alpha, instance.problem.tau), smoothness]


def shown_alpha(instance: Instance) -> float:
    """The α alone."""
    return _alpha(_Probe(instance).descend(), math.nan).found


class _Probe:
    """Evaluates one function. Where the minimum is unknown, gaps are counted from the most that the class allows."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self.rng = instance, instance.stream(0, "estimate")
        known = instance.objective.measures == "gap"
        self.minimum = instance.minimum if known else instance.value(instance.x0) - instance.problem.delta0
        self.start = self.at(instance.x0)
        self.least_gap = max(DEPTH * self.start.gap, 100 * instance.resolution)

    def gap(self, x: Vector) -> float:
        return self.instance.value(x) - self.minimum

    def at(self, x: Vector) -> Point:
        return Point(x, self.gap(x), float(np.linalg.norm(self.instance.gradient(x))))

    def reach(self, point: Point) -> float:
        """A distance over which the function changes markedly."""
        widest = max(self.instance.radius, float(np.linalg.norm(point.x)))
        return min(point.gap / point.slope, widest) if point.slope else widest

    def descend(self) -> list[Point]:
        """GD with steps that adapt: each lowers the gap as a step of 1/L would, and by at most half."""
        path, step = [self.start], math.inf
        for _ in range(min(MAX_STEPS, 2 * 10**7 // self.instance.dimension)):
            x, gap, slope = path[-1]
            if gap < self.least_gap or not slope**2 > 0:
                break
            gradient, step = self.instance.gradient(x), min(2 * step, self.reach(path[-1]) / slope / 2)
            while not self.gap(moved := x - step * gradient) <= gap - step * slope**2 / 2:
                step /= 2
            if not (point := self.at(moved)).gap < gap:
                break
            path.append(point)
        return path

    def direction(self) -> Vector:
        direction = self.rng.standard_normal(self.instance.dimension)
        return direction / np.linalg.norm(direction)

    def around(self, point: Point) -> list[Point]:
        """Random points nearby that lie in the sublevel set."""
        near = (point.x + share * self.reach(point) * self.direction() for share in (0.01, 0.1, 0.3, 1))
        return [self.at(x) for x in near if self.least_gap < self.gap(x) <= self.start.gap]

    def gradient_error(self, points: list[Point]) -> Estimate:
        """The gradient against central differences, along itself, at random, and along each axis if they are few."""
        clear = [point for point in points if point.gap > 1e-6 * (self.start.gap + abs(self.minimum))] or points[:1]
        worst, where = 0.0, clear[0]
        for point in clear[:: math.ceil(len(clear) / 25)]:
            gradient, dimension = self.instance.gradient(point.x), self.instance.dimension
            directions = [self.direction(), *([gradient / point.slope] if point.slope else [])]
            for direction in directions + list(np.eye(dimension) if dimension <= 30 else []):
                if (mismatch := self._mismatch(point, direction, float(gradient @ direction))) > worst:
                    worst, where = mismatch, point
        wrong = f"the gradient differs from the values' slope by {worst:.2%} at {_shown(where.x)}"
        return Estimate("gradient", 0.0, worst, wrong if worst > TOLERANCE else "")

    def _mismatch(self, point: Point, direction: Vector, claimed: float) -> float:
        """No one step suits every function, so the least mismatch over several counts."""
        least = math.inf
        for step in self.reach(point) * 10.0 ** -np.arange(3, 10):
            measured = (self.gap(point.x + step * direction) - self.gap(point.x - step * direction)) / (2 * step)
            size = max(point.slope, abs(measured), 1e-3 * point.gap / self.reach(point))
            if (least := min(least, abs(measured - claimed) / size)) < TOLERANCE / 100:
                break
        return least

    def smoothness(self, points: list[Point]) -> Estimate:
        """The largest ‖∇f(y) − ∇f(x)‖/‖y − x‖ for y near x. Power iteration finds the direction."""
        found, pair = 0.0, (self.start.x, self.start.x)
        for point in points:
            gradient, direction = self.instance.gradient(point.x), self.direction()
            step = max(1e-6 * self.reach(point), 1e-9 * np.abs(point.x).max())
            for _ in range(12):
                y = min(point.x + step * direction, point.x - step * direction, key=self.gap)
                change = self.instance.gradient(y) - gradient
                if not (size := float(np.linalg.norm(change))) > 0:
                    break
                if (ratio := size / float(np.linalg.norm(y - point.x))) > found:
                    found, pair = ratio, (point.x, y)
                direction = change / size
        stated = self.instance.problem.L
        wrong = f"L = {stated:g} is too small: the gradient changes {found:.6g} times as fast as x between "
        refuted = found > stated * (1 + TOLERANCE)
        return Estimate("L", stated, found, f"{wrong}{_shown(pair[0])} and {_shown(pair[1])}" if refuted else "")


def _alpha(path: list[Point], stated: float) -> Estimate:
    """The slope of log(gap) on log‖∇f‖, over the path's later half on a log scale."""
    first, last = path[0].gap, max(path[-1].gap, DEPTH * path[0].gap / 10)
    late = [point for point in path if last <= point.gap <= math.sqrt(first) * math.sqrt(last) and point.slope > 0]
    if last > 1e-4 * first or len({point.slope for point in late}) < 3:
        note = f"GD's path ends at {last / first:.2g} of the initial gap, too high to show alpha. Is the minimum right?"
        return Estimate("alpha", stated, math.nan, note=note)
    found = float(np.polyfit(np.log([point.slope for point in late]), np.log([point.gap for point in late]), 1)[0])
    note = (
        f"On this path alpha is {found:.3g}, below the stated {stated:g}. If that goes on to the minimum, no tau holds."
    )
    return Estimate("alpha", stated, found, note=note if stated > 1.05 * found else "")


def _tau(points: list[Point], alpha: Estimate, stated: float) -> Estimate:
    """The largest gap/‖∇f‖^α, at the stated α if there is one."""
    exponent = float(np.clip(alpha.found, 1, 2)) if math.isnan(alpha.stated) else alpha.stated
    ratios = np.array([point.gap for point in points]) / np.array([point.slope for point in points]) ** exponent
    if math.isnan(exponent):
        return Estimate("tau", stated, math.nan)
    found, where = float(np.nanmax(ratios)), points[int(np.nanargmax(ratios))]
    refuted = found > stated * (1 + TOLERANCE) and not math.isnan(alpha.stated)
    wrong = f"tau = {stated:g} is too small: gap/‖∇f‖^{exponent:g} is {found:.6g} at {_shown(where.x)}"
    return Estimate("tau", stated, found, wrong if refuted else "")


def _shown(x: Vector) -> str:
    return f"x = {x.tolist()}" if len(x) <= 100 else f"x = {np.array2string(x, separator=', ', threshold=8)}"
