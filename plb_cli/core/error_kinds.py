"""The values of `--error`: what a run for a budget is measured by."""

from typing import Literal, NamedTuple

from plb_cli.errors import unknown


class ErrorKind(NamedTuple):
    """One way to turn the measured points of a run into its error."""

    name: str
    over: Literal["last", "least", "mean"]
    """Which of the points count."""
    words: str
    """What a table calls it."""
    label: str
    """What an axis calls it."""
    fact: str
    """What a row has after `error=` in `params`."""
    power: int = 1
    """It is of this power of the gap, or of the gradient's norm."""


GAP = ErrorKind("gap", "last", "final gap", "gap f − f*", fact="")
NORM = ErrorKind("norm", "last", "final gradient norm", "gradient norm ‖∇f‖", fact="norm")
LEAST_NORM = ErrorKind("least-norm", "least", "least gradient norm", "least gradient norm ‖∇f‖", fact="least")
MEAN_NORM = ErrorKind("mean-norm", "mean", "mean gradient norm", "mean of ‖∇f‖ over the points", fact="mean-norm")
MEAN_SQUARED_NORM = ErrorKind(
    "mean-squared-norm",
    "mean",
    "mean squared gradient norm",
    "mean of ‖∇f‖² over the points",
    fact="mean-squared-norm",
    power=2,
)

NORMS = (LEAST_NORM, NORM, MEAN_NORM, MEAN_SQUARED_NORM)
KINDS = {kind.name: kind for kind in (GAP, *NORMS)}


def by_name(name: str) -> ErrorKind:
    """Refuses a name that is none."""
    if name not in KINDS:
        raise unknown("error", name, KINDS)
    return KINDS[name]


def by_fact(fact: str | None) -> ErrorKind | None:
    """The kind that a row states. None if it states none, and so has the error of its last point."""
    return next((kind for kind in NORMS if kind.fact == fact), None)
