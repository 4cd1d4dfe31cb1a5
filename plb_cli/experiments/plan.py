"""From instances, a method and run options to a list of runs. Everything that can be refused is refused here."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from plb_cli.errors import InputError, require_count, require_positive, unknown
from plb_cli.instances import find_family
from plb_cli.instances.base import Instance
from plb_cli.methods import Method, stochastic, tunings
from plb_cli.methods.tunings import TUNINGS, Choice, Settings
from plb_cli.results.schema import Row
from plb_cli.version import __version__

MAX_RUNS = 100_000
MAX_SEED = 2**53


@dataclass(frozen=True)
class Run:
    """One method on one instance with one seed."""

    instance: Instance
    method: Method
    settings: Settings
    tuning: str | None
    seed: int | None
    """None where nothing is random."""
    budget: int

    def parameters(self) -> Row:
        """The columns of this run's row that are known before it runs."""
        instance, step = self.instance, self.settings.get("step")
        guaranteed = self.method.name == "gd" and step == 1 / instance.problem.L
        return asdict(instance.problem) | {
            "instance": instance.name,
            "method": self.method.name,
            "tuning": self.tuning,
            "sigma2": None if instance.exact and instance.q is None else instance.problem.sigma2,
            "constants": instance.constants,
            "chain_length": instance.chain.length,
            "q": instance.q,
            "step": step,
            "batch": self.settings.get("batch"),
            "seed": self.seed,
            "budget": self.budget,
            "upper_bound": instance.upper_bound if guaranteed else None,
            "version": __version__,
        }


@dataclass(frozen=True)
class Options:
    """The run options. None asks for the default."""

    tuning: str | None = None
    step: float | None = None
    batch: int | None = None
    budget: int | None = None
    seed: int = 0
    seeds: int | None = None


def plan(instances: Iterable[Instance], method: Method, options: Options) -> list[Run]:
    """One run for each distinct instance and seed."""
    if options.tuning is not None and options.tuning not in TUNINGS:
        raise unknown("tuning", options.tuning, TUNINGS)
    if options.step is not None:
        require_positive("step", options.step)
    batch = None if options.batch is None else require_count("batch", options.batch)
    budget = None if options.budget is None else require_count("budget", options.budget)
    choice = Choice(options.tuning or "tuned", options.step, batch)
    runs: list[Run] = []
    for instance in {repr((i.name, i.constants, i.problem)): i for i in instances}.values():
        settings = _settings(instance, method, options, choice)
        tuning = "custom" if choice.step or choice.batch else choice.tuning if method.tunable else None
        seeds = _seeds(instance, method, options)
        if len(runs) + len(seeds) > MAX_RUNS:
            raise InputError(f"this asks for more than {MAX_RUNS} runs; use fewer seeds or fewer eps")
        calls = budget or default_budget(instance, method, settings)
        runs += [Run(instance, method, settings, tuning, seed, calls) for seed in seeds]
    return runs


def affords_long_sweep(instance: str, method: Method) -> bool:
    """Whether the runs go on a window kernel, or side by side on `quadratic`, and not step by step in Python."""
    name = instance.lower()
    return (name, method.name) in (("yfl", "gd"), ("gated", "sgd")) or (name == "quadratic" and method.tunable)


def default_budget(instance: Instance, method: Method, settings: Settings) -> int:
    """About ten times what the slowest sensible method needs; docs/commands.md states the rule."""
    settings = tunings.sgd(instance, Choice()) | settings  # a user's method is given tuned SGD's budget
    batch, length = settings["batch"], instance.chain.length
    if instance.q is not None:
        step = settings["step"] / instance.step_unit
        steps_per_link = min(max(1 / max(step, 1e-5), 1 / (batch * instance.q), 50), 1e5)
        if method.function in (stochastic.page, stochastic.spider):
            batch = 3 * stochastic.small_batch(batch)  # the mean cost of a step
        steps = 10 * (length + 20) * steps_per_link
    elif instance.name == "quadratic":
        steps = max(400 * (instance.lower_bound or 0) / batch, 100)
    elif instance.lower_bound is None:
        steps = min(max(instance.upper_bound or 0, 1e3), 1e6)
    else:
        steps = 50 * (length + 100)
    return int(min(batch * math.ceil(steps), 1e300))


def _settings(instance: Instance, method: Method, options: Options, choice: Choice) -> Settings:
    if method.needs and not instance.exact:
        raise InputError(
            f"{method.name} needs {method.needs}, but the oracle of {instance.name} gives noisy gradients only; "
            "use a stochastic method such as sgd, or sigma2 = 0"
        )
    settings = method.tune(instance, choice) if method.tune else {}
    for option, applies in {"tuning": method.tunable, "step": "step" in settings, "batch": "batch" in settings}.items():
        if getattr(options, option) is not None and not applies:
            raise InputError(f"{option} does not apply to the method {method.name}")
    return settings


def _seeds(instance: Instance, method: Method, options: Options) -> range | list[None]:
    """An exact instance gets one run unless more are asked for, and a built-in method there has no use for more."""
    family = find_family(instance.name)
    random = instance.q is not None or instance.name == "quadratic"
    first = require_count("seed", options.seed, 0)
    default = family.seeds if family and random else 1
    count = require_count("seeds", default if options.seeds is None else options.seeds)
    if first + count > MAX_SEED:
        raise InputError("seeds must stay below 2^53, so that a CSV holds them exactly")
    tosses_coins = not method.built_in or method.function is stochastic.page
    return range(first, first + count) if random or tosses_coins else [None]
