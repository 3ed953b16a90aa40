"""Killing runs at random moments, for a test and for the benchmark."""

import contextlib
import signal
import time

import psutil

from support import journal_events, rows, start, wait_until, write_files

# It uses all that a resume has to replay: random numbers, recorded values, usage and batches.
AGENT = """\
import os

def pay(lab):
    with open(f"paid-{lab.run_id}", "a") as receipts:
        receipts.write(f"{len(lab.steps) + 1} ")
    lab.record_usage(input_tokens=100, output_tokens=10)
    return [lab.rng.random(), os.urandom(4).hex()]

def search(lab):
    while lab.steps_left:
        move, unrepeatable = lab.recorded("reply", lambda: pay(lab))
        paths = lab.rng.choices(["model.py", "train.py"], [5, 1], k=lab.rng.randint(1, 3))
        lab.step_all([({path: code(lab, move)}, lab.best, unrepeatable) for path in paths])

def code(lab, move):
    broken = "1 / 0" * (lab.rng.random() < 0.2)
    return f"VAL = TEST = {lab.best.score + move - lab.rng.random()}\\n{broken}"
"""
STEPS = (
    "SELECT step, parent_step, status, val_score, code_hash FROM steps WHERE run_id = ? ORDER BY 1"
)


def undisturbed_steps(task, store, seed, steps):
    assert _start_run(task, store, seed, steps).wait() == 0
    return rows(STEPS, _run_id(store), store=store)


def steps_despite_kills(task, store, seed, steps, rng, most_kills):
    """Return the finished run's steps and the number of kills, checking the log after each."""
    running, kills, finished_steps = _start_run(task, store, seed, steps), 0, []
    while kills < most_kills:
        # Mostly while it works, and sometimes while it starts up or replays.
        known = len(journal_events(store))
        if not known or rng.random() < 0.85:
            wait_until(lambda: running.poll() is not None or _grown(store, known))  # noqa: B023
            time.sleep(rng.uniform(0, 0.4))
        else:
            time.sleep(rng.uniform(0, 1.5))
        if running.poll() is not None:
            break
        finished_steps += [e for e in journal_events(store) if e["type"] == "step_ended"]
        send_signal(running.pid, rng)
        running.wait()
        kills += 1
        running = _start("resume", _run_id(store), "--store", store, cwd=store.parent)
    assert running.wait() == 0, (store.parent / "output").read_text()[-2000:]

    run_id = _run_id(store)
    logged = rows("FROM events WHERE type = 'step_ended'", store=store)
    assert {event["hash"] for event in finished_steps} <= {event["hash"] for event in logged}
    assert sorted(event["step"] for event in logged) == list(range(steps + 1))
    # Only a call that a kill cut off before it was logged can have been made again.
    recorded = rows("FROM events WHERE type = 'value_recorded'", store=store)
    assert len({event["step"] for event in recorded}) == len(recorded)
    assert len((store.parent / f"paid-{run_id}").read_text().split()) <= len(recorded) + kills
    assert start("verify", "--store", store).wait() == 0
    return rows(STEPS, run_id, store=store), kills


def _grown(store, known):
    try:
        return len(journal_events(store)) > known
    except FileNotFoundError:
        return True


def send_signal(pid, rng):
    """Send mostly SIGKILL, and sometimes to every process at once, as a scheduler does.

    Return what was sent, in words.
    """
    number = rng.choice([signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT])
    to_all, chosen = rng.random() < 0.3, []
    with contextlib.suppress(psutil.NoSuchProcess):
        chosen = [first := psutil.Process(pid)]
        # They are stopped first, so that none starts another which the signal would miss.
        while to_all:
            _stop(chosen)
            if not (more := [p for p in first.children(recursive=True) if p not in chosen]):
                break
            chosen += more
    _send(number, reversed(chosen))
    if to_all:
        _send(signal.SIGCONT, chosen)
    return f"{number.name} to {'all' if to_all else 'one'}"


def _stop(processes):
    """Stop them, and wait for it: a process in the middle of a fork completes that first."""
    _send(signal.SIGSTOP, processes)
    deadline = time.monotonic() + 1  # the parent of a stopped vfork never gets there
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.status() not in ("stopped", "zombie") and time.monotonic() < deadline:
                time.sleep(0.001)


def _send(number, processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _start_run(task, store, seed, steps):
    write_files(store.parent, {"agent.py": AGENT})
    options = ["--seed", seed, "--steps", steps, "--workers", 2, "--store", store]
    return _start("run", task, "agent.py", *options, cwd=store.parent)


def _start(*arguments, cwd):
    with (cwd / "output").open("a") as output:
        return start(*arguments, cwd=cwd, stdout=output, stderr=output)


def _run_id(store):
    (run_id,) = {path.stem for path in store.glob("runs/[!.]*")}
    return run_id
