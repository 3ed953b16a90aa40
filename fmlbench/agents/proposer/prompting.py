"""Fills a template from `prompts/` so that the result fits a stated size.

A prompt is two messages. The first is the same throughout a run, so that providers can cache it.
The second is ordered from what changes least to what changes most.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from fmlbench.agents.proposer.fitting import ending, file_block, fit_files, fit_lines, head
from fmlbench.agents.proposer.repository import Shown
from fmlbench.lab.types import Step, TaskBrief
from fmlbench.ranking import better_word

PROMPT_DEFAULTS = {"prompt_chars": 120_000}  # the most characters in one prompt
SMALLEST_PROMPT = 8_000
TEMPLATES = Path(__file__).parent / "prompts"

_OUTPUT_CHARACTERS = 1_500
_LOWEST_AIM = 1_000
_SHORT_CODE = 6_000  # characters, about as many as a strategy remembers
_FOR_HEADINGS = 60  # those that a split memory adds
# It matches at the start of a line. One that opens with ^ is searched for far more slowly.
_ENTRY = re.compile(r"- (?<![^\n]- )(?:\[\w+\] )?Step (\d+) \(")


@dataclass(frozen=True)
class Prompt:
    messages: list[dict[str, str]]
    whole: frozenset[str]  # the files that its second message shows in full

    @property
    def size(self) -> int:
        return sum(len(message["content"]) for message in self.messages)


def build_prompt(
    template: str, task: TaskBrief, files: Shown, values: Mapping[str, Any], limit: int
) -> Prompt:
    """Fill a template with a task, its files and `values`, in at most `limit` characters.

    A list among `values` holds lines, least wanted first. Templates clip their texts to shares of
    `limit`. If those add up to too much, the second message is written again to a lower limit.
    """
    given = {**values, "task": task, "main_is_short": files.main_size < _SHORT_CODE}
    system = _about_the_task(files, given | _shares_of(limit), limit)
    aim = limit
    while True:
        user, whole = _request(template, files, given | _shares_of(aim), aim - len(system))
        excess = len(system) + len(user) - limit
        if excess <= 0 or aim <= _LOWEST_AIM:
            messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
            return Prompt(messages, whole)
        aim = max(_LOWEST_AIM, aim - max(excess, 100))


def _shares_of(limit: int) -> dict[str, float]:
    """Return the sizes to which templates clip their texts. `brief` is for the lesser ones."""
    return {
        "limit": limit,
        "brief": max(40, (limit - SMALLEST_PROMPT * 3 / 4) / 25),
        "output_size": min(_OUTPUT_CHARACTERS, limit / 16),
    }


def _request(
    template: str, files: Shown, given: Mapping[str, Any], room: int
) -> tuple[str, frozenset[str]]:
    """Write the second message, and return it with the files that it shows in full.

    Of the room that the texts leave, the files may take two thirds and what the lists do not need.
    """
    lists = {key: value for key, value in given.items() if isinstance(value, list) and value}

    def fill(listings: Mapping[str, str], fitted: Mapping[str, str]) -> str:
        return _templates().get_template(f"{template}.md").render({**given, **listings, **fitted})

    blanks = dict.fromkeys(["unchanged", "changed"], " " if files.code else "")
    blanks["requested"] = " " if files.requested else ""
    room -= len(fill(blanks, dict.fromkeys(lists, " "))) + _FOR_HEADINGS
    wanted = {key: sum(map(len, lines)) + 3 * len(lines) for key, lines in lists.items()}
    listings, whole = _listings(files, room - min(room // 3, sum(wanted.values())))
    room -= sum(map(len, listings.values()))
    fitted = {}
    for done, key in enumerate(sorted(lists, key=wanted.__getitem__)):
        fitted[key] = fit_lines(lists[key], room // (len(lists) - done))
        room -= len(fitted[key])
    return fill(listings, fitted), whole


def figure(score: float | None) -> str:
    return "no score" if score is None else f"{score:.6g}"


def other_metrics(step: Step, metric: str) -> str:
    """List a step's validation metrics, except the one that is shown as its score."""
    others = (pair for pair in step.metrics.items() if pair != (metric, step.score))
    return ", ".join(f"{name} {figure(value)}" for name, value in others)


def _about_the_task(files: Shown, given: Mapping[str, Any], limit: int) -> str:
    """Write the first message. Protected files take only room that the code to edit can spare."""
    room = min(limit // 3, limit - SMALLEST_PROMPT - files.baseline_size)
    blocks, left_out = [], []
    for path, text in files.protected.items():
        if len(block := file_block(path, text)) <= room:
            blocks.append(block)
            room -= len(block)
        else:
            left_out.append(path)
    page = _templates().get_template("_task.md")
    return page.render(given, protected="".join(blocks).rstrip(), named=[*left_out, *files.named])


def _listings(files: Shown, room: int) -> tuple[dict[str, str], frozenset[str]]:
    """Show as many files as fit. Return the text of each group, and the files shown in full.

    The most wanted file is the likeliest to be edited next, so it comes last in its group.
    """
    code, note, cut = fit_files(files.code, room)
    listings = {"unchanged": "", "changed": ""}
    for path in reversed(code):
        listings["changed" if path in files.changed else "unchanged"] += code[path]
    listings["changed"] += note
    room -= sum(map(len, listings.values()))
    requested, note, also_cut = fit_files(files.requested, room)
    listings["requested"] = "".join(requested.values()) + note
    whole = frozenset({*files.code, *files.requested} - cut - also_cut)
    return {group: text.rstrip() for group, text in listings.items()}, whole


def _split_at(memory: str, step: int) -> tuple[str, str]:
    """Split a memory into what was known when a step's code was written, and what came later.

    With short code between the two, the prompts about one step share all but their end, and those
    about a later step still share the older memory.
    """
    entries = list(_ENTRY.finditer(memory))
    later = next((entry for entry in entries if int(entry[1]) > step), None)
    if not step or not entries or later is entries[0]:
        return "", memory
    if not later:
        return memory, ""
    return memory[: later.start()], f"# Later experiments\n\n{memory[later.start() :]}"


def _notable_time(step: Step, task: TaskBrief) -> str:
    """Give a step's time if it is a tenth of a stage's limit or more. Less would only be noise."""
    limit = min((stage.timeout for stage in task.stages if stage.split == "val"), default=0)
    return _duration(step.seconds) if step.seconds and step.seconds >= limit / 10 else ""


def _duration(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds >= 10 else f"{seconds:.1f} s"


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
        "ending": ending,
        "figure": figure,
        "other_metrics": other_metrics,
        "split_at": _split_at,
        "duration": _duration,
        "notable_time": _notable_time,
        "json": lambda value: json.dumps(value, ensure_ascii=False),
        "better_word": better_word,
    }
    environment.globals["section"] = lambda title, text: f"# {title}\n\n{text}\n\n" if text else ""
    return environment
