"""What an agent is told of a stage's output."""

import builtins
import re
from collections import defaultdict
from collections.abc import Callable, Collection

from fmlbench.adapters.results.values import as_shown
from fmlbench.task.context import is_code

_HEAD_CHARACTERS = 4_000
_TAIL_CHARACTERS = 16_000
_QUOTED_CHARACTERS = 160
_FRAME = re.compile(r'^ *File "(.+)", line (\d{1,7})\b', re.MULTILINE)
_RAISED = re.compile(r"^(?:\w+\.)*(\w+)(?::|$)", re.MULTILINE)
_TRACEBACK = re.compile(
    r'(?:Traceback \(most recent call last\):\n)?^  File ".*\n(?: .*\n)*(?:[A-Za-z_].*)?',
    re.MULTILINE,
)
# As PyTorch and its launcher mark a worker's lines.
_WORKER = re.compile(r"(?:\[default\d+\]:)?\[rank\d+\]: ?|\[default\d+\]:")
# These say only that another process failed, whose own traceback came before.
_OF_A_LAUNCHER = {"ChildFailedError", "CalledProcessError", "ProcessExitedException"}
_BUILT_IN_EXCEPTIONS = {
    name
    for name, value in vars(builtins).items()
    if isinstance(value, type) and issubclass(value, BaseException)
}


def shortened(text: str) -> str:
    """Cut the middle out of a long text."""
    left_out = len(text) - _HEAD_CHARACTERS - _TAIL_CHARACTERS
    if left_out <= 0:
        return text
    return f"{text[:_HEAD_CHARACTERS]}\n[... shortened ...]\n{text[-_TAIL_CHARACTERS:]}"


def tracebacks(printed: str) -> str:
    """Pick out the last few tracebacks and nothing else, since the rest may hold a test score."""
    found, own = _tracebacks_in(printed)[-3:], own_traceback(printed)
    if own and own not in found:
        found[0] = own
    return "".join(f"{text}\n" for text in found)


def own_traceback(printed: str) -> str:
    """Return the traceback of the candidate's own error, or "" if there is no traceback.

    That is the last one that passes through the repository, whose paths are relative by now, and
    that is not a launcher's report of a failed worker.
    """

    def rank(traceback: str) -> tuple[bool, bool]:
        paths = [frame[1] for frame in _FRAME.finditer(traceback)]
        in_repository = not all(path.startswith(("/", "<")) for path in paths)
        return _raised_in(traceback) not in _OF_A_LAUNCHER, in_repository

    return max(reversed(_tracebacks_in(printed)), key=rank, default="")


def type_and_place(
    stderr: str, read: Callable[[str], str | None], editable: Collection[str]
) -> str:
    """Name an exception's type and place, for a stage that saw held-out inputs.

    The candidate wrote `stderr` and can forge a traceback, so only what the agent knows already is
    passed on: one line of its repository, and a type that is built in or named there. The line is
    the deepest in an editable file, if there is one, and is quoted from the file itself.
    """
    if not (traceback := own_traceback(stderr)):
        return ""
    frames = [(path.removeprefix("./"), int(line)) for path, line in _FRAME.findall(traceback)]
    place, code = "", ""
    deepest_first = frames[::-1][:100]
    for path, line in sorted(deepest_first, key=lambda frame: frame[0] not in editable):
        text = read(path)
        if text is not None and 1 <= line <= len(lines := re.split(r"\r\n?|\n", text)):
            place, code = f" at {path}, line {line}", text
            if is_code(path) and (quoted := lines[line - 1].strip()):
                place += f": `{quoted[:_QUOTED_CHARACTERS]}`"
            break
    raised = _raised_in(traceback)
    known = raised in _BUILT_IN_EXCEPTIONS or raised in re.findall(r"\w+", code)
    return f"{raised if known else 'An exception'}{place}"


def _tracebacks_in(printed: str) -> list[str]:
    """List the tracebacks. Workers' lines are untangled, and the first to fail comes last."""
    lines: defaultdict[str, list[str]] = defaultdict(list)
    failed = {"": True}
    for line in as_shown(printed).split("\n"):
        worker = marked[0] if (marked := _WORKER.match(line)) else ""
        lines[worker.strip()].append(line.removeprefix(worker) + "\n")
        if _FRAME.match(line.removeprefix(worker)):
            failed[worker.strip()] = True
    _, *workers = failed
    texts = ("".join(lines[worker]) for worker in ["", *reversed(workers)])
    return [found for text in texts for found in _TRACEBACK.findall(text)]


def _raised_in(traceback: str) -> str | None:
    raised = _RAISED.search(traceback.rpartition("\n")[2])
    return raised[1] if raised else None
