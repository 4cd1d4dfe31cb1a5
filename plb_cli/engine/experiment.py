"""What a user asks to be run. `plb run` and `plb_cli.run` both fill in an `Experiment`, and get rows and notes."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from plb_cli import loops
from plb_cli.core import Family, Goal, Instance, Method, Progress, Request, Run, notation
from plb_cli.engine import refuted, search
from plb_cli.engine.plan import Grid, Options, plan, require_few
from plb_cli.engine.runner import Report, Runner
from plb_cli.engine.workers import Workers
from plb_cli.errors import InputError
from plb_cli.store.schema import Row
from plb_cli.theory import CLASS_PARAMETERS
from plb_cli.user import loading

ADVICE = {
    (Goal.TARGET, "budget"): "Some runs spent their budget before they reached eps; --budget raises it.",
    (Goal.TARGET, "stopped"): "In some runs the method returned before it reached eps.",
    (Goal.BUDGET, "stopped"): "In some runs the method returned before it had spent the budget.",
    (Goal.BUDGET, "reached"): "Some runs ended early, as near to the minimum as doubles can tell.",
}
DIVERGED = "Some runs diverged: a queried point or its error was NaN, infinite or astronomically large."
NO_CALLS = "Some runs made no call at all: the method never queried the oracle, or its first batch is above the budget."


@dataclass(frozen=True)
class InstanceGrid:
    """A family, and the values of each of its options. Every combination is built."""

    family: object
    """Its name, or the object."""
    classes: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The values of alpha, L, tau, delta0 and sigma2 that the user gave."""
    eps: Sequence[float] = ()
    sweep: bool = False
    rotate: bool = False
    constants: str = ""
    dimension: int | None = None
    exact: bool = False
    """Whether σ² is to be 0 where the family has one."""

    @classmethod
    def of(cls, family: object, options: Mapping[str, Any]) -> "InstanceGrid":
        """From options by their names. Those that are not given are None or empty."""
        given = {name: value for name, value in options.items() if value is not None and value != ()}
        classes = {name: np.atleast_1d(given[name]).tolist() for name in ("alpha", *CLASS_PARAMETERS) if name in given}
        form = {
            name: given[name] for name in ("eps", "sweep", "rotate", "constants", "dimension", "exact") if name in given
        }
        return cls(family, classes, **form)

    @property
    def has_target(self) -> bool:
        """Whether an ε or a sweep is asked for. Otherwise the instances are built for budgets."""
        return self.sweep or bool(self.eps)

    def build(
        self, budgets: Sequence[float], chosen: Sequence[Method] = (), distrusted: Collection[str] = ()
    ) -> list[Instance]:
        """An instance for each class and each ε or, without ε, for each budget."""
        if self.sweep and self.eps:
            raise InputError("give either --eps or --sweep, not both")
        if not (self.has_target or budgets):
            raise InputError("give either --eps or --sweep, or a --budget to spend")
        family = loading.family(self.family, self.rotate, distrusted)
        require_few(math.prod(map(len, self.classes.values())) * len(self.eps or budgets or [1]))
        form: dict[str, Any] = {"constants": self.constants, "dimension": self.dimension}
        classes: list[dict[str, Any]] = [
            dict(zip(self.classes, values, strict=True)) for values in product(*self.classes.values())
        ]
        requests = [Request(family, **each | form) for each in classes]
        requests = [request.without_noise() for request in requests] if self.exact else requests
        if self.sweep:
            return [instance for request in requests for instance in _sweep(request, chosen)]
        if self.eps:
            return [instance for request in requests for instance in _at_each(request, self.eps)]
        return [request.for_budget(budget) for request in requests for budget in budgets]


def _at_each(request: Request, targets: Sequence[float]) -> list[Instance]:
    """A refusal gives the cause for the first ε that is refused, and names the others."""
    request.problem()  # a fault of the class is none of an ε
    instances, refusals = [], {}
    for eps in targets:
        try:
            instances.append(request.build(eps))
        except InputError as error:
            refusals[f"{eps:g}"] = error
    if refusals:
        listed = f"\nRefused: eps = {', '.join(refusals)}." if len(targets) > 1 else ""
        first = next(iter(refusals.values()))
        first.args = (f"{first}{listed}",)
        raise first
    return instances


def _renewed(instances: Sequence[Instance], distrusted: Collection[str]) -> list[Instance]:
    """Build an instance again if it holds results of a user's code, such as a minimum. That code may have changed."""
    fresh: dict[str, Family] = {}
    renewed = []
    for instance, (name, _) in zip(instances, loading.instance_names(instances), strict=True):
        family = fresh.setdefault(name, loading.family(instance.family, distrusted=distrusted))
        if family is not instance.family:
            request = replace(Request.behind(instance), family=family)
            instance = request.for_goal(instance.goal, instance.budget or instance.problem.eps)
        renewed.append(instance)
    return renewed


def _sweep(request: Request, chosen: Sequence[Method]) -> list[Instance]:
    """The long sweep if every method is quick on it, and otherwise the short one for all."""
    long = request.sweep(long=True)

    def is_quick(method: Method) -> bool:
        line = loops.entry(long[0], method)
        shares_a_vector = method.coordinatewise and not method.tosses_coins and long[0].objective.copies(2)
        return bool(shares_a_vector or (line and line.windowed))

    return long if all(map(is_quick, chosen)) else request.sweep(long=False)


@dataclass(frozen=True)
class Experiment:
    """Some methods on some instances. `plb_cli.run` explains the fields."""

    instances: InstanceGrid | Sequence[Instance]
    methods: Sequence[object]
    """Each may bring parameters of its own."""
    name: str | None = None
    tuning: str | None = None
    params: Sequence[tuple[str, Sequence[Any]]] = ()
    """Names with values. A name may stand several times."""
    best: bool = False
    budgets: Sequence[float] = ()
    seed: int = 0
    seeds: int | None = None
    distrusted: Collection[str] = ()
    """The names of the functions whose found minimum a run has refuted."""

    def plan(self) -> list[Run]:
        """The runs. Whatever can be refused is refused here."""
        chosen, options = self.resolved()
        runs = plan(self.built(chosen), chosen, options)
        return search.marked(runs) if self.best else runs

    def resolved(self) -> tuple[list[Method], Options]:
        """The methods, and what is asked of their runs."""
        if self.name is not None and len(self.methods) > 1:
            raise InputError("name applies to a single method")
        loaded: dict[object, Method] = {}
        chosen, own_grids = [], []
        for wanted, own in map(_with_own_grid, self.methods):
            if (key := wanted if isinstance(wanted, str) else id(wanted)) not in loaded:
                loaded[key] = loading.method(wanted, self.name)
            chosen.append(loaded[key])
            own_grids.append(own)
        grid: dict[str, list[Any]] = {}
        for name, values in self.params:
            grid.setdefault(name, []).extend(values)
        are_spent = isinstance(self.instances, InstanceGrid) and not self.instances.has_target
        return chosen, Options(self.tuning, grid, () if are_spent else self.budgets, self.seed, self.seeds, own_grids)

    def built(self, chosen: Sequence[Method] = ()) -> Sequence[Instance]:
        """The instances. A sweep's length depends on the methods that are to run on it."""
        given = self.instances
        if isinstance(given, InstanceGrid):
            return given.build(self.budgets, chosen, self.distrusted)
        return _renewed(given, self.distrusted)

    def run(
        self,
        out: Path | None = None,
        trace: Path | None = None,
        jobs: int = 1,
        resume: bool = False,
        on_row: Callable[[Row], None] = lambda row: None,
        progress: Progress | None = None,
    ) -> Report:
        """Make the runs. `on_row` hears of each new row, and `progress` of the share that is done."""

        def attempt(distrusted: Collection[str]) -> Report:
            runs = replace(self, distrusted=distrusted).plan()
            refuted.require_unrefuted((run.instance for run in runs), [out, trace])
            with Workers(jobs) as workers:
                runner = Runner(workers, out, trace, resume, on_row)
                runs = runner.settled(runs)
                report = runner.run_best(search.searches(runs), progress) if self.best else runner.run(runs, progress)
            report.note([*caveats(runs), *advice(report.rows)])
            return report

        report, notes = refuted.attempts(attempt, [out, trace])
        report.note(notes)
        return report


def listed(value: Any) -> list[Any]:
    """A list, range or array is several values. A tuple is one, as in `betas=(0.9, 0.99)`."""
    if isinstance(value, np.ndarray) and value.ndim:
        return value.tolist()
    return list(value) if isinstance(value, list | range) else [value]


def is_pair(wanted: object) -> TypeGuard[tuple[object, Mapping[str, Any]]]:
    """Whether a method comes as `(method, params)`."""
    return isinstance(wanted, tuple) and len(wanted) == 2 and isinstance(wanted[1], Mapping)


def _with_own_grid(wanted: object) -> tuple[object, Grid]:
    """A method apart from its own parameters, which follow its name or are the second of a pair."""
    if is_pair(wanted):
        method, grid = _with_own_grid(wanted[0])
        return method, dict(grid) | {name: listed(value) for name, value in wanted[1].items()}
    if not isinstance(wanted, str):
        return wanted, {}
    try:
        return notation.read_method(wanted)
    except ValueError:
        raise InputError(f'a method with its own parameters is written "adam step=0.01,0.1", not {wanted!r}') from None


def caveats(runs: Sequence[Run]) -> list[str]:
    """The first instance's caveat for each family and α. The key is text, because NaN does not equal itself."""
    first: dict[str, str] = {}
    for run in runs:
        first.setdefault(f"{run.names.instance} {run.instance.problem.alpha}", run.instance.caveat)
        if run.instance.goal is Goal.BUDGET:
            first.setdefault(run.names.instance, run.instance.family.no_ranking)
    return list(first.values())


def advice(rows: list[Row]) -> list[str]:
    """Notes on the runs that did not finish, with what to try."""
    ends = {(Goal(row["goal"]), row["status"]) for row in rows if not Goal(row["goal"]).is_finished(row)}
    notes = [text for end, text in ADVICE.items() if end in ends]
    if any(status == "diverged" for _, status in ends):
        notes.append(DIVERGED)
    if any(row["oracle_calls"] == 0 and row["status"] in ("stopped", "budget") for row in rows):
        notes.append(NO_CALLS)
    return notes
