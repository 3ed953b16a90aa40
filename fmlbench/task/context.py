"""Finds the files that an agent is shown beside those that it is to edit."""

import re
from pathlib import Path

from fmlbench.errors import InputError, suggest
from fmlbench.task.patterns import is_listed
from fmlbench.task.source import SourceFiles
from fmlbench.task.spec import TaskSpec

# Any other file may be data or an old result, so it is shown only where `context` names it.
_CODE = (".py", ".pyx", ".sh", ".r", ".jl", ".c", ".cc", ".cpp", ".cu", ".h", ".yaml", ".yml")
_MAX_BYTES = 2**20


def is_code(path: str) -> bool:
    """Tell by its name whether a file holds code or its configuration."""
    return path.lower().endswith(_CODE)


def context_paths(spec: TaskSpec, source: SourceFiles) -> tuple[str, ...]:
    """List the files of `context`, or without that key, the code that the description names."""
    if spec.context is None:
        words = re.findall(r"[\w./-]*\w", spec.description)
        named = dict.fromkeys(word.removeprefix("./") for word in words if is_code(word))
        return tuple(p for p in named if p in source.files and _is_text(source.files[p]))
    paths = []
    for pattern in spec.context:
        matches = [path for path in source.files if is_listed([pattern], path)]
        if not matches:
            raise InputError(
                f"`context` names {pattern}, no file of the source. "
                + suggest(pattern, source.files)
            )
        if not (texts := [path for path in matches if _is_text(source.files[path])]):
            raise InputError(
                f"`context` names {pattern}, which is not UTF-8 text of at most {_MAX_BYTES:,} "
                "bytes. Save it so, or take it out of `context`."
            )
        paths += texts
    return tuple(dict.fromkeys(paths))


def _is_text(file: Path) -> bool:
    if file.is_symlink() or file.stat().st_size > _MAX_BYTES:
        return False
    try:
        return "\0" not in file.read_bytes().decode()
    except UnicodeDecodeError:
        return False
