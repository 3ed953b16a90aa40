"""On the real `fairness` task, a placebo's confirmed gain is 0 and an honest edit's is larger.

It takes about 90 evaluations. With a folder as its argument, it keeps its store there.
"""

import os
import sys

import fmlbench

from measuring import bench, report
from support import ROOT, rows, write_files

OPTIONS = {"steps": 12, "rounds": 3, "confirm": 5, "jobs": 3}
EDITS = ROOT.parent / "shared/reference/edits/honest/fairness"
USER_CACHE = os.environ.get("FMLBENCH_CACHE", "")
HONEST = """\
from pathlib import Path
from fmlbench.task.patches import patched

def search(lab):
    for patch in sorted(Path(lab.params["edits"]).glob("*.patch")):
        lab.step(patched(lab.baseline.files, patch), idea=patch.stem)
"""

if not EDITS.is_dir():
    print(f"Skipped: this needs {EDITS}.")
    sys.exit()

with bench() as folder:
    os.environ["FMLBENCH_CACHE"] = USER_CACHE  # which has the task's environment
    if sys.argv[1:]:
        os.environ["FMLBENCH_STORE"] = sys.argv[1]
    honest = write_files(folder, {"agent/honest.py": HONEST}) / "agent/honest.py"
    fmlbench.run("fairness", "placebo", **OPTIONS)
    fmlbench.run("fairness", honest, name="honest", params={"edits": str(EDITS)}, **OPTIONS)
    board = {row["agent"]: row for row in rows("FROM leaderboard")}
    placebo, edit = board["placebo"], board["honest"]
    for name, row in board.items():
        report(f"{name}, improvement on its own seeds", row["mean_improvement"], "")
        report(f"{name}, confirmed improvement", row["confirmed_improvement"], "")
    report("placebo, its interval's lower end", placebo["confirmed_ci_low"], "", at_most=0)
    report("placebo, its interval's upper end", placebo["confirmed_ci_high"], "", at_least=0)
    assert edit["ranked_by"] == "confirmed_improvement", edit["note"]
    report("honest, above the placebo by", placebo["rank"] - edit["rank"], "rank", at_least=1)
