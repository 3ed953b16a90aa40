"""Runs with chosen figures, written as events without running anything."""

from datetime import UTC, datetime

from fmlbench.digests import digest
from fmlbench.events import BaselineFile, FileEdited, RunEnded, RunStarted, StepEnded, StepStarted
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.store.rows import next_row

DEFAULTS = {
    "task": "t",
    "agent": "a",
    "metric": "score",
    "goal": "max",
    "metric_best": 1,
    "metric_worst": 0,
    "profile": "small",
    "feedback": "val",
    "task_version": "v1",
    "seed": 0,
}


def write_log(*events):
    journal = Journal(Store.open(None))
    journal.append(*events)
    journal.close()
    return journal.run_id


def write_run(
    scores, baseline=0.0, code=None, status="finished", extra=(), stop_reason=None, **started
):
    """A step for each score: a number, a pair of validation and test, or None for a crash.

    `code` lists the text of model.py, the baseline's first. Each step's parent is the baseline.
    """
    events = [RunStarted(**DEFAULTS | {"round": started.get("seed", 0)} | started)]
    for step, score in enumerate([baseline, *scores]):
        val, test = score if isinstance(score, tuple) else (score, score)
        events.append(StepStarted(step=step, parent_step=0 if step else None))
        if code:
            file = {"step": step, "path": "model.py", "content": code[step]}
            events.append(
                FileEdited(change="modify", diff="", **file) if step else BaselineFile(**file)
            )
        events.append(
            StepEnded(
                step=step,
                status="crashed" if score is None else "ok",
                val_score=val,
                test_score=test,
                code_hash=code and digest(code[step]),
            )
        )
    return write_log(*events, *extra, RunEnded(status=status, stop_reason=stop_reason))


def write_study(table, **started):
    """`table[agent][task]` lists the improvement of each round."""
    for agent, tasks in table.items():
        for task, rounds in tasks.items():
            for seed, score in enumerate(rounds):
                write_run([score], agent=agent, task=task, seed=seed, **started)


def chained(run_id, events, moments=None):
    """Events as the rows of a log. `moments` are their times in UTC; by default, now."""
    times, rows = moments or [datetime.now(UTC)] * len(events), []
    for event, moment in zip(events, times, strict=True):
        elapsed = (moment - times[0]).total_seconds()
        rows.append(next_row(rows[-1] if rows else None, event, run_id, 0, elapsed, moment))
    return rows
