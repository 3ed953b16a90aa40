"""What an agent is told of a stage's output."""

import builtins
import re
from collections.abc import Callable

_HEAD_CHARACTERS = 4_000
_TAIL_CHARACTERS = 16_000
_FRAME = re.compile(r'^ *File "(.+)", line (\d{1,7})\b', re.MULTILINE)
_RAISED = re.compile(r"^(?:\w+\.)*(\w+)(?::|$)", re.MULTILINE)
_BUILT_IN_EXCEPTIONS = {
    name
    for name, value in vars(builtins).items()
    if isinstance(value, type) and issubclass(value, BaseException)
}


def shortened(text: str) -> str:
    left_out = len(text) - _HEAD_CHARACTERS - _TAIL_CHARACTERS
    if left_out <= 0:
        return text
    return f"{text[:_HEAD_CHARACTERS]}\n[... shortened ...]\n{text[-_TAIL_CHARACTERS:]}"


def type_and_place(stderr: str, read: Callable[[str], str | None]) -> str:
    """An exception's type and place, for a stage that saw held-out inputs.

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
