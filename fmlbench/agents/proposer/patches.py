"""Applies a reply's changes, all or none, and leaves every other byte as it was."""

import difflib
import re
from collections.abc import Collection, Mapping
from statistics import mode

from fmlbench.agents.proposer.replies import (
    BadEdit,
    Replacement,
    WholeFile,
    read_changes,
)
from fmlbench.diffs import edits_between
from fmlbench.errors import suggest
from fmlbench.llm.completion import CUT_OFF

NO_EDIT = "the reply holds no edit"

_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_UNIFIED_DIFF = re.compile(r"@@( -\d|$| .*@@)|diff --git |--- \S.*\n\+\+\+ ", re.M)
_IMPORT = re.compile(r"import \w|from [\w.]+ import ")
_FEWEST_LINES_TO_EXCERPT = 20
# A comment that stands for code which the model did not write out.
_ELISION = re.compile(
    r"\s*((#|//)\s*[(\[]?(\.\.\.|…)|(\.\.\.|…)\s*(#|\(|\w)|(#|//)\W*(the )?"
    r"((rest|remainder) of (the |this |your )?(\w+ )?(code|file|class|methods?|function|module)"
    r"|(existing|remaining|other|previous) \w+ (\w+ )?(here|unchanged|as before|the same)))",
    re.I,
)


def apply_reply(
    reply: str, files: Mapping[str, str], unseen: Collection[str] = ()
) -> dict[str, str]:
    """Turn a model's reply into an edit that `Lab.step` takes.

    The reply may give whole files, each as a path above a code fence, and SEARCH blocks. Line ends
    and a byte-order mark stay as they were.

    Args:
        reply: The model's text, such as `Lab.ask` returns.
        files: The code to edit, by path, such as a step's `files`. It is not changed.
        unseen: The files that the model was not shown in full, and so may not rewrite whole.

    Returns:
        The new text of each file that the reply changes or adds.

    Raises:
        BadEdit: If the reply changes nothing, or any part of it cannot be applied.

    Example:
        ```python
        lines = ["model.py", "<<<<<<< SEARCH", "K = 3", "=======", "K = 5", ">>>>>>> REPLACE"]
        apply_reply("\\n".join(lines), {"model.py": "K = 3"})
        # {'model.py': 'K = 5'}
        ```
    """
    problem = getattr(reply, "problem", None)
    if problem == CUT_OFF:
        raise BadEdit(f"{problem}; write less, with SEARCH blocks")
    if problem:
        raise BadEdit(problem)
    changes = read_changes(reply, files)
    if not changes:
        raise BadEdit(NO_EDIT)
    result, touched = dict(files), set()
    for change in changes:
        if isinstance(change, Replacement):
            path, text = _replaced(change, result)
        elif change.path in touched:
            raise BadEdit(f"{change.path} is given more than once")
        elif change.path in unseen:
            raise BadEdit(f"{change.path} was not shown in full, so it takes only SEARCH blocks")
        else:
            path, text = change.path, _rewritten(change, result.get(change.path, ""))
        result[path] = text
        touched.add(path)
    changed = edits_between(files, result)
    if not changed:
        raise BadEdit("the edit changes nothing")
    return {path: text for path, text in result.items() if path in changed}


def plain_lines(text: str) -> list[str]:
    """Split a text into lines as a model sees them: with no byte-order mark and no line ends."""
    return [_without_end(line) for line in _LINE.findall(text.removeprefix(_BOM))]


def _without_end(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def _rewritten(change: WholeFile, old: str) -> str:
    """Return a file's new text, unless the block looks like a diff or like a part of the file."""
    path, old_lines = change.path, plain_lines(old)
    lines = [line.removeprefix(_BOM) for line in change.lines[:1]] + change.lines[1:]
    if any(line.rstrip() == change.fence for line in old_lines):
        raise BadEdit(f"{path} holds a code fence itself; put it in a longer fence")
    if _UNIFIED_DIFF.match("\n".join(lines[:3])) and not path.endswith((".diff", ".patch")):
        raise BadEdit(f"the code block of {path} is a diff; send the file, or SEARCH blocks")
    if old:
        _refuse_elisions(path, old_lines, lines)
        _refuse_an_excerpt(path, old_lines, lines)
    return _spliced(old, 0, old_lines, lines)


def _refuse_an_excerpt(path: str, old: list[str], new: list[str]) -> None:
    """Refuse a block that is far shorter than its file and has no import.

    Models often send only the function that they changed.
    """
    had, has = (sum(1 for line in lines if line.strip()) for lines in (old, new))
    if had >= _FEWEST_LINES_TO_EXCERPT and has < had / 2 and not any(map(_IMPORT.match, new)):
        raise BadEdit(
            f"the code block of {path} would replace all its {had} lines with {has}; "
            "send the whole file, or SEARCH blocks"
        )


def _refuse_elisions(path: str, old: list[str], new: list[str]) -> None:
    """Refuse a new comment that stands for code which the model did not write out."""
    before = set(old)
    for line in new:
        if line not in before and _ELISION.match(line[:200]):
            raise BadEdit(f"{path} has {line.strip()[:80]!r} in place of code; leave nothing out")


def _replaced(change: Replacement, files: Mapping[str, str]) -> tuple[str, str]:
    """Apply a SEARCH block at its one match, and return that file's path and new text."""
    where = " or ".join(change.paths[:3])
    if len(change.paths) > 3:
        where += " or another file"
    if not any(map(str.strip, change.search)):
        if len(change.paths) != 1 or files.get(where, "").strip():
            raise BadEdit(f"a SEARCH block for {where} is empty")
        return where, "".join(line + "\n" for line in change.replace)
    if not all(path in files for path in change.paths):
        raise BadEdit(f"{where} is not an editable file. {suggest(where, files)}")
    _refuse_elisions(where, change.search, change.replace)
    lines = {path: plain_lines(files[path]) for path in change.paths}
    matches = _whole_lines(change, lines) or _parts_of_a_line(change, lines)
    if len(matches) != 1:
        first = next(filter(str.strip, change.search)).strip()[:80]
        hint = "add lines to tell them apart" if matches else "copy whole lines exactly"
        raise BadEdit(
            f"the SEARCH block that starts with {first!r} has {len(matches)} matches in {where}; "
            + hint
        )
    path, start, new = matches[0]
    return path, _spliced(files[path], start, change.search, new)


Match = tuple[str, int, list[str]]  # a path, the first line, and the lines to put there


def _whole_lines(change: Replacement, files: Mapping[str, list[str]]) -> list[Match]:
    """Find the places where the block matches whole lines, trailing spaces aside."""
    wanted = [line.rstrip() for line in change.search]
    stripped = {path: [line.rstrip() for line in lines] for path, lines in files.items()}
    return [
        (path, at, change.replace)
        for path, lines in stripped.items()
        for at, line in enumerate(lines)
        if line == wanted[0] and lines[at : at + len(wanted)] == wanted
    ]


def _parts_of_a_line(change: Replacement, files: Mapping[str, list[str]]) -> list[Match]:
    """Find the places where a block of one line matches a part of a line.

    With more lines on either side, the indentation meant would be a guess.
    """
    if len(change.search) != 1 or len(change.replace) != 1:
        return []
    old, new = change.search[0], change.replace[0]
    if old != old.lstrip() or new != new.lstrip():
        return []
    # Never part of a name or a number: `lr = 0.1` is not in `lr = 0.15`.
    part = re.compile(rf"(?<![\w.])(?={re.escape(old)}(?![\w.]))")
    return [
        (path, at, [line[: found.start()] + new + line[found.start() + len(old) :]])
        for path, lines in files.items()
        for at, line in enumerate(lines)
        for found in part.finditer(line)
    ]


def _spliced(text: str, start: int, quoted: list[str], new: list[str]) -> str:
    """Put `new` in place of the quoted lines. Those that it repeats keep the file's own bytes."""
    body = text.removeprefix(_BOM)
    usual = mode(re.findall(r"\r\n?|\n", body) or ["\n"])
    unended = bool(body) and not body.endswith(("\n", "\r"))
    old = _LINE.findall(body + usual if unended else body)
    ended = [line + usual for line in new]
    same = difflib.SequenceMatcher(None, quoted, new)
    for was, now, size in same.get_matching_blocks():
        ended[now : now + size] = old[start + was : start + was + size]
    joined = "".join([*old[:start], *ended, *old[start + len(quoted) :]])
    if unended:
        joined = _without_end(joined)
    return _BOM + joined if text.startswith(_BOM) else joined
