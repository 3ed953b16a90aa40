"""An open page follows the store, from empty, through a real run, to damage and repair."""

import threading
from contextlib import closing

from playwright.sync_api import expect
from studies import DEFAULTS, write_log, write_run
from viewer.study import SWEEP

from fmlbench import open_lab
from fmlbench.events import EditRefused, RunEnded, RunPlanned, RunStarted, StepEnded, StepStarted
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store

from browsing import viewer
from model_server import ModelServer, Raw, Say
from support import column, model, write_task

# It says where it waits, since a stage can see little beyond its own folders.
WAITING = """
import os, time
print("epoch 1 in", os.environ["FMLBENCH_OUT"], flush=True)
while not os.path.exists(os.environ["FMLBENCH_OUT"] + "/go"):
    time.sleep(0.05)
"""


def test_a_page_follows_a_run_without_a_reload(page, task, store, cli):
    may_reply, may_end = threading.Event(), threading.Event()

    def search():
        with open_lab(task, model="local", base_url=provider.url, steps=1) as lab:
            lab.ask("What next?")
            lab.step(model(0.75, before=WAITING), idea="train for longer")
            may_end.wait(120)

    def answer(_):
        busy = Raw(429, {"error": {"message": "slow down"}}, {"retry-after": "3"})
        return Say("Train for longer.") if may_reply.is_set() else busy

    with ModelServer() as provider, viewer(store) as server:
        provider.answer = answer
        page.goto(server.address)
        page.evaluate("window.neverReloaded = true")
        assert "There are no runs yet" in page.inner_text("main")
        assert not store.exists()

        (searching := threading.Thread(target=search, daemon=True)).start()
        page.click("#runs a.id")
        expect(page.locator("#notices")).to_contain_text("Step 1 is waiting for a reply from")
        expect(page.locator("#notices b")).to_contain_text("slow down")
        may_reply.set()
        expect(page.locator(".live pre")).to_contain_text("epoch 1")
        assert "waiting for stage" in page.inner_text("#notices")
        assert "VAL = 0.75" in page.inner_text("#diff")
        page.click("[data-kind=reply] summary")

        open(page.inner_text(".live pre").split()[-1] + "/go", "w").close()
        expect(page.locator("#to-1")).to_contain_text("0.7500")
        assert page.get_attribute(".tree .best", "data-step") == "1"
        assert page.get_attribute("[data-kind=reply]", "open") is None  # as the reader left it
        may_end.set()
        expect(page.locator("h1")).to_contain_text("finished")
        searching.join()

        assert cli("exclude", "latest", "--why", "a trial").status == 0
        expect(page.locator("#notices")).to_contain_text("leave this run out: a trial")
        assert page.evaluate("window.neverReloaded")
        page.goto("about:blank")


def step(number, score):
    yield StepStarted(step=number, parent_step=0 if number else None)
    yield StepEnded(step=number, status="ok", val_score=score, test_score=score)


def test_the_views_across_runs_follow_a_sweep(new_page, store):
    cell = {"task": "t", "profile": "small", "feedback": "val", "seed": 0, "round": 0} | SWEEP
    agents = ["a", "b\u200b", "c"]
    write_log(*(RunPlanned(agent=agent, **cell) for agent in agents))
    for agent in agents[1:]:
        write_run([0.1], agent=agent, **SWEEP)
    sweeps, board, filtered, integrity = pages = [new_page() for _ in range(4)]
    with viewer(store) as server, closing(Journal(Store.open(store))) as journal:
        integrity.goto(server.at("/integrity"))
        sweeps.goto(server.at("/sweeps"))
        assert "1 not begun" in sweeps.inner_text(".legend")
        board.goto(server.at("/leaderboard"))
        board.focus("#slider")
        filtered.goto(server.address)
        filtered.type("#filter-agent", "c")
        filtered.press("#filter-agent", "ArrowUp")
        filtered.wait_for_url("**agent=b*")
        expect(integrity.locator("h2").first).to_have_text("No findings")

        journal.append(RunStarted(**DEFAULTS | cell), *step(0, 0), *step(1, 0.5))
        journal.append(EditRefused(step=2, path="score.py", content="", reason="is protected"))
        journal.append(*step(2, 0.9))
        expect(sweeps.locator(f"#going-{journal.run_id}")).to_contain_text("2/2")
        expect(board.locator("#slider")).to_have_attribute("max", "2")
        assert board.input_value("#slider") == "2"
        expect(filtered.locator("#filter-agent option")).to_have_count(4)
        assert filtered.input_value("#filter-agent") == agents[1]

        journal.append(RunEnded(status="finished"))
        expect(sweeps.locator(".legend")).to_contain_text("3 finished")
        expect(board.locator(".ranks b")).to_have_text(["0.900", "0.100", "0.100"])
        expect(integrity.locator("#protected_path a")).to_have_text(f"{journal.run_id}, step 2")
        for each in pages:
            each.close()


def test_runs_link_to_those_that_they_come_from(page, store, cli, tmp_path):
    task = write_task(tmp_path / "toy")
    assert cli("run", task, "random-search", "--steps", 1).status == 0
    [first] = column("SELECT run_id FROM runs")
    with viewer(store) as server:
        page.goto(server.at(f"/runs/{first}/2"))
        assert "has no step 2. Its last is 1." in page.inner_text("article")
        assert cli("extend", first, "--steps", 2).status == 0
        page.click(".facts span:has-text('extended as') a")
        expect(page.locator("#steps .inherited")).to_have_text(["0", "1"])
        page.click(f".facts span:has-text('extends') a:text-is('{first}')")
        expect(page.locator("#steps a")).to_have_count(2)
        page.keyboard.press("1")
        expect(page.locator(f"#run-{first} .pill")).to_have_text(["finished", "extended"])

        page.goto(server.at(f"/runs/{first}"))
        assert cli("fork", first, "--step", 1, "--steps", 2).status == 0
        page.click(".facts span:has-text('forked as') a")
        page.click(".facts span:has-text('forked from') a")
        expect(page).to_have_title(f"Step 1 of {first} · fmlbench")
        page.goto("about:blank")


def test_damaged_runs_are_named_and_the_rest_goes_on(page, store, cli):
    sound, cut = write_run([0.5]), write_run([0.6, 0.7], seed=1)
    journal = store / f"runs/{cut}.jsonl"
    whole = journal.read_bytes()
    journal.write_bytes(b"".join(whole.splitlines(keepends=True)[:6]) + b"garbage\n")
    (store / "runs/broken.parquet").write_bytes(b"garbage")
    with viewer(store) as server:
        page.goto(server.at(f"/runs/{cut}"))
        assert "broken.parquet is damaged" in page.inner_text("#problems")
        assert f"line 7 of {journal}" in page.inner_text("#problems")
        assert "unfinished" in page.inner_text("#to-2")
        assert "its log is damaged" in page.request.get(server.at("/runs/broken")).text()

        journal.write_bytes(whole)
        (store / "runs/broken.parquet").unlink()
        expect(page.locator("#to-2")).to_contain_text("0.7000")
        expect(page.locator("#problems p")).to_have_count(0)
        page.keyboard.press("1")
        expect(page.locator(f"#run-{sound}")).to_be_visible()
    expect(page.locator("#offline")).to_be_visible()
    assert all("net::ERR_" in fault for fault in page.faults)
    page.close()
    page.faults.clear()
