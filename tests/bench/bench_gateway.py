"""What the gateway adds to a model call, and how soon it passes on each event of a stream."""

import json
import multiprocessing
import os
import subprocess
import sys
import threading
from pathlib import Path

from outside.programs import KEY, tokens, transcript
from outside.scripted_api import ScriptedApi

from measuring import bench, report
from support import FMLBENCH, column, write_task

PROGRAM = [sys.executable, str(Path(__file__).with_name("timed_calls.py").resolve())]
SLOW_STREAMS, PAUSE = 5, 0.2  # the program begins with so many, which pause before each event


def serve(address):
    say = {"say": "word " * 400}
    address.send(ScriptedApi([*[say | {"pause": PAUSE}] * SLOW_STREAMS, say]).url)
    threading.Event().wait()


def new_server():
    """Starts one in a process of its own, which ends with this one, and returns its address."""
    ours, its = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=serve, args=(its,), daemon=True).start()
    return ours.recv()


with bench() as folder:
    os.environ["OPENAI_API_KEY"] = KEY
    env = os.environ | {"OPENAI_BASE_URL": new_server()}
    direct = json.loads(subprocess.check_output(PROGRAM, env=env))

    command = [*FMLBENCH, "run", write_task(folder / "toy"), "command", "--max-cost", "1000"]
    command += ["--model", "openai/gpt-5.4", "--base-url", new_server()]
    command += ["--set", f"run={' '.join(PROGRAM)}", "--set", "gateway=true"]
    subprocess.run(command, check=True, capture_output=True)
    assert column("SELECT network FROM runs") == ["gateway"]
    assert tokens()["input"]
    behind = json.loads(transcript("output"))

    for kind, ms in behind["calls"].items():
        report(f"Added to a call of 200 kB ({kind})", ms - direct["calls"][kind], "ms", at_most=20)
    delays = [late - early for early, late in zip(direct["events"], behind["events"], strict=True)]
    label = f"Longest delay of {len(delays)} events that come {PAUSE * 1000:.0f} ms apart"
    report(label, max(delays), "ms", at_most=20)
