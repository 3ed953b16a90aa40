"""Whether the shipped study `breadth` tells a task on which exploring pays from one where it costs.

PYTHONPATH=tests python tests/bench/bench_breadth.py [FIRST_SEED]
"""

import json
import os
import subprocess
import sys
import tomllib

import tomli_w
from sweep.landscapes import landscape

from measuring import bench, report
from support import FMLBENCH

ROUNDS = 10
# The toy tasks draw no random numbers, so there is nothing to confirm.
CHANGES = {"tasks": ["rugged", "smooth"], "rounds": ROUNDS, "confirm": 0, "sandbox": "none"}


def fmlbench(*arguments):
    ran = subprocess.run([*FMLBENCH, *arguments], capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


with bench() as folder:
    os.chdir(folder)
    for name in CHANGES["tasks"]:
        landscape(folder, name)
    study = tomllib.loads(fmlbench("sweep", "breadth", "--show-file")) | CHANGES
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    (folder / "toys.toml").write_text(tomli_w.dumps(study | {"seed": seed}))
    fmlbench("sweep", "toys.toml", "--model", "mutator", "--jobs", "2")

    # The embedder would take longer than the runs. With none, the query leaves diversity out.
    os.environ["FMLBENCH_EMBEDDER"] = str(folder / "no-embedder")
    found = {}
    for name in CHANGES["tasks"]:
        (found[name],) = json.loads(
            fmlbench("query", "parameter_effect", "--task", name, "--format", "json")
        )
        assert (found[name]["parameter"], found[name]["runs"]) == ("explore", 5 * ROUNDS)
        print(
            "{}: {effect:.3f} ({effect_low:.3f} to {effect_high:.3f}); {means}".format(
                name, **found[name]
            )
        )
    rugged, smooth = found["rugged"], found["smooth"]
    report("Rugged: the effect of exploring is at least", rugged["effect_low"], "", at_least=0)
    report("Rugged: p", rugged["p"], "", at_most=0.05)
    report("Smooth: the effect of exploring is at most", smooth["effect_high"], "", at_most=0)
    report("Smooth: p", smooth["p"], "", at_most=0.05)
