"""The modules of a user's agent: where they lie, and keeping them apart from another agent's."""

import contextlib
import importlib
import importlib.util
import os
import site
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from itertools import takewhile
from pathlib import Path
from types import ModuleType

from fmlbench.agents.loading.syntax import Module

_NEVER_THE_USERS = {"fmlbench", "__main__", *sys.stdlib_module_names}


class OwnModules:
    """The modules beside an agent's file, and the package that it lies in.

    Two agents may each have a `config.py`, so these modules are importable only inside `in_use`.
    They come after the installed packages and PYTHONPATH, and before the caller's own folder.
    An agent that is named as a module gives the `root` from which that is imported, and then the
    files beside it are only part of its package.
    """

    def __init__(self, file: Path, root: Path | None = None) -> None:
        self.file = file
        self.root = root or package_root(file)
        folders = [self.root] if root else [self.root, file.parent]
        self._folders = list(dict.fromkeys(map(str, folders)))
        self._script_name = f"fmlbench_agent_{file.stem}"
        self._loaded: dict[str, ModuleType] = {}
        self._before_path: list[str] = []  # what the agent itself adds to `sys.path`
        self._after_path = self._folders  # also for the processes that it starts
        importlib.invalidate_caches()
        beside = {
            entry.name.partition(".")[0]
            for folder in self._folders
            for entry in Path(folder).iterdir()
            if entry.suffix == ".py" or os.path.isdir(entry)
        }
        self._specs = {name: spec for name in beside if (spec := self._beside(name))}
        self._names = {*self._specs, self._script_name}

    @property
    def dotted_name(self) -> str:
        """The name under which the agent's file is imported as part of its package."""
        parts = self.file.relative_to(self.root).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Make these modules importable, and set aside any others of the same names.

        A folder that the agent adds to `sys.path` is its own too, with what it imports from there.
        """
        others, path = self._unload(), list(sys.path)
        sys.modules.update(self._loaded)
        present = set(sys.modules)
        sys.meta_path.insert(0, self)
        sys.path[:] = [*self._before_path, *path, *self._after_path]
        try:
            yield
        finally:
            self._before_path = list(takewhile(lambda folder: folder not in path, sys.path))
            added = [folder for folder in sys.path if folder not in path]
            self._after_path = [*added[len(self._before_path) :], *self._folders]
            new = {name for name in sys.modules.keys() - present if "." not in name}
            self._names |= {name for name in new if _is_own_module_in(added, name)}
            sys.path[:] = path
            sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]
            self._loaded = self._unload()
            sys.modules.update(others)

    def run_file(self) -> ModuleType:
        """Execute the agent's file: inside its package if it needs that, and otherwise alone."""
        if self.root != self.file.parent and any(level for level, _ in Module(self.file).imports()):
            try:
                return importlib.import_module(self.dotted_name)
            except ImportError as in_package:
                try:  # its relative imports may be only one of two ways that it tries
                    return self._run_alone()
                except ImportError:
                    raise in_package from None
        return self._run_alone()

    def _run_alone(self) -> ModuleType:
        spec = importlib.util.spec_from_file_location(self._script_name, self.file)
        assert spec
        assert spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Answer the import system, while this object is on `sys.meta_path`."""
        return self._specs.get(name)

    def places_of(self, name: str) -> list[Path]:
        """Return the file or the folders of a top-level module, if it is the user's own code.

        That includes a package on PYTHONPATH or one installed with `pip install -e`.
        """
        if name in self._specs:
            return _places(self._specs[name])
        if name == self.dotted_name.partition(".")[0] and is_installed(self.file):
            return _places(PathFinder.find_spec(name, [str(self.root)]))
        found = [] if name in _NEVER_THE_USERS else _places(find_elsewhere(name))
        return [place for place in found if not is_installed(place)]

    def _beside(self, name: str) -> ModuleSpec | None:
        if not name.isidentifier() or name in _NEVER_THE_USERS:
            return None
        own, other = PathFinder.find_spec(name, self._folders), find_elsewhere(name)
        if own and other:
            places = _places(other)
            is_bare_folder = own.origin is None
            comes_first = any(is_installed(at) or _is_on_pythonpath(at) for at in places)
            if is_bare_folder or (
                comes_first and (places != _places(own) or is_installed(self.file))
            ):
                return None
        return own

    def _unload(self) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self._names]
        return {name: sys.modules.pop(name) for name in names}


def package_root(file: Path) -> Path:
    """Return the folder that holds the file's outermost package, or else the file's own."""
    folder = file.parent
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        folder = folder.parent
    return folder


def module_files(places: Sequence[Path], parts: Sequence[str]) -> list[Path]:
    """List the files that an import executes, from its top-level package down.

    `places` are those of the top-level name, and `parts` the names after it. The list ends where
    a part is no module.
    """
    files = []
    for place in places:
        if place.is_file():
            files.append(place)
            continue
        if (place / "__init__.py").is_file():
            files.append(place / "__init__.py")
        if parts:
            below = _places(PathFinder.find_spec(parts[0], [str(place)]))
            files += module_files(below, parts[1:])
    return files


def find_module_file(dotted: str, folder: str | None = None) -> Path | None:
    """Find a module's file without importing it: in `folder`, on `sys.path`, or right here."""
    top, *parts = dotted.split(".")
    spec = None if folder else find_elsewhere(top)
    spec = spec or PathFinder.find_spec(top, [folder or str(Path.cwd())])
    files = module_files(_places(spec), parts)
    tail = dotted.replace(".", "/")
    if files and str(files[-1]).endswith((f"/{tail}.py", f"/{tail}/__init__.py")):
        return files[-1]
    return None


def find_elsewhere(name: str) -> ModuleSpec | None:
    """Find a top-level module as `import` would, but for any agent's own and any loaded one."""
    finders = (finder for finder in sys.meta_path if not isinstance(finder, OwnModules))
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


def is_installed(place: Path) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    in_a_site = any(place.is_relative_to(folder) for folder in folders)
    return in_a_site or not {"site-packages", "dist-packages"}.isdisjoint(place.parts)


def _is_on_pythonpath(place: Path) -> bool:
    folders = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return str(place.parent) in map(os.path.abspath, folders)


def _is_own_module_in(folders: Sequence[str], name: str) -> bool:
    """Tell whether a loaded top-level module came from one of these folders, and is no library."""
    parents = {os.path.abspath(folder) for folder in folders}
    spec = getattr(sys.modules.get(name), "__spec__", None)
    places = _places(spec) if isinstance(spec, ModuleSpec) and name != "fmlbench" else []
    return any(str(place.parent) in parents and not is_installed(place) for place in places)


def _places(spec: ModuleSpec | None) -> list[Path]:
    if spec and spec.submodule_search_locations is not None:
        return [Path(folder).absolute() for folder in spec.submodule_search_locations]
    return [Path(spec.origin).absolute()] if spec and spec.origin and spec.has_location else []
