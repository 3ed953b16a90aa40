"""Converts a run to ATIF, the Agent Trajectory Interchange Format that trajectory viewers read."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC
from typing import Any

from fmlbench.store.sql import Connection, records

Json = dict[str, Any]

_METRICS = {
    "prompt_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
    "cached_tokens": "cached_input_tokens",
    "cost_usd": "cost_usd",
}
_ABOUT_THE_RUN = (
    "task task_version profile status stop_reason round seed metric goal baseline_val "
    "baseline_test feedback origin extended_from forked_from forked_at rescored_from"
)
_ABOUT_A_STEP = "step status reason val_score test_score seconds"
_SAID_BY_THE_AGENT = {"message", "thinking", "tool"}


def trajectory(db: Connection, run_id: str) -> Json:
    """Return a run's document, with a turn for each model call, transcript entry and step."""

    def rows(query: str) -> list[Json]:
        return [vars(row) for row in records(db, f"{query} WHERE run_id = ?", run_id)]

    [run] = rows("FROM runs")
    steps = {step["step"]: step for step in rows("FROM steps_and_baselines")}
    edits = defaultdict(list)
    for edit in sorted(rows("SELECT step, path, change, diff FROM edits"), key=lambda e: e["path"]):
        edits[edit.pop("step")].append(edit)
    events = rows(
        "SELECT * REPLACE (known_time(ts) AS ts) FROM (FROM log WHERE type IN "
        "('run_started', 'model_called', 'agent_acted', 'step_ended'))"
    )

    turns = []
    # A rescored run's log has all the inherited calls first.
    by_step = bool(run["rescored_from"])
    for event in sorted(
        events, key=lambda event: (event["step"] or 0 if by_step else 0, event["seq"])
    ):
        # An import's times are in no known zone.
        when = event["ts"].replace(tzinfo=UTC).isoformat() if run["origin"] == "native" else None
        turns += [turn | {"timestamp": when} for turn in _turns(event, steps, edits)]
    calls = [each for each in events if each["type"] == "model_called" and not each["inherited"]]
    totals = {
        f"total_{name}": sum(call[column] for call in calls)
        for name, column in _METRICS.items()
        if calls and all(call[column] is not None for call in calls)
    }
    agent = {"name": run["agent"], "version": run["agent_hash"] or "unknown"}
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": run_id,
        "agent": _known(agent | {"model_name": run["model"]}),
        "steps": [_known({"step_id": number} | turn) for number, turn in enumerate(turns, start=1)],
        "final_metrics": totals | {"total_steps": len(turns)},
        "extra": _known({name: run[name] for name in _ABOUT_THE_RUN.split()}),
    }


def _turns(event: Json, steps: dict[int, Json], edits: dict[int, list[Json]]) -> Iterator[Json]:
    """Yield the turns that one event stands for."""
    match event["type"]:
        case "run_started":
            task = json.loads(event["task_spec"] or "{}")
            yield {"source": "user", "message": task.get("description") or event["task"]}
        case "model_called":
            yield from _model_call(event)
        case "agent_acted":
            yield _transcript_entry(event)
        case _ if event["step"] in steps:
            yield _step(steps[event["step"]], edits[event["step"]])


def _model_call(event: Json) -> Iterator[Json]:
    """Yield a call's last message and its reply. Earlier messages only repeat the conversation."""
    match json.loads(event["request"] or "null"):
        case [*_, {"content": str(prompt)}] | {"messages": [*_, {"content": str(prompt)}]}:
            yield {"source": "user", "message": prompt}
    yield {
        "source": "agent",
        "model_name": event["model"],
        "message": event["response"] or "",
        "metrics": _known({name: event[column] for name, column in _METRICS.items()}),
    }


def _transcript_entry(event: Json) -> Json:
    """Return the turn for one entry of an outside agent's transcript."""
    text, extra = event["response"] or "", _known({k: event[k] for k in ("kind", "exit_code")})
    if event["kind"] == "prompt":
        return {"source": "user", "message": text, "extra": extra}
    if event["command"]:
        call = _tool_call(f"command-{event['seq']}", "shell", {"command": event["command"]}, text)
        return {"source": "agent", "message": "", "extra": extra} | call
    source = "agent" if event["kind"] in _SAID_BY_THE_AGENT else "system"
    return {"source": source, "message": text, "extra": extra}


def _step(step: Json, edits: list[Json]) -> Json:
    """Return a step as the call of a tool named `step`, or the baseline as a system message."""
    facts = _known({name: step[name] for name in _ABOUT_A_STEP.split()})
    scores = (f"{name} {facts[name]}" for name in ("val_score", "test_score") if name in facts)
    outcome = "\n".join(filter(None, [", ".join([step["status"], *scores]), step["output"]]))
    if step["step"] == 0:
        return {"source": "system", "message": f"Baseline: {outcome}", "extra": facts}
    arguments = _known({"parent": step["parent_step"], "edits": edits})
    call = _tool_call(f"step-{step['step']}", "step", arguments, outcome)
    return {"source": "agent", "message": step["idea"] or "", "extra": facts} | call


def _tool_call(call_id: str, function: str, arguments: Json, result: str) -> Json:
    observed = {"results": [{"source_call_id": call_id, "content": result}]}
    return {
        "tool_calls": [
            {"tool_call_id": call_id, "function_name": function, "arguments": arguments}
        ],
        "observation": observed if result else None,
    }


def _known(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
