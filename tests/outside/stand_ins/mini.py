"""Follows $SCRIPT, and prints what our hook prints inside mini-swe-agent 2.4.6."""

import json
import os
import subprocess
import sys

assert "evaluate" in sys.argv[sys.argv.index("--task") + 1]


def say(**message):
    print(json.dumps({"message": message}), flush=True)


print(json.dumps({"version": "2.4.6"}), flush=True)
for turn in json.loads(os.environ["SCRIPT"]):
    say(role="assistant", content=None, extra={"actions": [{"command": turn["shell"]}]})
    done = subprocess.run(turn["shell"], shell=True, capture_output=True, text=True)
    say(role="tool", extra={"raw_output": done.stdout, "returncode": done.returncode})
say(role="exit", extra={"exit_status": "Submitted"})
