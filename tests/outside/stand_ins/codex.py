"""Follows $SCRIPT, and writes the shapes recorded from Codex 0.177.3."""

import json
import os
import subprocess
import sys
from pathlib import Path

state_file, session = Path.home() / "state", Path.home() / ".codex/sessions/2026/rollout.jsonl"
session.parent.mkdir(parents=True, exist_ok=True)
calls = json.loads(state_file.read_text()) if "resume" in sys.argv else 0
assert os.environ["CODEX_API_KEY"]
assert "evaluate" in sys.stdin.read()
model = sys.argv[sys.argv.index("--model") + 1]
USAGE = {"input_tokens": 1000, "cached_input_tokens": 400, "output_tokens": 20}


def say(kind, **fields):
    print(json.dumps({"type": kind} | fields), flush=True)


def note(kind, **payload):
    with session.open("a") as file:
        print(json.dumps({"type": kind, "payload": payload}), file=file)


note("session_meta", cli_version="0.177.3")
say("turn.started")
for turn in json.loads(os.environ["SCRIPT"])[calls:]:
    if "error" in turn:
        say("turn.failed", error={"message": turn["error"]})
        sys.exit(1)
    calls += 1
    note("token_usage_record", model=model, usage=USAGE)
    if "say" in turn:
        say("item.completed", item={"type": "agent_message", "text": turn["say"]})
        break
    item = {"type": "command_execution", "command": turn["shell"]}
    say("item.started", item=item)
    done = subprocess.run(turn["shell"], shell=True, capture_output=True, text=True)
    item |= {"aggregated_output": done.stdout, "exit_code": done.returncode}
    say("item.completed", item=item)
state_file.write_text(json.dumps(calls))
unnoted = {"input_tokens": 7, "output_tokens": 3}
say("turn.completed", usage={key: n * calls + unnoted.get(key, 0) for key, n in USAGE.items()})
