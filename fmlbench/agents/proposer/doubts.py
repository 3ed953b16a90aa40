"""Notices the words by which a reply shows that not all of its changes are meant."""

import re

# Each takes back the change above it, even if no other follows.
_TAKES_BACK = re.compile(
    r"\b(scratch that|(ignore|disregard) (the|my) (above|previous|earlier|first))", re.I
)
# Each sets the changes below it against those above.
_SECOND_THOUGHT = re.compile(
    r"^[-*#> ]*(alternatively|(option|alternative) [b-d2-4]\b|or,|(wait|actually|correction|hmm+)\b"
    r"|(my |the )?(final (answer|edit|version)|answer|response)[*: ]*$)"
    r"|</details>|\bon second thoughts?\b|\bdo (this|the following) instead\b",
    re.I,
)
# Each says that the change right below it is only shown.
_ONLY_SHOWN = re.compile(
    r"^[-*#>( ]*optional(ly)?\b"
    r"|\b(if (this|that|it) (fails|does not|doesn't)|next time|later experiment)\b[^.]*:\W*$"
    r"|\b(not|won't|don't) (apply|applying|applied|make) (it|this)( \w+)?\W*$"
    r"|\b(previous|last|earlier) (edit|attempt|change) was\W*$",
    re.I,
)


def is_in_doubt(words: list[tuple[int, str]], changes: int) -> bool:
    """Tell whether some of a reply's changes may be a draft, an option or a plan for later.

    `words` are the reply's other lines, each with the number of changes that came before it.
    """
    for at, (before, line) in enumerate(words):
        if before and _TAKES_BACK.search(line):
            return True
        if 0 < before < changes and _SECOND_THOUGHT.search(line):
            return True
        # At most a line with the path stands between such words and their change.
        leads_in = before < changes and [n for n, _ in words[at + 2 : at + 3]] != [before]
        if changes > 1 and leads_in and _ONLY_SHOWN.search(line):
            return True
    return False
