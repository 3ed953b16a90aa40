"""A step's code is a mapping from path to text. Here it is edited, hashed and compared."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import Match, SequenceMatcher

from fmlbench.digests import digest

Files = Mapping[str, str]
Edits = Mapping[str, str | None]  # None deletes the file

_MOST_COMPARISONS = 5_000_000  # about a second; counted, so that a diff is the same on any machine


def with_edits(files: Files, edits: Edits) -> dict[str, str]:
    """Return the code that results from laying `edits` over `files`."""
    return {path: text for path, text in sorted({**files, **edits}.items()) if text is not None}


def edits_between(before: Files, after: Files) -> dict[str, str | None]:
    """Return the edits that turn `before` into `after`, in order of path."""
    paths = sorted(before.keys() | after.keys())
    return {path: after.get(path) for path in paths if before.get(path) != after.get(path)}


def code_hash(files: Files) -> str:
    return digest(dict(files))


def unified_diff(path: str, old: str | None, new: str | None) -> str:
    """Return one file's change as git would apply it. None stands for no file."""
    body = "".join(
        line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"
        for line in hunk_lines(_lines(old), _lines(new))
    )
    before = "/dev/null" if old is None else f"a/{path}"
    after = "/dev/null" if new is None else f"b/{path}"
    return f"--- {before}\n+++ {after}\n{body}" if body else ""


def hunk_lines(
    old: Sequence[str], new: Sequence[str], context: int = 3, end: str = "\n"
) -> Iterator[str]:
    """Yield a unified diff without the files' names. `end` ends the line that opens each hunk."""
    for group in BoundedMatcher(old, new).get_grouped_opcodes(context):
        first, last = group[0], group[-1]
        yield f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@{end}"
        for change, old_start, old_stop, new_start, new_stop in group:
            sign = " " if change == "equal" else "-"
            yield from (sign + line for line in old[old_start:old_stop])
            if change != "equal":
                yield from ("+" + line for line in new[new_start:new_stop])


def _span(start: int, stop: int) -> str:
    if stop - start == 1:
        return str(stop)
    return f"{start + 1 if stop > start else start},{stop - start}"


class _TooSlow(Exception):
    """difflib's search has used up its comparisons."""


class BoundedMatcher(SequenceMatcher[str]):
    """Matches lines as difflib does, unless that takes long: its search is quadratic or worse.

    It then goes by the lines that occur once on each side, which may match fewer.
    """

    def __init__(self, a: Sequence[str], b: Sequence[str], autojunk: bool = True) -> None:
        super().__init__(None, a, b, autojunk)
        self._old, self._new = a, b
        places = vars(self)["b2j"]  # of each line in `b`
        self._costs = [1 + len(places.get(line, ())) for line in a]
        self._left = _MOST_COMPARISONS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        self._left -= sum(self._costs[alo:ahi])
        if self._left < 0:
            raise _TooSlow
        return super().find_longest_match(alo, ahi, blo, bhi)

    def get_matching_blocks(self) -> list[Match]:
        try:
            return super().get_matching_blocks()
        except _TooSlow:
            return _blocks_around_unique_lines(self._old, self._new)


def _blocks_around_unique_lines(old: Sequence[str], new: Sequence[str]) -> list[Match]:
    """Grow a block of equal lines from the start, from each anchor, and from the end."""
    blocks = []
    old_done = new_done = 0
    for i, j in [(0, 0), *_anchors(old, new), (len(old), len(new))]:
        if i < old_done or j < new_done:
            continue
        while i > old_done and j > new_done and old[i - 1] == new[j - 1]:
            i, j = i - 1, j - 1
        old_done, new_done = i, j
        while old_done < len(old) and new_done < len(new) and old[old_done] == new[new_done]:
            old_done, new_done = old_done + 1, new_done + 1
        if old_done > i:
            blocks.append(Match(i, j, old_done - i))
    return [*blocks, Match(len(old), len(new), 0)]


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Return the places of the most lines that occur once on each side, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: j for j, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    ends: list[int] = []  # for each length, the earliest place at which a rising series ends
    lengths = []
    for i, line in enumerate(old):
        if (j := place.get(line)) is not None:
            length = bisect_left(ends, j)
            ends[length : length + 1] = [j]
            lengths.append((length, i, j))
    series: list[tuple[int, int]] = []
    for length, i, j in reversed(lengths):
        if length == len(ends) - len(series) - 1:
            series.append((i, j))
    return series[::-1]


def _lines(text: str | None) -> list[str]:
    # Not str.splitlines, which also breaks at form feeds and the like, as git does not.
    return re.findall(r"[^\n]*\n|[^\n]+", text or "")
