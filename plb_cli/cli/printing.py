"""Tables, notes and the progress bar."""

import math
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click


def is_stdout(path: Path | None) -> bool:
    """Whether an output was given as `-`."""
    return str(path) == "-"


def show(value: object, digits: int = 6) -> str:
    """A value for people to read; a dash where there is none."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float | int):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.{digits}g}"
    return str(value)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns. One that is empty in every row is dropped."""
    cells = [[show(value) for value in row] for row in rows]
    columns = [column for column in zip(header, *cells, strict=True) if set(column[1:]) != {"-"}]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  " + "  ".join(line) for line in zip(*padded, strict=True))


def notes(texts: Iterable[str]) -> None:
    """What the reader must know about the result, on standard error."""
    for text in dict.fromkeys(filter(None, texts)):
        lines = textwrap.fill(
            f"Note: {text}", 110, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        click.echo(lines, err=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None] | None]:
    """A function that takes the share done. The bar shows on a terminal only, once the work has taken a second."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1, desc=label, delay=1, leave=False, miniters=0, bar_format=layout) as bar:
        yield lambda share: bar.update(max(0, min(share, 0.999) - bar.n))
