"""The options that several commands share."""

import textwrap
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE = click.Path(path_type=Path, readable=False)


class Count(click.ParamType):  # type: ignore[type-arg]
    """A whole number, which may be typed as 1e9."""

    name = "count"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            number = Decimal(value)
            if abs(number) < 1e300 and number == int(number):
                return int(number)
        except ArithmeticError:
            pass
        self.fail(f"{value!r} is not a whole number below 1e300", param, ctx)


class ListsNames(click.Command):
    """A command whose help ends with the names in the instance and method tables."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from plb_cli.instances import INSTANCES
        from plb_cli.methods import METHODS

        for title, option, names in (("Instances", "name", INSTANCES), ("Methods", "method", METHODS)):
            if any(param.name == option for param in self.params):
                with formatter.section(title):
                    lines = textwrap.wrap(", ".join(names), formatter.width - 2, break_on_hyphens=False)
                    formatter.write("".join(f"  {line}\n" for line in lines))


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, in the order of the help text."""

    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


instance = click.option("--instance", "name", required=True, metavar="NAME", help="One of the instances listed below.")
constants = click.option(
    "--constants",
    type=click.Choice(["paper", "certified"]),
    default="paper",
    show_default=True,
    help="The gated chain's constants: the paper's, or the sharper ones that plb verify certifies.",
)
problem = together(
    click.option("--alpha", type=float, multiple=True, help="The PŁ exponent, in [1, 2). May be repeated."),
    click.option("--eps", type=float, multiple=True, help="The target accuracy ε. May be repeated."),
    click.option("--sweep", is_flag=True, help="In place of --eps, several ε evenly spaced in log, for fit-rate."),
    click.option("--L", "L", type=float, help="The smoothness constant.  [default: the chain's own]"),
    click.option("--tau", type=float, help="The α-PŁ constant τ.  [default: five times a chain's own]"),
    click.option("--delta0", type=float, help="The bound Δ₀ on the initial gap.  [default: 1 for most instances]"),
)
noise = together(
    click.option("--sigma2", type=float, help="The variance bound σ²; 0 gives exact gradients.  [default: 1]"),
    constants,
)
rotation = together(
    click.option("--rotate", is_flag=True, help="Hide the chain's coordinates from the method."),
    click.option("--dimension", type=Count(), help="The dimension of a random rotation.  [default: 2N]"),
)
sampling = together(
    click.option(
        "--tuning",
        type=click.Choice(["tuned", "textbook"]),
        help="Step and batch: tuned knows the instance, textbook only the class.  [default: tuned]",
    ),
    click.option("--batch", type=Count(), help="Override the batch size."),
    click.option("--seed", type=Count(), default=0, help="The first seed.  [default: 0]"),
    click.option("--seeds", type=Count(), help="How many seeds.  [default: 5 on gated, 8 on arjevani-*, else 1]"),
)


def running(out: str) -> Decorator:
    """The options of every command that runs a method."""
    return together(
        click.option("--step", type=float, help="Override the step size, in the problem's own units."),
        click.option("--budget", type=Count(), help="The most oracle calls that a run may make.  [default: ample]"),
        click.option("--out", type=FILE, default=out, show_default=True, help="The CSV to add rows to; - is stdout."),
        click.option("--trace", type=FILE, help="A CSV to add each run's error against calls to, for plb plot."),
        click.option("--jobs", type=Count(), default=1, show_default=True, help="How many runs go at once."),
    )
