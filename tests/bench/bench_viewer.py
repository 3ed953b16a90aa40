"""The viewer on 1,000 runs of 100 steps, in Chromium. Its memory includes its child processes."""

import contextlib
import statistics
import threading
import time

import psutil
from large_store import large_store
from studies import DEFAULTS

from fmlbench.events import RunStarted, StepEnded, StepStarted
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.store.views import open_views

from browsing import browser_page, viewer
from measuring import bench, report

RUNS = 1000
# Clicks a link, and gives the milliseconds until the frame that shows what the selector finds.
CLICK = """async ([link, shown]) => {
    const started = performance.now();
    document.querySelector(link).click();
    do await new Promise(requestAnimationFrame); while (!document.querySelector(shown));
    return performance.now() - started;
}"""


def linked_store(large):
    """A store with the large one's logs and cache, to which a run can be added."""
    store = Store.open()
    store.migrate()
    store.cache.symlink_to(large.cache)
    for log in large.files(".parquet").values():
        (store.runs / log.name).symlink_to(log)
    open_views(store).close()  # compacts it, if no benchmark has yet
    return store


def watch_memory(server, megabytes):
    with contextlib.suppress(psutil.NoSuchProcess):
        while server.is_running():
            held = 0
            for each in [server, *server.children()]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    held += each.memory_info().rss
            megabytes.append(held / 1e6)
            time.sleep(0.05)


def seconds_to_show(page, address, selector):
    started = time.perf_counter()
    page.goto(address)
    page.wait_for_selector(selector)
    return time.perf_counter() - started


def open_steps(page, server):
    runs, steps = [], []
    for number in range(RUNS - 1, RUNS - 100, -10):
        page.goto(server.address)
        runs.append(page.evaluate(CLICK, [f"#run-r{number:09d} a", "#diff"]))
        for step in (1, 50, 100):
            steps.append(page.evaluate(CLICK, [f"#to-{step}", f"#step-{step} #diff"]))
    report("A run opens, median of 10", statistics.median(runs), "ms")
    report("A step opens, median of 30", statistics.median(steps), "ms", at_most=200)
    report("A step opens, slowest of them", max(steps), "ms")


def end_steps(page, server, store):
    def step(number):
        yield StepStarted(step=number, parent_step=0 if number else None)
        yield StepEnded(step=number, status="ok", val_score=number / 200)

    with contextlib.closing(Journal(store)) as journal:
        journal.append(RunStarted(**DEFAULTS), *(event for n in range(91) for event in step(n)))
        page.goto(server.at(f"/runs/{journal.run_id}"))
        waits = []
        for number in range(91, 101):
            journal.append(*step(number))
            started = time.perf_counter()
            page.wait_for_function(f"() => document.querySelector('#step-{number}')")
            waits.append(time.perf_counter() - started)
        report("A step that has ended shows, slowest of 10", max(waits), "s", at_most=2)


def visit_the_rest(page, server):
    views = {
        "The leaderboard": ("/leaderboard", "", ".ranks"),
        **{f"It at step {n}": ("/leaderboard", f"at={n}", ".ranks") for n in (25, 50, 75)},
        "Two runs": ("/compare", "a=r000000001&b=r000000002", "#between"),
        "The sweeps": ("/sweeps", "", "h2"),
        "The findings": ("/integrity", "", ".findings"),
        "SQL on all steps": ("/sql", "q=FROM+steps", "#result"),
        "SQL on the leaderboard": ("/sql", "q=FROM+leaderboard", "#result"),
    }
    for name, (path, query, selector) in views.items():
        report(name, seconds_to_show(page, server.at(path, query), selector), "s")


with bench(), browser_page(viewport={"width": 1440, "height": 900}) as page:
    page.set_default_timeout(900_000)  # the first search for findings reads 100,000 files of code
    store, megabytes = linked_store(Store.open(large_store(RUNS))), []
    started = time.perf_counter()
    with viewer(store.folder) as server:
        watched = [psutil.Process(server.pid), megabytes]
        threading.Thread(target=watch_memory, args=watched, daemon=True).start()
        shown = seconds_to_show(page, server.address, "#runs a.id")
        since_start = time.perf_counter() - started
        cpu_seconds = sum(watched[0].cpu_times()[:2])
        report("The first page, the server's CPU since its start", cpu_seconds, "s")
        report("The first page, from its address", shown, "s", at_most=2)
        report("The first page, from the command's start", since_start, "s", at_most=2)
        open_steps(page, server)
        end_steps(page, server, store)
        report("Peak memory so far", max(megabytes), "MB", at_most=500)
        visit_the_rest(page, server)
        report("Peak memory, with every view", max(megabytes), "MB", at_most=500)
        report("Memory at the end", megabytes[-1], "MB")
        assert page.faults == []
