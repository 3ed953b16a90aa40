"""The report of a large study: 8 tasks, 5 entries, 3 rounds and 100 steps of made-up events."""

import itertools
import random
import sys
import time
from pathlib import Path

from studies import chained

from fmlbench import events
from fmlbench.store.layout import Store
from fmlbench.store.merge import add_log

from browsing import browser_page
from measuring import bench, report
from support import ROOT, start

CODE = "".join(path.read_text() for path in sorted(ROOT.glob("fmlbench/**/*.py"))).splitlines()


def run_events(task, entry, seed, rng):
    yield events.RunStarted(
        task=f"task-{task}", agent=f"agent-{entry}", model="some/model", metric="score", goal="max",
        metric_best=1, metric_worst=0, seed=seed, round=seed, steps_assigned=100, profile="full",
        feedback="val",
    )  # fmt: skip
    scores = {}
    for step in range(101):
        parent = rng.choice(sorted(scores, key=scores.get)[-1 - 6 * entry :]) if step else None
        score = scores.get(parent, 0.4) + rng.gauss(0, 0.01)
        yield events.StepStarted(step=step, parent_step=parent, idea=" ".join(rng.sample(CODE, 8)))
        if step:
            yield events.ModelCalled(
                step=step,
                input_tokens=9000,
                output_tokens=900,
                cost_usd=rng.random() * (entry + 1) / 20,
            )
            diff = "".join(f"{rng.choice('+- ')}{line}\n" for line in rng.sample(CODE, 80))
            yield events.FileEdited(step=step, path="a.py", change="modify", diff=diff, content="")
        output = "".join(f"epoch {n}: loss {rng.random():.5f}\n" for n in range(200))
        if step and rng.random() < 0.15:
            yield events.StepEnded(step=step, status="crashed", feedback_text=output)
        else:
            scores[step] = score
            test = score + rng.gauss(0, 0.01)
            yield events.StepEnded(
                step=step, status="ok", val_score=score, test_score=test, feedback_text=output
            )
    yield events.RunEnded(status="finished")


with bench() as folder:
    page_file = Path(sys.argv[1]) if sys.argv[1:] else folder / "report.html"
    rng = random.Random(0)
    for cell in itertools.product(range(8), range(5), range(3)):
        add_log(Store.open(), chained("r{}{}{}".format(*cell), list(run_events(*cell, rng))))
    started = time.perf_counter()
    assert start("report", page_file, "--no-diversity", stdout=None, stderr=None).wait() == 0
    report("Writing the report of 120 runs", time.perf_counter() - started, "s")
    report("Its size", page_file.stat().st_size / 1e6, "MB", at_most=25)
    with browser_page() as page:
        started = time.perf_counter()
        page.goto(page_file.absolute().as_uri())
        page.wait_for_selector("#step h3")
        report("Opening it, until a tree is drawn", time.perf_counter() - started, "s", at_most=3)
        assert page.faults == []
