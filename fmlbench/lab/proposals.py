"""A step before it runs: the agent's arguments, checked, and the events that open it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fmlbench.diffs import with_edits
from fmlbench.digests import digest
from fmlbench.evaluation.stages import Outcome
from fmlbench.events import EditRefused, Event, StepStarted
from fmlbench.lab.edits import MAX_FILES, edit_events
from fmlbench.lab.records import ending_events
from fmlbench.lab.types import Candidate, Edits, Step
from fmlbench.task.prepared import MAX_FILE_BYTES


@dataclass(frozen=True)
class Proposal:
    number: int
    parent: Step
    idea: str
    edits: Edits
    refusals: Mapping[str, str]  # by path
    rejection: str | None = None  # where there is no edit to speak of

    @property
    def files(self) -> Mapping[str, str]:
        return self.parent.files if self.refusals else with_edits(self.parent.files, self.edits)

    @property
    def hash(self) -> str:
        """Of what decides the outcome; an idea's wording may differ on resume."""
        changes = {
            path: text for path, text in self.edits.items() if text != self.parent.files.get(path)
        }
        return digest([self.parent.number, changes, self.rejection is not None])

    def opening_events(self, rng_position: int | None) -> list[Event]:
        started = StepStarted(
            step=self.number,
            parent_step=self.parent.number,
            idea=self.idea,
            proposal_hash=self.hash,
            rng_position=rng_position,
        )
        if not self.refusals:
            return [started, *edit_events(self.number, self.parent.files, self.files)]
        return [
            started,
            *(
                EditRefused(
                    step=self.number,
                    path=path[:4096],
                    content=text and text[:MAX_FILE_BYTES],
                    reason=self.refusals.get(path),
                )
                for path, text in list(self.edits.items())[:MAX_FILES]
            ),
        ]

    def rejection_events(self) -> list[Event]:
        """The step's ending if nothing is to run, and otherwise none."""
        faults = [f"{path[:200]!r} {why}" for path, why in list(self.refusals.items())[:10]]
        reason = self.rejection or "; ".join(faults)
        outcome = Outcome.failed("rejected", reason, "", 0)
        return ending_events(self.number, self.files, outcome) if reason else []


def as_candidate(given: Candidate | Mapping[str, Any]) -> Candidate:
    if not isinstance(given, Mapping):
        return Candidate(*given)
    return Candidate(**given) if isinstance(given.get("files"), Mapping) else Candidate(given)


def as_edits(files: Edits) -> Edits:
    if not isinstance(files, Mapping):
        raise TypeError(f"files must map each path to its text, not be a {type(files).__name__}")
    for path, text in files.items():
        if not isinstance(text, str | None):
            raise TypeError(f"The text of {path} must be a str or None, not {type(text).__name__}")
    return {os.fsdecode(path).removeprefix("./"): text for path, text in files.items()}
