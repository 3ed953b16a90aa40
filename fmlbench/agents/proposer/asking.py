"""Sends one request to the model, and follows it up until there is an answer that can be used."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fmlbench.agents.proposer.angles import ANGLES
from fmlbench.agents.proposer.forms import BadEdit
from fmlbench.agents.proposer.patches import NO_EDIT, apply_reply
from fmlbench.agents.proposer.prompting import (
    PROMPT_DEFAULTS,
    SMALLEST_PROMPT,
    Prompt,
    build_prompt,
)
from fmlbench.agents.proposer.replies import read_plan, read_requests
from fmlbench.agents.proposer.repository import Repository
from fmlbench.agents.proposer.thinking import without_thinking
from fmlbench.lab.lab import Lab
from fmlbench.lab.types import PromptTooLong, Reply, Step
from fmlbench.llm.completion import REFUSED
from fmlbench.task.source import is_editable

READING_ROUNDS = 2
RETRY = "retry"  # the label of a call that asks once more


class Edit(NamedTuple):
    plan: str
    edits: dict[str, str]
    problem: str | None = None  # why the reply gave no edit


@dataclass
class _Request:
    """One request, and what the replies to it have added so far."""

    template: str
    parent: Step | None
    values: Mapping[str, Any]
    variation: str = ""
    paths: list[str] = field(default_factory=list)  # that the model asked to read
    rounds_left: int = READING_ROUNDS
    last_reply: str = ""
    fault: str = ""  # why that was not applied

    def takes_up(self, reply: Reply) -> bool:
        """Add the files that a reply asks to read, and tell whether there were any."""
        if reply.problem or not self.rounds_left or not (paths := read_requests(reply)):
            return False
        self.paths += paths
        self.rounds_left -= 1
        return True


class Asker:
    """Puts a run's requests to its model."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._repository = Repository(lab)
        self._limit = max(SMALLEST_PROMPT, (PROMPT_DEFAULTS | lab.params)["prompt_chars"])
        self._sent: Counter[bytes] = Counter()  # the requests for an edit, by their digests

    def for_words(self, template: str, parent: Step | None, values: Mapping[str, Any]) -> str:
        """Return the model's text, or "" if its reply is unusable."""
        request = _Request(template, parent, values)
        while True:
            _, reply = self._send(request)
            if not request.takes_up(reply):
                unusable = reply.problem or read_requests(reply)
                return "" if unusable else without_thinking(reply).strip()

    def for_an_edit(self, template: str, parent: Step, values: Mapping[str, Any]) -> Edit:
        """Return the model's edit. If that cannot be applied, say why and ask once more.

        A reply that holds the template's `marker`, and no edit, is an answer in its own right.
        """
        request = _Request(template, parent, values)
        first_prompt: Prompt | None = self._varied_prompt(request)
        first_plan = ""
        while True:
            (prompt, reply), first_prompt = self._send(request, first_prompt), None
            unseen = parent.files.keys() - prompt.whole
            edit = self._read(reply, parent, unseen)
            fault = edit.problem or self._out_of_bounds(edit.edits)
            if edit.problem == NO_EDIT and request.takes_up(reply):
                continue
            marker = values.get("marker")
            declined = edit.problem == NO_EDIT and marker and marker in edit.plan
            if not fault or declined or request.fault:
                return edit._replace(plan=edit.plan or first_plan)
            # A refusal's text may be a server's error, and not the model's words.
            request.last_reply = "" if reply.problem == REFUSED else without_thinking(reply).strip()
            request.fault = fault
            request.paths += sorted(path for path in unseen if path in fault)
            first_plan = edit.plan

    def _read(self, reply: Reply, parent: Step, unseen: set[str]) -> Edit:
        if reply.problem == REFUSED:
            return Edit("", {}, REFUSED)
        protected, callers = self._repository.protected, self._repository.context
        try:
            edits = apply_reply(reply, parent.files, unseen, protected, callers)
        except BadEdit as problem:
            return Edit(read_plan(reply), {}, str(problem))
        return Edit(read_plan(reply), edits)

    def _out_of_bounds(self, edits: Mapping[str, str]) -> str | None:
        """Name a path that the Lab would refuse. If the model insists, the Lab logs the attempt."""
        task = self._lab.task
        for path in edits:
            if path in self._repository.protected or not is_editable(task, path):
                return f"{path} may not be changed or added; only {', '.join(task.editable)} may"
        return None

    def _varied_prompt(self, request: _Request) -> Prompt:
        """Return a request's prompt, with an angle if it repeats one, as those of a batch may."""
        prompt = self._prompt(request)
        text = "\0".join(message["content"] for message in prompt.messages)
        key = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
        if repeats := self._sent[key]:
            angle = ANGLES[(repeats - 1) % len(ANGLES)]
            request.variation = f"{angle} (request {repeats + 1})"
            prompt = self._prompt(request)
        self._sent[key] += 1
        return prompt

    def _send(self, request: _Request, prompt: Prompt | None = None) -> tuple[Prompt, Reply]:
        """Fill the template and send it. If the model finds it too long, shorten it and retry."""
        label = RETRY if request.fault else request.template
        while True:
            prompt = prompt or self._prompt(request)
            try:
                return prompt, self._lab.ask(prompt.messages, label=label)
            except PromptTooLong:
                if min(self._limit, prompt.size) <= SMALLEST_PROMPT:
                    raise
                self._limit = max(SMALLEST_PROMPT, prompt.size * 2 // 3)
                prompt = None

    def _prompt(self, request: _Request) -> Prompt:
        values = {
            **request.values,
            "variation": request.variation,
            "may_read": request.rounds_left > 0,
            "last_reply": request.last_reply,
            "fault": request.fault,
        }
        files = self._repository.shown_for(request.parent, request.paths)
        return build_prompt(request.template, self._lab.task, files, values, self._limit)
