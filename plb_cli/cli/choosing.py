"""The instance that `run-gd` and `run-sgd` take if none is named: the first that serves the class that was typed."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from plb_cli import families, theory
from plb_cli.engine.experiment import Experiment, InstanceGrid
from plb_cli.errors import InputError, NoInstance, require_positive

FOR_GD = {
    "yfl": "the paper's chain",
    "tapered": "our chain",
    "example-B.1": "which lies in the class and has no lower bound",
}
FOR_SGD = {
    "gated": "the paper's chain",
    "tapered": "our chain",
    "quadratic-pl": "which lies in the class, and whose bound has the slope -2/alpha",
}
"""The instances in their order, each with a few words."""


class Unserved(InputError):
    """No instance serves. `nearest` is a request like the user's that one does serve."""

    def __init__(self, message: str, nearest: InstanceGrid) -> None:
        super().__init__(message)
        self.nearest = nearest


def choose(asked: Experiment, candidates: dict[str, str]) -> tuple[Experiment, str]:
    """The experiment on the first instance that serves all of it, and words that say which that is and why."""
    paper = next(iter(candidates))
    refusal = None
    for name, words in candidates.items():
        chosen = asked.on(family=name) if name == paper else asked.on(family=name, constants="")
        error = chosen.refusal()
        if error is None:
            return chosen, f"{name}, {words}{_why_not_the_paper(refusal)}."
        refusal = refusal or error
    assert refusal
    raise _unserved(asked, candidates, refusal)


def _why_not_the_paper(refusal: InputError | None) -> str:
    if refusal is None:
        return ""
    if isinstance(refusal, NoInstance):
        return f". The paper's chain exists in this class only up to eps = {refusal.largest_eps:g}"
    return f". The paper's chain is refused: {str(refusal).splitlines()[0]}"


def _unserved(asked: Experiment, candidates: dict[str, str], refusal: InputError) -> InputError:
    """The paper's refusal, what is known of the class, and a request that works. Bad input gets only the first."""
    grid = asked.grid
    with suppress(InputError):
        classes = [{name: values[place] for name, values in grid.classes.items()} for place in (0, -1)]
        problem, _ = (families.request("tapered", **each).problem() for each in classes)  # type: ignore[arg-type]
        targets = [require_positive("eps", eps) for eps in grid.eps]
        if bool(targets) == grid.sweep:  # a budget, or no goal, or two
            return refusal
        for nearest in _variations(grid):
            near = replace(asked, instances=nearest)
            if any(near.on(family=name, constants="").refusal() is None for name in candidates):
                known = _known(replace(problem, eps=max(targets, default=math.nan)))
                return Unserved(f"{refusal}\nNor do {' and '.join(list(candidates)[1:])} serve it. {known}", nearest)
    return refusal


def _known(problem: theory.Problem) -> str:
    if not problem.has_eps:
        return ""
    if (largest := math.exp(max(theory.log_largest_gap(problem), -700))) <= problem.eps:
        return f"At {problem.class_text}, no function has an initial gap above {largest:.3g}, so no call is needed."
    calls = theory.gd_calls_bound(problem)
    return f"At {problem.class_text}, GD with exact gradients needs at most {calls:.3g} calls; we know no lower bound."


def _variations(grid: InstanceGrid) -> Iterator[InstanceGrid]:
    """Other targets, a power of ten at a time, and then the default class."""
    for decades in range(1, 31) if grid.eps else ():
        for eps in (max(grid.eps) / 10**decades, min(grid.eps) * 10**decades):
            yield replace(grid, eps=[float(f"{eps:.3g}")])
    usual = replace(grid, classes={"alpha": grid.classes["alpha"]})
    yield from (usual, replace(usual, eps=[1e-3], sweep=False))
