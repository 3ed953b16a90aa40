"""Which command lines can start warm: those that only run a Python script."""

import re
import shlex
from typing import NamedTuple

# Only words that mean the same with and without a shell.
_WORD = r"""(?:[\w@%+=:,./-]|'[^']*'|"[^"$`\\]*")+"""
_LINE = re.compile(
    rf"[ \t]*(?P<variables>(?:[A-Za-z_]\w*=(?:{_WORD})?[ \t]+)*)"
    rf"(?P<python>python3?)(?:[ \t]+-u)?(?P<argv>(?:[ \t]+{_WORD})+)\s*"
)
# These can make Python load code from the candidate's copy as it starts.
LOADS_CODE = re.compile(r"PATH|HOME|LD_\w*|PYTHON(PATH|HOME|USERBASE)")


class Script(NamedTuple):
    variables: dict[str, str]
    python: str
    argv: list[str]


def plain_script(line: str) -> Script | None:
    """Parse `NAME=value python script.py arguments`. Return None for any other line."""
    if not (found := _LINE.fullmatch(line)):
        return None
    variables = dict(word.split("=", 1) for word in shlex.split(found["variables"]))
    argv = shlex.split(found["argv"])
    if argv[0].startswith("-") or any(map(LOADS_CODE.fullmatch, variables)):
        return None
    return Script(variables, found["python"], argv)


def replacing_the_shell(line: str) -> str | None:
    """Put `exec` before the `python` of such a line. Return None for any other line."""
    if not (found := _LINE.fullmatch(line)):
        return None
    return f"{line[: found.start('python')]}exec {line[found.start('python') :]}"
