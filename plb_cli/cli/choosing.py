"""The instance that `run-gd` and `run-sgd` take if none is named: the first that serves the class that was typed."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from plb_cli import families, theory
from plb_cli.engine.experiment import InstanceGrid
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


def choose(grid: InstanceGrid, budgets: Sequence[float], candidates: dict[str, str]) -> tuple[InstanceGrid, str]:
    """The grid on the first instance that serves all of it, and words that say which that is and why."""
    paper, refusal = next(iter(candidates)), None
    for name, words in candidates.items():
        chosen = replace(grid, family=name, constants=grid.constants if name == paper else "")
        try:
            chosen.build(budgets)
        except InputError as error:
            refusal = refusal or error
            continue
        if isinstance(refusal, NoInstance):
            words += f". The paper's chain exists in this class only up to eps = {refusal.largest_eps:g}"
        elif refusal:
            words += f". The paper's chain is refused: {str(refusal).splitlines()[0]}"
        return chosen, f"{name}, {words}."
    assert refusal
    raise _unserved(grid, budgets, candidates, refusal)


def _unserved(
    grid: InstanceGrid, budgets: Sequence[float], candidates: dict[str, str], refusal: InputError
) -> InputError:
    """The paper's refusal, what is known of the class, and a request that works. Bad input gets only the first."""
    with suppress(InputError):
        classes = [{name: values[place] for name, values in grid.classes.items()} for place in (0, -1)]
        problem, _ = (families.request("tapered", **each).problem() for each in classes)  # type: ignore[arg-type]
        targets = [require_positive("eps", eps) for eps in grid.eps]
        if bool(targets) == grid.sweep:  # a budget, or no goal, or two
            return refusal
        for nearest in _variations(grid):
            if any(serves(replace(nearest, family=name, constants=""), budgets) for name in candidates):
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


def serves(grid: InstanceGrid, budgets: Sequence[float]) -> bool:
    """Whether all the instances of a grid can be built."""
    try:
        return bool(grid.build(budgets))
    except InputError:
        return False
