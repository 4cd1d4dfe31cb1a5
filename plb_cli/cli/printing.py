"""Tables, notes and reports."""

import io
import math
import os
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import click

from plb_cli.store import files


def is_stdout(path: Path | None) -> bool:
    """Whether an output was given as `-`."""
    return str(path) == "-"


def show(value: object, digits: int = 6) -> str:
    """A value for people to read; a dash where there is none."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if not isinstance(value, float | int):
        return str(value)
    is_a_large_count = 10 ** min(digits, 4) <= abs(value) < 1e12
    if is_a_large_count:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[int] = ()) -> str:
    """Columns aligned to the right, but for those numbered in `left`. One that is empty in every row is dropped."""
    from tabulate import tabulate

    columns = []
    alignment = []
    for index, (heading, *values) in enumerate(zip(header, *rows, strict=True)):
        cells = list(map(show, values))
        if set(cells) - {"-", ""}:
            columns.append([heading, *cells])
            alignment.append("left" if index in left else "right")
    lines = zip(*columns, strict=True)
    text = tabulate(lines, tablefmt="plain", disable_numparse=True, colalign=alignment)
    return textwrap.indent(text, "  ")


def paragraphs(texts: Iterable[str], err: bool = False) -> None:
    """Print each text, broken into lines."""
    for text in texts:
        lines = textwrap.fill(text, 110, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
        click.echo(lines, err=err)


def notes(texts: Iterable[str]) -> None:
    """What the reader must know about the result, on standard error."""
    paragraphs((f"Note: {text}" for text in dict.fromkeys(texts) if text), err=True)


def check_report(out: Path | None, opening: str) -> None:
    """Refuse a `--out` that cannot, or must not, be written."""
    if out and not is_stdout(out):
        files.require_replaceable(out, opening)


def write_report(out: Path | None, text: str) -> None:
    """Write a report where `--out` says. Call this before printing, which fails if nobody reads it."""
    if is_stdout(out):
        click.echo(text.encode(), nl=False)
    elif out:
        files.replace_file(out, text.encode())


@contextmanager
def only_csv_on_stdout(active: bool) -> Iterator[Callable[[str], None]]:
    """A function that writes to standard output. If `active`, all else that is printed goes to standard error.

    That includes what a user's C code prints. It is flushed as the process exits, so the descriptor is never put back.
    """
    if not active:
        yield lambda text: None
        return
    try:
        descriptor = sys.stdout.fileno()
    except io.UnsupportedOperation:  # a caller has captured it
        stream = sys.stdout.buffer
    else:
        sys.stdout.flush()
        stream = os.fdopen(os.dup(descriptor), "wb", buffering=0)
        os.dup2(sys.stderr.fileno(), descriptor)
    with redirect_stdout(sys.stderr):
        yield lambda text: click.echo(text.encode(), stream, nl=False)


def allow_resume() -> None:
    """Say that the present command stores its rows as it goes, and takes `--resume`."""
    click.get_current_context().meta["plb.can_resume"] = True


def resume_advice(context: click.Context) -> str:
    """What to tell a user whose command has been cut off."""
    if context.meta.get("plb.can_resume"):
        return " Rows already written are kept, and the same command with --resume skips them."
    return ""
