"""Applies a reply's changes, all or none, and leaves every other byte as it was."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from statistics import mode

from fmlbench.agents.proposer import omissions
from fmlbench.agents.proposer.forms import BadEdit, Replacement, WholeFile
from fmlbench.agents.proposer.matching import find_matches
from fmlbench.agents.proposer.replies import read_changes
from fmlbench.diffs import BoundedMatcher, edits_between
from fmlbench.errors import suggest
from fmlbench.llm.completion import CUT_OFF

NO_EDIT = "the reply holds no edit"

_MARKED = re.compile(r"[-+] *[\w#]| *\d+[:|\t] ?(import|from|def|class) |```\w")
_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")


def apply_reply(
    reply: str,
    files: Mapping[str, str],
    unseen: Collection[str] = (),
    protected: Collection[str] = (),
    callers: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Turn a model's reply into an edit that `Lab.step` takes.

    The reply may give whole files in code fences, SEARCH blocks, unified diffs and patches that
    open with `*** Begin Patch`. Line ends and a byte-order mark stay as they were.

    Args:
        reply: The model's text, such as `Lab.ask` returns.
        files: The code to edit, by path, such as a step's `files`. It is not changed.
        unseen: The files that the model was not shown in full, and so may not rewrite whole.
        protected: The repository's other paths, so that none is taken for short for one of `files`.
        callers: Protected code, by path. A rewritten file may not lose a name that this code uses.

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
    changes = read_changes(reply, files, protected)
    if not changes:
        raise BadEdit(NO_EDIT)
    result, touched = dict(files), set()
    replaced: list[Replacement] = []
    for change in changes:
        if isinstance(change, Replacement):
            path, text = _replaced(change, result)
            if (placed := replace(change, paths=(path,))) in replaced:
                raise BadEdit(f"the same change to {path} is given more than once")
            replaced.append(placed)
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
    rewritten = {change.path for change in changes if isinstance(change, WholeFile)}
    for path in filter(files.__contains__, changed):
        omissions.refuse_placeholders(path, plain_lines(files[path]), plain_lines(result[path]))
        if path in rewritten:
            omissions.refuse_lost_names(path, files[path], {**(callers or {}), **result})
    return {path: text for path, text in result.items() if path in changed}


def plain_lines(text: str) -> list[str]:
    """Split a text into lines as a model sees them: with no byte-order mark and no line ends."""
    body = text.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")
    return body.removesuffix("\n").split("\n") if body else []


def _without_end(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def _rewritten(change: WholeFile, old: str) -> str:
    """Return a file's new text, unless the block looks like a part of the file."""
    old_lines = plain_lines(old)
    lines = [line.removeprefix(_BOM) for line in change.lines[:1]] + change.lines[1:]
    if change.fence and any(line.rstrip() == change.fence for line in old_lines):
        raise BadEdit(f"{change.path} holds a code fence itself; put it in a longer fence")
    if old:
        omissions.refuse_an_excerpt(replace(change, lines=lines), old_lines)
    _refuse_marks(change.path, old_lines, lines)
    return _spliced(old, 0, old_lines, lines)


def _replaced(change: Replacement, files: Mapping[str, str]) -> tuple[str, str]:
    """Apply a SEARCH block or a hunk at its one match, and return that file's path and new text."""
    where = " or ".join(change.paths[:3])
    if len(change.paths) > 3:
        where += " or another file"
    if not any(map(str.strip, change.search)):
        if len(change.paths) != 1 or files.get(where, "").strip():
            raise BadEdit(f"the text to find in {where} is empty; quote the lines around the place")
        return where, "".join(line + "\n" for line in change.replace)
    if not all(path in files for path in change.paths):
        raise BadEdit(f"{where} is not an editable file. {suggest(where, files)}")
    matches = find_matches(change, {path: plain_lines(files[path]) for path in change.paths})
    if len(matches) != 1:
        first = next(filter(str.strip, change.search)).strip()[:80]
        hint = "add lines to tell them apart" if matches else "copy whole lines exactly"
        raise BadEdit(
            f"the text to find that starts with {first!r} has {len(matches)} matches in {where}; "
            + hint
        )
    path, start, quoted, new = matches[0]
    text = _spliced(files[path], start, quoted, new)
    was_shifted = new[1:] and new != change.replace
    if (
        was_shifted
        and path.endswith(".py")
        and _misindented(text)
        and not _misindented(files[path])
    ):
        raise BadEdit(f"the new lines for {path} are not indented as the file is; copy its margin")
    if new[1:] and new[0].startswith("```") and new[-1] == "```":
        _refuse_marks(path, plain_lines(files[path]), plain_lines(text))
    return path, text


def _misindented(code: str) -> bool:
    return isinstance(omissions.parsed(code), IndentationError)


def _refuse_marks(path: str, old: list[str], new: list[str]) -> None:
    """Refuse Python that a diff's signs, line numbers or a fence keep from being Python."""
    known = set(old)
    marked = [line for line in new if _MARKED.match(line) and line not in known]
    if marked and path.endswith(".py") and not omissions.syntax_tree("\n".join(new)):
        raise BadEdit(f"{path} would get the line {marked[0][:60]!r}, which is not Python")


def _spliced(text: str, start: int, quoted: list[str], new: list[str]) -> str:
    """Put `new` in place of the quoted lines. Those that it repeats keep the file's own bytes."""
    body = text.removeprefix(_BOM)
    usual = mode(re.findall(r"\r\n?|\n", body) or ["\n"])
    unended = bool(body) and not body.endswith(("\n", "\r"))
    old = _LINE.findall(body + usual if unended else body)
    ended = [line + usual for line in new]
    same = BoundedMatcher(quoted, new)
    for was, now, size in same.get_matching_blocks():
        ended[now : now + size] = old[start + was : start + was + size]
    joined = "".join([*old[:start], *ended, *old[start + len(quoted) :]])
    if unended:
        joined = _without_end(joined)
    return _BOM + joined if text.startswith(_BOM) else joined
