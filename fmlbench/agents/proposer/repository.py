"""Chooses which files of the repository a prompt shows, names, or hands over on request."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from fmlbench.errors import suggest
from fmlbench.lab.lab import Lab
from fmlbench.lab.types import Step
from fmlbench.task.context import is_code

_MOST_REQUESTED = 8
_MOST_LISTED = 100


@dataclass(frozen=True)
class Shown:
    """The files for one prompt. Each mapping has the most wanted first."""

    protected: dict[str, str] = field(default_factory=dict)  # the same in every prompt of a run
    named: tuple[str, ...] = ()  # likewise; these are only listed
    baseline_size: int = 0  # of `code` for the baseline
    main_size: int = 0  # of the baseline's first suggested file
    code: dict[str, str] = field(default_factory=dict)
    changed: frozenset[str] = frozenset()  # those of `code` that differ from the baseline's
    requested: dict[str, str] = field(default_factory=dict)


class Repository:
    """A task's files, as its prompts present them."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        task, editable = lab.task, lab.baseline.files
        self.protected = frozenset(lab.paths()).difference(editable)
        self.context = {path: lab.read(path) for path in task.context if path not in editable}
        self._always = [*task.suggested, *(path for path in task.context if path in editable)]
        others = sorted(path for path in self.protected if is_code(path))
        top_level = {"".join(path.partition("/")[:2]): None for path in others}
        shown = {*self._always, *self.context}
        self._named = tuple(path for path in [*editable, *top_level] if path not in shown)

    def shown_for(self, step: Step | None, requests: Iterable[str] = ()) -> Shown:
        """Return the files for a prompt about this step's code, or about none."""
        baseline = self._lab.baseline
        files = step.files if step else {}
        changed = [path for path in files if files[path] != baseline.files.get(path)]
        wanted = [*self._lab.task.suggested, *changed, *self._always]
        code = {path: files[path] for path in wanted if path in files}
        asked = [path for path in dict.fromkeys(requests) if path not in code]
        return Shown(
            self.context,
            self._named,
            sum(len(baseline.files[path]) for path in set(self._always)),
            len(baseline.files[self._always[0]]),
            code,
            frozenset(changed),
            dict(self._answer(path, step or baseline) for path in asked[-_MOST_REQUESTED:]),
        )

    def _answer(self, request: str, step: Step) -> tuple[str, str]:
        """Return the path and text of a requested file, a folder's listing, or why there is none.

        Of the protected files only code is handed over, since the rest may be held-out data.
        """
        readable = {*step.files, *self.context, *filter(is_code, self.protected)}
        name = request.removeprefix("./")
        fitting = [path for path in readable if path.endswith(f"/{name}")]
        if name not in readable and len(fitting) == 1:
            name = fitting[0]
        if name in readable:
            return name, step.files[name] if name in step.files else self._lab.read(name)
        folder = f"{name.rstrip('/')}/"
        below = (path.removeprefix(folder) for path in readable if path.startswith(folder))
        if entries := sorted({"".join(path.partition("/")[:2]) for path in below}):
            return folder, "\n".join(entries[:_MOST_LISTED])
        return (
            f"{name} (not available)",
            f"No file of code has this path. {suggest(name, readable)}",
        )
