"""`describe`."""

from __future__ import annotations

import math
from dataclasses import asdict
from numbers import Real
from typing import TYPE_CHECKING, Any

import click

from plb_cli.cli import help_layout, options, printing, runs
from plb_cli.core import notation

if TYPE_CHECKING:
    from plb_cli.core import Instance, Run


@click.command(cls=help_layout.GroupedCommand)
@options.instance()
@options.problem
@options.noise
@options.rotation
@options.budget
@options.method(required=False)
@options.tuning
@options.parameters
@options.batch
def describe(**given: Any) -> None:
    """Show an instance and its bounds, and the settings that a method would get. Runs nothing."""
    experiment = runs.experiment(given | {"seeds": 1})
    planned = experiment.runs if given["method"] else []
    instances = [each.instance for each in experiment.built]
    blocks = []
    for instance in instances:
        own_runs = [run for run in planned if run.instance is instance]
        blocks.append(_facts(instance, own_runs))
    click.echo("\n\n".join(blocks))
    printing.notes(instance.caveat for instance in instances)


def _assignments(values: dict[str, Any]) -> str:
    from plb_cli.core.schedules import GrowingBatch

    texts = {name: printing.show(value) for name, value in values.items() if _is_number(value)}
    texts |= {name: str(value) for name, value in values.items() if isinstance(value, str | GrowingBatch)}
    return ", ".join(f"{name} = {texts[name]}" for name in values if name in texts)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not math.isnan(value)


def _lower_bound(instance: Instance) -> str:
    if instance.lower_bound is None:
        return "none claimed"
    if instance.bounds_mean_calls:
        goal = "eps" if instance.problem.has_eps else "the minimum"
        meaning = f" in the mean, to reach {goal}"
    else:
        error = instance.objective.measures
        expected = "" if instance.exact else "expected "
        meaning = f", through which the {expected}{error} stays above eps"
    return f"{printing.show(instance.lower_bound)} calls{meaning} for {instance.covers}"


def _facts_of_instance(instance: Instance) -> dict[str, str]:
    """What does not apply is a dash."""
    from plb_cli.analysis.predictions import planned_slope

    show = printing.show
    facts = {"class": _assignments(asdict(instance.problem))}
    if len(instance.family.constants) > 1:
        facts["constants"] = instance.constants
    facts["chain length N"] = show(instance.objective.length)
    facts["dimension"] = show(instance.dimension)
    facts["scaling"] = f"f(x) = S·h(x/r) with S = {show(instance.scale)} and r = {show(instance.radius)}"
    if instance.objective.measures != "loss":
        facts["minimum f*"] = show(instance.minimum)
    facts["reveal probability q"] = show(instance.q)
    facts["lower bound"] = _lower_bound(instance)
    if instance.upper_bound:
        facts["upper bound"] = f"{show(instance.upper_bound)} calls for GD (Corollary C.3)"
    facts["predicted slope"] = show(planned_slope(instance))
    if instance.resolution:
        facts["smallest eps"] = f"{instance.resolution:.3g}, below which rounding decides"
    hints = instance.hints()
    facts["oracle.hints"] = _assignments({"step": hints.step, "batch": hints.batch, "length": hints.length})
    return facts


def _facts(instance: Instance, planned: list[Run]) -> str:
    facts = _facts_of_instance(instance)
    for run in planned:
        params = notation.params_text(notation.texts(run.params))
        name = ", ".join(filter(None, [run.names.method, run.tuning, params]))
        arguments = {key: value for key, value in run.arguments.items() if run.method.takes(key)}
        facts[name] = _assignments(arguments | {"budget": run.budget})
    title = instance.family.title
    heading = f"{instance.name}: {title}" if title else instance.name
    lines = [f"  {name:<21} {text}" for name, text in facts.items() if text != "-"]
    return "\n".join([heading, *lines])
