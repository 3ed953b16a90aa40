"""The modules of a user's agent: where they lie, and keeping them apart from another agent's."""

import contextlib
import importlib
import importlib.util
import site
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_NEVER_THE_USERS = {"fmlbench", "__main__", *sys.stdlib_module_names}


class OwnModules:
    """The modules beside an agent's file, and the package that it lies in.

    Two agents may each have a `config.py`, so these modules are importable only inside `in_use`.
    They come before any other folder on `sys.path`, and after the installed packages.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self.root = package_root(file)
        self._folders = list(dict.fromkeys([str(file.parent), str(self.root)]))
        self._script_name = f"fmlbench_agent_{file.stem}"
        self._loaded: dict[str, ModuleType] = {}
        importlib.invalidate_caches()
        beside = {
            entry.name.partition(".")[0]
            for folder in self._folders
            for entry in Path(folder).iterdir()
            if entry.suffix == ".py" or entry.is_dir()
        }
        self._specs = {name: spec for name in beside if (spec := self._beside(name))}

    @property
    def dotted_name(self) -> str:
        """The name under which the agent's file is imported as part of its package."""
        parts = self.file.relative_to(self.root).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Make these modules importable, and set aside any others of the same names."""
        others = self._unload()
        sys.modules.update(self._loaded)
        sys.meta_path.insert(0, self)
        sys.path += self._folders  # for the processes that the agent starts
        try:
            yield
        finally:
            with contextlib.suppress(ValueError):  # the agent may have taken them out
                sys.meta_path.remove(self)
                for folder in self._folders:
                    del sys.path[len(sys.path) - 1 - sys.path[::-1].index(folder)]
            self._loaded = self._unload()
            sys.modules.update(others)

    def run_file(self) -> ModuleType:
        """Execute the agent's file as a module of its own, outside any package."""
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
            is_bare_folder = own.origin is None
            if is_bare_folder or any(map(is_installed, _places(other))):
                return None
        return own

    def _unload(self) -> dict[str, ModuleType]:
        ours = {*self._specs, self._script_name}
        names = [name for name in list(sys.modules) if name.partition(".")[0] in ours]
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


def find_module_file(dotted: str) -> Path | None:
    """Find a module's file without importing it: on `sys.path`, or in the current folder."""
    top, *parts = dotted.split(".")
    spec = find_elsewhere(top) or PathFinder.find_spec(top, [str(Path.cwd())])
    files = module_files(_places(spec), parts)
    tail = dotted.replace(".", "/")
    if files and str(files[-1]).endswith((f"/{tail}.py", f"/{tail}/__init__.py")):
        return files[-1].resolve()
    return None


def find_elsewhere(name: str) -> ModuleSpec | None:
    """Find a top-level module as `import` would, but for any agent's own and any loaded one."""
    finders = (finder for finder in sys.meta_path if not isinstance(finder, OwnModules))
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


def is_installed(place: Path) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    in_a_site = any(place.is_relative_to(folder) for folder in folders)
    return in_a_site or not {"site-packages", "dist-packages"}.isdisjoint(place.parts)


def _places(spec: ModuleSpec | None) -> list[Path]:
    if spec and spec.submodule_search_locations is not None:
        return [Path(folder).absolute() for folder in spec.submodule_search_locations]
    return [Path(spec.origin).absolute()] if spec and spec.origin and spec.has_location else []
