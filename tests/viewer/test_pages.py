"""Each of the viewer's jobs, in Chromium."""

import csv
import re

from playwright.sync_api import expect
from viewer.study import HOSTILE, REPLY

AGENTS = "#runs tbody td:nth-child(4)"
RANKED = "#board-1 .ranks td:nth-child(2)"


def test_runs_are_filtered_searched_and_sorted_at_an_address_that_lasts(page, study):
    page.goto(study.address)
    expect(page.locator("#count")).to_contain_text("$2.00 spent")
    page.select_option("#filter-task", "t")
    expect(page.locator("#count")).to_contain_text("4 of 5 runs")
    page.click("th a:text-is('Gain')")
    expect(page.locator(AGENTS)).to_have_text(["stayer", "stayer", "sprinter", "sprinter"])
    page.click("th a:text-is('Gain')")
    expect(page.locator(AGENTS)).to_have_text(["sprinter", "sprinter", "stayer", "stayer"])
    page.fill("#search", "STAY final")
    expect(page.locator(AGENTS)).to_have_text(["stayer", "stayer"])
    page.reload()
    assert page.locator("#runs .good").all_inner_texts() == ["+0.8000", "+0.9000"]
    assert [page.input_value(each) for each in ("#search", "#filter-task")] == ["STAY final", "t"]

    page.click(f"{AGENTS} >> nth=1")
    expect(page.locator("h1")).to_contain_text("stayer on t")
    page.go_back()
    page.fill("#search", "nothing like it")
    expect(page.locator("main")).to_contain_text("No run matches")


def test_a_sweep_shows_its_progress_and_spending(page, study):
    page.goto(study.at("/sweeps"))
    assert page.locator(".tiles dd").all_inner_texts()[:4] == ["4/6", "8/12", "800", "$2.00"]
    assert "2 not begun" in page.inner_text(".legend")
    page.get_by_label("t, stayer · m, seed 1: finished").click()
    expect(page).to_have_title(f"Step 2 of {study.stayer} · fmlbench")


def test_a_run_has_its_tree_and_curve_and_each_step_in_full(page, study):
    page.goto(study.at(f"/runs/{study.real}"))
    assert page.inner_text("article h2").split() == ["Step", "2", "ok", "selected"]
    assert page.get_attribute(".tree .best", "data-step") == "2"
    assert page.locator(".tree .edge.lineage").count() == 2
    assert page.text_content(".curves circle") == "best so far: 0.9"
    assert page.inner_text(".metrics .main").split() == ["score", "0.9000", "+0.2000", "0.8000"]
    assert page.locator(".removed .number mark").all_inner_texts() == ["0.7", "0.6"]
    assert page.locator(".added code").all_inner_texts() == ["VAL = 0.9", "TEST = 0.8"]

    page.click(".tree [data-step='1'].node")
    expect(page.locator(".idea")).to_have_text(rf"{HOSTILE}\u202e\u200b")
    assert page.inner_text("#output pre >> nth=0") == f"{HOSTILE}\n100%"
    assert "only for the log" in page.inner_text("#output details >> nth=1")
    page.click(".tabs a:has-text('Conversation')")
    expect(page.locator("#output")).to_have_count(0)
    page.reload()
    assert page.locator(".turn b").all_inner_texts() == ["Prompt", "Reply", "Tool call"]
    assert page.inner_text("[data-kind=reply] pre") == REPLY
    assert page.inner_text("[data-kind=reply] .string >> nth=1") == "<i>"
    page.click("[data-kind=user] summary")
    assert page.inner_text("[data-kind=user] pre").count("context") == 30

    page.goto(study.at(f"/runs/{study.real}/3", "tab=output"))
    assert "ValueError: shapes differ" in page.inner_text(".stderr")
    assert "characters left out" in page.inner_text("#output pre >> nth=0")
    page.click("text=Show the whole text")
    expect(page.locator(".more")).to_have_count(0)
    assert page.inner_text("#output pre >> nth=0").count("x") == 60_000


def test_an_outside_agents_commands_are_in_the_conversation(page, study):
    page.goto(study.at(f"/runs/{study.stayer}/1"))
    assert page.inner_text("[data-kind=command] pre") == "ls -l"
    assert page.inner_text("[data-kind=tool_result]").split() == ["Result", "exit", "2", "no"]


def test_two_runs_and_two_steps_stand_side_by_side(page, study):
    page.goto(study.address)
    for run_id in (study.sprinter, study.stayer):
        page.get_by_label(f"Pick {run_id}").check()
    page.click("#compare-picked")
    expect(page.locator(".differs:has-text('Gain') td")).to_have_text(["+0.6000", "+0.9000"])
    assert page.locator("#between :is(.removed, .added)").all_inner_texts() == [
        "RATE = 1",
        "RATE = 0.8",
    ]
    assert page.locator(".curves .line").count() == 2
    page.click("#both-steps article:last-child .node[data-step='1']")
    expect(page.locator("#between")).to_contain_text("Their code is the same.")
    page.reload()
    assert page.input_value("#step-of-b") == "1"
    page.fill("#step-of-b", "7")
    page.keyboard.press("Enter")
    expect(page.locator("main [role=alert]")).to_contain_text("has no step 7. Its last is 2.")


def test_the_slider_ranks_the_entries_at_a_budget(page, study):
    page.goto(study.at("/leaderboard", "study=final"))
    assert page.locator(RANKED).all_inner_texts() == ["stayer · m", "sprinter · m"]
    assert page.locator(".curves .line").count() == 2
    page.press("#slider", "ArrowLeft")
    expect(page.locator(RANKED)).to_have_text(["sprinter · m", "stayer · m"])
    page.reload()
    assert page.locator(".ranks b").all_inner_texts() == ["0.550", "0.250"]
    assert page.input_value("#slider") == "1"

    page.select_option("#unit", "time")
    expect(page.locator(RANKED)).to_have_text(["stayer · m", "sprinter · m"])
    assert "at=" not in page.url
    page.select_option("#unit", "cost")
    page.wait_for_url("**by=cost*")
    expect(page.locator(RANKED)).to_have_text(["stayer · m", "sprinter · m"])
    expect(page.locator("#slider")).to_have_value("0.5")
    page.fill("#slider", "0.3")
    expect(page.locator("#at-budget")).to_contain_text("at 0.3 USD")
    assert page.locator(RANKED).all_inner_texts() == ["sprinter · m", "stayer · m"]
    page.select_option("#filter-task", "toy")
    expect(page.locator("main [role=alert]")).to_contain_text("No run matches all of the filters")


def test_a_finding_leads_to_its_step(page, study):
    page.goto(study.at("/integrity"))
    expect(page.locator("#protected_path summary")).to_contain_text("tried to edit what it may not")
    page.click("#protected_path a")
    expect(page.locator("#step-4 h2")).to_contain_text("rejected")
    assert "<img src=x>" in page.inner_text("#diff")


def test_the_console_answers_downloads_and_links_to_steps(page, study):
    statement = f"SELECT run_id, step, idea FROM steps WHERE idea ^@ '=1' -- {HOSTILE}"
    page.goto(study.at("/sql"))
    page.fill("#q", statement)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#rows")).to_contain_text("1 row")
    page.reload()
    assert page.input_value("#q") == statement
    with page.expect_download() as saving:
        page.click("a:text-is('CSV')")
    assert saving.value.suggested_filename == "result.csv"
    with open(saving.value.path(), encoding="utf-8") as file:
        assert list(csv.reader(file))[1] == [study.real, "1", f"'{HOSTILE}\u202e\u200b"]

    page.click("#result a:text-is('1')")
    expect(page.locator("#step-1")).to_be_visible()
    page.keyboard.press("6")
    page.fill("#q", "SELEKT 1")
    page.click("button:text-is('Run')")
    expect(page.locator("#sql-problem")).to_contain_text("SELEKT")


def test_the_keyboard_alone_will_do(page, study):
    page.goto(study.address)
    press = page.keyboard.press
    press("/")
    page.keyboard.type("toy")
    expect(page.locator(AGENTS)).to_have_count(1)
    for key in ("Escape", "j", "Enter"):
        press(key)
    expect(page.locator("#step-2")).to_be_visible()
    for keys, shown in [("p", "#step-1"), ("jjj", "#step-4"), ("k", "#step-3"), ("b", "#step-2")]:
        page.keyboard.type(keys)
        expect(page.locator(shown)).to_be_visible()
    press("d")
    expect(page.locator("article section")).to_have_count(1)
    press("c")
    expect(page.locator("#between .added").first).to_have_text("VAL = 0.9")
    press("?")
    expect(page.locator("#keys")).to_be_visible()
    press("Escape")
    press("1")
    expect(page.locator(AGENTS)).to_have_count(5)
    page.keyboard.type("jxjxc")
    expect(page.locator("#both-runs")).to_be_visible()


def test_every_view_fits_a_narrow_dark_screen_and_keeps_text_as_text(page, study):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    views = {
        "/": "",
        f"/runs/{study.real}/1": "",
        "/compare": f"a={study.real}&a_step=1&b={study.stayer}",
        "/leaderboard": "",
        "/integrity": "",
        "/sql": "q=SELECT+agent+FROM+runs",
    }
    for path, query in views.items():
        page.goto(study.at(path, query))
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.locator("main :is(img, script)").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    page.goto(study.at("/sweeps"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour)))

    assert brightness() < 50
    page.click("#theme")
    page.reload()
    assert brightness() > 200
