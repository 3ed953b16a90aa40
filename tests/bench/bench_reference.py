"""The official scorer's embedding measures on its ten reference runs, from the real model."""

import json
import subprocess
import sys

from measuring import bench, report
from support import EMBEDDER, FMLBENCH, ROOT, rows

REFERENCE = ROOT.parent / "shared/reference/fml"
MEASURES = ("diversity", "diversity_all_steps", "reach", "uniqueness", "effective_dim")

if not REFERENCE.is_dir():
    print(f"Skipped: needs {REFERENCE}")
    sys.exit()

with bench():
    subprocess.run([*FMLBENCH, "import", "fml", REFERENCE / "results"], check=True)
    expected = json.loads((REFERENCE / "expected.json").read_text())
    found = rows(
        f"SELECT runs.origin[5:] AS place, {', '.join(MEASURES)} "
        "FROM runs JOIN diversity USING (run_id) JOIN exploration USING (run_id)",
        embedder=EMBEDDER,
    )
    assert {run["place"] for run in found} == expected.keys()
    for official in expected.values():
        official["diversity"] = official["exploration_finite_metric_steps"]["spread"]
        official["diversity_all_steps"] = official["spread_all_steps"]
    for name in MEASURES:
        pairs = [(run[name], expected[run["place"]][name]) for run in found]
        gap = max(0 if ours == official else abs(ours - official) for ours, official in pairs)
        report(f"{name}: largest difference from the official scorer", gap, "", at_most=1e-4)
