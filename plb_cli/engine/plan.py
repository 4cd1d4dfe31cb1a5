"""From instances, methods and options to a list of runs. Everything that can be refused is refused here."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

from plb_cli import families
from plb_cli.analysis import predictions
from plb_cli.core import Goal, Instance, Method, Pace, Params, Run, notation, schedules
from plb_cli.core.method import REQUIRED
from plb_cli.core.run import MAX_SEED, Names
from plb_cli.engine import method_entries
from plb_cli.engine.method_entries import Entry, Grid
from plb_cli.errors import InputError, require_count
from plb_cli.user import global_state, loading, versions

MAX_RUNS = 100_000

HAS_CODE = versions.digest("a parameter's value is an object")
"""Joins the label of a built-in method that is given code, such as a schedule."""


class Combination(NamedTuple):
    """One value for each parameter that the user has set."""

    given: Params
    texts: dict[str, str]
    """The text of each, and of the values that are built into the method."""


@dataclass(frozen=True)
class Options:
    """What the user asked of the runs. None, or nothing, asks for the default."""

    tuning: str | None = None
    grid: Grid = field(default_factory=dict)
    """It is for every method that takes its parameters."""
    budgets: Sequence[float] = ()
    seed: int = 0
    seeds: int | None = None


class NamedInstance(NamedTuple):
    """An instance of one command, with the name that its rows get and the label of its source."""

    instance: Instance
    name: str
    label: str


def plan(instances: Iterable[Instance], methods: Sequence[Method], options: Options) -> list[Run]:
    """One run for each method, combination of parameters, distinct instance, budget and seed."""
    entries = [Entry(method) for method in methods]
    return plan_entries(named(instances), method_entries.completed(entries, options.grid, options.tuning), options)


def plan_entries(instances: Sequence[NamedInstance], entries: Sequence[Entry], options: Options) -> list[Run]:
    """The same for methods that each have their own grid, which stands for that of the options."""
    if not instances or not entries:
        raise InputError("there is nothing to run: give at least one instance and one method")
    budgets = list(dict.fromkeys(require_count("budget", budget) for budget in options.budgets))
    options = replace(options, budgets=budgets)
    combinations = sum(math.prod(map(len, entry.grid.values())) for entry in entries)
    seeds = sum(len(_seeds(each.instance, entries[0].method, options)) for each in instances)
    require_few(combinations * seeds * max(len(budgets), 1))

    runs: list[Run] = []
    seen = set()  # a method may stand twice, with parameters of its own each time
    for entry in entries:
        method = entry.method
        for combination in _combinations(method, entry.grid):
            setting = method.name, notation.params_text(combination.texts)
            if setting in seen:
                continue
            seen.add(setting)
            for each in instances:
                names = Names(instance=each.name, method=method.name, params="", code=label_of(entry, each))
                runs += _runs(each.instance, method, combination, names, options)
                require_few(len(runs))
    return runs


def named(instances: Iterable[Instance]) -> list[NamedInstance]:
    """Each instance once, with its name and label."""
    instances = list(instances)
    found = {}
    for instance, (name, label) in zip(instances, loading.instance_names(instances), strict=True):
        key = repr((name, label, instance.constants, instance.problem, instance.params, instance.budget))
        found[key] = NamedInstance(instance, name, label)
    return list(found.values())


def label_of(entry: Entry, place: NamedInstance) -> str:
    """The label of a method's runs on an instance. It is empty if no code of the user's takes part."""
    values = [method_entries.as_python(value) for values in entry.grid.values() for value in values]
    is_plain = all(map(notation.is_plain, values))
    method_label = versions.combine(entry.method.code, "" if is_plain else HAS_CODE)
    return versions.Version.of_run(method_label, place.label).text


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


def _combinations(method: Method, grid: Grid) -> list[Combination]:
    columns = {name: _by_text(method, name, values) for name, values in grid.items()}
    built_in = method_entries.built_in_texts(method)
    combinations = []
    for chosen in product(*columns.values()):
        texts = dict(zip(columns, chosen, strict=True))
        given = {name: columns[name][text] for name, text in texts.items()}
        method.check(given)
        combinations.append(Combination(given, built_in | texts))
    return combinations


def _by_text(method: Method, name: str, values: Sequence[Any]) -> dict[str, Any]:
    """The distinct values of one parameter, each under a text of its own."""
    plain: dict[str, Any] = {}
    objects: list[Any] = []
    for value in values:
        accepted = method.accept(name, method_entries.as_python(value))
        if notation.is_plain(accepted):
            plain[notation.value_text(accepted)] = accepted
        elif not any(accepted is other for other in objects):
            objects.append(accepted)
    texts = versions.told_apart(map(versions.value_text, objects))
    return plain | dict(zip(texts, objects, strict=True))


def _runs(instance: Instance, method: Method, combination: Combination, names: Names, options: Options) -> list[Run]:
    given = combination.given
    _require_suitable(instance, method, options)
    offered = [tuning for tuning in instance.family.tunings(instance) if tuning in method.tunings]
    tuning = _preset(instance, method, offered, options.tuning)
    arguments = arguments_for(instance, method, tuning, given)
    _require_affordable(instance, method, arguments)
    needs_a_budget = method.takes_schedule and arguments.get("schedule") in schedules.NEED_A_BUDGET
    if needs_a_budget and not (instance.budget or options.budgets):
        raise InputError(f"the schedule {arguments['schedule']} ends at the budget, so give --budget")

    facts = instance.params | _prediction(instance, method)
    if given and tuning and tuning != offered[0]:
        facts["tuning"] = tuning
    params = notation.params_text(_default_schedules(method, arguments) | combination.texts, notation.texts(facts))
    template = Run(
        instance=instance,
        method=method,
        params=given,
        arguments=arguments,
        tuning=_tuning_in_rows(instance, method, tuning, given),
        seed=None,
        budget=0,
        names=names._replace(params=params),
        torch_type=global_state.torch_default() if names.code else None,
    )
    budgets = _budgets(instance, method, arguments, options)
    seeds = _seeds(instance, method, options)
    return [replace(template, seed=seed, budget=budget) for budget in budgets for seed in seeds]


def _require_suitable(instance: Instance, method: Method, options: Options) -> None:
    instance.family.require_runnable(method)
    if method.needs != "gradient samples" and not instance.exact:
        raise InputError(
            f"{method.name} needs {method.needs}, but the oracle of {instance.name} gives noisy gradients only; "
            "use a stochastic method such as sgd, or sigma2 = 0"
        )
    if instance.goal is Goal.BUDGET and set(options.budgets) - {instance.budget}:
        raise InputError(f"this instance was built for a budget of {instance.budget:g} calls, and takes no other")


def _preset(instance: Instance, method: Method, offered: list[str], asked: str | None) -> str | None:
    if asked not in method.tunings:
        return offered[0] if offered else None
    if asked not in offered:
        raise InputError(f"{instance.name} has no tuning {asked!r} for {method.name}; choose from {', '.join(offered)}")
    return asked


def _tuning_in_rows(instance: Instance, method: Method, tuning: str | None, given: Params) -> str | None:
    """A row says `tuned` only for a method that we have tuned on this family."""
    if given:
        return "custom"
    if tuning == "tuned" and not method.code and method.name not in instance.hints().tuned_for:
        return None
    return tuning


def _budgets(instance: Instance, method: Method, arguments: Params, options: Options) -> list[int]:
    if instance.budget:
        return [instance.budget]
    if options.budgets:
        return list(map(int, options.budgets))
    return [default_budget(instance, method, arguments)]


def _default_schedules(method: Method, arguments: Params) -> dict[str, str]:
    """The growing batch or the schedule that a run gets by default. Its row shows them, as if they had been given."""
    texts = {}
    batch = arguments.get("batch")
    if isinstance(batch, schedules.GrowingBatch):
        texts["batch"] = repr(batch)
    schedule = arguments.get("schedule")
    if method.takes_schedule and isinstance(schedule, str) and schedule != "constant":
        texts["schedule"] = schedule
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
    default_schedule = method.parameters.get("schedule")
    has_own_schedule = callable(default_schedule) and default_schedule not in (REQUIRED, schedules.constant)
    tuned = method.tune(instance, tuning, given)
    if method.takes_schedule and not has_own_schedule:
        tuned = {"schedule": "constant"} | tuned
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
    first = require_count("seed", options.seed, 0)
    random = instance.objective.random
    default = (instance.seeds or instance.family.seeds) if random else 1
    count = require_count("seeds", default if options.seeds is None else options.seeds)
    if first + count > MAX_SEED:
        raise InputError("seeds must stay below 2^53, so that a CSV holds them exactly")
    if random or method.tosses_coins or method.code:
        return range(first, first + count)
    return [None]
