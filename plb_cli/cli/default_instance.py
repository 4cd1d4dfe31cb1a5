"""The instance that `run-gd` and `run-sgd` take if none is named: the first that serves the class that was typed."""

import math
from itertools import product

from plb_cli import families, theory
from plb_cli.engine.experiment import Experiment
from plb_cli.errors import InputError, NoInstance, require_positive
from plb_cli.theory import Problem

EASY = "which lies in the class and has no lower bound"
FOR_GD = {"yfl": "the paper's chain", "tapered": "our chain", "example-B.1": EASY, "skewed": EASY}
FOR_SGD = {
    "gated": "the paper's chain",
    "tapered": "our chain",
    "quadratic-pl": "which lies in the class, and whose bound has the slope -2/alpha",
    "skewed": EASY,
}
"""The instances in their order, each with a few words."""


class Unserved(InputError):
    """No instance serves the goal, but one would serve these targets."""

    def __init__(self, message: str, targets: list[float]) -> None:
        super().__init__(message)
        self.targets = targets


def choose(asked: Experiment, candidates: dict[str, str]) -> tuple[Experiment, str]:
    """The experiment on the first instance that serves all of it, and words that say which that is and why."""
    alphas = asked.grid.classes.get("alpha", ())
    if not alphas or any(map(math.isnan, alphas)):
        raise InputError("the class needs alpha, a number in [1, 2], as in --alpha 1.5")
    refusals: dict[str, InputError] = {}
    for name, words in candidates.items():
        chosen = _on(asked, name, candidates)
        refusal = chosen.refusal()
        if refusal is None:
            return chosen, f"{name}, {words}{_why_not_the_paper(refusals)}.{_way_back(asked, refusals, candidates)}"
        refusals[name] = refusal
    raise _unserved(asked, candidates, next(iter(refusals.values())))


def _on(asked: Experiment, name: str, candidates: dict[str, str]) -> Experiment:
    """Only the paper's chain has a choice of constants."""
    if name == next(iter(candidates)):
        return asked.on(family=name)
    return asked.on(family=name, constants="")


def _why_not_the_paper(refusals: dict[str, InputError]) -> str:
    refusal = next(iter(refusals.values()), None)
    if refusal is None:
        return ""
    if isinstance(refusal, NoInstance):
        return f". The paper's chain exists in this class only up to eps = {refusal.largest_eps:g}"
    return f". The paper's chain is refused: {str(refusal).splitlines()[0]}"


def _way_back(asked: Experiment, refusals: dict[str, InputError], candidates: dict[str, str]) -> str:
    """If only some of the targets rule out a harder instance, name those that it would serve."""
    targets = asked.grid.eps
    if len(targets) < 2:
        return ""
    for name in refusals:
        served = [eps for eps in targets if _on(asked, name, candidates).on(eps=[eps]).refusal() is None]
        if served:
            return f" With --eps {','.join(f'{eps:g}' for eps in served)} alone, it would be {name}."
    return ""


def _unserved(asked: Experiment, candidates: dict[str, str], refusal: InputError) -> InputError:
    """The cause, and targets that work. Bad input, and a budget, get only the paper's refusal."""
    grid = asked.grid
    try:
        problem = min(_classes(asked), key=theory.log_largest_gap)
        targets = [require_positive("eps", eps) for eps in grid.eps]
    except InputError:
        return refusal
    has_one_goal = bool(targets) != grid.sweep
    if not has_one_goal:
        return refusal

    log_gap = max(theory.log_largest_gap(problem), -700)  # a double holds nothing much smaller
    gap = float(f"{math.exp(log_gap):.12g}")
    message = str(refusal)
    reached = [eps for eps in targets if eps >= gap]
    if reached:
        message = (
            f"the start is already within eps = {min(reached):g}, so no call is needed: at {problem.class_text}, no "
            f"function has an initial gap above {gap:.3g}"
        )
    nearest = [eps for eps in targets if eps < gap]
    if not nearest:
        nearest = [float(f"{gap / 10:.1g}")]
    attempts = [_on(asked, name, candidates).on(eps=nearest, sweep=False) for name in candidates]
    if all(attempt.refusal() for attempt in attempts):
        return InputError(message)
    return Unserved(message, nearest)


def _classes(asked: Experiment) -> list[Problem]:
    """Every class that was typed, with the defaults of `tapered` for what was left open."""
    typed = asked.grid.classes
    combinations = (dict(zip(typed, values, strict=True)) for values in product(*typed.values()))
    return [families.request("tapered", **each).problem() for each in combinations]  # type: ignore[arg-type]
