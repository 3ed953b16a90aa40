"""From what a program prints to events, of bounded number and size."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from fmlbench.errors import BudgetSpent
from fmlbench.evaluation.feedback import shortened
from fmlbench.events import AgentActed, ModelCalled
from fmlbench.external.lines import MISSHAPEN, Lines, json_object
from fmlbench.external.program import Program, ProgramEvent
from fmlbench.gateway.meter import CALLS_PER_STEP, too_many_calls
from fmlbench.keys import known_secrets, without_secrets
from fmlbench.lab.lab import Lab
from fmlbench.lab.run_log import RunLog
from fmlbench.text import decode_output

CHARACTERS_PER_STEP = 2_000_000
_CHARACTERS_PER_ENTRY = 500  # what an event takes up besides its text
_LARGEST_COUNT = 10**12  # so that no sum overflows in SQL


class Transcript:
    """Logs a program's words, commands and model calls under the step that they prepare."""

    def __init__(self, lab: Lab, log: RunLog, program: Program) -> None:
        self._log = log
        self._lab = lab
        self._program = program
        self._lines = Lines()
        self._secrets = known_secrets()
        self._step = self._characters = self._calls = 0
        self.has_usage = False
        self.last_text = ""
        self.overspent: BudgetSpent | None = None

    def feed(self, chunk: bytes) -> None:
        """Log the lines that this chunk of its output completes."""
        events: list[ProgramEvent] = []
        plain: list[bytes] = []
        for line in self._lines.feed(chunk):
            if (parsed := self._parse(line)) is None:
                plain.append(line)
            elif parsed:
                events += [*self._as_output(plain), *parsed]
                plain = []
        self._add([*events, *self._as_output(plain)])

    def poll_logs(self, home: Path) -> None:
        self._add(self._program.poll_logs(home))

    def note(self, entry: AgentActed) -> None:
        """Log an entry of the harness's own, which is never dropped."""
        self._log.append(self._fit(entry))

    def count(self, call: ModelCalled) -> None:
        """Log one model call, and note whether it has spent a budget."""
        self._start_step()
        self._calls += 1
        self.has_usage = True
        if self._calls > CALLS_PER_STEP:
            raise too_many_calls(self._program.name)
        try:
            self._lab.record_usage(**call.model_dump(exclude_none=True))
        except BudgetSpent as spent:  # the calls that follow have been made too, and must count
            self.overspent = spent

    def _parse(self, line: bytes) -> list[ProgramEvent] | None:
        with contextlib.suppress(*MISSHAPEN):
            if (record := json_object(line)) is not None:
                found = self._program.parse_event(record)
                return None if found is None else list(found)
        return None

    def _as_output(self, lines: list[bytes]) -> list[ProgramEvent]:
        if not (text := decode_output(b"\n".join(lines))).strip():
            return []
        self.last_text = text
        return [AgentActed(kind="output", response=text)]

    def _add(self, events: Iterable[ProgramEvent]) -> None:
        self._start_step()
        kept = []
        for event in events:
            if isinstance(event, ModelCalled):
                if not self._program.is_metered:
                    self.count(_plausible(event))
            elif self._characters <= CHARACTERS_PER_STEP:
                kept.append(entry := self._fit(event))
                self._characters += len(entry.model_dump_json()) + _CHARACTERS_PER_ENTRY
                if self._characters > CHARACTERS_PER_STEP:
                    text = "The rest of this step's transcript is left out, for its size."
                    kept.append(self._fit(AgentActed(kind="gap", response=text)))
        if kept:
            self._log.append(*kept)

    def _start_step(self) -> None:
        if (step := len(self._lab.steps) + 1) != self._step:
            self._step, self._characters, self._calls = step, 0, 0

    def _fit(self, entry: AgentActed) -> AgentActed:
        def short(text: str | None) -> str | None:  # keys first, or a cut could leave half of one
            return text and shortened(without_secrets(text, self._secrets))

        return entry.model_copy(
            update={
                "step": len(self._lab.steps) + 1,
                "command": short(entry.command),
                "response": short(entry.response),
                "exit_code": entry.exit_code if abs(entry.exit_code or 0) < 2**31 else None,
            }
        )


def _plausible(call: ModelCalled) -> ModelCalled:
    """Keep only a call's numbers and its model's name. What cannot be true is unknown."""
    numbers = {
        name: value
        for name, value in call
        if name != "step" and isinstance(value, int | float) and 0 <= value <= _LARGEST_COUNT
    }
    return ModelCalled.model_validate({"model": call.model and call.model[:200], **numbers})
