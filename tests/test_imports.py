"""Imports run one way, and every public name can be found and explains itself."""

import ast
import inspect
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import plb_cli

PACKAGE = Path(plb_cli.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported(node):
    """Our modules that are imported: inside functions too, and for types alone."""
    if isinstance(node, ast.ImportFrom) and node.module in FILES:
        for alias in node.names:
            yield f"{node.module}.{alias.name}" if f"{node.module}.{alias.name}" in FILES else node.module
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


def test_imports_run_one_way():
    modules = {name: set(imported(ast.parse(path.read_text(encoding="utf-8")))) for name, path in FILES.items()}
    TopologicalSorter(modules).prepare()  # which raises an error at a cycle

    parts = {}
    for name, used in modules.items():
        part = name.partition(".")[2].partition(".")[0]
        parts.setdefault(part, set()).update({each.split(".")[1] for each in used} - {part})
    TopologicalSorter(parts).prepare()
    assert "methods" not in parts["families"]
    assert not {"families", "methods"} & parts["store"]
    assert parts["core"] <= {"errors", "theory", "version"}
    assert not {"engine", "user"} & parts["analysis"]


@pytest.mark.parametrize("name", plb_cli.__all__)
def test_a_public_name_is_listed_and_explains_its_parameters(name):
    thing = getattr(plb_cli, name)
    assert name in dir(plb_cli)
    if inspect.isfunction(thing) or thing in (plb_cli.Function, plb_cli.Oracle):
        words = set(re.findall(r"\w+", thing.__doc__))
        assert [parameter for parameter in inspect.signature(thing).parameters if parameter not in words] == []


def test_the_engine_draws_nothing():
    loads = "import sys, plb_cli.engine.comparison; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", loads]).returncode == 0
