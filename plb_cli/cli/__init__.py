"""The `plb` command: parse, call, print. Commands import the library only when they run, so that help is quick."""

import io
import os
import sys
from contextlib import suppress
from typing import Any

import click

from plb_cli.cli import compare, describe, estimate, printing, refute, reports, runs, verify
from plb_cli.errors import InputError, Interruption, RunError
from plb_cli.version import __version__


class _Commands(click.Group):
    """Turns the library's errors into one message and an exit status."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")  # a Windows pipe has no Greek letters
        try:
            return super().main(*arguments, **options)
        except OSError as error:
            click.echo(f"Error: cannot write {error.filename or 'the output'}: {error.strerror or error}", err=True)
            with suppress(OSError):  # or Python tries the same write again as it exits
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of the three jobs

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Interruption as error:
            click.echo(f"Error: {error}.{printing.resume_advice(ctx)}", err=True)
            sys.exit(1)
        except (InputError, RunError) as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            click.echo(f"\nInterrupted.{printing.resume_advice(ctx)}", err=True)
            sys.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="plb")
def main() -> None:
    """Optimization lower bounds that run.

    Builds the hard instances of "Sharp First-Order Lower Bounds under Sublevel alpha-Polyak-Lojasiewicz Conditions"
    by Masiha, Kiyavash and Thiran, checks its claims, and measures optimizers against proved floors.

    \b
    Reproduce the paper:
      plb run-gd --alpha 1.5 --sweep
      plb run-sgd --alpha 1.5 --sweep
      plb fit-rate
      plb plot
      plb verify
      make figures

    \b
    Compare methods:
      plb compare --alpha 1.5 --budget 1e6 --method mine.py:sign --method adam --method sgd

    \b
    Test a theorem, or a rate:
      plb refute --bound theorem.py:bound --method theorem.py:sgd --error mean-squared-norm
      plb compare --alpha 1.5 --budget 100,1000,10000 --batch 1 --method mine.py:sign --method sgd
    """


for command in (runs.run_gd, runs.run_sgd, reports.fit, reports.plot, verify.verify, reports.figures):
    main.add_command(command)
for command in (compare.compare, refute.refute, runs.run, describe.describe, estimate.estimate):
    main.add_command(command)
