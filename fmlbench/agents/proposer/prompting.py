"""Fills a template from `prompts/` so that the result fits a stated size."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from fmlbench.agents.proposer.patches import plain_lines
from fmlbench.lab.types import TaskBrief
from fmlbench.ranking import better_word

PROMPT_DEFAULTS = {"prompt_chars": 120_000}  # the most characters in one prompt
SMALLEST_PROMPT = 8_000
TEMPLATES = Path(__file__).parent / "prompts"

_SHORTEST_ENTRY = 200
_NOTE_ROOM = 300  # for a note on what was left out


@dataclass(frozen=True)
class Prompt:
    messages: list[dict[str, str]]
    unseen: frozenset[str]  # files that it does not show in full

    @property
    def size(self) -> int:
        return sum(len(message["content"]) for message in self.messages)


def build_prompt(
    template: str, task: TaskBrief, files: Mapping[str, str], values: Mapping[str, Any], limit: int
) -> Prompt:
    """Fill a template with a task, its files and `values`, in at most `limit` characters.

    `files` come most wanted first. A list among `values` holds lines, least wanted first. Templates
    clip their texts to fixed shares of `limit`. Of the room left, the files may take two thirds and
    whatever the lists do not need.
    """
    lists = {key: value for key, value in values.items() if isinstance(value, list) and value}
    given = {**values, "task": task, "limit": limit}

    def fill(code: str, fitted: Mapping[str, str], unseen: set[str]) -> Prompt:
        system = _templates().get_template("_task.md").render(given)
        user = _templates().get_template(f"{template}.md").render(given | dict(fitted), code=code)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        return Prompt(messages, frozenset(unseen))

    room = limit - fill(" " if files else "", dict.fromkeys(lists, " "), set()).size
    wanted = {key: sum(len(line) + 3 for line in lines) for key, lines in lists.items()}
    code, unseen = _fit_files(files, room - min(room // 3, sum(wanted.values())))
    room -= len(code)
    fitted = {}
    for done, key in enumerate(sorted(lists, key=wanted.__getitem__)):
        fitted[key] = _fit_lines(lists[key], room // (len(lists) - done))
        room -= len(fitted[key])
    return fill(code, fitted, unseen)


def head(text: str, size: float) -> str:
    """Keep the start of a text, in at most `size` characters."""
    return text if len(text) <= size else text[: max(0, int(size) - 1)] + "…"


def tail(text: str, size: float) -> str:
    """Keep the end of a text, in at most `size` characters."""
    return text if len(text) <= size else "…" + text[len(text) - int(size) + 1 :]


def figure(score: float | None) -> str:
    return "no score" if score is None else f"{score:.6g}"


def fenced(text: str) -> str:
    """Put a text in a code fence that is longer than any within it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}\n{text}\n{fence}"


def _fit_files(files: Mapping[str, str], room: int) -> tuple[str, set[str]]:
    """Show as many files as fit in `room`. Return the text, and the files not shown in full."""
    blocks = {
        path: f"{path}\n{fenced(chr(10).join(plain_lines(text)))}\n\n"
        for path, text in files.items()
    }
    if sum(map(len, blocks.values())) <= room:
        return "".join(blocks.values()).rstrip(), set()
    shown, unseen = "", []
    for path, block in blocks.items():
        left = room - _NOTE_ROOM - len(shown)
        if len(block) <= left:
            shown += block
            continue
        unseen.append(path)
        if not shown:  # the start of the main file is worth more than most of the lesser ones
            others = sum(map(len, blocks.values())) - len(block)
            start = block[: max(0, left - min(others + 30, left // 4))].rpartition("\n")[0]
            if start.count("\n") > 1:  # it has more than the path and the fence
                shown = f"{start}\n{block.split()[-1][:20]}\n\n"
    note = head(f"Cut short or left out, for lack of room: {', '.join(unseen)}", _NOTE_ROOM - 25)
    return head(shown + note, room), set(unseen)


def _fit_lines(lines: Sequence[str], room: int) -> str:
    """List the lines in `room` characters: shorten them, and then leave the first ones out."""
    whole = "\n".join(f"- {line}" for line in lines)
    if len(whole) <= room:
        return whole
    each = max(_SHORTEST_ENTRY, (room - 40) // len(lines))
    kept = lines[len(lines) - min(len(lines), max(0, room - 40) // each) :]
    shown = [head(f"- {line}", each - 1) for line in kept]
    if len(kept) < len(lines):
        shown.insert(0, f"({len(lines) - len(kept)} more left out)")
    return head("\n".join(shown), room)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "head": head,
        "tail": tail,
        "figure": figure,
        "better_word": better_word,
    }
    environment.globals["section"] = lambda title, text: f"# {title}\n\n{text}\n\n" if text else ""
    return environment
