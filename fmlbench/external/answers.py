"""What `evaluate` does and prints."""

import base64
from collections.abc import Iterable

from fmlbench.execution.snapshot import Snapshot
from fmlbench.external.server import EvaluateRequest, EvaluateResponse
from fmlbench.external.working_copy import Contents, WorkingCopy, steps_that_ran, take_step
from fmlbench.lab.lab import Lab
from fmlbench.lab.types import Step

SPENT = "The budget is spent, and nothing more will be scored. Stop now.\n"
_NOT_VALID, _REFUSED = 1, 2
_MOST_NAMES = 5


def answer(lab: Lab, copy: WorkingCopy, request: EvaluateRequest) -> EvaluateResponse:
    """Take the copy as a step, or restore an earlier step, and say what came of it."""
    known = {step.number: step for step in (lab.baseline, *lab.steps)}
    for number in (request.parent, request.restore):
        if number is not None and number not in known:
            return EvaluateResponse(
                text=f"The steps so far are 0 to {max(known)}.\n", status=_REFUSED
            )
    contents = copy.read()
    if request.restore is not None:
        return _restore(copy.task.snapshot, contents, known[request.restore])
    # The same code on the same seed would tell nothing new.
    if step := next((step for step in steps_that_ran(lab) if contents.same_as(step)), None):
        lines = [f"This is the code of step {step.number}, so no step was spent."]
    elif not lab.steps_left:
        return EvaluateResponse(text=SPENT, status=_REFUSED)
    else:
        parent = None if request.parent is None else known[request.parent]
        step, lines = take_step(lab, contents, request.idea, parent), []
    lines = [step.output.rstrip("\n"), *lines, *_result(lab, step), *_notes(contents)]
    if not request.brief:
        lines.append(f"Best so far: step {lab.best.number}, with {lab.best.score}.")
    lines.append(f"Steps left: {lab.steps_left}." if lab.steps_left else SPENT.strip())
    return EvaluateResponse(
        text="".join(f"{line}\n" for line in lines if line),
        status=0 if step.valid else _NOT_VALID,
        files=_originals(copy.task.snapshot, contents.tampered),
    )


def _result(lab: Lab, step: Step) -> list[str]:
    origin = f", from step {step.parent.number}" if step.parent else ""
    scores = {name: value for name, value in step.metrics.items() if name != lab.task.metric}
    if step.score is not None:
        scores[lab.task.metric] = step.score
    return [f"Step {step.number}{origin}: {step.status}", *(f"{k}: {v}" for k, v in scores.items())]


def _notes(contents: Contents) -> list[str]:
    noted = {
        "Left out, being no editable text": sorted(contents.left_out),
        "Put back as they were, being protected": sorted(contents.tampered),
    }
    return [
        f"{note}: {', '.join(paths[:_MOST_NAMES])}{', ...' if paths[_MOST_NAMES:] else ''}"
        for note, paths in noted.items()
        if paths
    ]


def _restore(snapshot: Snapshot, contents: Contents, step: Step) -> EvaluateResponse:
    """List the files that `evaluate` must write for the copy to hold this step's code."""
    files = [(path, "absent", "") for path in contents.files if path not in step.files]
    files += [
        (path, "executable" if snapshot.is_executable(path) else "plain", _encoded(text.encode()))
        for path, text in step.files.items()
        if contents.files.get(path) != text
    ]
    text = f"The repository holds the code of step {step.number} again.\n"
    return EvaluateResponse(text=text, files=files + _originals(snapshot, contents.tampered))


def _originals(snapshot: Snapshot, paths: Iterable[str]) -> list[tuple[str, str, str]]:
    def kind(path: str) -> str:
        if snapshot.is_link(path):
            return "link"
        return "executable" if snapshot.is_executable(path) else "plain"

    return [(path, kind(path), _encoded(snapshot.read(path))) for path in paths]


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
