"""A run of `aide` of 1,000 steps that is killed near its end: its journal, `runs` and `resume`.

PYTHONPATH=tests python tests/bench/bench_long_run.py
"""

import os
import random
import subprocess
import sys
from pathlib import Path

from measuring import GO_BETWEEN, bench, report
from model_server import ModelServer, Raw, asks_for_an_edit, shell_task
from support import FMLBENCH, ROOT, column, start

STEPS, KILLED_AT = 1000, 995
WORDS = [word for word in (ROOT / "docs/life-of-a-step.md").read_text().split() if word.isalpha()]


def prose(rng, words):
    return " ".join(rng.choices(WORDS, k=words))


def long_task(folder):
    """Its editable file has 15 kB, and its stage prints 20 lines that differ at each step."""
    rng = random.Random(0)
    lines = "".join(f"# part {n}: {prose(rng, 12)}\n" for n in range(200))
    train = (
        ". ./model.py\n"
        'for n in $(seq 20); do echo "epoch $n loss $VAL$n$$ accuracy 0.$$$n"; done\n'
        'echo "$VAL" > "$FMLBENCH_OUT/val"\n'
    )
    return shell_task(folder, files={"repo/model.py": f"VAL=0.5\n{lines}", "repo/train.sh": train})


class Researcher:
    """Answers with a plan and a small edit, or with a review. It can kill the run that asks."""

    def __init__(self):
        self.edits, self.victim, self._rng = 0, None, random.Random(1)

    def __call__(self, prompt):
        if not asks_for_an_edit(prompt):
            return prose(self._rng, 50)
        self.edits += 1
        if self.victim and self.edits > KILLED_AT:
            self.victim.kill()
            return Raw(0)
        old = next(line for line in prompt.splitlines() if line.startswith("VAL="))
        new = f"VAL={0.5 + self._rng.random() * self.edits / 2500:.6f}\n# {prose(self._rng, 10)}"
        edit = f"model.py\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"
        return f"{prose(self._rng, 45)}.\n\n{edit}"


def usage(*arguments):
    """The CPU seconds and the peak megabytes of a command."""
    command = [sys.executable, "-c", GO_BETWEEN, *FMLBENCH, *arguments]
    status, seconds, megabytes = subprocess.check_output(command).split()
    assert int(status) == 0, arguments
    return float(seconds), float(megabytes)


def kill_a_run(folder, server):
    options = ["--steps", STEPS, "--confirm", 0, "--sandbox", "none", *server.options]
    task, quiet = long_task(folder / "long"), subprocess.DEVNULL
    server.answer.victim = start("run", task, "aide", *options, stdout=quiet, stderr=quiet)
    server.answer.victim.wait()
    server.answer.victim = None


def measure(server):
    [journal] = Path(os.environ["FMLBENCH_STORE"]).glob("runs/*.jsonl")
    assert column("SELECT count(*) FROM steps") == [KILLED_AT]
    report("The journal", journal.stat().st_size / 1e6, "MB", at_most=16)
    seconds, megabytes = usage("runs")
    report("fmlbench runs: peak memory", megabytes, "MB", at_most=200)
    report("fmlbench runs: CPU", seconds, "s")
    seconds, megabytes = usage("resume", "latest", "--base-url", server.url)
    assert column("SELECT count(*) FROM steps") == [STEPS]
    report("fmlbench resume, to the sealed log: CPU", seconds, "s", at_most=15)
    report("fmlbench resume: peak memory", megabytes, "MB")


if __name__ == "__main__":
    with bench() as folder, ModelServer() as server:
        server.answer = Researcher()
        kill_a_run(folder, server)
        measure(server)
