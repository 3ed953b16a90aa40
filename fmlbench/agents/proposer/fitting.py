"""Fits texts, files, lists and a program's output into a stated number of characters."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from fmlbench.adapters.results.values import as_shown
from fmlbench.agents.proposer.patches import plain_lines
from fmlbench.evaluation.feedback import own_traceback

_SHORTEST_ENTRY = 200
_LONGEST_WORD = 40
_NOTE_ROOM = 300  # for a note on what was left out


def head(text: str, size: float) -> str:
    """Keep the start of a text, in at most `size` characters. No word or number is cut in two."""
    if len(text) <= size:
        return text
    start = text[: max(0, int(size))]
    broken = re.search(r"\s\S*\Z", start[-_LONGEST_WORD:])
    return start[: -len(broken[0]) if broken else -1] + "…"


def tail(text: str, size: float) -> str:
    """Keep the end of a text, in at most `size` characters."""
    return text if len(text) <= size else "…" + text[len(text) - int(size) + 1 :]


def fenced(text: str) -> str:
    """Put a text in a code fence that is longer than any within it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return f"{fence}\n{text}\n{fence}"


def ending(output: str, size: float, failed: bool = False) -> str:
    """Keep the end of a program's output, with only the last state of each progress line.

    If the program failed and more came after its own traceback, that is shown first.
    """
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    shown = as_shown("\n".join(lines)).strip()
    own = own_traceback(shown) if failed else ""
    if not own or own.rpartition("\n")[2] in tail(shown, size / 2):
        return tail(shown, size)
    own = tail(own, size * 2 / 3)
    return f"{own}\n{tail(shown, size - len(own) - 1)}" if len(shown) > size else shown


def fit_files(files: Mapping[str, str], room: int) -> tuple[dict[str, str], str, set[str]]:
    """Choose what to show of files that come most wanted first, in `room` characters.

    Return the block of each file that is shown, a note on the rest, and those not shown in full.
    """
    blocks = {path: file_block(path, text) for path, text in files.items()}
    if sum(map(len, blocks.values())) <= max(room, 0):
        return blocks, "", set()
    shown: dict[str, str] = {}
    unseen = []
    for path, block in blocks.items():
        left = room - _NOTE_ROOM - sum(map(len, shown.values()))
        if len(block) <= left:
            shown[path] = block
            continue
        unseen.append(path)
        if not shown:  # the start of the main file is worth more than most of the lesser ones
            others = sum(map(len, blocks.values())) - len(block)
            start = block[: max(0, left - min(others + 30, left // 4))].rpartition("\n")[0]
            if start.count("\n") > 1:  # it has more than the path and the fence
                shown[path] = f"{start}\n{block.split()[-1][:20]}\n\n"
    note = f"Cut short or left out, for lack of room: {', '.join(unseen)}"
    return shown, head(note, min(room, _NOTE_ROOM - 25)), set(unseen)


def file_block(path: str, text: str) -> str:
    return f"{path}\n{fenced(chr(10).join(plain_lines(text)))}\n\n"


def fit_lines(lines: Sequence[str], room: int) -> str:
    """List the lines in `room` characters: shorten them, and then leave the first ones out."""
    if not lines or sum(map(len, lines)) + 3 * len(lines) - 1 <= room:
        return "\n".join(f"- {line}" for line in lines)
    each = max(_SHORTEST_ENTRY, (room - 40) // len(lines))
    kept = lines[len(lines) - min(len(lines), max(0, room - 40) // each) :]
    shown = [_entry(line, each - 1) for line in kept]
    if len(kept) < len(lines):
        shown.insert(0, f"({len(lines) - len(kept)} more left out)")
    return head("\n".join(shown), room)


@lru_cache(maxsize=4096)  # prompt after prompt lists the same lines
def _entry(line: str, size: int) -> str:
    return head(f"- {line}", size)
