"""What the bench reads in a store. A log is a list of rows, and `logs` has them by id."""

import contextlib
import json
import os
from collections import Counter

from fmlbench.store.layout import Store
from fmlbench.store.logs import stored_logs

_PAID_FOR = ("step_ended", "step_confirmed", "model_called", "value_recorded")
_PHASE_AFTER = {
    "run_resumed": "replay",
    "step_started": "step",
    "file_edited": "step",
    "command_ran": "step",
    "step_confirmed": "confirmation",
    "seed_measured": "confirmation",
    "run_ended": "ending",
}
# What must be as in an undisturbed run.
_COMPARED = {
    "step_started": ("step", "parent_step", "idea"),
    "step_ended": ("step", "status", "val_score", "test_score", "code_hash"),
    "step_confirmed": ("step", "seed", "status", "val_score", "test_score", "baseline_val_score"),
    "seed_measured": ("step", "seed", "status", "val_score", "test_score"),
    "run_planned": ("agent", "seed"),
}


def read_logs(store):
    return {log.run_id: list(log.rows) for log in stored_logs(Store.open(store))}


def runs_in(logs):
    return {name: rows for name, rows in logs.items() if rows[0]["type"] == "run_started"}


def of_type(kind, logs):
    return [row for rows in logs.values() for row in rows if row["type"] == kind]


def paid_for(logs, *, but_last_write=False):
    """Return the hashes of the steps, calls and confirmations, which stand for their contents."""
    found = set()
    for rows in logs.values():
        if but_last_write:  # all that a run inherits is one write
            rows = [] if rows[-1].get("inherited") else rows[:-1]
        found |= {row["hash"] for row in rows if row["type"] in _PAID_FOR}
    return found


def logged_replies(logs):
    calls = of_type("model_called", logs)
    return Counter(row.get("response") for row in calls if not row.get("inherited"))


def result_of(logs):
    """Count the facts that make up the result, whatever the runs' ids and attempts."""
    facts = Counter()
    for rows in logs.values():
        run = None
        if rows[0]["type"] == "run_started":
            run = rows[0]["agent"], rows[0]["seed"], rows[0]["steps_assigned"]
            facts[run, rows[-1].get("status"), rows[-1].get("stop_reason")] += 1
        # A step that was cut off starts again.
        starts = {row["step"]: row for row in rows if row["type"] == "step_started"}
        for row in [*starts.values(), *(row for row in rows if row["type"] != "step_started")]:
            if fields := _COMPARED.get(row["type"]):
                facts[run, row["type"], *map(row.get, fields)] += 1
    return facts


def log_sizes(store):
    """Look at the logs, cheaply enough to do so all the time."""
    sizes = {}
    with contextlib.suppress(FileNotFoundError), os.scandir(store / "runs") as entries:
        for entry in entries:
            if entry.name.endswith((".jsonl", ".parquet")):
                sizes[entry.path] = entry.stat().st_size
    return sizes


def builds(cache):
    """Return the marks of the builds that are under way, or were when they were killed."""
    return set(cache.glob("*/*.building"))


def phase_of(grown_logs, new_builds):
    """Name what a running command is doing, by what it builds or has logged last."""
    if journals := [path for path in grown_logs if path.endswith(".jsonl")]:
        with contextlib.suppress(FileNotFoundError), open(journals[0], "rb") as journal:
            last = json.loads(journal.read().split(b"\n")[-2])
            return _PHASE_AFTER.get(last["type"], "between steps")
    if new_builds:
        return f"building {min(new_builds).parent.name}"
    return "after sealing" if grown_logs else "start"
