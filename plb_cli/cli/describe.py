"""`describe`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from plb_cli.cli import options, printing
from plb_cli.cli.runs import build_all

if TYPE_CHECKING:
    from plb_cli.instances.base import Instance


@click.command(cls=options.ListsNames)
@options.instance
@options.problem
@options.noise
@options.rotation
def describe(**given: Any) -> None:
    """Show an instance and its bounds. Runs nothing."""
    instances = build_all(long=True, **given)
    click.echo("\n\n".join(_facts(instance) for instance in instances))
    printing.notes(instance.caveat for instance in instances)


def _facts(instance: Instance) -> str:
    from plb_cli.instances import find_family

    def number(value: float | None) -> str:
        return "-" if value is None or value != value else f"{value:.14g}"

    family, problem, bound = find_family(instance.name), instance.problem, instance.lower_bound
    assert family is not None
    error = instance.chain.measures if instance.exact else f"expected {instance.chain.measures}"
    noisy = not instance.exact and instance.q != 1
    facts = {
        "class": ", ".join(f"{name} = {value:.14g}" for name, value in vars(problem).items() if value == value),
        "constants": instance.constants,
        "chain length N": number(instance.chain.length),
        "dimension": number(instance.dimension),
        "scaling": f"f(x) = S·h(x/r) with S = {number(instance.scale)} and r = {number(instance.radius)}",
        "minimum f*": number(instance.minimum if instance.chain.measures == "gap" else None),
        "reveal probability q": number(instance.q),
        "lower bound": "none claimed"
        if bound is None
        else f"{number(bound)} calls, through which the {error} stays above eps for {instance.covers}",
        "upper bound": f"{number(instance.upper_bound)} calls for GD (Corollary C.3)" if instance.upper_bound else "-",
        "predicted slope": number(family.slope(problem.alpha, noisy)),
    }
    return "\n".join([instance.name, *(f"  {name:<21} {text}" for name, text in facts.items() if text != "-")])
