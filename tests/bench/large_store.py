"""Stores of many runs, made in bulk and kept in the temporary folder for the next benchmark.

The logs have the events and sizes of real ones, but their hashes are random and form no chain.
"""

import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fmlbench.digests import digest, file_digest
from fmlbench.store.layout import Store
from fmlbench.store.parquet import arrow_schema
from fmlbench.store.vector_parts import PART_ROWS, add_vectors

from support import EMBEDDER, ROOT

STEPS = 100
TASKS, AGENTS = 8, 5
_CODE = (ROOT / "fmlbench/errors.py").read_text()
_OUTPUT = "".join(f"epoch {epoch}: loss {1 / epoch:.4f}\n" for epoch in range(1, 11))


def large_store(runs):
    """The folder of a store of that many runs of 100 steps, each embedded under `EMBEDDER`."""
    recipe = digest([file_digest(Path(__file__)), arrow_schema().names])[:8]
    store = Store(Path(tempfile.gettempdir()) / f"fmlbench-bench-{runs}-{recipe}")
    if not (store.folder / "complete").exists():
        shutil.rmtree(store.folder, ignore_errors=True)
        store.migrate()
        rng, codes = np.random.default_rng(0), []
        for number in range(runs):
            codes += write_run(store, number)
            if len(codes) >= 4 * PART_ROWS or number == runs - 1:
                add_vectors(store, EMBEDDER, codes, rng.random((len(codes), 768), np.float32))
                codes = []
        (store.folder / "complete").touch()
    return store.folder


def write_run(store, number):
    """Returns the hashes of its code."""
    rng = np.random.default_rng(number)
    codes = [rng.bytes(32).hex() for _ in range(STEPS + 1)]
    events = [_start(number)]
    for step, code in enumerate(codes):
        events += [{"step": step} | event for event in _step(step, code, rng)]
    events.append({"type": "run_ended", "status": "finished", "stop_reason": "steps"})

    count, hashes = len(events), rng.bytes(32 * len(events)).hex()
    started = datetime(2026, 1, 1) + timedelta(minutes=number)
    columns = {name: [event.get(name) for event in events] for name in set().union(*events)} | {
        "run_id": [f"r{number:09d}"] * count,
        "seq": np.arange(count),
        "ts": np.datetime64(started, "us") + np.arange(count) * 1_000_000,
        "elapsed": np.arange(count, dtype=float),
        "attempt": [0] * count,
        "version": [1] * count,
        "hash": [hashes[64 * seq : 64 * seq + 64] for seq in range(count)],
    }
    schema = arrow_schema()
    arrays = [
        pa.array(columns[field.name], field.type)
        if field.name in columns
        else pa.nulls(count, field.type)
        for field in schema
    ]
    pq.write_table(
        pa.table(arrays, schema=schema),
        store.sealed(f"r{number:09d}"),
        compression="zstd",
        write_page_checksum=True,
        write_statistics=["run_id", "type"],
        store_schema=False,
    )
    return codes


def _start(number):
    seed = number // (TASKS * AGENTS)
    return (
        {"type": "run_started", "origin": "native", "profile": "small", "feedback": "val"}
        | {"task": f"task{number % TASKS}", "task_version": "1", "metric": "score", "goal": "max"}
        | {"agent": f"agent{number // TASKS % AGENTS}", "model": "some/model", "params": "{}"}
        | {"round": seed, "seed": seed, "steps_assigned": STEPS, "sandbox": "bubblewrap"}
        | {"metric_best": 1.0, "metric_worst": 0.0, "worst_is_baseline": False}
    )


def _step(step, code, rng):
    luck, val, test = rng.random(3).tolist() if step else (1, 0.5, 0.5)
    content = f"{_CODE}RATE = {luck}\n"
    if step:
        yield {"type": "model_called", "input_tokens": 4000 + step, "output_tokens": 900}
        yield {"type": "step_started", "parent_step": int(luck * step), "idea": f"rate {luck}"}
        diff = f"-RATE = 1\n+RATE = {luck}\n"
        yield {"type": "file_edited", "change": "modify", "diff": diff} | _file(content)
    else:
        yield {"type": "step_started"}
        yield {"type": "baseline_file"} | _file(content)
    yield {"type": "command_ran", "stage": "train", "command": "python train.py", "stdout": _OUTPUT}
    ended = {"type": "step_ended", "code_hash": code, "seconds": 7.0, "feedback_text": _OUTPUT}
    if luck < 0.1:
        yield ended | {"status": "crashed"}
        return
    yield {"type": "command_ran", "stage": "score", "command": "python score.py", "exit_code": 0}
    yield {"type": "scored", "split": "val", "metric": "score", "value": val}
    yield {"type": "scored", "split": "test", "metric": "score", "value": test}
    yield ended | {"status": "ok", "val_score": val, "test_score": test}


def _file(content):
    return {"path": "model.py", "content": content}
