"""The shell that runs a command's line: bash, in which a failure inside a pipeline counts."""

import re
import shutil

from fmlbench.execution.warm.script import replacing_the_shell

_SH = "/bin/sh"
_TOKEN = re.compile(
    # First what may hold an operator's characters as mere text. A here-document takes the rest.
    r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|\[\[ .*? \]\]|\(\(.*?\)\)|(?<!\S)#[^\n]*|<<<|<<[^\n]*\n.*"""
    r"|\$\{(?:[^{}]|\{[^{}]*\})*\}|(?P<and_or>&&|\|\|)|(?P<pipe>\|)",
    re.DOTALL,
)
_EXCUSE = "_unless_sigpipe"
# `pipefail` alone would fail `yes | python train.py`, whose writer dies once its reader is done.
# The function gets a 1 or a 0 for each pipe before it, the last first: whether the reader takes all
# its input. If such a reader ended well, the signal came from elsewhere, and counts. A lone status
# is that of a subshell, of a plain command, or of an earlier call that has found a death.
_PIPEFAIL = (  # on one line, so that bash's messages count the task's own lines
    f'set -o pipefail; {_EXCUSE}() {{ local last=$? all=("${{PIPESTATUS[@]}}") n reader; '
    "[ $last = 141 ] || return $last; "
    'if [ ${#all[@]} = 1 ]; then [ "${1-}${_died-}" = 0 ] && return; _died=1; return 141; fi; '
    "for ((n = ${#all[@]} - 1; n >= 0; n--)); do case ${all[n]} in 0) ;; "
    "141) case ${reader-last} in last | 1:0) _died=1; return 141;; esac;; "
    "*) return ${all[n]};; esac; reader=${1-0}:${all[n]}; shift || :; done; }; "
)
_READER = re.compile(r"\|&?\s*((?:tee|cat|tail|sort|wc|grep(?![^|;\n]* --?\w*[qml]))\b)?")
_PLAIN_SUBSTITUTION = re.compile(r"\$\([^|()]*\)")
_NESTED = re.compile(r"[)}`]|[;\n]\s*(?:done|fi|esac)\b")


def find_bash() -> str | None:
    """Return the system's bash. One elsewhere on the PATH might be hidden in a sandbox."""
    return shutil.which("bash", path="/bin:/usr/bin")


def shell_command(first: str, line: str, bash: str | None) -> list[str]:
    """Return the arguments that run the plain command `first`, and then a task's `line`."""
    # A script then has its shell's process id, as Landlock's rule for a GPU may require.
    if script := replacing_the_shell(line):
        return [_SH, "-c", f"{first}; {script}"]
    if bash:
        # Task files of 0.1.0 ran under Debian's sh, whose `echo` expands backslashes, and which
        # leaves braces alone.
        return [bash, "-O", "xpg_echo", "+B", "-c", f"{first}; {_with_pipefail(line)}"]
    return [_SH, "-c", f"{first}; {line}"]


def _with_pipefail(line: str) -> str:
    """Make each pipeline fail if any of its commands does, other than by losing its reader."""
    # A pipeline may also begin on the first line of a here-document.
    tokens = _TOKEN.finditer(line.replace("<<", "<"))
    if not any(token["pipe"] for token in tokens):
        return line
    excused, start = "", 0
    for token in _TOKEN.finditer(line):
        if token["and_or"]:
            part = line[start : token.start()]
            excused += f"{part}|| {_excuse(part)} {token[0]}"
            start = token.end()
    return f"{_PIPEFAIL}{excused}{line[start:]}\n{_excuse(line[start:])}"


def _excuse(part: str) -> str:
    """Return the call that judges the last pipeline in this part of a line."""

    def code_in(token: re.Match[str]) -> str:
        is_code = token["pipe"] or token[0].startswith("<<") or "$(" in token[0]
        return token[0].partition("\n")[0] if is_code else "_"

    readers = _READER.findall(code := _TOKEN.sub(code_in, part))
    # The status of a group does not say which of its commands died.
    if _NESTED.search(_PLAIN_SUBSTITUTION.sub("_", code)):
        readers = [""] * len(readers)
    return " ".join([_EXCUSE, *("1" if each else "0" for each in reversed(readers))])
