"""Prints a step's code as a patch on the task's source. The connection holds that run alone."""

import sys
from collections.abc import Iterator

from fmlbench.cli.display.show import find_run_record, find_step, selection_message
from fmlbench.diffs import edits_between, unified_diff
from fmlbench.errors import InputError
from fmlbench.store.history import step_code
from fmlbench.store.selection import selections
from fmlbench.store.sql import Connection, Record
from fmlbench.terminal import note, printable

_EMPTY_BLOB, _NO_BLOB = "e69de29", "0000000"


def show_patch(db: Connection, number: int | None) -> None:
    """Print the patch from the baseline to this step, or with None to the selected step."""
    step = applied_step(db, number)
    number = step.step
    code = {each.step: each for each in step_code(db, [step.run_id])}
    if not all(each in code and code[each].code_hash for each in (0, number)):
        raise InputError(f"The log lacks the code of step {number} or of the baseline.")
    before, after = code[0].files, code[number].files
    patch = "".join(
        part
        for path, new in edits_between(before, after).items()
        for part in _file_patch(path, before.get(path), new)
    )
    if not patch:
        note(f"Step {number} has the baseline's code, so the patch is empty.")
    sys.stdout.flush()
    sys.stdout.buffer.write((printable(patch) if sys.stdout.isatty() else patch).encode())


def applied_step(db: Connection, number: int | None) -> Record:
    """Find this step, or with None the selected one, and refuse one that has no code of its own."""
    step = _selected_step(db) if number is None else find_step(db, number)
    if step.status == "rejected":
        raise InputError(f"Step {step.step} was rejected, so its edit was never applied.")
    return step


def _selected_step(db: Connection) -> Record:
    """Find the selected step, and tell the user which it is."""
    run = find_run_record(db)
    number = selections(db)[run.run_id].selected
    if number is None:
        raise InputError("This run has no valid step. Choose one with --step.")
    step = find_step(db, number)
    note(selection_message(run, step))
    return step


def _file_patch(path: str, old: str | None, new: str | None) -> Iterator[str]:
    """Yield one file's patch. Without git's headers, no empty file could be added or deleted."""
    a, b = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield f"diff --git {a} {b}\n"
    if old is None:
        yield "new file mode 100644\n"
        if not new:
            yield f"index {_NO_BLOB}..{_EMPTY_BLOB}\n"
    if new is None:
        yield "deleted file mode 100644\n"
        if not old:
            yield f"index {_EMPTY_BLOB}..{_NO_BLOB}\n"
    if old or new:
        yield f"--- {'/dev/null' if old is None else a}\n+++ {'/dev/null' if new is None else b}\n"
        yield unified_diff("", old, new).split("\n", 2)[2]


def _quoted(path: str) -> str:
    """Quote a path as git does, if it holds a space or a character that needs an escape."""
    escaped = path.translate({ord('"'): '\\"', ord("\\"): "\\\\", 9: "\\t", 10: "\\n"})
    return f'"{escaped}"' if escaped != path or " " in path else path
