"""From instances, methods and options to a list of runs. Everything that can be refused is refused here."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from plb_cli.core.family import Family
from plb_cli.core.instance import Instance
from plb_cli.core.method import REQUIRED, Method, Pace, Params
from plb_cli.core.run import Run
from plb_cli.errors import InputError, require_count
from plb_cli.fingerprint import params_text, value_text

MAX_RUNS = 100_000
MAX_SEED = 2**53


@dataclass(frozen=True)
class Options:
    """What the user asked of the runs. None, or nothing, asks for the default."""

    tuning: str | None = None
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values of each parameter. Every combination runs."""
    budgets: Sequence[float] = ()
    seed: int = 0
    seeds: int | None = None


def plan(instances: Iterable[Instance], methods: Sequence[Method], options: Options) -> list[Run]:
    """One run for each distinct method, combination of parameters, instance, budget and seed."""
    instances = list({_identity(instance): instance for instance in instances}.values())
    methods = list({(m.name, m.code, params_text(m.bound_params)): m for m in methods}.values())
    if not instances or not methods:
        raise InputError("there is nothing to run: give at least one instance and one method")
    _require_applicable(methods, options)
    budgets = list(dict.fromkeys(require_count("budget", budget) for budget in options.budgets))
    combinations = sum(math.prod(len(v) for name, v in options.grid.items() if m.takes(name)) for m in methods)
    seeds = sum(len(_seeds(instance, methods[0], options)) for instance in instances)
    require_few(combinations * seeds * max(len(budgets), 1))

    runs: list[Run] = []
    for method in methods:
        for given, instance in product(_combinations(method, options.grid), instances):
            runs += _runs(instance, method, given, options, budgets)
            require_few(len(runs))
    return runs


def affords_long_sweep(family: Family, methods: Iterable[Method]) -> bool:
    """Whether every method runs compiled on this family, and not step by step in Python."""
    return all(family.is_compiled(method.function) for method in methods)


def default_budget(instance: Instance, method: Method, arguments: Params) -> int:
    """About ten times what the method needs. One that declares no pace gets enough for each of the usual ones."""
    paces = [method.pace(instance, arguments)] if method.pace else _usual_paces(instance, arguments)
    budgets = []
    for pace in paces:
        steps = math.ceil(min(instance.family.steps(instance, pace), 1e300))
        budgets.append(pace.total or pace.once + pace.calls * steps)
    return int(min(max(budgets), 1e300))


def _usual_paces(instance: Instance, arguments: Params) -> list[Pace]:
    """Tuned SGD's, and that of the step 1/L: with batch 1, with the hinted batch and with the batch that was set."""
    hints = instance.family.hints(instance)
    steps = [step for step in (hints.step, 1 / instance.problem.L) if step > 0] or [instance.step_unit]
    batches = [1, hints.batch, *([arguments["batch"]] if isinstance(arguments.get("batch"), int) else [])]
    return [Pace(step, batch, calls=batch) for step in steps for batch in batches]


def _identity(instance: Instance) -> str:
    function = instance.family.fingerprint
    own = instance.name, instance.constants, instance.problem, instance.params, instance.budget
    return repr((*own, function and function.code))


def require_few(runs: int) -> None:
    """Refuse a command past the limit."""
    if runs > MAX_RUNS:
        raise InputError(f"this asks for more than {MAX_RUNS} runs; use fewer seeds, eps or parameter values")


def _require_applicable(methods: Sequence[Method], options: Options) -> None:
    names = " or ".join(method.name for method in methods)
    for name, values in options.grid.items():
        if not any(method.takes(name) for method in methods):
            known = ", ".join(dict.fromkeys(key for method in methods for key in method.parameters)) or "none"
            raise InputError(f"{name} does not apply to {names}; the known parameters are: {known}")
        if not len(values):
            raise InputError(f"{name} is given no value")
    offered = list(dict.fromkeys(tuning for method in methods for tuning in method.tunings))
    if options.tuning is not None and options.tuning not in offered:
        choice = f"; choose from {', '.join(offered)}" if offered else ""
        raise InputError(f"the tuning {options.tuning!r} does not apply to {names}{choice}")


def _combinations(method: Method, grid: Mapping[str, Sequence[Any]]) -> list[Params]:
    columns = {}
    for name in filter(method.takes, grid):
        accepted = (method.accept(name, value) for value in grid[name])
        columns[name] = list({value_text(value): value for value in accepted}.values())
    combinations = [dict(zip(columns, values, strict=True)) for values in product(*columns.values())]
    for given in combinations:
        method.check(given)
    return combinations


def _runs(instance: Instance, method: Method, given: Params, options: Options, budgets: Sequence[int]) -> list[Run]:
    if method.needs != "gradient samples" and not instance.exact:
        raise InputError(
            f"{method.name} needs {method.needs}, but the oracle of {instance.name} gives noisy gradients only; "
            "use a stochastic method such as sgd, or sigma2 = 0"
        )
    if instance.budget is not None and set(budgets) - {instance.budget}:
        raise InputError(f"this instance was built for a budget of {instance.budget:g} calls, and takes no other")
    offered = [tuning for tuning in instance.family.tunings(instance) if tuning in method.tunings]
    tuning = options.tuning if options.tuning in method.tunings else next(iter(offered), None)
    if tuning is not None and tuning not in offered:
        raise InputError(
            f"{instance.name} has no tuning {tuning!r} for {method.name}; choose from {', '.join(offered)}"
        )
    arguments = _arguments(instance, method, tuning, given)
    params = given | ({"tuning": tuning} if given and tuning and tuning != offered[0] else {})
    limits = [instance.budget] if instance.budget else budgets or [default_budget(instance, method, arguments)]
    label, seeds = "custom" if given else tuning, _seeds(instance, method, options)
    return [Run(instance, method, params, arguments, label, seed, budget) for budget in limits for seed in seeds]


def _arguments(instance: Instance, method: Method, tuning: str | None, given: Params) -> Params:
    tuned = method.tune(instance, tuning, given)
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
    """Where nothing is random there is one run, without a seed."""
    first, random = require_count("seed", options.seed, 0), instance.objective.random
    default = instance.family.seeds if random else 1
    count = require_count("seeds", default if options.seeds is None else options.seeds)
    if first + count > MAX_SEED:
        raise InputError("seeds must stay below 2^53, so that a CSV holds them exactly")
    return range(first, first + count) if random or method.tosses_coins else [None]
