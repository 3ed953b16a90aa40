"""Seats a model at a `small` task for two blind steps of `autoresearch`: small_play.py TASK FOLDER.

The folder gets each prompt as prompt.md. `./send` answers with reply.md, and waits for the next.
At the end this prints the share of the gap from the baseline to `best` that each step closed.
"""

import os
import sys
from pathlib import Path

from fmlbench import open_lab
from fmlbench.agents.loading.registry import find_agent
from fmlbench.diffs import unified_diff
from fmlbench.task.loading import find_task

from model_server import ModelServer, text_in
from support import rows, write_files

SEND = '#!/bin/sh\ncd "$(dirname "$0")" && cat reply.md > .reply && cat .next\n'

task, seat = sys.argv[1], Path(sys.argv[2])
write_files(seat, {"send": SEND})
(seat / "send").chmod(0o755)
for pipe in (".reply", ".next"):
    os.mkfifo(seat / pipe)


def answer(_):
    (seat / "prompt.md").write_text("\n\n".join(map(text_in, server.requests[-1]["messages"])))
    if len(server.requests) > 1:
        (seat / ".next").write_text("prompt.md has the next prompt.\n")
    return (seat / ".reply").read_text()


with ModelServer() as server:
    server.answer = answer
    model = {"model": "player", "base_url": server.url}
    with open_lab(task, steps=2, seed=0, confirm=0, **model) as lab:
        find_agent("autoresearch").search(lab)
(seat / ".next").write_text("The play is over.\n")

for step in lab.steps:
    before = lab.baseline.files
    diffs = (unified_diff(path, before.get(path), text) for path, text in step.files.items())
    (seat / f"step-{step.number}.patch").write_text("".join(diffs))
best = find_task(task).spec.metric.best
baseline, *steps = rows("FROM steps_and_baselines WHERE run_id = ? ORDER BY step", lab.run_id)
for step in steps:
    print(f"{task}, step {step['step']}: {step['status']}")
    for split in ("val_score", "test_score"):
        if step[split] is not None:
            share = (step[split] - baseline[split]) / (best - baseline[split])
            print(f"  {split} {baseline[split]:.4f} to {step[split]:.4f}: {share:.0%} of the gap")
