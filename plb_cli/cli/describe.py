"""`describe`."""

from __future__ import annotations

import math
from dataclasses import asdict
from numbers import Real
from typing import TYPE_CHECKING, Any

import click

from plb_cli.cli import helping, options, printing, runs
from plb_cli.core import notation

if TYPE_CHECKING:
    from plb_cli.core import Instance, Run


@click.command(cls=helping.GroupedCommand)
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
    blocks = [_facts(instance, [run for run in planned if run.instance is instance]) for instance in instances]
    click.echo("\n\n".join(blocks))
    printing.notes(instance.caveat for instance in instances)


def _assignments(values: dict[str, Any]) -> str:
    from plb_cli.core.schedules import GrowingBatch

    texts = {name: printing.show(value) for name, value in values.items() if _is_number(value)}
    texts |= {name: str(value) for name, value in values.items() if isinstance(value, str | GrowingBatch)}
    return ", ".join(f"{name} = {texts[name]}" for name in values if name in texts)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not math.isnan(value)


def _facts(instance: Instance, planned: list[Run]) -> str:
    from plb_cli.analysis.predictions import planned_slope

    hints = instance.hints()
    family, objective, bound = instance.family, instance.objective, instance.lower_bound
    error = objective.measures if instance.exact else f"expected {objective.measures}"
    meaning = f", through which the {error} stays above eps"
    if instance.bounds_mean_calls:
        meaning = " in the mean, to reach eps" if instance.problem.has_eps else " in the mean, to reach the minimum"
    facts = {
        "class": _assignments(asdict(instance.problem)),
        "constants": instance.constants if len(family.constants) > 1 else "-",
        "chain length N": printing.show(objective.length),
        "dimension": printing.show(instance.dimension),
        "scaling": f"f(x) = S·h(x/r) with S = {printing.show(instance.scale)} and r = {printing.show(instance.radius)}",
        "minimum f*": printing.show(instance.minimum if objective.measures != "loss" else None),
        "reveal probability q": printing.show(instance.q),
        "lower bound": "none claimed"
        if bound is None
        else f"{printing.show(bound)} calls{meaning} for {instance.covers}",
        "upper bound": f"{printing.show(instance.upper_bound)} calls for GD (Corollary C.3)"
        if instance.upper_bound
        else "-",
        "predicted slope": printing.show(planned_slope(instance)),
        "smallest eps": f"{instance.resolution:.3g}, below which rounding decides" if instance.resolution else "-",
        "oracle.hints": _assignments({"step": hints.step, "batch": hints.batch, "length": hints.length}),
    }
    for run in planned:
        name = ", ".join(filter(None, [run.names.method, run.tuning, notation.params_text(notation.texts(run.params))]))
        arguments = {key: value for key, value in run.arguments.items() if run.method.takes(key)}
        facts[name] = _assignments(arguments | {"budget": run.budget})
    heading = f"{instance.name}: {family.title}" if family.title else instance.name
    return "\n".join([heading, *(f"  {name:<21} {text}" for name, text in facts.items() if text != "-")])
