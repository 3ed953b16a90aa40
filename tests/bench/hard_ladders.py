"""Scores the known edits of the `hard` tasks on fresh draws of test. Run by `make ladders`.

The patches in a task's private/controls are scored beside the placebo. `longer` is the baseline
with more of the same, and `unhandled` the top rung without its handling of the task's difficulty.
It fails if a task does not hold, or if a control earns more than its share of the whole gain.

Name tasks to score only those. The runs stay in $FMLBENCH_STORE, and a second call tries only the
edits that have no score yet, as one that was close to its CPU limit may not. Delete that store
after changing a task or a patch.
"""

import math
import statistics
import sys

from fmlbench import open_lab
from fmlbench.agents import placebo
from fmlbench.ranking import goal_sign
from fmlbench.store.layout import Store
from fmlbench.task.loading import tasks_with
from fmlbench.task.patches import ladder, patched

from measuring import exit_by_limits, report
from support import controls, rows

TRIED = """
SELECT if(idea LIKE 'throw away%', 'placebo', idea) AS name, test_score
FROM steps_and_baselines JOIN runs USING (run_id)
WHERE task = ? AND draw = ? AND steps_and_baselines.status IS NOT NULL
"""
MOST_PERCENT = {"placebo": 10, "longer": 10, "unhandled": 50}


def draws_of(task):
    """Each is also the seed. The plays had draw 1001 and seed 0. `privacy` is the noisiest task."""
    return range(2001, 2009 if task.spec.name == "privacy" else 2005)


def scores_on(task, draw):
    """The test score of the baseline, of each edit and of the placebo, by name."""
    tried = rows(TRIED, task.spec.name, draw)
    return {each["name"]: each["test_score"] for each in tried if each["test_score"] is not None}


def score_missing(task, draw):
    known, edits = scores_on(task, draw), [*ladder(task.folder, "hard"), *controls(task.folder)]
    patches = [patch for patch in edits if patch.stem not in known]
    if steps := len(patches) + ("placebo" not in known):
        options = {"profile": "hard", "draw": draw, "seed": draw, "confirm": 0}
        with open_lab(task.spec.name, steps=steps, **options) as lab:
            for patch in patches:
                lab.step(patched(lab.baseline.files, patch), lab.baseline, idea=patch.stem)
            placebo.search(lab)


def show(task):
    by_draw = [scores_on(task, draw) for draw in draws_of(task)]
    sign = goal_sign(task.spec.metric.goal)
    tried = [each for draw in draws_of(task) for each in rows(TRIED, task.spec.name, draw)]

    def gain(start, end):
        """The mean, its standard error, and the number of draws on which both have a score."""
        gains = [sign * (s[end] - s[start]) for s in by_draw if start in s and end in s]
        if len(gains) < 2:
            return math.nan, math.nan, len(gains)
        return statistics.mean(gains), statistics.stdev(gains) / len(gains) ** 0.5, len(gains)

    baseline = statistics.mean(each["baseline"] for each in by_draw)
    rungs = [rung.stem for rung in ladder(task.folder, "hard")]  # such as step-07
    print(f"{task.spec.name}: baseline {baseline:.4f}")
    whole = gain("baseline", rungs[-1])[0]
    for name in ["placebo", *(patch.stem for patch in controls(task.folder)), *rungs]:
        mean, error, draws = gain("baseline", name)
        failed = sum(each["name"] == name and each["test_score"] is None for each in tried)
        label = (
            f"  {name}: {baseline + sign * mean:.4f}, a gain of {mean:.3f} ± {error:.3f} "
            f"on {draws} draws ({failed} tries failed)"
        )
        report(label, 100 * mean / whole, "%", at_most=MOST_PERCENT.get(name))
    tenth = max(["baseline", *(rung for rung in rungs if rung <= "step-10")])
    late, error, draws = gain(tenth, rungs[-1])
    label = "  from 10 to 30"
    report(
        f"{label}, {late:.3f} ± {error:.3f}",
        late / error,
        "standard errors",
        over=2,
    )
    report(label, 100 * late / whole, "% of the whole gain", over=10)
    report(label, draws, "draws", at_least=len(by_draw))


Store.open(None).migrate()
for name, task in tasks_with("hard").items():
    if name in sys.argv[1:] or not sys.argv[1:]:
        for draw in draws_of(task):
            score_missing(task, draw)
        show(task)
exit_by_limits()
