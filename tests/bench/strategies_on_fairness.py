"""Each strategy on `fairness` with `--model mutator`. At 20 steps, about half a CPU hour in all.

Too slow for `make bench`. Exits with 1 unless every run finishes all its steps.
"""

import argparse
import subprocess
import sys
import uuid

STRATEGIES = [
    *("adaptive-search", "ai-scientist", "ai-scientist-v2", "aide"),
    *("aira", "autoresearch", "fm-agent", "openevolve"),
]
TABLE = """
SELECT agent, status, steps_executed, steps_valid, runs.baseline_val, best_val, selected_test
FROM runs
JOIN (SELECT run_id, steps_executed, steps_valid FROM step_rates) USING (run_id)
JOIN (SELECT run_id, best_val, selected_test FROM performance) USING (run_id)
WHERE study = ?
ORDER BY agent
"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=STRATEGIES)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--store", help="by default, the usual one")
    given = parser.parse_args()

    study = f"strategies-{uuid.uuid4().hex[:8]}"
    options = ["--model=mutator", f"--steps={given.steps}", f"--study={study}"]
    options += [f"--store={given.store}"] * bool(given.store)
    for agent in given.agents:
        subprocess.run([sys.executable, "-m", "fmlbench", "run", "fairness", agent, *options])

    import fmlbench

    with fmlbench.connect(given.store) as db:
        table = db.sql(TABLE, params=[study])
        table.show(max_width=200)
        whole = [row for row in table.fetchall() if row[1:3] == ("finished", given.steps)]
    sys.exit(len(whole) != len(given.agents))
