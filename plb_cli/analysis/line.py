"""A straight line through points on log axes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def half_width(standard_error: float, degrees_of_freedom: int, level: float = 0.05) -> float:
    """That of Student's interval, which misses with the probability `level`."""
    from scipy import special

    return float(special.stdtrit(degrees_of_freedom, 1 - level / 2) * standard_error)


def margin_of_the_mean(values: ArrayLike, level: float = 0.05) -> float:
    """The half width of Student's interval for the mean of two values or more."""
    array = np.asarray(values, float)
    count = len(array)
    return half_width(array.std(ddof=1) / math.sqrt(count), count - 1, level)


def positive_low(mean: Any, margin: Any) -> Any:
    """The lower end of a positive mean's interval. It lies below by the factor by which mean + margin lies above."""
    return mean / (1 + margin / mean)


@dataclass(frozen=True)
class Line:
    """The least-squares line through (log x, log y), with the slope's 95% interval. What cannot be had is NaN."""

    slope: float = math.nan
    intercept: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def through(cls, x: ArrayLike, y: ArrayLike) -> "Line":
        """A slope needs two points, and its Student-t interval three."""
        log_x = np.log(np.asarray(x, float))
        log_y = np.log(np.asarray(y, float))
        if len(log_x) < 2:
            return cls()
        from scipy import stats

        fit = stats.linregress(log_x, log_y)
        standard_error = fit.stderr if np.ptp(log_y) else 0.0
        half = half_width(standard_error, len(log_x) - 2) if len(log_x) > 2 else math.nan
        return cls(float(fit.slope), float(fit.intercept), float(fit.slope - half), float(fit.slope + half))
