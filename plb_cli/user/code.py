"""Loading `file.py:name` or `module:name` as `python` would, from files that are read once for a whole command."""

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from plb_cli.errors import InputError, RunError, crash
from plb_cli.user import global_state
from plb_cli.user.ownership import imported_files, imports, is_users_path, users_file


def is_spec(text: str) -> bool:
    """Whether a name points into code, and not into one of our tables."""
    return ":" in text or text.lower().endswith(".py")


@contextmanager
def pickled_by_value() -> Iterator[None]:
    """Within the block, cloudpickle takes the user's code as it is in memory. A module's file may differ from that."""
    import cloudpickle

    registered = cloudpickle.list_registry_pickle_by_value()
    modules = []
    for name, module in list(sys.modules.items()):
        if users_file(module) and module.__name__ == name and name not in registered:
            modules.append(module)
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


class _SavedSource(SourceFileLoader):
    """Loads a module from the text that was read, and never from the disk or from cached bytecode."""

    text: bytes

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.text, self.path, "exec", dont_inherit=True)


@dataclass
class UserCode:
    """A named object, which can be looked up anew for each run, in whichever process runs it.

    Its *helpers* are the user's modules that it imports. All files are read once, so an edit cannot reach a command
    that is under way. The helpers are in `sys.modules` only while the code runs, so none outlives the command.
    """

    place: str
    attribute: str
    folder: Path
    source: bytes | None
    """The file's contents. None for a module."""
    helpers: dict[Path, bytes]
    """The contents of each helper."""
    imported_by_caller: bool = False
    """Whether it is a module of the user's that their program had loaded already."""
    label: str = ""
    """The label of its source, once it has been loaded."""
    modules: dict[str, ModuleType] = field(default_factory=dict)
    """The helpers that have been imported."""
    roots: list[Path] = field(default_factory=list)
    """The folders on the path in which it finds helpers, once it has been loaded. It may have put some there itself."""

    @property
    def name(self) -> str:
        """What rows call it."""
        return f"{self.place}:{self.attribute}"

    def __getstate__(self) -> dict[str, Any]:
        """Another process imports the helpers for itself."""
        return vars(self) | {"modules": {}}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Python's `import` asks this first while the code runs. A helper is served as it was read.

        That needs no file, so it works on a worker that has another disk.
        """
        if not self.helpers:
            return None
        folders = [Path(root, name.rpartition(".")[2]) for root in path or [*self.roots, *sys.path]]
        for folder in folders:
            for file in (folder / "__init__.py", folder.with_name(f"{folder.name}.py")):
                if file.name in self._helper_names and file.resolve() in self.helpers:
                    loader = _SavedSource(name, str(file))
                    loader.text = self.helpers[file.resolve()]
                    return spec_from_file_location(name, file, loader=loader)
        for folder in folders:
            if any(folder in file.parents for file in self.helpers) and not PathFinder.find_spec(name, path):
                spec = ModuleSpec(name, None, is_package=True)  # a package without `__init__.py`
                spec.submodule_search_locations = [str(folder)]
                return spec
        return None

    @property
    def _helper_names(self) -> set[str]:
        return {file.name for file in self.helpers}

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within the block the code has its own helpers, its folder is on the path, and it sees no arguments."""
        hidden = {name: sys.modules.pop(name) for name in self._shadowed()}
        known = set(sys.modules)
        saved = (sys.path, sys.argv)
        sys.modules.update(self.modules)
        sys.path, sys.argv = [str(self.folder), *sys.path], [self.place]
        sys.meta_path.insert(0, self)
        try:
            with global_state.undisturbed():
                yield
        finally:
            imported = sys.modules.keys() - known - {"__mp_main__"}
            own = [name for name in imported if _home(sys.modules[name])]
            self.modules = {name: sys.modules.pop(name) for name in own}
            sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]
            sys.path, sys.argv = saved
            sys.modules.update(hidden)

    @contextmanager
    def loaded(self, seed: int | None = None) -> Iterator[Any]:
        """The object, within `running`. A file is executed afresh, and so are the helpers in its folder.

        With a seed, what the code draws from the global generators as it loads is the same each time.
        """
        if self.source is not None:
            self.modules = {name: module for name, module in self.modules.items() if not self._is_neighbour(module)}
        sources = (self.source or b"", *self.helpers.values())
        if seed is not None and any(imports(text, "torch") for text in sources):
            with suppress(ImportError):  # the code's own import will say so
                import_module("torch")  # or its generator would come too late to be seeded
        with self.running():
            known = set(sys.modules)
            # Both put the generators back, or a seed at the top of the file would make all runs alike.
            with global_state.generators_kept() if seed is None else global_state.seeded(seed, None):
                found = self._look_up()
            for name in sys.modules.keys() - known:
                self._keep_as_helper(name)
            if not self.roots:
                self._note_the_path()
            yield found

    def _note_the_path(self) -> None:
        """Only now can a helper be found that lies in a folder which the code has added, and is imported late."""
        for file in imported_files(self.source or b"", self.folder):
            self.helpers.setdefault(file, file.read_bytes())
        on_the_path = [Path(entry).resolve() for entry in sys.path]
        above_helpers = {folder for file in self.helpers for folder in file.parents}
        self.roots = [root for root in on_the_path if root in above_helpers]
        if not self.roots:
            self.roots = [self.folder]

    def _keep_as_helper(self, name: str) -> None:
        """Take in a module of the user's that no `import` statement names."""
        module = sys.modules[name]
        file = users_file(module)
        if file is None or module.__name__ != name:  # multiprocessing gives the caller's script a second name
            return
        if file.resolve() not in (*self.helpers, self.folder / Path(self.place).name):
            self.helpers[file.resolve()] = file.read_bytes()

    def _is_neighbour(self, module: ModuleType | None) -> bool:
        home = _home(module)
        return home is not None and home.resolve().is_relative_to(self.folder)

    def _shadowed(self) -> set[str]:
        """The caller's modules that the code must not see: a file has its own copies of the helpers in its folder."""
        names = set(self.modules)
        for file in self.helpers if self.source is not None else ():
            parts = file.with_suffix("").relative_to(self.folder).parts if file.is_relative_to(self.folder) else ()
            packages = (".".join(parts[: count + 1]) for count in range(len(parts)))
            names.update(name for name in packages if self._is_neighbour(sys.modules.get(name)))
        return names & sys.modules.keys()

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
        is_free = path.stem.isidentifier() and path.stem not in sys.modules
        name = path.stem if is_free else f"_plb_file_{id(self)}"
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(self.folder / path.name)
        exec(compile(decode_source(source), self.place, "exec", dont_inherit=True), module.__dict__)
        return module


def _home(module: ModuleType | None) -> Path | None:
    """Where a module of the user's lies: its file or, for a package without `__init__.py`, its folder."""
    attributes = getattr(module, "__dict__", {})
    if attributes.get("__file__") or not getattr(attributes.get("__spec__"), "submodule_search_locations", None):
        return users_file(module)
    return next((Path(folder) for folder in attributes["__path__"] if is_users_path(folder)), None)


def around(origin: UserCode | None) -> AbstractContextManager[None]:
    """The block in which a family's code is called. `origin` is its code, if it was named as `file.py:name`."""
    return origin.running() if origin else global_state.undisturbed()


def find(spec: str, what: str) -> UserCode:
    """The code behind `spec`, as it is now. `what` says what it was meant to be."""
    place, _, attribute = spec.rpartition(":")
    is_file = place.lower().endswith(".py")
    is_module = all(part.isidentifier() for part in place.split("."))
    if not attribute or not (is_file or is_module):
        raise InputError(f"{what} of your own is written file.py:name or module:name, not {spec!r}")
    invalidate_caches()
    source = None
    folder = Path.cwd().resolve()
    if is_file:
        path = Path(place).expanduser()
        try:
            place = str(path)
            source = path.read_bytes()
            folder = path.resolve().parent
        except OSError as error:
            raise InputError(f"cannot read {place}: {error.strerror}") from None
    files = imported_files(source if source is not None else f"import {place}".encode(), folder)
    by_caller = not is_file and users_file(sys.modules.get(place)) is not None
    return UserCode(
        place=place,
        attribute=attribute,
        folder=folder,
        source=source,
        helpers={file: file.read_bytes() for file in files},
        imported_by_caller=by_caller,
    )
