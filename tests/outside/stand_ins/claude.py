"""Follows $SCRIPT, and prints the shapes recorded from Claude Code 2.1.358."""

import json
import os
import subprocess
import sys
from pathlib import Path

state_file = Path.home() / "state"
calls = json.loads(state_file.read_text()) if "--continue" in sys.argv else 0
assert os.environ["ANTHROPIC_API_KEY"]
assert "evaluate" in sys.stdin.read()
model = sys.argv[sys.argv.index("--model") + 1]


def say(kind, **fields):
    print(json.dumps({"type": kind, "parent_tool_use_id": None} | fields), flush=True)


say("system", subtype="init", model=model, claude_code_version="2.1.358")
error = None
for turn in json.loads(os.environ["SCRIPT"])[calls:]:
    if error := turn.get("error"):
        break
    calls += 1
    usage = {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 1}
    message = {"model": f"{model}-20250929", "usage": usage}
    say("stream_event", event={"type": "message_start", "message": message})
    block = {"type": "text", "text": turn.get("say")}
    if "shell" in turn:
        block = {"type": "tool_use", "name": "Bash", "input": {"command": turn["shell"]}}
    say("assistant", message=message | {"content": [block]})
    say("stream_event", event={"type": "message_delta", "usage": {"output_tokens": 20}})
    if "say" in turn:
        break
    done = subprocess.run(turn["shell"], shell=True, capture_output=True, text=True)
    text = f"Exit code {done.returncode}\n" * bool(done.returncode) + done.stdout
    block = {"type": "tool_result", "content": text, "is_error": bool(done.returncode)}
    say("user", message={"content": [block]})
state_file.write_text(json.dumps(calls))
totals = {
    model: {
        "inputTokens": 600 * calls,
        "cacheReadInputTokens": 400 * calls,
        "outputTokens": 20 * calls,
    },
    "claude-haiku-4-5": {"inputTokens": 7, "outputTokens": 3},  # a side call, in no other line
}
totals |= json.loads(os.environ.get("SUB_AGENTS", "{}"))
say("result", subtype="success", is_error=bool(error), result=error, modelUsage=totals)
