"""The options that several commands share."""

import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from plb_cli.core import notation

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


class Several(click.ParamType):  # type: ignore[type-arg]
    """Numbers between commas."""

    def __init__(self, kind: click.ParamType) -> None:  # type: ignore[type-arg]
        self.kind = kind
        self.name = kind.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        return [self.kind.convert(item.strip(), param, ctx) for item in value.split(",")]


class Size(click.ParamType):  # type: ignore[type-arg]
    """A width and a height."""

    name = "WxH"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[float, float]:
        with suppress(ValueError):
            width, height = map(float, re.split("[x×]", value.lower().removesuffix("in")))
            return width, height
        self.fail(f"{value!r} is not a width and a height in inches, such as 3.25x2.5", param, ctx)


class Parameter(click.ParamType):  # type: ignore[type-arg]
    """A name and its values."""

    name = "NAME=V[,V...]"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, list[Any]]:
        name, _, text = value.partition("=")
        with suppress(ValueError):
            name = name.strip().replace("-", "_")
            if name.isidentifier():
                return name, notation.read_values(text)
        self.fail(f"{value!r} is not a name with its values, such as beta=0.9 or beta=0.9,0.99", param, ctx)


class Values(click.ParamType):  # type: ignore[type-arg]
    """The values of one parameter."""

    name = "V[,V...]"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        with suppress(ValueError):
            return notation.read_values(value)
        self.fail(f"{value!r} is not a value or several, such as 0.1 or 0.1,0.2", param, ctx)


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, in the order of the help text."""

    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def repeated(name: str, kind: Any, help: str, required: bool = False) -> Decorator:
    """An option that takes a list, and may be given several times. Every combination runs."""
    text, gap, default = help.partition("  [")
    if kind is float:
        kind = click.FLOAT
    if not isinstance(kind, Values):
        kind = Several(kind)
    return click.option(
        f"--{name}",
        name,
        type=kind,
        multiple=True,
        required=required,
        callback=_as_one_list,
        help=f"{text} Takes a list.{gap}{default}",
    )


def _as_one_list(context: click.Context, option: click.Parameter, lists: Any) -> tuple[Any, ...]:
    return tuple(value for values in lists for value in values)


def method(required: bool) -> Decorator:
    """`--method`."""
    help = "One listed below, file.py:function, torch.optim:NAME, optax:NAME or scipy.optimize:minimize. Repeats. "
    help += 'Its own parameters may follow, as in "adam step=0.01".'
    return click.option("--method", required=required, multiple=True, metavar="NAME", help=help)


def instance(default: str = "") -> Decorator:
    """`--instance`. It is required unless the command has a default, which is described here."""
    help = "One listed below." + f"  [default: {default}]" * bool(default)
    return click.option("--instance", "name", required=not default, metavar="NAME", help=help)


def instances(default: str) -> Decorator:
    """`--instance`, for a command that takes several."""
    help = f"A fixed function. Takes a list.  [default: {default}]"
    return click.option("--instance", "name", multiple=True, metavar="NAME", callback=_as_names, help=help)


def _as_names(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> tuple[str, ...]:
    names = [name.strip() for listed in lists for name in listed.split(",")]
    return tuple(dict.fromkeys(names))


constants = click.option(
    "--constants",
    type=click.Choice(["paper", "certified"]),
    help="The constants of gated: the paper's, or the sharper ones that plb verify certifies.  [default: paper]",
)
alpha = repeated("alpha", float, "The PL exponent, in [1, 2); on tapered, 2 too.")
target = together(
    repeated("eps", float, "The target accuracy."),
    click.option("--sweep", is_flag=True, help="In place of --eps, several of them on which the slope shows."),
)
class_constants = together(
    repeated("L", float, "The smoothness constant.  [default: see plb describe]"),
    repeated("tau", float, "The PL constant.  [default: see plb describe]"),
    repeated("delta0", float, "The bound on the initial gap.  [default: 1 for most instances]"),
)
problem = together(alpha, class_constants, target)
sigma2 = repeated("sigma2", float, "The variance of a gradient; 0 is exact.  [default: 1; 0 on a fixed function]")
noise = together(sigma2, constants)
rotate = click.option("--rotate", is_flag=True, help="Hide the chain's coordinates from the method.")
rotation = together(
    rotate, click.option("--dimension", type=Count(), help="The dimension of a random rotation.  [default: 2N]")
)
budget = repeated("budget", Count(), "The most oracle calls of a run. Without --eps or --sweep, spend them all.")
error = click.option(
    "--error",
    type=click.Choice(["gap", "norm", "least-norm", "mean-norm", "mean-squared-norm"]),
    metavar="NAME",
    help="What a budget is to bring down: gap, or the gradient's norm, least-norm, mean-norm or mean-squared-norm.",
)
parameters = together(
    click.option("--param", type=Parameter(), multiple=True, help="Set a method's parameter. Repeats."),
    repeated("step", Values(), "Short for --param step=, in the problem's own units."),
    repeated("schedule", Values(), "A factor on the step: constant, linear, cosine, sqrt or inverse."),
)
best = click.option("--best", is_flag=True, help="Search the parameters' values at each eps, and report the winner.")
tuning = click.option(
    "--tuning",
    type=click.Choice(["tuned", "textbook", "proved"]),
    help="Step and batch: tuned knows the instance, textbook only the class, and proved has a theorem.",
)
batch = repeated("batch", Values(), "The samples in a gradient: a number, growing, or growing:S.")
seed = click.option("--seed", type=Count(), default=0, help="The first seed.  [default: 0]")
sampling = together(
    tuning,
    batch,
    seed,
    click.option("--seeds", type=Count(), help="How many seeds.  [default: 5 or 8 on a random chain, else 1]"),
)
jobs = click.option("--jobs", type=Count(), default=1, show_default=True, help="How many runs go at once.")
dask = click.option("--dask", metavar="ADDRESS", help="Make the runs on the workers of this Dask scheduler.")
resume = click.option("--resume", is_flag=True, help="Skip your code's stored runs, if one of them repeats.")
labels = click.option("--label", "labels", multiple=True, help="One for each series in order, or METHOD=TEXT.")
size = click.option("--size", type=Size(), help="The figure's width and height in inches, such as 3.25x2.5.")


def running(out: str) -> Decorator:
    """The options of every command that runs a method."""
    return together(
        budget,
        error,
        click.option("--out", type=FILE, default=out, show_default=True, help="The CSV to add rows to; - is stdout."),
        click.option("--trace", type=FILE, help="A CSV to add each run's error against calls to, for plb plot."),
        jobs,
        dask,
        resume,
    )
