"""Reads a run's steps, and one step in full. A step that has not ended is read as far as it got."""

from collections.abc import Sequence
from dataclasses import dataclass

from fmlbench.errors import InputError
from fmlbench.ranking import best_step
from fmlbench.store.activity import Activity
from fmlbench.store.conversation import Turn, conversation
from fmlbench.store.sql import Connection, Record, records

_ENDED = """
SELECT s.* EXCLUDE (output), best_val
FROM (FROM steps_and_baselines WHERE run_id = $1) AS s
JOIN (FROM best_so_far WHERE run_id = $1) USING (step)
ORDER BY step
"""
_OPEN = """
SELECT step, arg_max(parent_step, seq) AS parent_step, arg_max(idea, seq) AS idea,
       bool_or(type = 'step_started') AS was_begun
FROM log
WHERE run_id = $1 AND step NOT IN (SELECT step FROM steps_and_baselines WHERE run_id = $1)
GROUP BY step
"""
_METRICS = """
SELECT
    metric, metric = $4 AS is_main,
    any_value(value) FILTER (step = $2 AND split = 'val') AS val,
    any_value(value) FILTER (step = $2 AND split = 'test') AS test,
    any_value(value) FILTER (step = $3 AND split = 'val') AS parent_val
FROM scores
WHERE run_id = $1 AND step IN ($2, $3)
GROUP BY metric
HAVING bool_or(step = $2)
ORDER BY is_main DESC, metric
"""
# The views `edits` and `commands` hold only the steps that have ended.
_EVENTS = """
SELECT
    type, attempt, path, change, diff, content, reason, stage, command, exit_code, limit_hit,
    seconds, cpu_seconds, max_rss_bytes, stdout, stderr, feedback_text
FROM log
WHERE run_id = ? AND step = ? AND type NOT IN ('model_called', 'agent_acted', 'scored')
ORDER BY seq
"""
_OF_ENDED = ("val_score", "test_score", "best_val", "seconds", "reason", "unchanged", "inherited")
_CONFIRMATIONS = "FROM confirmations WHERE run_id = ? AND step = ? ORDER BY ts, seed"


@dataclass(frozen=True)
class Search:
    """A run with its steps.

    A step that has not ended has the status `running`, `unfinished` or `not_taken`. The last holds
    what was said after the run's last step.
    """

    run: Record
    steps: dict[int, Record]
    activities: Sequence[Activity]

    @property
    def best(self) -> int | None:
        return best_step({n: step.val_score for n, step in self.steps.items()}, self.run.goal)

    @property
    def first_shown(self) -> int | None:
        """Return the step that a live run is at, and otherwise the run's result."""
        if self.activities:
            return self.activities[0].step
        if self.run.status != "running" and self.run.selected_step is not None:
            return int(self.run.selected_step)
        return max(self.steps, default=None)

    @property
    def tree(self) -> list[dict[str, object]]:
        """Return the steps as `drawTree` takes them."""
        return [
            {"step": n, "parent": step.parent_step, "val": step.val_score, "status": step.status}
            for n, step in self.steps.items()
            if step.status != "not_taken"
        ]

    @property
    def curve(self) -> list[tuple[int, float]]:
        return [(n, step.best_val) for n, step in self.steps.items() if step.best_val is not None]

    def step(self, wanted: str) -> Record:
        """Return the step whose number an address gives."""
        if wanted.isdecimal() and len(wanted) < 20 and int(wanted) in self.steps:
            return self.steps[int(wanted)]
        last = f"Its last is {max(self.steps)}." if self.steps else "It has none yet."
        raise InputError(f"Run {self.run.run_id} has no step {wanted}. {last}")


@dataclass(frozen=True)
class StepDetails:
    """All that the log holds of one step."""

    row: Record
    metrics: list[Record]
    files: list[Record]  # the baseline's files, a step's edits, or those that were refused
    commands: list[Record]
    feedback: str | None  # the output as the agent saw it
    turns: list[Turn]
    confirmations: list[Record]


def read_search(db: Connection, run: Record, activities: Sequence[Activity]) -> Search:
    steps = {step.step: step for step in records(db, _ENDED, run.run_id)}
    nothing_yet = {"parent_step": None, "idea": None, "was_begun": False}
    others = {each.step: Record(step=each.step, **nothing_yet) for each in activities}
    others |= {step.step: step for step in records(db, _OPEN, run.run_id) if step.step is not None}
    for number in others.keys() - steps.keys():
        stopped = "unfinished" if others[number].was_begun else "not_taken"
        status = "running" if run.status == "running" else stopped
        steps[number] = Record(**vars(others[number]), **dict.fromkeys(_OF_ENDED), status=status)
    return Search(run, dict(sorted(steps.items())), activities)


def read_step(db: Connection, run: Record, row: Record) -> StepDetails:
    run_id = run.run_id
    events = records(db, _EVENTS, run_id, row.step)
    # As in `step_log`, what an earlier attempt left half done does not count.
    attempts = {each.attempt for each in events if each.type in ("step_ended", "step_tested")}
    events = [each for each in events if each.attempt in (attempts or {events[-1].attempt})]

    def of_type(*types: str) -> list[Record]:
        return [each for each in events if each.type in types]

    return StepDetails(
        row,
        metrics=records(db, _METRICS, run_id, row.step, row.parent_step, run.metric),
        files=of_type("baseline_file", "file_edited", "edit_refused"),
        commands=of_type("command_ran"),
        feedback=next((each.feedback_text for each in of_type("step_ended")), None),
        turns=conversation(db, run_id, row.step),
        confirmations=records(db, _CONFIRMATIONS, run_id, row.step),
    )
