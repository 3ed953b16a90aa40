from xml.etree import ElementTree

import pytest
from studies import write_run, write_study

from fmlbench import open_lab

from browsing import CHROMIUM, browser_page
from support import EMBEDDER, model, scripted_run, write_task

HOSTILE = "</script><img src=x onerror=alert(1)> $\\frac$ {{ 1 }} <b>&amp;"


@pytest.fixture
def page():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with browser_page(viewport={"width": 380, "height": 700}) as opened:
        yield opened


def test_the_page_works_offline_and_clicks_through_to_a_diff(task, tmp_path, cli, page):
    for seed, score in enumerate((0.5, 0.7, 0.6)):
        scripted_run(task, [model(0.6, score), model(0.1)], agent="plain", seed=seed, steps=3)
    with open_lab(task, agent=HOSTILE, steps=3) as lab:
        lab.record_usage(input_tokens=1200, output_tokens=34, cost_usd=0.5)
        first = lab.step(model(0.7, before=f"print({HOSTILE!r})"), idea=HOSTILE)
        lab.step(model(0.9), first)
        lab.step({"<img src=x>": ""})
    assert cli("report", "out/report.html", "--embedder", EMBEDDER).status == 0

    page.goto(address := (tmp_path / "out/report.html").as_uri())
    ranks = page.locator("#leaderboard-1 tr").all_inner_texts()[1:]
    assert [row.split("\t")[:3] for row in ranks] == [
        ["1", HOSTILE, "0.500"],
        ["2", "plain", "0.200"],
    ]
    assert "0.6000 ± 0.1000\t0.4000\t0.2000" in page.inner_text("#tasks-1")
    assert page.locator("figure svg").count() == 4
    assert EMBEDDER in page.inner_text("#diversity-1")
    assert cli("verify").out.split()[-1] in page.inner_text("footer")

    page.select_option("#run", lab.run_id)
    page.wait_for_selector("h3:has-text('Step 2, from step 1')")
    page.click("#tree .node[data-step='1']")
    assert "+VAL = 0.7" in page.inner_text("#step .diff")
    assert page.inner_text("#step .prose") == page.inner_text("#step .output").strip() == HOSTILE
    assert "1,200 tokens in, 34 out" in page.inner_text("#step")
    page.click("summary:has-text('protected path')")
    page.click("#integrity a:visible")
    page.wait_for_selector("h3:has-text('Step 3, from step 0: rejected')")

    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert (page.faults, page.requests_made) == ([], [address])


def test_an_unfinished_run_without_steps_still_gives_a_page(task, tmp_path, cli, page):
    with pytest.raises(KeyboardInterrupt), open_lab(task):
        raise KeyboardInterrupt
    assert cli("report", "report.html", "--no-diversity").status == 0
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_selector("h3:has-text('Step 0')")
    assert "no finished run" in page.inner_text("main")
    assert page.faults == []


def test_figures_for_a_paper(task, tmp_path, cli):
    assert "no runs" in cli("report", "report.html").err
    scripted_run(task, [model(0.6)], agent=HOSTILE)
    assert cli("report", "notes.txt").status == 2
    assert cli("report", "report.html", "--no-diversity", "--figures", "figures").status == 0
    for name in ("leaderboard", "best_so_far", "cost"):
        assert ElementTree.parse(tmp_path / f"figures/{name}.svg").getroot().tag.endswith("svg")
        assert (tmp_path / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")


def test_the_tree_marks_the_best_step_and_names_the_selected_one(tmp_path, cli, page):
    beaten = write_run([0.7, 0.6], 0.5, goal="min")
    gained = write_run([0.4, 0.9, 0.9], 0.5, task="u")
    assert cli("report", "report.html", "--no-diversity").status == 0
    page.goto((tmp_path / "report.html").as_uri())
    for run_id, best, better in [(beaten, 0, "lower"), (gained, 2, "higher")]:
        page.select_option("#run", run_id)
        page.wait_for_selector(f"#step code:has-text('{run_id} --step {best}')")
        assert page.get_attribute("#tree .node.best", "data-step") == str(best)
        assert page.inner_text("#selected").startswith("Step 2 is selected")
        assert page.inner_text("#axis").endswith(f"{better} is better.")
    assert page.faults == []


def test_the_count_of_real_differences_is_that_of_the_table(tmp_path, cli):
    write_study({"good": {"t": [0.5, 0.6, 0.7, 0.8]}, "bad": {"t": [0.1, 0.2, 0.3, 0.4]}})
    assert cli("report", "report.html", "--no-diversity").status == 0
    assert "real on these tasks: 1 of 1" in (tmp_path / "report.html").read_text()


def test_the_page_shows_the_room_that_a_task_has_left(tmp_path, cli, page):
    task = write_task(tmp_path / "toy", extra="[profile.small]\nbest_known = 0.85")
    scripted_run(task, [model(0.6, 0.7)])
    assert cli("report", "report.html", "--no-diversity").status == 0
    page.goto((tmp_path / "report.html").as_uri())
    assert "toy\t0.4000\t0.8500\t0.25\t0.7000\t0.67" in page.inner_text("#tasks-1")
