"""Which agent this is, for the tables.

A built-in agent is known by its name and its declared REVISION. A user's agent is known by what it
does: its Python as syntax trees, and the other files of its own that this Python names.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path

from fmlbench.agents import proposer
from fmlbench.agents.loading import format_1
from fmlbench.agents.loading.modules import OwnModules, module_files, package_root
from fmlbench.agents.loading.outputs import is_output
from fmlbench.agents.loading.syntax import Module
from fmlbench.digests import digest, file_digest
from fmlbench.keys import is_key_file
from fmlbench.lab.options import AgentIdentity, OwnFile
from fmlbench.places import PACKAGE, STORE_MARKER
from fmlbench.task.loading import TASK_FILE
from fmlbench.task.walking import walk

MAX_FILES_IN_A_FOLDER = 1000  # a larger one holds data, and not prompts

_LONGEST_PATH = 255
_LOGS = (".log", ".out")


def built_in_identity(name: str, revision: int) -> AgentIdentity:
    """Revision 1 has the hash that the agent had in format 1, so its stored runs still pool."""
    released = format_1.built_in_hash(name) if revision == 1 else None
    return AgentIdentity(
        released or digest([name, revision])[:16], _built_in_bytes(), revision=revision
    )


@cache
def _built_in_bytes() -> str:
    folders = [PACKAGE / "agents", PACKAGE / "adapters" / "agents", PACKAGE / "external"]
    return digest([{name: file_digest(file) for name, file in walk(at)} for at in folders])[:16]


def own_identity(
    modules: OwnModules, function: str, built_in: Mapping[str, int], format_1_hash: str
) -> AgentIdentity:
    """Work out the identity of a user's agent.

    `built_in` has the revision of each built-in agent's module. One that the agent imports is part
    of what it does. The proposer is not: its revision is logged beside the hash.
    """
    code = _imported_code(modules)
    data = _named_files(code, modules)
    imported = {name for module in code.values() for _, name in module.imports()}
    revisions = {name: built_in[name] for name in built_in if _imports(imported, name)}

    names = {file: _name_of(file, file, modules) for file in code} | data
    digests = {file: file_digest(file) for file in names}
    # The agent's own file is not known by its name, so it may be renamed under the same `--name`.
    main, *others = ([names[file], module.meaning()] for file, module in code.items())
    contents = [[names[file], digests[file]] for file in data]
    return AgentIdentity(
        digest([function, main[1], sorted(others), sorted(contents), revisions])[:16],
        digest(sorted([names[file], digests[file]] for file in names))[:16],
        format_1_hash=format_1_hash,
        proposer_revision=proposer.REVISION if _imports(imported, proposer.__name__) else None,
        files=tuple(OwnFile(names[file], file, digests[file]) for file in names),
    )


def _imports(imported: Collection[str], module: str) -> bool:
    return any(f"{name}.".startswith(f"{module}.") for name in imported)


def _imported_code(modules: OwnModules) -> dict[Path, Module]:
    """Parse the agent's file, and each file of the user's that it imports, directly or not.

    The imports are read and not run, so the answer does not depend on what is loaded already.
    """
    code: dict[Path, Module] = {}
    pending = [modules.file]
    while pending:
        if (file := pending.pop()) not in code:
            code[file] = Module(file)
            found = _files_imported_by(file, code[file], modules)
            pending += [each.resolve() for each in found if each.suffix == ".py"]
    return code


def _files_imported_by(file: Path, module: Module, modules: OwnModules) -> Iterator[Path]:
    for level, name in module.imports():
        top, *parts = name.split(".")
        if not level:
            yield from module_files(modules.places_of(top), parts)
        elif level <= len(file.parents):
            yield from module_files([file.parents[level - 1]], [top, *parts])
    if module.imports_by_name():  # then any module of a package that it names may be meant
        names = {text.partition(".")[0] for text in module.texts()}
        places = [place for n in names if n.isidentifier() for place in modules.places_of(n)]
        if package_root(file) != file.parent:
            places.append(file.parent)
        for place in places:
            yield from _files_in(place) if place.is_dir() else [place]


def _named_files(code: Mapping[Path, Module], modules: OwnModules) -> dict[Path, str]:
    """Find the files, such as prompts, that the code names and does not write. Name each."""
    named: dict[Path, str] = {}
    written: set[Path] = set()
    for file, module in code.items():
        folders = {file.parent, _home(file), _home(modules.file)}
        written.update(place for text in module.written() for place in _places(text, folders))
        paths = module.paths()
        for text in paths | module.texts():
            for place in _places(text, folders):
                # A word that happens to be a folder's name, such as "results", is not enough.
                found = [place] if place.is_file() else _files_in(place) if text in paths else []
                named |= {each: _name_of(each, file, modules) for each in found}

    def is_input(file: Path) -> bool:
        if not written.isdisjoint([file, *file.parents]) or is_output(modules.file, file):
            return False
        is_marker = not file.stat().st_size  # such as an empty file named `stop`
        return not is_marker and file.suffix not in _LOGS and os.access(file, os.R_OK)

    # A new key changes nothing that an agent does.
    own = (file for file in sorted(named.keys() - code.keys()) if not is_key_file(named[file]))
    return {file: named[file] for file in own if is_input(file)}


def _home(file: Path) -> Path:
    """Return the folder of the file's outermost package, or else the file's own."""
    root = package_root(file)
    return root if root == file.parent else root / file.relative_to(root).parts[0]


def _places(text: str, folders: Collection[Path]) -> Iterator[Path]:
    """Yield what this text names below these folders, if it is a path at all."""
    if len(text) > _LONGEST_PATH or not text.isprintable() or ".." in Path(text).parts:
        return
    for folder in folders:
        for place in (folder / text, folder / text.lstrip("/")):  # as in HERE + "/prompt.md"
            if folder in place.parents and os.path.exists(place):
                yield place


def _files_in(folder: Path) -> list[Path]:
    """List a folder's files, unless it is a task, a store, an environment or very large."""
    if any(os.path.exists(folder / name) for name in (TASK_FILE, STORE_MARKER, "pyvenv.cfg")):
        return []
    files = []
    for _, file in walk(folder):
        files.append(file)
        if len(files) > MAX_FILES_IN_A_FOLDER:
            return []
    return [file for file in files if file.is_file()]


def _name_of(file: Path, named_by: Path, modules: OwnModules) -> str:
    """Name a file without saying where the agent, or the package that names it, lies."""
    root = modules.root if file.is_relative_to(modules.root) else package_root(named_by)
    return file.relative_to(root).as_posix()
