"""A small sweep, and ways to look at what it left."""

import tomli_w

from support import journal_events, rows, wait_until, write_files

# $HOLD, as "seed:steps", keeps the runs from that seed on waiting once they have so many steps.
AGENT = """\
import os, time
DEFAULTS = {"scale": 1.0, "usd": 0.0}

def search(lab):
    seed = next(n for n in range(99) if type(lab.rng)(n).getstate() == lab.rng.getstate())
    from_seed, steps = map(int, os.environ.get("HOLD", "99:0").split(":"))
    while lab.steps_left:
        if lab.params["usd"]:
            lab.record_usage(model="m", input_tokens=1, output_tokens=1, cost_usd=lab.params["usd"])
        value = lab.best.score / 2 + lab.rng.random() * lab.params["scale"]
        lab.step({"model.py": f"VAL = {value}\\nTEST = {value / 2}\\n"}, lab.best)
        while seed >= from_seed and len(lab.steps) == steps:
            time.sleep(0.05)
"""
TWO_ENTRIES = [{"agent": "mine.py"}, {"agent": "mine.py", "name": "wide", "set": {"scale": 2}}]


def write_sweep(folder, files=None, **keys):
    """Beside the `task` fixture's folder."""
    standard = {"tasks": ["toy"], "steps": 3, "sandbox": "none"} | (
        {} if "entry" in keys else {"agents": ["mine.py"]}
    )
    text = tomli_w.dumps(standard | keys)
    return (
        write_files(folder, {"study.toml": text, "mine.py": AGENT} | (files or {})) / "study.toml"
    )


def results(store=None):
    """A row for each run, without what differs from one sweep to the next."""
    return rows(
        "SELECT agent, round, seed, r.status, baseline_val, "
        "list([step, parent_step, val_score, test_score] ORDER BY step) AS steps "
        "FROM runs AS r LEFT JOIN steps USING (run_id) GROUP BY run_id, agent, round, seed, "
        "r.status, baseline_val ORDER BY agent, seed",
        store=store,
    )


def wait_for_step(process, store, step, kind="step_started", runs=1, seconds=180):
    """Until so many unfinished runs have logged it."""

    def reached():
        assert process.poll() is None, process.communicate()
        try:
            events = journal_events(store)
        except FileNotFoundError:  # sealed meanwhile
            return False
        return (
            len({e["run_id"] for e in events if (e["type"], e.get("step")) == (kind, step)}) >= runs
        )

    wait_until(reached, seconds)


def ended(process, status=0, seconds=240):
    out, err = process.communicate(timeout=seconds)
    assert (process.returncode, "Traceback" in err) == (status, False), err
    return out, err
