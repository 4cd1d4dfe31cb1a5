"""What a user asks to be run. `plb run` and `plb_cli.run` both fill in an `Experiment`, and get rows and notes."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from plb_cli import families, loops
from plb_cli.core import Family, Instance, Method, Request, Run
from plb_cli.engine import best, method_entries, repeats, wrong_minimum
from plb_cli.engine.method_entries import Entry
from plb_cli.engine.plan import NamedInstance, Options, named, plan_entries, require_few
from plb_cli.engine.session import Session
from plb_cli.engine.tasks import complete
from plb_cli.errors import InputError
from plb_cli.store.schema import Row
from plb_cli.theory import CLASS_PARAMETERS
from plb_cli.user import loading

ERROR_NEEDS_A_BUDGET = "the error can be chosen only for a budget; leave out eps"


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
    error: str = ""
    exact: bool = False
    """Whether σ² is to be 0 where the family has one."""

    @classmethod
    def of(cls, family: object, options: Mapping[str, Any]) -> "InstanceGrid":
        """From options by their names. Those that are not given are None or empty."""
        given = {name: value for name, value in options.items() if value is not None}
        lists = {name: np.atleast_1d(given[name]).tolist() for name in ("alpha", *CLASS_PARAMETERS) if name in given}
        classes = {name: values for name, values in lists.items() if values}
        form = {
            name: given[name]
            for name in ("eps", "sweep", "rotate", "constants", "dimension", "error", "exact")
            if name in given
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
        if self.error and self.has_target:
            raise InputError(ERROR_NEEDS_A_BUDGET)
        family = loading.family(self.family, self.rotate, distrusted)
        require_few(math.prod(map(len, self.classes.values())) * len(self.eps or budgets or [1]))
        form: dict[str, Any] = {"constants": self.constants, "dimension": self.dimension, "error": self.error}
        classes: list[dict[str, Any]] = [
            dict(zip(self.classes, values, strict=True)) for values in product(*self.classes.values())
        ]
        requests = [Request(family, **each | form) for each in classes]
        if self.exact:
            requests = [request.without_noise() for request in requests]
        if self.sweep:
            return [instance for request in requests for instance in _sweep(request, chosen)]
        if self.eps:
            return [instance for request in requests for instance in _at_each(request, self.eps)]
        return [request.for_budget(budget) for request in requests for budget in budgets]


def grids_to_compare_on(
    named_families: Sequence[object], options: Mapping[str, Any], budgets: int
) -> list[InstanceGrid]:
    """The instances that were named. By default `tapered` or, for several budgets, the class's chain and `skewed`."""
    if named_families:
        return [InstanceGrid.of(family, options) for family in named_families]
    grid = InstanceGrid.of(families.CHAIN_WITH_PL, options)
    if budgets == 1:
        return [grid]
    chain = grid if "alpha" in grid.classes else replace(grid, family=families.CHAIN_WITHOUT_PL)
    return [chain, replace(grid, family=families.BOWL, rotate=False)]  # whose direction is hidden as it is


def _at_each(request: Request, targets: Sequence[float]) -> list[Instance]:
    """A refusal gives the cause for the first ε that is refused, and names the others."""
    request.problem()  # a fault of the class is none of an ε
    instances = []
    refusals = {}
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

    instances: InstanceGrid | Sequence[InstanceGrid] | Sequence[Instance]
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

    @cached_property
    def entries(self) -> list[Entry]:
        """The methods, each with its name and the values that it may have."""
        return method_entries.resolve(self.methods, self.name, self.params, self.tuning)

    @property
    def options(self) -> Options:
        """What is asked of the runs. An instance that is built for a budget takes no other."""
        are_spent = any(not grid.has_target for grid in self._grids)
        return Options(tuning=self.tuning, budgets=() if are_spent else self.budgets, seed=self.seed, seeds=self.seeds)

    @cached_property
    def built(self) -> list[NamedInstance]:
        """The instances. A sweep's length depends on the methods that are to run on it."""
        methods = [entry.method for entry in self.entries]
        given = [] if isinstance(self.instances, InstanceGrid) else self.instances
        instances = _renewed([each for each in given if isinstance(each, Instance)], self.distrusted)
        for grid in self._grids:
            try:
                instances += grid.build(self.budgets, methods, self.distrusted)
            except InputError as error:
                raise self._among_several(grid, error) from None
        return named(instances)

    @property
    def _grids(self) -> list[InstanceGrid]:
        given = [self.instances] if isinstance(self.instances, InstanceGrid) else self.instances
        return [each for each in given if isinstance(each, InstanceGrid)]

    def _among_several(self, refused: InstanceGrid, error: InputError) -> InputError:
        """One instance's refusal, with the way to go on without it."""
        others = [each.family for each in self._grids if each is not refused]
        if not others or not all(isinstance(name, str) for name in others):
            return error
        return InputError(f"{error}\nTo leave out {refused.family}, give --instance {','.join(map(str, others))}")

    @cached_property
    def runs(self) -> list[Run]:
        """The planned runs. Whatever can be refused is refused here."""
        runs = plan_entries(self.built, self.entries, self.options)
        return best.marked(runs) if self.best else runs

    @property
    def parts(self) -> list[Instance | Method]:
        """What its runs are made of."""
        return [*(place.instance for place in self.built), *(entry.method for entry in self.entries)]

    @property
    def grid(self) -> InstanceGrid:
        """The family and its options, for an experiment that comes from the command line."""
        assert isinstance(self.instances, InstanceGrid)
        return self.instances

    def on(self, **changes: Any) -> "Experiment":
        """The same with some other fields of its `grid`."""
        return replace(self, instances=replace(self.grid, **changes))

    def refusal(self) -> InputError | None:
        """Why it cannot run, if it cannot. What is built to find that out is kept for `run`."""
        try:
            self.runs  # noqa: B018 (planning is the test)
        except InputError as error:
            return error
        return None

    def distrusting(self, name: str) -> Self:
        """The same, where one more function has no known minimum."""
        return replace(self, distrusted={*self.distrusted, name})

    def run(self, session: Session) -> list[Row]:
        """Make the runs, and return their rows in the order of the plan."""
        return wrong_minimum.attempts(self, lambda asked: asked._run(session), session.files, session)

    def _run(self, session: Session) -> list[Row]:
        runs = self.runs
        runner = session.runner(len(runs))
        with session.workers(self.parts) as workers:
            runs = complete(repeats.settled(runs, [runner], session), workers, session.watcher)
            if self.best:
                finished = complete(best.winners(runs, runner, session.notes), workers, session.watcher)
            else:
                session.watcher.expect(len(runs))
                finished = complete(runner.run(runs), workers, session.watcher)
        rows = [each.row for each in finished]
        session.notes.add(*(each.note for each in finished))
        session.notes.add_caveats(runs)
        session.notes.add_unfinished(rows)
        return rows
