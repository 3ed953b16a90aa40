"""What an agent is told of a stage's output."""

import builtins
import re
from collections.abc import Callable

from fmlbench.adapters.results.values import as_shown

_HEAD_CHARACTERS = 4_000
_TAIL_CHARACTERS = 16_000
_FRAME = re.compile(r'^ *File "(.+)", line (\d{1,7})\b', re.MULTILINE)
_RAISED = re.compile(r"^(?:\w+\.)*(\w+)(?::|$)", re.MULTILINE)
_TRACEBACK = re.compile(
    r'(?:Traceback \(most recent call last\):\n)?^  File ".*\n(?: .*\n)*(?:[A-Za-z_].*)?',
    re.MULTILINE,
)
_RANK = re.compile(r"^\[rank\d+\]: ", re.MULTILINE)  # as PyTorch marks a worker's lines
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
    found = _TRACEBACK.findall(_RANK.sub("", as_shown(printed)))
    return "".join(f"{text}\n" for text in found[-3:])


def type_and_place(stderr: str, read: Callable[[str], str | None]) -> str:
    """Name an exception's type and place, for a stage that saw held-out inputs.

    The candidate wrote `stderr` and can forge a traceback, so only what the agent knows already is
    passed on: a line that exists in its repository, and a type that is built in or named there.
    """
    frames = list(_FRAME.finditer(stderr))
    if not frames:
        return ""
    place, code = "", ""
    for frame in reversed(frames[-100:]):
        path, line = frame[1].removeprefix("./"), int(frame[2])
        text = read(path)
        if text is not None and line <= text.count("\n") + 1:
            place, code = f" at {path}, line {line}", text
            break
    raised = _RAISED.search(stderr, frames[-1].end())
    known = raised and (raised[1] in _BUILT_IN_EXCEPTIONS or raised[1] in re.findall(r"\w+", code))
    return f"{raised[1] if raised and known else 'An exception'}{place}"
