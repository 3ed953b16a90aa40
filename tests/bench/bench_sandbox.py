"""What confining a step costs, and what a large source and a flood of output cost."""

import hashlib
import os
import statistics
import time

import psutil

from fmlbench import open_lab
from fmlbench.execution.sandboxes import SANDBOXES

from measuring import bench, idle_task, report
from support import model, rows, start, write_files, write_task


def step_ms(task, sandbox):
    times = []
    with open_lab(task, sandbox=sandbox, steps=60) as lab:
        while lab.steps_left:
            started = time.perf_counter()
            assert lab.step(model(lab.rng.random())).valid
            times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def large_task(folder):
    os.environ["FMLBENCH_MIRROR"] = str(folder / "mirror")
    data = write_files(folder, {"mirror/data.bin": bytes(10**9)}) / "mirror/data.bin"
    sha256 = hashlib.sha256(data.read_bytes()).hexdigest()
    files = {f"repo/package{n // 50}/module{n}.py": f"X = {n}\n" * 200 for n in range(5000)}
    extra = f'[[data]]\nname = "data.bin"\nsha256 = "{sha256}"'
    return idle_task(folder / "large", files=files, stage='data = ["data.bin"]', extra=extra)


def flood(folder):
    task = write_task(folder / "flood", timeout=600)
    loud = model(0.6, before="import os\nfor _ in range(1000): os.write(1, os.urandom(10**6))")
    write_files(folder, {"loud.py": f"def search(lab): lab.step({loud})"})
    store, peak = folder / "flood-store", 0
    running = start("run", task, folder / "loud.py", "--steps", 1, "--store", store)
    harness = psutil.Process(running.pid)
    while running.poll() is None:
        try:  # the harness and its supervisors, without the candidate
            peak = max(peak, sum(p.memory_full_info().pss for p in [harness, *harness.children()]))
        except psutil.Error:
            continue
        time.sleep(0.02)
    assert rows("FROM commands WHERE dropped_bytes > 999e6 AND exit_code = 0", store=store)
    report("Harness memory while a candidate prints 1 GB", peak / 1e6, "MB", at_most=200)
    size = sum(path.stat().st_size for path in store.rglob("*"))
    report("The store afterwards", size / 1e6, "MB", at_most=5)


with bench() as folder:
    idle, large = idle_task(folder / "idle"), large_task(folder)
    unconfined = step_ms(idle, "none")
    for back_end in SANDBOXES:
        report(f"{back_end} adds", step_ms(idle, back_end) - unconfined, "ms a step", at_most=20)
        label = f"A step in {back_end}, with 5,000 files and 1 GB of data"
        report(label, step_ms(large, back_end), "ms", at_most=100)
    flood(folder)
