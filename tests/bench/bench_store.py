"""Queries on large stores, each as a whole command. Give sizes to measure others: 1000 3000."""

import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

from large_store import large_store, write_run

from fmlbench.store.layout import Store

from measuring import GO_BETWEEN, bench, report
from support import EMBEDDER, FMLBENCH

LIMITS = {
    "performance": 1,
    "step_rates": 1,
    "leaderboard": 1.5,
    "leaderboard --at-step 50": 1.5,
    "compare": 1.5,
    "compare --at-step 50": 1.5,
    "diversity_correlation": 2,
}


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def cost(store, query):
    command = [*FMLBENCH, "query", *query.split(), "--store", store, "--embedder", EMBEDDER]
    started = time.perf_counter()
    told = subprocess.check_output([sys.executable, "-S", "-c", GO_BETWEEN, *command])
    status, cpu, megabytes = map(float, told.split())
    assert status == 0, command
    return Cost(time.perf_counter() - started, cpu, megabytes)


def measure(runs, smaller):
    store, costs = large_store(runs), {}
    first = cost(store, "step_rates")
    report(f"{runs:,} runs, first query, which compacts a new store", first.wall, "s")
    report(f"{runs:,} runs, first query, memory", first.megabytes, "MB", at_most=1000)
    for query, limit in LIMITS.items():
        tries = [cost(store, query) for _ in range(1 if smaller else 3)]
        costs[query] = found = Cost(*map(statistics.median, zip(*tries, strict=True)))
        label = f"{runs:,} runs, {query}"
        report(label, found.wall, "s", at_most=None if smaller else limit)
        report(f"{label}, CPU", found.cpu, "s")
        report(f"{label}, memory", found.megabytes, "MB", at_most=1000)
        if smaller:
            report(f"{label}, growth", found.wall / smaller[query].wall, "times", at_most=10)
    return costs


def add_one_run(runs):
    store = Store.open(large_store(runs))
    before = {file: file.stat().st_size for file in store.cache.glob("log/*.duckdb")}
    write_run(store, runs)
    try:
        report("performance after adding one run", cost(store.folder, "performance").wall, "s")
    finally:
        os.remove(max(store.runs.glob("*.parquet")))
    rebuilt = sum(size for file, size in before.items() if not file.exists())
    report("Share of the cache that it rebuilt", rebuilt / sum(before.values()), "", at_most=0.3)


with bench():
    small, *larger = map(int, sys.argv[1:] or [1000, 10_000])
    costs = measure(small, None)
    add_one_run(small)
    for runs in larger:
        measure(runs, costs)
