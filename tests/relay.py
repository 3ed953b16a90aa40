"""Lets a model that has no API take part in a run, through files. It sees only the prompts.

    python tests/relay.py serve FOLDER TASK AGENT [STEPS]   runs the agent, and waits at each prompt
    python tests/relay.py next FOLDER [REPLY_FILE]          hands in a reply; names the next prompt

When the run ends, FOLDER/played.json holds the replies and the steps that came of them. Copy it to
tests/agents/played/AGENT.json, and tests/agents/test_played.py replays it.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from fmlbench.task.loading import find_task
from fmlbench.task.prepared import prepare_task

from model_server import ModelServer
from support import FMLBENCH, rows

NOTICE = "The replies are model-written, from the prompts alone."
ENDED = "ended"


def write_at_once(path, text):
    partial = path.with_suffix(".partial")
    partial.write_text(text)
    partial.rename(path)


def serve(folder, task, agent, steps=5):
    folder.mkdir(parents=True)
    replies = []

    def answer(_):
        name = f"{len(replies) + 1:02}"
        messages = server.requests[-1]["messages"]
        shown = "\n\n".join(f"[{each['role']}]\n{each['content']}" for each in messages)
        write_at_once(folder / f"{name}-prompt.txt", shown)
        while not (reply := folder / f"{name}-reply.txt").exists():
            time.sleep(0.2)
        replies.append(reply.read_text())
        return replies[-1]

    try:
        with ModelServer() as server:
            server.answer = answer
            options = [*server.options, "--set=model.timeout=7200", f"--steps={steps}", "--seed=0"]
            run = [*FMLBENCH, "run", task, agent, *options, f"--store={folder / 'store'}"]
            subprocess.run(run, check=True)
        played = {"notice": NOTICE, "agent": agent, "task": as_it_was(task), "replies": replies}
        text = json.dumps(played | logged(folder / "store"), indent=1, ensure_ascii=False)
        (folder / "played.json").write_text(f"{text}\n")
    finally:
        (folder / ENDED).touch()


def as_it_was(name):
    """What a replay needs of the task, which may change after the replies were written."""
    task = prepare_task(find_task(name), "small")
    declared = task.spec.model_dump(include={"name", "editable", "protected", "suggested"})
    return declared | {"goal": task.spec.metric.goal, "files": task.editable_files}


def logged(store=None):
    """What a replay must know of the run, and must arrive at again."""
    steps = "SELECT step, parent_step, status, val_score, code_hash FROM steps ORDER BY step"
    calls = rows("SELECT label FROM llm_calls ORDER BY seq", store=store)
    return {
        "baseline": rows("SELECT baseline_val FROM runs", store=store)[0]["baseline_val"],
        "steps": rows(steps, store=store),
        "calls": [call["label"] for call in calls],
    }


def next_prompt(folder, reply_file=None):
    """Hand in a reply to the open prompt, if one is given, and wait for the next prompt."""
    if not folder.is_dir():
        sys.exit(f"{folder} does not exist. Start the run with `serve` first.")

    def open_prompt():
        return folder / f"{len(list(folder.glob('*-reply.txt'))) + 1:02}-prompt.txt"

    if reply_file:
        if not (prompt := open_prompt()).exists():
            sys.exit("No prompt is open. Call `next` without a reply, to wait for one.")
        reply = prompt.with_name(prompt.name.replace("prompt", "reply"))
        write_at_once(reply, Path(reply_file).read_text())
        Path(reply_file).unlink()  # so that it cannot be handed in twice
    while not open_prompt().exists():
        if (folder / ENDED).exists():
            return "The run has ended."
        time.sleep(0.2)
    return f"The next prompt is {open_prompt()}"


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve", folder, task, agent, *steps] if len(steps) <= 1:
            serve(Path(folder), task, agent, *steps)
        case ["next", folder, *reply] if len(reply) <= 1:
            print(next_prompt(Path(folder), *reply))
        case _:
            sys.exit(__doc__)
