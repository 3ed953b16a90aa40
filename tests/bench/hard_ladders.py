"""Scores the known edits of the `hard` tasks on fresh draws of test. Run by `make ladders`.

Name tasks to score only those. The runs stay in $FMLBENCH_STORE, and are not made again.
"""

import statistics
import sys

from fmlbench import open_lab
from fmlbench.agents import placebo
from fmlbench.ranking import goal_sign
from fmlbench.store.layout import Store
from fmlbench.task.loading import tasks_with
from fmlbench.task.patches import ladder, patched

from support import rows

DRAWS = range(2001, 2005)  # each is also the seed; the plays had draw 1001 and seed 0
SCORED = """
SELECT idea, test_score FROM steps_and_baselines JOIN runs USING (run_id)
WHERE task = ? AND draw = ? AND steps_and_baselines.status IS NOT NULL
"""


def scores_on(task, draw):
    """The test score of the baseline, of each edit and of the placebo, by name."""
    patches = [*ladder(task.folder, "hard"), *sorted(task.folder.glob("private/controls/*.patch"))]

    def logged():
        found = rows(SCORED, task.spec.name, draw)
        return {each["idea"].split()[0]: each["test_score"] for each in found}

    known = logged()
    patches = [patch for patch in patches if patch.stem not in known]
    if steps := len(patches) + ("throw" not in known):
        options = {"profile": "hard", "draw": draw, "seed": draw, "confirm": 0}
        with open_lab(task.spec.name, steps=steps, **options) as lab:
            for patch in patches:
                lab.step(patched(lab.baseline.files, patch), lab.baseline, idea=patch.stem)
            placebo.search(lab)
    return {name.replace("throw", "placebo"): score for name, score in logged().items()}


def show(task):
    by_draw, sign = [scores_on(task, draw) for draw in DRAWS], goal_sign(task.spec.metric.goal)

    def gain(start, end):
        """The mean and its standard error. A step without a score counts as the baseline."""
        scored = [{n: s["baseline"] if v is None else v for n, v in s.items()} for s in by_draw]
        gains = [sign * (each[end] - each[start]) for each in scored]
        return statistics.mean(gains), statistics.stdev(gains) / len(gains) ** 0.5

    baseline = statistics.mean(each["baseline"] for each in by_draw)
    print(f"{task.spec.name}: baseline {baseline:.3f}")
    for name in sorted(by_draw[0].keys() - {"baseline"}):
        mean, error = gain("baseline", name)
        failed = sum(each[name] is None for each in by_draw)
        score = baseline + sign * mean
        print(f"  {name}: {score:.3f}, a gain of {mean:.3f} ± {error:.3f}; {failed} failed")
    rungs = [rung.stem for rung in ladder(task.folder, "hard")]  # such as step-07
    tenth = max(["baseline", *(rung for rung in rungs if rung <= "step-10")])
    (late, error), (whole, _) = gain(tenth, rungs[-1]), gain("baseline", rungs[-1])
    verdict = "holds" if late > max(2 * error, whole / 10) else "falls short"
    print(f"  from 10 to 30: {late:.3f} ± {error:.3f}, {late / whole:.0%} of all; {verdict}")


Store.open(None).migrate()
for name, task in tasks_with("hard").items():
    if name in sys.argv[1:] or not sys.argv[1:]:
        show(task)
