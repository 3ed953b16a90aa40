"""Reads a model's reply as a plan and a list of changes. What is in doubt is refused."""

import re
from collections.abc import Collection, Mapping

from fmlbench.agents.proposer import asides, hunks
from fmlbench.agents.proposer.doubts import is_in_doubt
from fmlbench.agents.proposer.forms import BadEdit, Change, Replacement, WholeFile
from fmlbench.agents.proposer.naming import (
    Paths,
    has_a_doubtful_remark,
    last_sentence,
    says_to_append,
    says_whole,
)
from fmlbench.agents.proposer.omissions import top_names
from fmlbench.agents.proposer.thinking import names_reasoning, without_thinking

SEARCH, DIVIDER, REPLACE = "<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE"

_FENCE = re.compile(r"([ \t]*)(`{3,}+(?!.*`)|~{3,})(.*)")
_MARKER_LIKE = re.compile(r"<{4} *(SEARCH|ORIGINAL)|>{4} *(REPLACE|UPDATED)", re.I)
_PATCH_MARKER = re.compile(r"\*+ (Begin Patch|End Patch|(Add|Update|Delete) File:)")
_SPOKEN_OF = re.compile(r"\w .*(<{4} *SEARCH|>{4} *REPLACE).* \w")  # a marker within a sentence
# What follows the paths, such as a reason in brackets or a range of lines, is passed over.
_REQUEST = re.compile(r"^[-*`\d.) ]*READ\b[*`: ]+([\w./, `-]+?)[*`. ]*(?:$|[(#:—]| - )", re.M)
_NO_PATH = "a code block has no path on the line above it"


def read_plan(reply: str) -> str:
    """Return the words before the reply's first change or code block."""
    lines = _lines(reply)
    for at, line in enumerate(lines):
        if _FENCE.fullmatch(line) or _is_a_marker(line) or hunks.starts_a_diff(lines[at : at + 2]):
            above = "\n".join(lines[:at]).rstrip().rpartition("\n")
            return (above[0] if Paths().alone_in(above[2]) else "".join(above)).strip()
    return "\n".join(lines).strip()


def read_requests(reply: str) -> list[str]:
    """Return the paths that a reply asks to see, on lines that begin with READ."""
    requests = [
        re.findall(r"[\w./-]+", each) for each in _REQUEST.findall("\n".join(_lines(reply)))
    ]
    return [
        path for words in requests for path in words if len(words) == 1 or {".", "/"} & set(path)
    ]


def read_changes(
    reply: str, files: Mapping[str, str], protected: Collection[str] = ()
) -> list[Change]:
    """Return the reply's changes, in order. `protected` are the repository's other paths."""
    return _ReplyReader(_lines(reply), files, Paths(files, protected)).changes()


def _lines(reply: str) -> list[str]:
    return re.split(r"\r\n?|\n", without_thinking(reply.removeprefix("\ufeff")))


def _is_a_marker(line: str) -> bool:
    is_of_a_block = _MARKER_LIKE.search(line) and not _SPOKEN_OF.search(line[:300])
    return bool(is_of_a_block or _PATCH_MARKER.match(line))


class _ReplyReader:
    """Goes through a reply's lines once, and collects its changes."""

    def __init__(self, lines: list[str], files: Mapping[str, str], paths: Paths) -> None:
        self._lines = lines
        self._files = files
        self._paths = paths
        self._at = 0
        self._words: list[str] = []  # the lines since the last change, but for blank ones
        self._last_paths: tuple[str, ...] = ()
        self._unnamed: list[list[str]] = []  # the blocks of code that have no path

    def changes(self) -> list[Change]:
        found: list[Change] = []
        in_fence = False  # one that is around SEARCH blocks
        said: list[tuple[int, str]] = []  # each line of words, with the changes before it
        while self._at < len(self._lines):
            line = self._lines[self._at]
            self._at += 1
            fence = _FENCE.fullmatch(line)
            if line.strip() == SEARCH:
                found.append(self._replacement(line[: line.index("<")]))
            elif line.strip() == hunks.BEGIN_PATCH:
                found += self._patch(line[: line.index("*")])
            elif _is_a_marker(line):
                raise BadEdit(f"the marker {line.strip()[:60]!r} is misspelt or out of place")
            elif fence and names_reasoning(fence[3]):
                raise BadEdit("the reply holds reasoning in a code fence; send only the answer")
            elif fence and in_fence and not fence[3].strip():
                in_fence = False
            elif fence and not in_fence and self._search_comes_next():
                in_fence = True
                self._words += self._paths.among(fence[3])
            elif fence and not in_fence:
                found += self._block(fence[1], fence[2], fence[3])
            elif hunks.starts_a_diff(self._lines[self._at - 1 : self._at + 1]):
                found += self._bare_diff()
            elif line.strip():
                if in_fence and not self._paths.alone_in(line):
                    raise BadEdit("a code block mixes SEARCH blocks with other text")
                said.append((len(found), line))
                self._words.append(line)
        if is_in_doubt(said, len(found)):
            raise BadEdit("the reply may not mean every change in it; send only one, final edit")
        if in_fence:
            raise BadEdit("a code block is not closed")
        if self._unnamed and (found or self._unnamed[1:]):
            raise BadEdit(_NO_PATH)
        return found + [self._known_by_its_content(lines) for lines in self._unnamed]

    def _search_comes_next(self) -> bool:
        first, second, *_ = [*filter(str.strip, self._lines[self._at : self._at + 6]), "", ""]
        after_a_path = second.strip() == SEARCH and self._paths.alone_in(first) is not None
        return first.strip() == SEARCH or after_a_path

    def _block(self, indent: str, fence: str, info: str) -> list[Change]:
        """Read a code block, from after its opening fence."""
        label = self._path_above()
        name = f"the code block of {label}" if label else "a code block"
        lines = self._lines_until(indent, fence, f"{name} is not closed")
        if any(line.startswith(fence) for line in lines):
            raise BadEdit(f"{name} holds another; put it in a longer fence")
        if any(_MARKER_LIKE.search(line) for line in lines):
            raise BadEdit(f"{name} mixes SEARCH blocks with other text")
        language = re.split(r"[\s:{]", info.strip().lower())[0]
        if not (label or "").endswith((".diff", ".patch")):
            if any(map(_PATCH_MARKER.match, lines)):
                return self._fenced_patch(lines)
            if language in ("diff", "patch", "udiff") or hunks.starts_a_diff(_trimmed(lines)):
                self._words += self._paths.among(info)
                return self._diff(_trimmed(lines))
        whole = self._whole_file(lines, fence, info, language)
        if not whole:
            if not asides.is_aside(language, lines, self._files.values()):
                self._unnamed.append(lines)
            self._words.append(fence)  # so that no path above it is taken for the next block's
            return []
        self._refuse_two_files(whole)
        self._words, self._last_paths = [], (whole.path,)
        return [whole]

    def _whole_file(
        self, lines: list[str], fence: str, info: str, language: str
    ) -> WholeFile | None:
        """Return the file that a block gives, if a path is above it, on its fence or within it."""
        above = self._words[-1] if self._words else ""
        labels = list(filter(None, [self._path_above(), *self._paths.among(info)]))
        first, *rest = _trimmed(lines) or [""]
        within = self._paths.as_a_file_in(first)
        is_comment = first.lstrip().startswith(("#", "//"))
        is_own_line = any(first in self._files.get(p, "").splitlines()[:3] for p in labels)
        if within and asides.fits(language, within) and not is_own_line:
            if not labels and first not in self._files.get(within, "").splitlines()[:3]:
                lines = rest
            if not labels or (is_comment and within in self._files):
                labels.append(within)
        if len(set(labels)) > 1:
            raise BadEdit(f"a code block is given as both {' and '.join(sorted(set(labels)))}")
        if labels and not asides.fits(language, labels[0]):
            raise BadEdit(f"the code block of {labels[0]} is marked as {language}")
        if labels:
            in_doubt = bool(self._path_above()) and has_a_doubtful_remark(above)
            in_doubt |= any(map(says_to_append, [*self._words[-2:], first if is_comment else ""]))
            return WholeFile(labels[0], lines, fence, in_doubt)
        path = self._paths.introduced_by(above)
        if not path or not asides.fits(language, path):
            return None
        if says_whole(above) or path not in self._files:
            return WholeFile(path, lines, fence)
        # The sentence may only mention the file, and the block be a formula or a command.
        if asides.is_aside(language, lines, self._files.values()):
            return None
        return WholeFile(path, lines, fence, maybe_a_part=True)

    def _refuse_two_files(self, whole: WholeFile) -> None:
        """Refuse a block that goes on to another file, under a comment with that file's path."""
        own = self._files.get(whole.path, "").splitlines()
        for line in _trimmed(whole.lines)[1:]:
            other = line.startswith(("#", "//")) and line not in own and self._paths.alone_in(line)
            if other in self._files and other != whole.path:
                raise BadEdit(f"one code block holds both {whole.path} and {other}")

    def _known_by_its_content(self, lines: list[str]) -> WholeFile:
        """Find the one file of which a block with no path defines all that the file does."""
        fitting = [
            path
            for path, text in self._files.items()
            if (names := top_names(path, [text])) and names <= top_names(path, lines)
        ]
        if len(fitting) != 1 or self._paths.among(last_sentence("".join(self._words[-2:-1]))):
            raise BadEdit(_NO_PATH)
        return WholeFile(fitting[0], lines, maybe_a_part=True)

    def _replacement(self, indent: str) -> Replacement:
        """Read a SEARCH block, from after its first marker."""
        lines = self._lines_until(indent, REPLACE, f"a SEARCH block lacks its {REPLACE} line")
        dividers = [at for at, line in enumerate(lines) if line.rstrip() == DIVIDER]
        if any(_MARKER_LIKE.search(line) for line in lines):
            raise BadEdit(f"a SEARCH block lacks its {REPLACE} line")
        if len(dividers) != 1:
            raise BadEdit(f"a SEARCH block has {len(dividers)} {DIVIDER} lines, and needs one")
        return Replacement(self._files_meant(), lines[: dividers[0]], lines[dividers[0] + 1 :])

    def _patch(self, indent: str) -> list[Change]:
        lines = self._lines_until(indent, hunks.END_PATCH, f"a patch lacks its {hunks.END_PATCH}")
        self._words, self._last_paths = [], ()
        return hunks.read_patch(lines, self._paths)

    def _fenced_patch(self, lines: list[str]) -> list[Change]:
        if hunks.BEGIN_PATCH not in lines:
            raise BadEdit(f"a patch lacks its {hunks.BEGIN_PATCH}")
        self._words, self._last_paths = [], ()
        return _ReplyReader(lines, self._files, self._paths).changes()

    def _bare_diff(self) -> list[Change]:
        """Read a diff that has no fence, from its first line up to the next block of any kind."""
        start = stop = self._at - 1
        for line in self._lines[start:]:
            if line.startswith(("```", "~~~", "<<<<", "*** ")):
                break
            stop += 1
        self._at = start + hunks.length_of_a_bare_diff(self._lines[start:stop])
        return self._diff(self._lines[start : self._at])

    def _diff(self, lines: list[str]) -> list[Change]:
        changes = hunks.read_unified(lines, self._paths, self._files_meant())
        if not changes:
            raise BadEdit("a diff has no line that begins with + or -")
        last = changes[-1]
        self._last_paths = (last.path,) if isinstance(last, WholeFile) else last.paths
        return changes

    def _files_meant(self) -> tuple[str, ...]:
        """Return the files that a change may mean, by the words since the last one."""
        if path := self._path_above():
            self._last_paths = (path,)
        else:
            words = "\n".join(self._words)
            named = [path for path in self._files if path.rpartition("/")[2] in words]
            others = self._paths.among(last_sentence(words.rpartition("\n")[2]))
            if not named and others and words.endswith(":"):  # as in "In train.py:"
                self._last_paths = tuple(others)
            else:
                self._last_paths = tuple(dict.fromkeys([*self._last_paths, *named]) or self._files)
        self._words = []
        return self._last_paths

    def _path_above(self) -> str | None:
        return self._paths.alone_in(self._words[-1]) if self._words else None

    def _lines_until(self, indent: str, end: str, otherwise: str) -> list[str]:
        """Read the lines up to `end`, or raise BadEdit with `otherwise`.

        A block that stands in a list is indented, and that is taken off.
        """
        for at in range(self._at, len(self._lines)):
            if self._lines[at].rstrip() == indent + end:
                lines, self._at = self._lines[self._at : at], at + 1
                if not all(line.startswith(indent) for line in lines if line.strip()):
                    raise BadEdit("a block is indented more than the lines in it")
                return [line.removeprefix(indent) for line in lines]
        raise BadEdit(otherwise)


def _trimmed(lines: list[str]) -> list[str]:
    """Drop the blank lines at the start."""
    return lines[next((at for at, line in enumerate(lines) if line.strip()), 0) :]
