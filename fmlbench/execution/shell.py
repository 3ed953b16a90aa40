"""The shell that runs a command's line: bash, in which a failure inside a pipeline counts."""

import re
import shutil

from fmlbench.execution.warm.script import replacing_the_shell

_SH = "/bin/sh"
_TOKEN = re.compile(
    # First what may hold an operator's characters as mere text. A here-document takes the rest.
    r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|\[\[ .*? \]\]|\(\(.*?\)\)|(?<!\S)#[^\n]*|<<<|<<[^\n]*\n.*"""
    r"|(?P<and_or>&&|\|\|)|(?P<pipe>\|)",
    re.DOTALL,
)
_EXCUSE = "_unless_sigpipe"
# `pipefail` alone would fail `yes | python train.py`, whose writer dies once its reader is done.
_PIPEFAIL = (  # on one line, so that bash's messages count the task's own lines
    f'set -o pipefail; {_EXCUSE}() {{ local last=$? all="${{PIPESTATUS[*]}}" each; '
    "[ $last = 141 ] || return $last; "
    "for each in $all; do [ $each = 0 ] || [ $each = 141 ] || return $each; done; }; "
)


def find_bash() -> str | None:
    """Return the system's bash. One elsewhere on the PATH might be hidden in a sandbox."""
    return shutil.which("bash", path="/bin:/usr/bin")


def shell_command(first: str, line: str, bash: str | None) -> list[str]:
    """Return the arguments that run the plain command `first`, and then a task's `line`."""
    # A script then has its shell's process id, as Landlock's rule for a GPU may require.
    if script := replacing_the_shell(line):
        return [_SH, "-c", f"{first}; {script}"]
    if bash:
        # Task files of 0.1.0 ran under Debian's sh, whose `echo` expands backslashes.
        return [bash, "-O", "xpg_echo", "-c", f"{first}; {_with_pipefail(line)}"]
    return [_SH, "-c", f"{first}; {line}"]


def _with_pipefail(line: str) -> str:
    """Make each pipeline fail if any of its commands does, other than by SIGPIPE."""
    # A pipeline may also begin on the first line of a here-document.
    tokens = _TOKEN.finditer(line.replace("<<", "<"))
    if not any(token["pipe"] for token in tokens):
        return line
    excused = _TOKEN.sub(lambda t: f"|| {_EXCUSE} {t[0]}" if t["and_or"] else t[0], line)
    return f"{_PIPEFAIL}{excused}\n{_EXCUSE}"
