"""A task's version: a hash of all that decides its scores."""

from fmlbench.digests import digest
from fmlbench.task.environment import requirement_lines
from fmlbench.task.loading import TASK_FILE, Task
from fmlbench.task.source import SourceFiles, fingerprint, walk


def version_parts(task: Task, source: SourceFiles) -> dict[str, str]:
    """The digest of each part, so that a change can be named.

    A scorer may read any file in the task's folder, so all count but notes and hidden files.
    """
    in_source = set(source.files.values())
    parts = {
        name: fingerprint(path.resolve() if path.is_file() else path)
        for name, path in walk(task.folder)
        if name.startswith("private/")
        or not (path in in_source or name.startswith(".") or name.endswith(".md"))
    }
    # Parsed and without defaults, so that neither a comment nor a key added by a later release
    # changes the version. It holds the data's checksums.
    parts[TASK_FILE] = digest(task.spec.model_dump(mode="json", exclude_defaults=True))
    parts["(source)"] = source.digest
    parts["(requirements)"] = digest(requirement_lines(task))
    return parts


def version_of(parts: dict[str, str]) -> str:
    return digest(parts)[:16]
