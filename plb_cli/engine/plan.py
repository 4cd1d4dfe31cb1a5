"""From instances, methods and options to a list of runs. Everything that can be refused is refused here."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from plb_cli import families
from plb_cli.analysis import predictions
from plb_cli.core import Goal, Instance, Method, Pace, Params, Run, notation, schedules
from plb_cli.core.method import REQUIRED
from plb_cli.core.run import Names
from plb_cli.errors import InputError, require_count
from plb_cli.user import loading, surroundings, versions

MAX_RUNS = 100_000
MAX_SEED = 2**53

HAS_CODE = versions.digest("a parameter's value is an object")
"""Joins the label of a built-in method that is given code, such as a schedule."""

Grid = Mapping[str, Sequence[Any]]
"""The values of each of some parameters. Every combination runs."""

Combination = tuple[Params, dict[str, str]]
"""The value of each parameter that the user has set, and its text."""


@dataclass(frozen=True)
class Options:
    """What the user asked of the runs. None, or nothing, asks for the default."""

    tuning: str | None = None
    grid: Grid = field(default_factory=dict)
    """It is for every method that takes its parameters."""
    budgets: Sequence[float] = ()
    seed: int = 0
    seeds: int | None = None
    own_grids: Sequence[Grid] = ()
    """For each method, the values that were given for it alone. They win over `grid`."""

    def grids(self, methods: Sequence[Method]) -> list[Grid]:
        """For each method, the values of each parameter that is set for it."""
        own_grids = self.own_grids or [{}] * len(methods)
        return [
            {name: values for name, values in self.grid.items() if method.takes(name)} | dict(own)
            for method, own in zip(methods, own_grids, strict=True)
        ]


def plan(instances: Iterable[Instance], methods: Sequence[Method], options: Options) -> list[Run]:
    """One run for each method, combination of parameters, distinct instance, budget and seed."""
    named = _distinct(list(instances))
    if not named or not methods:
        raise InputError("there is nothing to run: give at least one instance and one method")
    require_applicable(methods, options)
    budgets = list(dict.fromkeys(require_count("budget", budget) for budget in options.budgets))
    options = replace(options, budgets=budgets)
    grids = options.grids(methods)
    combinations = sum(math.prod(map(len, grid.values())) for grid in grids)
    seeds = sum(len(_seeds(instance, methods[0], options)) for instance, _ in named)
    require_few(combinations * seeds * max(len(budgets), 1))

    runs: list[Run] = []
    seen = set()  # a method may stand twice, with parameters of its own each time
    for method, name, grid in zip(methods, method_names(methods), grids, strict=True):
        is_plain = all(notation.is_plain(_as_python(value)) for values in grid.values() for value in values)
        code = versions.combine(method.code, "" if is_plain else HAS_CODE)
        for combination in _combinations(method, grid):
            if (key := (id(method), notation.params_text(combination[1]))) in seen:
                continue
            seen.add(key)
            for instance, (instance_name, instance_code) in named:
                names = Names(instance_name, name, "", versions.combine(code, instance_code))
                runs += _runs(instance, method, combination, names, options)
                require_few(len(runs))
    return runs


def _distinct(instances: list[Instance]) -> list[tuple[Instance, tuple[str, str]]]:
    """Each instance once, with its name and label."""
    found = {}
    for instance, name in zip(instances, loading.instance_names(instances), strict=True):
        key = repr((name, instance.constants, instance.problem, instance.params, instance.budget))
        found[key] = instance, name
    return list(found.values())


def method_names(methods: Sequence[Method]) -> list[str]:
    """Different methods of one name are told apart by the values built into them or, failing that, by a number."""
    # Only methods that agree in both values and name get a number. The line of values is then dropped.
    distinct = {id(method): f"{notation.params_text(_built_in_texts(method))}\n{method.name}" for method in methods}
    whole = dict(zip(distinct, versions.told_apart(distinct.values()), strict=True))
    return [whole[id(method)].partition("\n")[2] for method in methods]


def default_budget(instance: Instance, method: Method, arguments: Params) -> int:
    """About ten times the calls that the method needs.

    That follows from its *pace*, the step and batch of an SGD that would be as fast. A method that declares none gets
    enough for the slowest of the usual paces.
    """
    paces = [method.pace(instance, arguments)] if method.pace else _usual_paces(instance, arguments)
    budgets = []
    for pace in paces:
        steps = math.ceil(min(instance.family.steps(instance, pace), 1e300))
        budgets.append(pace.total or pace.once + pace.calls * steps)
    return int(min(max(budgets), 1e300))


def _usual_paces(instance: Instance, arguments: Params) -> list[Pace]:
    """The pace of tuned SGD, and those of the step 1/L with batch 1, the hinted batch and the user's batch."""
    hints = instance.hints()
    steps = [step for step in (hints.step, 1 / instance.problem.L) if step > 0] or [instance.step_unit]
    batches = [1, hints.batch, *([arguments["batch"]] if isinstance(arguments.get("batch"), int) else [])]
    return [Pace(step, batch, calls=batch) for step in steps for batch in batches]


def require_few(runs: int) -> None:
    """Refuse a command past the limit."""
    if runs > MAX_RUNS:
        raise InputError(f"this asks for more than {MAX_RUNS} runs; use fewer seeds, eps or parameter values")


def require_applicable(methods: Sequence[Method], options: Options) -> None:
    """Refuse a parameter or a tuning that none of the methods takes."""
    _require_taken(methods, options.grid)
    for method, own in zip(methods, options.own_grids, strict=False):
        _require_taken([method], own)
    names = " or ".join(method.name for method in methods)
    offered = list(dict.fromkeys(tuning for method in methods for tuning in method.tunings))
    if options.tuning is not None and options.tuning not in offered:
        choice = f"; choose from {', '.join(offered)}" if offered else ""
        raise InputError(f"the tuning {options.tuning!r} does not apply to {names}{choice}")


def _require_taken(methods: Sequence[Method], grid: Grid) -> None:
    for name, values in grid.items():
        if not any(method.takes(name) for method in methods):
            names = " or ".join(method.name for method in methods)
            known = ", ".join(dict.fromkeys(key for method in methods for key in method.parameters)) or "none"
            hint = f". {loading.FACTORY_HINT}" if known == "none" and any(method.code for method in methods) else ""
            raise InputError(f"{name} does not apply to {names}; the known parameters are: {known}{hint}")
        if not len(values):
            raise InputError(f"{name} is given no value")


def _as_python(value: Any) -> Any:
    if isinstance(value, schedules.GrowingBatch):
        return repr(value)
    return value.item() if isinstance(value, np.bool_) else value


def _built_in_texts(method: Method) -> dict[str, str]:
    return {name: versions.value_text(_as_python(value)) for name, value in method.bound_params.items()}


def _combinations(method: Method, grid: Grid) -> list[Combination]:
    columns = {}
    for name, values in grid.items():
        accepted = (method.accept(name, _as_python(value)) for value in values)
        distinct = {notation.value_text(each) if notation.is_plain(each) else id(each): each for each in accepted}
        names = versions.told_apart(map(versions.value_text, distinct.values()))
        columns[name] = dict(zip(names, distinct.values(), strict=True))
    built_in, combinations = _built_in_texts(method), []
    for chosen in product(*columns.values()):
        texts = dict(zip(columns, chosen, strict=True))
        given = {name: columns[name][text] for name, text in texts.items()}
        method.check(given)
        combinations.append((given, built_in | texts))
    return combinations


def _runs(instance: Instance, method: Method, combination: Combination, names: Names, options: Options) -> list[Run]:
    (given, texts), budgets = combination, list(map(int, options.budgets))
    if method.needs != "gradient samples" and not instance.exact:
        raise InputError(
            f"{method.name} needs {method.needs}, but the oracle of {instance.name} gives noisy gradients only; "
            "use a stochastic method such as sgd, or sigma2 = 0"
        )
    if instance.goal is Goal.BUDGET and set(budgets) - {instance.budget}:
        raise InputError(f"this instance was built for a budget of {instance.budget:g} calls, and takes no other")
    offered = [tuning for tuning in instance.family.tunings(instance) if tuning in method.tunings]
    tuning = options.tuning if options.tuning in method.tunings else next(iter(offered), None)
    if tuning is not None and tuning not in offered:
        raise InputError(
            f"{instance.name} has no tuning {tuning!r} for {method.name}; choose from {', '.join(offered)}"
        )
    arguments = arguments_for(instance, method, tuning, given)
    _require_affordable(instance, method, arguments)
    if (
        method.takes_schedule
        and arguments.get("schedule") in schedules.NEED_A_BUDGET
        and not (instance.budget or budgets)
    ):
        raise InputError(f"the schedule {arguments['schedule']} ends at the budget, so give --budget")
    other_tuning = {"tuning": tuning} if given and tuning and tuning != offered[0] else {}
    facts = notation.texts(other_tuning | instance.params | _prediction(instance, method))
    names = names._replace(params=notation.params_text(_default_schedules(method, arguments) | texts, facts))
    limits = [instance.budget] if instance.budget else budgets or [default_budget(instance, method, arguments)]
    is_untuned = tuning == "tuned" and not method.code and method.name not in instance.hints().tuned_for
    named_tuning = None if is_untuned else tuning
    label, seeds = "custom" if given else named_tuning, _seeds(instance, method, options)
    torch_type = surroundings.torch_default() if names.code else None
    return [
        Run(instance, method, given, arguments, label, seed, budget, names, tuning, torch_type)
        for budget in limits
        for seed in seeds
    ]


def _default_schedules(method: Method, arguments: Params) -> dict[str, str]:
    """The growing batch or the schedule that a run gets by default. Its row shows them, as if they had been given."""
    texts = {"batch": repr(batch)} if isinstance(batch := arguments.get("batch"), schedules.GrowingBatch) else {}
    if method.takes_schedule and isinstance(name := arguments.get("schedule"), str) and name != "constant":
        texts["schedule"] = name
    return texts


def _require_affordable(instance: Instance, method: Method, arguments: Params) -> None:
    """A run for a budget that cannot pay for its first batch would measure nothing."""
    batch = arguments.get("batch")
    if isinstance(batch, schedules.GrowingBatch):
        batch = batch(1)
    if instance.budget and isinstance(batch, int) and batch > instance.budget:
        raise InputError(
            f"on this instance {method.name} has a batch of {batch:.3g}, so with a budget of {instance.budget:g} it "
            "would make no call; use a larger budget, or set the batch"
        )


def _prediction(instance: Instance, method: Method) -> Params:
    """What a family that is in no table predicts. Its rows carry that, since a fit never runs a user's file."""
    if families.of_rows(instance.name):
        return {}
    regime = predictions.planned_regime(instance, method=method.name, budget=instance.budget)
    slope = {} if math.isnan(regime.slope) else {"predicted_slope": regime.slope}
    return slope | ({"regime": regime.label} if regime.label else {})


def arguments_for(instance: Instance, method: Method, tuning: str | None, given: Params) -> Params:
    """What the method's function gets: the user's values, and the tuning's for the rest."""
    if isinstance(given.get("batch"), str) and not isinstance(method.parameters.get("batch"), str):
        given = given | {"batch": instance.growing_batch(given["batch"])}
    usual: Params = {"schedule": "constant"} if method.takes_schedule else {}
    has_own = callable(own := method.parameters.get("schedule")) and own not in (REQUIRED, schedules.constant)
    tuned = ({} if has_own else usual) | method.tune(instance, tuning, given)
    for name, default in method.parameters.items():
        if name in given:
            continue
        value = tuned.get(name, default)
        if value is REQUIRED:
            raise InputError(f"{method.name} has no default for {name}; set it, as in --param {name}=0.1")
        if name in tuned and isinstance(value, float) and math.isnan(value):
            raise InputError(f"{method.name} takes its {name} from L, which {instance.name} does not state; set {name}")
    return tuned | given


def _seeds(instance: Instance, method: Method, options: Options) -> range | list[None]:
    """Where nothing can be random there is one run, without a seed. A user's method may always be random."""
    first, random = require_count("seed", options.seed, 0), instance.objective.random
    default = (instance.seeds or instance.family.seeds) if random else 1
    count = require_count("seeds", default if options.seeds is None else options.seeds)
    if first + count > MAX_SEED:
        raise InputError("seeds must stay below 2^53, so that a CSV holds them exactly")
    return range(first, first + count) if random or method.tosses_coins or method.code else [None]
