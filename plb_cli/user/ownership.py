"""Which files and modules are the user's own, and not part of Python, of plb or of an installed package."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

from plb_cli.errors import PACKAGE


@cache
def is_users_path(name: str) -> bool:
    """Whether a file or a folder is the user's. An installed package is not, however it came onto the path."""
    path = Path(name).resolve()
    if path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve()) or path.is_relative_to(PACKAGE.resolve()):
        return False
    if {"site-packages", "dist-packages"} & {*path.parts, *Path(name).parts}:
        return False
    return not any(each.name in _installed_in(each.parent) for each in (path, *path.parents))


@cache
def _installed_in(folder: Path) -> frozenset[str]:
    """The files and folders that an installer, such as `pip install --target`, has put into a folder."""
    installed = set()
    for record in folder.glob("*.dist-info/RECORD"):
        for line in record.read_text(errors="replace").splitlines():
            path = line.split(",")[0]
            installed.add(path.split("/")[0])
    return frozenset(installed)


def users_file(module: ModuleType | None) -> Path | None:
    """The source file of a module that is the user's own."""
    file = getattr(module, "__dict__", {}).get("__file__")
    if isinstance(file, str) and file.lower().endswith(".py") and is_users_path(file):
        return Path(file)
    return None


def imported_files(source: bytes, folder: Path) -> list[Path]:
    """The user's modules that some source imports, anywhere in it and at any depth, found without importing them."""
    found: list[Path] = []
    unread = [(source, folder)]
    while unread:
        text, home = unread.pop()
        for name, level in _imported_names(text):
            if level:
                roots = [os.path.join(home, *[os.pardir] * (level - 1))]
            else:
                roots = [str(folder), *sys.path]
            file = _file_of(name, roots)
            if file is None or not is_users_path(file):
                continue
            path = Path(file).resolve()
            if path not in found:
                found.append(path)
                unread.append((path.read_bytes(), path.parent))
    return found


def imports(source: bytes, module: str) -> bool:
    """Whether some source imports a module, anywhere in it."""
    return (module, 0) in _imported_names(source)


def _imported_names(source: bytes) -> Iterator[tuple[str, int]]:
    """Each name that may be an imported module, with the number of dots before it."""
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # loading it will say so
        return
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = getattr(node, "module", None)
            level = getattr(node, "level", 0)
            for alias in node.names:
                parts = (f"{package}.{alias.name}" if package else alias.name).split(".")
                yield from ((".".join(parts[:count]), level) for count in range(1, len(parts) + 1))


def _file_of(module: str, roots: list[str]) -> str | None:
    """The file that an import of this name would find first."""
    for root in roots:
        stem = os.path.join(root, *module.split("."))
        for candidate in (f"{stem}.py", os.path.join(stem, "__init__.py")):
            if os.path.isfile(candidate):
                return os.path.abspath(candidate)
    return None
