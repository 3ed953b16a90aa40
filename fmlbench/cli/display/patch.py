"""A step's code as a patch on the task's source. The connection holds that run alone."""

import sys
from collections.abc import Iterator

from fmlbench.cli.display.show import find_step
from fmlbench.diffs import unified_diff
from fmlbench.errors import InputError
from fmlbench.store.history import step_code
from fmlbench.store.views import Connection
from fmlbench.terminal import note, printable

_EMPTY_BLOB, _NO_BLOB = "e69de29", "0000000"
_BEST_STEP = """
SELECT step FROM steps JOIN runs USING (run_id) WHERE val_score IS NOT NULL
ORDER BY goal_sign(goal) * val_score DESC, step LIMIT 1
"""


def show_patch(db: Connection, number: int | None) -> None:
    if number is None:
        if not (best := db.execute(_BEST_STEP).fetchall()):
            raise InputError("This run has no valid step. Choose one with --step.")
        number = int(best[0][0])
        note(f"Step {number}, the best on validation.")
    step = find_step(db, number)
    if step.status == "rejected":
        raise InputError(f"Step {number} was rejected, so its edit was never applied.")
    code = {each.step: each for each in step_code(db, [step.run_id])}
    if not all(each in code and code[each].code_hash for each in (0, number)):
        raise InputError(f"The log lacks the code of step {number} or of the baseline.")
    before, after = code[0].files, code[number].files
    patch = "".join(
        part
        for path in sorted(before.keys() | after.keys())
        if before.get(path) != after.get(path)
        for part in _file_patch(path, before.get(path), after.get(path))
    )
    if not patch:
        note(f"Step {number} has the baseline's code, so the patch is empty.")
    sys.stdout.flush()
    sys.stdout.buffer.write((printable(patch) if sys.stdout.isatty() else patch).encode())


def _file_patch(path: str, old: str | None, new: str | None) -> Iterator[str]:
    """With git's headers, without which an empty file cannot be added or deleted."""
    a, b = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield f"diff --git {a} {b}\n"
    if old is None:
        yield "new file mode 100644\n" + f"index {_NO_BLOB}..{_EMPTY_BLOB}\n" * (not new)
    if new is None:
        yield "deleted file mode 100644\n" + f"index {_EMPTY_BLOB}..{_NO_BLOB}\n" * (not old)
    if old or new:
        yield f"--- {'/dev/null' if old is None else a}\n+++ {'/dev/null' if new is None else b}\n"
        yield unified_diff("", old, new).split("\n", 2)[2]


def _quoted(path: str) -> str:
    escaped = path.translate({ord('"'): '\\"', ord("\\"): "\\\\", 9: "\\t", 10: "\\n"})
    return f'"{escaped}"' if escaped != path or " " in path else path
