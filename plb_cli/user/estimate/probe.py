"""Evaluating one function for `estimate`, and walking down it by GD."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plb_cli.core import Instance, Vector
from plb_cli.errors import Failure
from plb_cli.store.schema import Row
from plb_cli.user import rounding

DEPTH = 1e-12
"""GD's path ends at this share of the initial gap."""

MAX_STEPS, PATIENCE = 20_000, 2000
"""GD's path also ends after so many steps, or once so many have gained less than a fifth."""

RESOLVED = 0.01
"""The largest share of a gap, or of a gradient, that may be noise at a point of a path."""

TOLERANCE = 1e-4
"""The relative excess, beyond all noise, that counts as a refutation."""


class ProbedPoint(NamedTuple):
    """A point with its gap and its gradient's norm."""

    x: Vector
    gap: float
    gradient_norm: float

    def __str__(self) -> str:
        x = self.x
        if len(x) <= 100:
            return f"x = {x.tolist()}"
        return f"x = {np.array2string(x, separator=', ', threshold=8)}"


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
        return {"quantity": self.quantity, "stated": self.stated, "found": self.found}


class Probe:
    """Where the minimum is unknown, gaps are counted from the most that the class allows.

    Our own probes may leave the function's domain. That is no fault of the function: the gap there is infinite.
    """

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.rng = instance.stream(0, "estimate")
        known = instance.objective.measures != "gradient norm"
        self.minimum = instance.minimum if known else instance.value(instance.x0) - instance.problem.delta0
        self.remark = ""
        """On the first error of the user's code, if there was any."""
        self.start = self.at(instance.x0)

    def gap(self, x: Vector) -> float:
        """f(x) − f*."""
        try:
            return self.instance.value(x) - self.minimum
        except Failure as failure:
            self._note(failure)
            return math.inf

    def gradient(self, x: Vector) -> Vector:
        """∇f(x)."""
        try:
            return self.instance.gradient(x)
        except Failure as failure:
            self._note(failure)
            return np.full(len(x), math.nan)

    def _note(self, failure: Failure) -> None:
        if not self.remark:
            self.remark = f"Points where the function fails were left out: {failure.brief or failure}."

    def at(self, x: Vector) -> ProbedPoint:
        """Both."""
        return ProbedPoint(x, self.gap(x), float(np.linalg.norm(self.gradient(x))))

    def widest(self, point: ProbedPoint) -> float:
        """The size of the region that is looked at."""
        return max(self.instance.radius, float(np.linalg.norm(point.x)))

    def reach(self, point: ProbedPoint) -> float:
        """A distance over which the function changes markedly."""
        return min(point.gap / point.gradient_norm if point.gradient_norm > 0 else math.inf, self.widest(point))

    def gap_noise(self, point: ProbedPoint) -> float:
        """The most that noise moves the gap there."""
        noise = rounding.noise_at(self.gap, point.x, self.reach(point))
        return noise + self.instance.resolution + 2 * np.finfo(float).eps * abs(self.minimum)

    def gradient_noise(self, point: ProbedPoint) -> float:
        """The most that noise moves the gradient there."""
        return rounding.noise_at(self.gradient, point.x, self.reach(point))

    def downhill(
        self, point: ProbedPoint, direction: Vector, rate: float, step: float
    ) -> tuple[ProbedPoint, float] | None:
        """Halve a step against a direction until the gap falls by half of rate·step. None if it cannot fall."""
        for _ in range(80):
            x = point.x - step * direction
            if self.gap(x) <= point.gap - rate * step / 2:
                moved = self.at(x)
                return (moved, step) if moved.gap < point.gap else None
            step /= 2
        return None

    def descend(self) -> list[ProbedPoint]:
        """GD with steps that adapt: each lowers the gap as a step of 1/L would, and by at most half."""
        path = [self.start]
        step = math.inf
        checked = self.start.gap
        for count in range(min(MAX_STEPS, 2 * 10**7 // self.instance.dimension)):
            point = path[-1]
            norm = path[-1].gradient_norm
            is_slow = count >= PATIENCE and point.gap > 0.8 * path[-PATIENCE].gap
            if point.gap < DEPTH * self.start.gap or not norm**2 > 0 or is_slow:
                break
            if point.gap < checked / 4:  # the noise is costly to find, so it is checked only now and then
                checked = point.gap
                if self.gap_noise(point) > RESOLVED * point.gap:
                    break
            longest = min(2 * step, self.reach(point) / norm / 2)
            moved = self.downhill(point, self.gradient(point.x), norm**2, longest)
            if not moved:
                break
            path.append(moved[0])
            step = moved[1]
        return path

    def direction(self) -> Vector:
        """A random unit vector."""
        direction = self.rng.standard_normal(self.instance.dimension)
        return direction / np.linalg.norm(direction)

    def around(self, point: ProbedPoint) -> list[ProbedPoint]:
        """Random points nearby that lie in the sublevel set."""
        near = [self.at(point.x + share * self.reach(point) * self.direction()) for share in (0.01, 0.1, 0.3, 1)]
        return [each for each in near if 0 < each.gap <= self.start.gap and math.isfinite(each.gradient_norm)]
