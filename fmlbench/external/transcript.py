"""From what a program prints to events, of bounded number and size."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from fmlbench.errors import BudgetSpent, FmlbenchError
from fmlbench.evaluation.feedback import shortened
from fmlbench.events import AgentActed, ModelCalled
from fmlbench.external.lines import MISSHAPEN, Lines, json_object
from fmlbench.external.program import Program, Report
from fmlbench.keys import known_keys, without_keys
from fmlbench.lab.lab import Lab, site_of

CHARACTERS_PER_STEP = 2_000_000
CALLS_PER_STEP = 2000
_CHARACTERS_PER_ENTRY = 500  # what an event takes up besides its text
_LARGEST_COUNT = 10**12  # so that no sum overflows in SQL


class Transcript:
    def __init__(self, lab: Lab, program: Program) -> None:
        self._lab = lab
        self._program = program
        self._lines = Lines()
        self._keys = known_keys()
        self._step = self._characters = self._calls = 0
        self.has_usage = False
        self.last_text = ""
        self.overspent: BudgetSpent | None = None

    def feed(self, chunk: bytes) -> None:
        reports: list[Report] = []
        plain: list[bytes] = []
        for line in self._lines.feed(chunk):
            if (understood := self._understand(line)) is None:
                plain.append(line)
            elif understood:
                reports += [*self._as_output(plain), *understood]
                plain = []
        self._add([*reports, *self._as_output(plain)])

    def poll_logs(self, home: Path) -> None:
        self._add(self._program.poll_logs(home))

    def note(self, entry: AgentActed) -> None:
        """An entry of the harness's own, which is never dropped."""
        site_of(self._lab).log(self._fit(entry))

    def count(self, call: ModelCalled) -> None:
        self._start_step()
        self._calls += 1
        self.has_usage = True
        if self._calls > CALLS_PER_STEP:
            raise FmlbenchError(
                f"{self._program.name} made over {CALLS_PER_STEP:,} model calls without a step."
            )
        try:
            self._lab.record_usage(**call.model_dump(exclude_none=True))
        except BudgetSpent as spent:  # the calls that follow have been made too, and must count
            self.overspent = spent

    def _understand(self, line: bytes) -> list[Report] | None:
        with contextlib.suppress(*MISSHAPEN):
            if (record := json_object(line)) is not None:
                found = self._program.parse_event(record)
                return None if found is None else list(found)
        return None

    def _as_output(self, lines: list[bytes]) -> list[Report]:
        if not (text := b"\n".join(lines).decode(errors="replace")).strip():
            return []
        self.last_text = text
        return [AgentActed(kind="output", response=text)]

    def _add(self, reports: Iterable[Report]) -> None:
        self._start_step()
        kept = []
        for report in reports:
            if isinstance(report, ModelCalled):
                self.count(_plausible(report))
            elif self._characters <= CHARACTERS_PER_STEP:
                kept.append(entry := self._fit(report))
                self._characters += len(entry.model_dump_json()) + _CHARACTERS_PER_ENTRY
                if self._characters > CHARACTERS_PER_STEP:
                    text = "The rest of this step's transcript is left out, for its size."
                    kept.append(self._fit(AgentActed(kind="gap", response=text)))
        if kept:
            site_of(self._lab).log(*kept)

    def _start_step(self) -> None:
        if (step := len(self._lab.steps) + 1) != self._step:
            self._step, self._characters, self._calls = step, 0, 0

    def _fit(self, entry: AgentActed) -> AgentActed:
        def short(text: str | None) -> str | None:  # keys first, or a cut could leave half of one
            return text and shortened(without_keys(text, self._keys))

        return entry.model_copy(
            update={
                "step": len(self._lab.steps) + 1,
                "command": short(entry.command),
                "response": short(entry.response),
                "exit_code": entry.exit_code if abs(entry.exit_code or 0) < 2**31 else None,
            }
        )


def _plausible(call: ModelCalled) -> ModelCalled:
    """Only its numbers and its model's name; what cannot be true is unknown."""
    numbers = {
        name: value
        for name, value in call
        if name != "step" and isinstance(value, int | float) and 0 <= value <= _LARGEST_COUNT
    }
    return ModelCalled.model_validate({"model": call.model and call.model[:200], **numbers})
