"""A user's code: loading `file.py:name` or `module:name` as `python` would, and copying it to another process."""

import ast
import os
import pickletools
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import invalidate_caches
from importlib.util import decode_source
from keyword import iskeyword
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from plb_cli.errors import PACKAGE, InputError, RunError, crash

LOADED_BY_US = "__loaded_by_plb__"
"""Marks a user's module that we left in `sys.modules`. The next command imports it anew."""


def is_spec(text: str) -> bool:
    """Whether a name points into code, and not into one of our tables."""
    return ":" in text or text.lower().endswith(".py")


@cache
def _is_users_file(file: str) -> bool:
    """Whether a file is Python source outside the standard library, the installed packages and plb."""
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), str(PACKAGE)]
    path = Path(file).resolve()
    is_source = path.suffix.lower() == ".py" and path.is_file()
    return is_source and not any(path.is_relative_to(Path(folder).resolve()) for folder in folders)


def users_file(module: ModuleType | None) -> Path | None:
    """The file of a module that is the user's own."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) and _is_users_file(file) else None


def helpers(source: bytes, folder: Path) -> dict[str, Path]:
    """The user's modules that some source imports, anywhere in it and at any depth, found without importing them."""
    found: dict[str, Path] = {}
    unread = [(source, folder)]
    while unread:
        text, home = unread.pop()
        for name, level in _imported_names(text):
            roots = [os.path.join(home, *[os.pardir] * (level - 1))] if level else [str(folder), *sys.path]
            stems = [os.path.join(root, *name.split(".")) for root in roots]
            candidates = (each for stem in stems for each in (f"{stem}.py", os.path.join(stem, "__init__.py")))
            file = next((Path(each).resolve() for each in candidates if os.path.isfile(each)), None)
            if file and _is_users_file(str(file)) and file not in found.values():
                found[str(file) if level else name] = file
                unread.append((file.read_bytes(), file.parent))
    return found


def _imported_names(source: bytes) -> Iterator[tuple[str, int]]:
    """Each name that may be an imported module, with the number of dots before it."""
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # loading it will say so
        return
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None), getattr(node, "level", 0)
            for alias in node.names:
                parts = (f"{package}.{alias.name}" if package else alias.name).split(".")
                yield from ((".".join(parts[:count]), level) for count in range(1, len(parts) + 1))


def helpers_named_in(state: bytes) -> dict[str, Path]:
    """The `helpers` whose names stand in a pickle. A function's code holds the names of the modules that it imports."""
    words = {word for _, word, _ in pickletools.genops(state) if isinstance(word, str)}
    names = [word for word in words if all(part.isidentifier() and not iskeyword(part) for part in word.split("."))]
    return helpers("\n".join(f"import {name}" for name in names if len(name) < 100).encode(), Path.cwd())


def pickled(thing: Any) -> bytes:
    """An object with the user's code as it is in memory. Plain pickling would name a module, whose file may differ."""
    import cloudpickle

    registered = cloudpickle.list_registry_pickle_by_value()
    modules = {
        name: module
        for name, module in list(sys.modules.items())
        if users_file(module) and module.__name__ == name and name not in registered
    }
    for module in modules.values():
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(thing)
    finally:
        for module in modules.values():
            cloudpickle.unregister_pickle_by_value(module)


@contextmanager
def undisturbed(origin: "UserCode | None" = None) -> Iterator[None]:
    """Undo what a user's code may do to the process: a new folder, new streams, or NumPy raising on underflow.

    If the code was named by a spec, its `origin`, the helpers that it imports only now are found and marked.
    """
    folder, saved = os.getcwd(), (sys.stdout, sys.stderr, sys.dont_write_bytecode)
    not_yet_imported = {name for name in origin.helpers if name not in sys.modules} if origin else set()
    if origin and str(origin.folder) not in sys.path:
        sys.path.append(str(origin.folder))
    sys.dont_write_bytecode = True  # bytecode is matched to its source by size and whole seconds, which hides an edit
    try:
        with np.errstate():
            yield
    finally:
        os.chdir(folder)
        sys.stdout, sys.stderr, sys.dont_write_bytecode = saved
        if origin:
            origin.mark(not_yet_imported)


@dataclass(frozen=True)
class UserCode:
    """A named object, which can be looked up anew for each run, in whichever process runs it.

    A file is read once and executed each time. So an edit cannot reach a sweep under way, and the file's globals
    cannot carry anything from one run into the next.
    """

    place: str
    attribute: str
    folder: Path
    source: bytes | None
    """The file's contents. None for a module."""
    helpers: dict[str, Path]
    """The user's modules that it imports, by name."""
    imported_by_caller: bool = False
    """Whether it is a module of the user's that their program had loaded already."""
    label: str = ""
    """Its version, once it has been loaded."""

    @property
    def name(self) -> str:
        """What rows call it."""
        return f"{self.place}:{self.attribute}"

    def helper_files(self) -> set[Path]:
        """The files of `helpers`, and of any other module that loading it has brought in. Call it within `loaded`."""
        loaded = (module for module in list(sys.modules.values()) if _loader_of(module) == self.name)
        return {file.resolve() for file in (*self.helpers.values(), *map(users_file, loaded)) if file}

    @contextmanager
    def loaded(self) -> Iterator[Any]:
        """The object. Within the block, the code's folder is on the path, and it sees none of our arguments.

        A file gets fresh copies of the helpers in its folder.
        """
        is_file, saved = self.source is not None, (sys.path, sys.argv)
        neighbours = [name for name in self.helpers if is_file and self._is_neighbour(name)]
        hidden, known = {name: sys.modules.pop(name) for name in neighbours}, set(sys.modules)
        sys.path, sys.argv = [str(self.folder), *sys.path], [self.place]
        try:
            with undisturbed():
                found = self._look_up()
                self.mark(set(sys.modules) - known)
                yield found
        finally:
            sys.path, sys.argv = saved
            self.mark(new := set(sys.modules) - known)
            if is_file:
                for name in filter(self._is_neighbour, new):
                    del sys.modules[name]
                sys.modules.update(hidden)

    def _is_neighbour(self, name: str) -> bool:
        file = users_file(sys.modules.get(name))
        return file is not None and file.resolve().is_relative_to(self.folder)

    def mark(self, names: set[str]) -> None:
        """Mark the user's among some modules as loaded for this code."""
        for module in filter(users_file, map(sys.modules.get, names)):
            setattr(module, LOADED_BY_US, self.name)

    def _look_up(self) -> Any:
        try:
            module = pkgutil.resolve_name(f"{self.place}:") if self.source is None else self._execute(self.source)
        except (InputError, RunError):
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, ModuleNotFoundError) and f"{self.place}.".startswith(f"{error.name}."):
                raise InputError(f"there is no module {self.place!r} here or among the installed packages") from None
            raise crash(f"loading {self.place}", error) from error
        try:
            return attrgetter(self.attribute)(module)
        except AttributeError:
            raise InputError(
                f"{self.place} defines no function {self.attribute!r}, nor anything else of that name"
            ) from None

    def _execute(self, source: bytes) -> ModuleType:
        """`runpy` would read the file again, and would not leave the module where pickle and dataclasses look."""
        path = Path(self.place)
        name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "_plb_user_file"
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(self.folder / path.name)
        exec(compile(decode_source(source), self.place, "exec", dont_inherit=True), module.__dict__)
        return module


def _loader_of(module: ModuleType | None) -> str | None:
    return getattr(module, "__dict__", {}).get(LOADED_BY_US)


def find(spec: str, what: str) -> UserCode:
    """The code behind `spec`, as it is now. `what` says what it was meant to be."""
    place, _, attribute = spec.rpartition(":")
    is_file = place.lower().endswith(".py")
    if not attribute or not (is_file or all(part.isidentifier() for part in place.split("."))):
        raise InputError(f"{what} of your own is written file.py:name or module:name, not {spec!r}")
    invalidate_caches()
    for name in [name for name, module in list(sys.modules.items()) if _loader_of(module)]:
        del sys.modules[name]
    if not is_file:
        own = helpers(f"import {place}".encode(), Path.cwd())
        return UserCode(place, attribute, Path.cwd().resolve(), None, own, bool(users_file(sys.modules.get(place))))
    path = Path(place).expanduser()
    try:
        source, folder = path.read_bytes(), path.resolve().parent
    except OSError as error:
        raise InputError(f"cannot read {place}: {error.strerror}") from None
    return UserCode(str(path), attribute, folder, source, helpers(source, folder))
