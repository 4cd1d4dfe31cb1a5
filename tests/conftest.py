import csv
import gc
import os
import shlex
import sys
from pathlib import Path

import matplotlib
import pytest
from click.testing import CliRunner
from hypothesis import settings

from plb_cli.cli import main
from tests.helpers.comparisons import METHODS
from tests.helpers.searches import MINE

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # the tests' programs take longer to compile than to run
gc.set_threshold(50_000)  # with torch and JAX loaded, each collection has a million objects to visit


@pytest.fixture
def plb(tmp_path, monkeypatch):
    """Runs a command line in an empty folder and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def invoke(line, status=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def rows():
    """Reads a CSV file, or a command's standard output, without the product's own reader."""

    def read(source):
        text = Path(source).read_text(encoding="utf-8-sig") if isinstance(source, str | Path) else source.stdout
        return list(csv.DictReader(text.splitlines()))

    return read


@pytest.fixture
def follow_hints(plb):
    """Runs a command line, and then every command that it offers after `Next:`, and so on. Returns its output."""

    def follow(line):
        printed = plb(line).stdout
        for hint in filter(None, printed.partition("Next: ")[2].strip().split("  or  ")):
            follow(hint.removeprefix("plb "))
        return printed

    return follow


@pytest.fixture
def my_methods(plb):
    """Puts a user's file of methods, `m.py`, into that folder."""
    Path("m.py").write_text(METHODS)


@pytest.fixture
def hinted_method(plb):
    """Puts `mine.py`, with the method that the tests of searches tune, into that folder."""
    Path("mine.py").write_text(MINE)


@pytest.fixture
def draft_figures(monkeypatch):
    """For tests that read a comparison's tables. Its figure is still drawn, but once and coarsely."""
    monkeypatch.setattr("plb_cli.analysis.folder.FIGURES", ("figure.png",))
    monkeypatch.setitem(matplotlib.rcParams, "savefig.dpi", 40)
